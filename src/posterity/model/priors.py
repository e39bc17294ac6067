"""What a prior brings to a model: a range, a place to start from, and a term."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._kernels.distributions import likelihoods
from .._kernels.tape.target import Callback, Term
from .._typing import Numeric
from ..distributions import Distribution, Normal
from ..distributions.beta import BetaLaw
from ..distributions.family import ScalarFamily
from ..distributions.gamma import GammaLaw
from ..distributions.inverse_gamma import InverseGammaLaw
from ..distributions.mixture import MixtureLaw
from ..graph import Kind, Variable
from ..graph.dependence import ancestry
from ..graph.expressions import Constant
from ..graph.summand import Summand, kernel
from .coordinates import Coordinate, Reach, checked_bounds
from .functions import UserFunction
from .terms import Unknowns

# Below this shape a gamma prior may have mass beyond the doubles, so it is written in the log.
VAGUE = 0.1


class Density:
    """A prior of one's own, for `Model`. It cannot be drawn from.

    Parameters
    ----------
    log_density : callable
        Of one value on the parameter's own scale. If it is written with NumPy's elementwise
        functions, it is compiled into the model.
    low, high : float
        The parameter's bounds.
    normalized : bool
        Whether the density integrates to 1, as Bayes factors need.

    Examples
    --------
    >>> import numpy as np
    >>> Density(lambda sigma: -np.log(sigma), low=0)
    Density(<lambda>, low=0, high=inf)
    """

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        low: Numeric = -math.inf,
        high: Numeric = math.inf,
        normalized: bool = False,
    ) -> None:
        if not callable(log_density):
            raise TypeError(f"log_density must be a function, not {log_density!r}")
        self.log_density, self.normalized = log_density, bool(normalized)
        self.support = checked_bounds("Density", low, high)

    def __repr__(self) -> str:
        name = getattr(self.log_density, "__name__", "function")
        return f"Density({name}, low={self.support[0]:g}, high={self.support[1]:g})"


Prior: TypeAlias = Distribution | Density


class Priors:
    """Independent priors by name, with the parameters that they define."""

    def __init__(self, given: Mapping[str, Prior], narrowed: Sequence[Coordinate] = ()) -> None:
        """The `narrowed` coordinates stand in for the priors' own of the same names."""
        # A guess is roughly where an unconstrained coordinate lies, and how far from there.
        read = {name: _read(name, prior) for name, prior in given.items()}
        read |= {c.name: (c, (0.0, 1.0)) for c in narrowed}
        self.coordinates, self.guesses = zip(*read.values(), strict=True)
        self.landmarks = [
            (row, float(coordinate.unconstrain(x)))
            for row, (coordinate, prior) in enumerate(
                zip(self.coordinates, given.values(), strict=True)
            )
            if isinstance(prior, Distribution) and isinstance(prior.law, MixtureLaw)
            for x in _medians(prior.law)
            if coordinate.low < x < coordinate.high
        ]
        self.normalized = all(getattr(prior, "normalized", True) for prior in given.values())
        self.all_normal = all(isinstance(prior, Normal) for prior in given.values())
        self.unknowns = Unknowns(self.coordinates, [centre for centre, _ in self.guesses])
        self._logs = [
            _traced(prior, self.unknowns, row) if isinstance(prior, Density) else prior
            for row, prior in enumerate(given.values())
        ]

    @cached_property
    def terms(self) -> list[Term]:
        return [self._term(prior, row) for row, prior in enumerate(self._logs)]

    def _term(self, prior: Prior | Summand, row: int) -> Term:
        if isinstance(prior, Density):
            return _numeric_term(prior, self.coordinates[row], row)
        if isinstance(prior, Distribution):
            prior = Summand(_log_density(prior, self.unknowns, row))
        return self.unknowns.term(prior)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "terms"}


