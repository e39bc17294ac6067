"""Bayesian answers for small models, in milliseconds, each with its error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import datasets, special
from .distributions import (
    Beta,
    BetaBinomial,
    Binomial,
    Dirichlet,
    Distribution,
    Exponential,
    Gamma,
    InverseGamma,
    LogNormal,
    Mixture,
    MultivariateNormal,
    NegativeBinomial,
    Normal,
    NormalInverseGamma,
    Poisson,
    StudentT,
    Uniform,
    Weibull,
)
from .errors import ComputationError, ComputationWarning
from .estimate import Estimate
from .graph import Draws, Variable, apply, sample, stack
from .summaries import (
    PredictiveCheck,
    Summary,
    Trace,
    draws_needed,
    hdi,
    hdr,
    interval,
    mean,
    predictive_check,
    prob,
    quantile,
    std,
    summary,
    trace,
    var,
)

if TYPE_CHECKING:
    from . import models, plot
    from .decisions import Comparison, compare
    from .distributions.censored import Censored
    from .export import to_arviz
    from .inference.choice import bayes_factor, fit
    from .inference.fit import Fit
    from .inference.importance import importance
    from .inference.laplace import laplace
    from .inference.maximum import map_estimate
    from .inference.quadrature import quadrature
    from .model.model import Model
    from .model.priors import Density

__version__ = "0.1.1"

__all__ = [
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Censored",
    "Comparison",
    "ComputationError",
    "ComputationWarning",
    "Density",
    "Dirichlet",
    "Distribution",
    "Draws",
    "Estimate",
    "Exponential",
    "Fit",
    "Gamma",
    "InverseGamma",
    "LogNormal",
    "Mixture",
    "Model",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "NormalInverseGamma",
    "Poisson",
    "PredictiveCheck",
    "StudentT",
    "Summary",
    "Trace",
    "Uniform",
    "Variable",
    "Weibull",
    "apply",
    "bayes_factor",
    "compare",
    "datasets",
    "draws_needed",
    "fit",
    "hdi",
    "hdr",
    "importance",
    "interval",
    "laplace",
    "map_estimate",
    "mean",
    "models",
    "plot",
    "predictive_check",
    "prob",
    "quadrature",
    "quantile",
    "sample",
    "special",
    "stack",
    "std",
    "summary",
    "to_arviz",
    "trace",
    "var",
]

# The upper layers load on first use, which keeps the import quick.
_HOMES = {
    "Comparison": "decisions",
    "compare": "decisions",
    "to_arviz": "export",
    "Censored": "distributions.censored",
    "bayes_factor": "inference.choice",
    "fit": "inference.choice",
    "Fit": "inference.fit",
    "importance": "inference.importance",
    "laplace": "inference.laplace",
    "map_estimate": "inference.maximum",
    "Model": "model.model",
    "Density": "model.priors",
    "quadrature": "inference.quadrature",
}

if not TYPE_CHECKING:  # where it would hide misspelt names

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
            return globals()[name]
        if name in ("models", "plot"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
