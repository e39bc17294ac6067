"""A distribution from a user's own log density, which is integrated on first use."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import Any, cast

import numpy as np

from .._typing import Array, Floats, Numbers, Numeric
from ..distributions import Distribution
from ..distributions.family import ScalarFamily
from ..distributions.form import Form
from ..errors import ComputationError, brief
from ..estimate import Estimate
from ..graph import Law, Variable
from ..graph.analysis import Analysis
from ..graph.tails import Tails
from ..model.coordinates import checked_bounds
from ..model.likelihood import Factor
from ..model.model import Model
from ..model.priors import Formula
from ..summaries.analytic.reading import read_law
from .quadrature.fit import DESPITE_JUMPS, QuadratureFit, integrate

LEAST_TRUNCATED = 1e-5  # of the mass: a table's error is then a thousandth of what is left


class DensityLaw(ScalarFamily):
    """The posterior of a model that has this prior and no data."""

    formula: Formula
    zeros: Numbers = 0.0  # in the law's shape, since every entry is alike

    method = "quadrature"

    def __post_init__(self) -> None:
        self.parameters = (self.zeros,)

    def __reduce__(self) -> tuple[object, ...]:
        return DensityLaw, (self.formula, self.zeros)

    @cached_property
    def fit(self) -> QuadratureFit:
        model = Model({"x": self.formula}, lambda x: Factor(x[np.newaxis][:0]))
        try:
            return integrate(model, model.problem(), DESPITE_JUMPS)
        except ComputationError as error:
            raise ComputationError(
                f"{self.formula!r} cannot be normalized, so it serves only as a prior of one "
                f"number: {error}"
            ) from None

    @cached_property
    def _table(self) -> Law:
        if (law := read_law(self.fit["x"])) is None:
            raise ComputationError(f"{self.formula!r} is too rough to be tabulated")
        return law

    def take(self, positions: Array) -> DensityLaw:
        other = DensityLaw(self.formula, np.zeros(positions.shape))
        other.fit = self.fit
        return other

    def support(self) -> tuple[Numbers, Numbers]:
        return self.formula.support

    def logpdf(self, x: Numbers) -> Numbers:
        traces = isinstance(x, Variable)
        own: Numbers = self.formula.log_density(x) if traces else self.fit.model.log_density(x=x)
        found: Numbers = own - self.fit.log_evidence.value + self.zeros
        return found

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._table.tail(x + self.zeros, upper)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self._table.quantile(q + self.zeros, upper)

    def probability_error(self, x: Numbers) -> Numbers:
        return self._table.probability_error(x)


def _normalized(log_density: Callable[[Any], Any], log_total: float, x: Floats) -> Any:
    return log_density(x) - log_total


class Density(Distribution):
    """A distribution of one's own. An improper one serves only as a prior of a `Model`.

    Parameters
    ----------
    log_density : callable
        Of one value, up to a constant. If it is written with NumPy's elementwise functions, it is
        compiled into a model.
    low, high : float
        The bounds of the values.
    normalized : bool
        Whether the density integrates to 1, as Bayes factors need.

    Examples
    --------
    >>> import numpy as np
    >>> Density(lambda sigma: -np.log(sigma), low=0)
    Density(<lambda>, low=0, high=inf)
    >>> round(Density(lambda x: np.log(x), 0, 1).cdf(0.5), 6)
    0.25
    """

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        low: Numeric = -math.inf,
        high: Numeric = math.inf,
        normalized: bool = False,
    ) -> None:
        if not callable(log_density):
            raise TypeError(f"log_density must be a function, not {brief(log_density)}")
        self.formula = Formula(log_density, checked_bounds("Density", low, high), bool(normalized))
        super().__init__(Form(partial(DensityLaw, self.formula), ()))

    def truncate(self, low: Numeric = -math.inf, high: Numeric = math.inf) -> Distribution:
        """Between two numbers it is integrated afresh, since its own table ends in the tails."""
        if self.shape or not all(isinstance(end, Real | None) for end in (low, high)):
            whole = super().truncate(low, high)
            if np.any(getattr(whole.law, "log_total", 0.0) < math.log(LEAST_TRUNCATED)):
                raise ComputationError(
                    f"these ends leave too little of {self!r} for its table; truncate a single "
                    "Density at one pair of numbers"
                )
            return whole
        (least, most), (function, own, _) = checked_bounds("truncate", low, high), self.formula
        ends = checked_bounds("truncate", max(least, own[0]), min(most, own[1]))
        log_total = DensityLaw(Formula(function, ends, False)).fit.log_evidence.value
        return Density(partial(_normalized, function, log_total), *ends, normalized=True)

    def _given(self, parents: tuple[object, ...]) -> Any:
        return self.law  # which holds the table

    def tails_given(self, analysis: Analysis) -> Tails:
        return Tails()

    def expectation(
        self,
        function: Callable[[Floats], Floats],
        tol: float | None,
        steps: Sequence[Variable] = (),
        floor: float = 0.0,
    ) -> Estimate | None:
        if self.shape:
            return None
        fit = cast(DensityLaw, self.law).fit
        constrain = fit.problem.coordinates[0].constrain
        return fit.joint.expectation(lambda u: function(constrain(u[0])), tol, (), floor)

    def __repr__(self) -> str:
        return repr(self.formula)
