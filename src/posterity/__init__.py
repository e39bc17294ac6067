"""Bayesian answers for small models, in milliseconds, each with its error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import datasets, distributions, special, summaries
from .distributions import *  # noqa: F403
from .distributions.compound import compound
from .errors import ComputationError, ComputationWarning
from .estimate import Estimate
from .graph import Draws, Variable, apply, sample, stack
from .graph.variable import implements
from .summaries import *  # noqa: F403

if TYPE_CHECKING:
    from . import models, plot
    from .decisions import Comparison, compare
    from .distributions.censored import Censored
    from .export import to_arviz
    from .inference.choice import bayes_factor, fit
    from .inference.density import Density
    from .inference.importance import importance
    from .inference.laplace import laplace
    from .inference.maximum import map_estimate
    from .inference.mcmc import mcmc
    from .inference.quadrature import quadrature
    from .model.fit import Fit
    from .model.likelihood import Factor
    from .model.model import Model

__version__ = "0.2.0"

__all__ = [
    "Censored",
    "Comparison",
    "ComputationError",
    "ComputationWarning",
    "Density",
    "Draws",
    "Estimate",
    "Factor",
    "Fit",
    "Model",
    "Variable",
    "apply",
    "bayes_factor",
    "compare",
    "compound",
    "datasets",
    "fit",
    "importance",
    "laplace",
    "map_estimate",
    "mcmc",
    "models",
    "plot",
    "quadrature",
    "sample",
    "special",
    "stack",
    "to_arviz",
]
__all__ += distributions.__all__
__all__ += summaries.__all__

# A distribution without formulas for its moments asks the summaries.
implements("mean")(summaries.mean)
implements("var")(summaries.var)
implements("std")(summaries.std)

# The upper layers load on first use, which keeps the import quick.
_HOMES = {
    "Comparison": "decisions",
    "compare": "decisions",
    "to_arviz": "export",
    "Censored": "distributions.censored",
    "bayes_factor": "inference.choice",
    "fit": "inference.choice",
    "Fit": "model.fit",
    "importance": "inference.importance",
    "mcmc": "inference.mcmc",
    "laplace": "inference.laplace",
    "map_estimate": "inference.maximum",
    "Factor": "model.likelihood",
    "Model": "model.model",
    "Density": "inference.density",
    "quadrature": "inference.quadrature",
}

if not TYPE_CHECKING:  # where it would hide misspelt names

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
            return globals()[name]
        if name in ("capi", "models", "plot"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