def _read(name: str, prior: Any) -> tuple[Coordinate, tuple[float, float]]:
    """The parameter's Coordinate, and the rough centre and spread of the prior along it."""
    if isinstance(prior, Density):
        return Coordinate(name, *prior.support), (0.0, 1.0)
    label = f"priors[{name!r}]"
    if not isinstance(prior, Distribution):
        raise TypeError(f"{label} must be a distribution or a po.Density, not {prior!r}")
    if prior.shape:
        raise ValueError(f"{label} has shape {prior.shape}; give each parameter its own prior")
    if prior.kind is not Kind.REAL:
        raise ValueError(f"{label} is discrete, but parameters must be continuous")
    law: Any = prior.law
    if law is None:
        raise ValueError(f"{label} has Variables as parameters, but priors must be independent")
    low, high = law.support()
    reach = Reach.DOUBLES if isinstance(law, ScalarFamily) else Reach.ROUNDING
    coordinate = Coordinate(name, float(low), float(high), reach)
    with np.errstate(all="ignore"):
        centre, spread = float(law.mean()), float(law.std())
        if low > -math.inf and high == math.inf and not spread < 3 * (centre - low):
            logs = np.arange(*coordinate.trusted)  # the mean is far out in a tail, or infinite
            return coordinate, (logs[np.argmax(law.logpdf(low + np.exp(logs)) + logs)].item(), 2.0)
        if not spread < math.inf:
            lower, centre, upper = law.quantile(np.array([0.25, 0.5, 0.75]), False).tolist()
            spread = upper - lower
    return coordinate, coordinate.guess(centre, spread)


def _medians(law: Any) -> list[float]:
    """Of a mixture's components. A spike among them makes a mode that no search would find."""
    if isinstance(law, MixtureLaw):
        return [x for component in law.components for x in _medians(component)]
    with np.errstate(all="ignore"):
        return [float(law.quantile(np.array([0.5]), False)[0])]


def _log_density(prior: Distribution, unknowns: Unknowns, row: int) -> Variable:
    law, x = prior.law, unknowns.natural[row]
    if isinstance(law, BetaLaw) and unknowns.bounds(x) == (0, 1):
        return kernel(likelihoods.beta_at_logit, unknowns.free[row], *law.parameters)
    if isinstance(law, GammaLaw | InverseGammaLaw) and law.a < VAGUE:
        (a, b), power = law.parameters, 1 if isinstance(law, GammaLaw) else -1
        # With y = b x**power, the density is y**(a - power) exp(-y) times a constant.
        log_scaled = math.log(b) + power * np.log(x)
        constant = power * math.log(b) - math.lgamma(a)
        return kernel(likelihoods.few_events, log_scaled, a - power) + constant
    if isinstance(law, ScalarFamily):
        return kernel(law.log_density, x, *law.parameters)
    log_density: Variable = prior.logpdf(x)
    return log_density


def _traced(prior: Density, unknowns: Unknowns, row: int) -> Summand | Density:
    """The log density as an expression, or else the Density, if its function needs numbers."""
    try:
        traced = prior.log_density(unknowns.natural[row])
    except Exception:
        return prior
    if isinstance(traced, Real):
        return Summand(Constant(float(traced)))
    if not isinstance(traced, Variable) or traced.shape:
        return prior
    if any(node.is_random and node is not unknowns.free[row] for node in ancestry((traced,))):
        raise ValueError(f"{prior!r} is random; a log density must be an ordinary function")
    return Summand(traced)


def _numeric_term(prior: Density, coordinate: Coordinate, row: int) -> Term:
    """The term for a function that needs numbers; it gets arrays if it takes them."""
    try:
        with np.errstate(all="ignore"):
            vectorized = np.shape(prior.log_density(coordinate.constrain(np.zeros(2)))) == (2,)
    except Exception:
        vectorized = False
    return Callback(
        UserFunction(prior.log_density, [coordinate.name], slice(row, row + 1), vectorized)
    )
