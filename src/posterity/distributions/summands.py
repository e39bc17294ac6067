"""The terms that distributions bring to a model's log density, as expressions for the tape."""

import math
from functools import partial
from typing import Any

import numpy as np

from .._inputs import PROBABILITY, first_entry
from .._kernels.distributions import likelihoods
from .._typing import Array, Floats
from ..graph.arrays import Stacked
from ..graph.bijectors import every
from ..graph.expressions import kernel
from ..graph.variable import Variable
from . import partials as partials  # which defines the kernels' gradients
from .base import Distribution
from .censored import Censored
from .family import Family, traced
from .guards import Bounds
from .observations import Rows, Summand


def _expression(
    distribution: Distribution, law: Family, method: str, x: Any, **options: bool
) -> Variable:
    """A method of the law at x: its formula, or if that needs numbers, a call back into Python."""
    shape = x.shape[: x.ndim - len(distribution.event_shape)]
    expression = traced(partial(getattr(law, method), **options), shape, x)
    fallback = method.replace("log_prior", "logpdf")
    return distribution._call(fallback, x, **options) if expression is None else expression


def log_prior(distribution: Distribution, x: Variable, bounds: Bounds) -> Variable:
    """The log density of each entry of a model's parameter `x`, without any Jacobian."""
    law = distribution.law or distribution.form.guarded(distribution.arguments, bounds)
    return _expression(distribution, law, "log_prior", x)


def log_likelihood(
    distribution: Distribution, data: Floats | Censored, bounds: Bounds
) -> list[Summand]:
    """Sums whose total is the log likelihood. Raises if the data are impossible."""
    _require_dependent_probabilities(distribution, bounds)
    likelihood = _Likelihood(distribution, bounds)
    if isinstance(data, Censored):
        return likelihood.censored(data.lower, data.upper, data.counts)
    return likelihood.exact("data", Rows(data, None, None, not distribution.shape))


def _require_dependent_probabilities(distribution: Distribution, bounds: Bounds) -> None:
    """Raises for a list of a model's separate parameters, which cannot be made to sum to 1."""
    for (name, domain, rank), x in zip(
        distribution.form.parameters, distribution.arguments, strict=True
    ):
        if rank and domain == PROBABILITY and isinstance(x, Stacked):
            unknown = [each for each in x.parents if each.parents or each in bounds]
            if unknown and all(each in bounds for each in unknown):
                raise ValueError(
                    f"{name} must sum to 1; write [p, 1 - p], or use a Dirichlet prior"
                )


class _Likelihood:
    def __init__(self, distribution: Distribution, bounds: Bounds) -> None:
        self.distribution, self.name = distribution, f"a {type(distribution).__name__} likelihood"
        self.law: Any = distribution.form.guarded(distribution.arguments, bounds)
        self._formula = partial(_expression, distribution, self.law)
        low, high = self.law.support()
        # An end that depends on the parameters rules out no data.
        self.low = -math.inf if isinstance(low, Variable) else low
        self.high = math.inf if isinstance(high, Variable) else high

    def exact(self, name: str, rows: Rows) -> list[Summand]:
        self._require_possible(name, rows.data, True if rows.chosen is None else rows.chosen)
        log_density = partial(self._formula, "logpdf")
        are_counts = self.law.discrete and every(self.low >= 0)
        return self.law.reduced(rows) or [rows.sum_of(log_density, are_counts)]

    def censored(self, lower: Floats, upper: Floats, counts: Floats) -> list[Summand]:
        if self.distribution.event_shape:
            raise TypeError("censored data need a likelihood of single numbers")
        shared, log_tail = not self.distribution.shape, partial(self._formula, "log_tail")
        exact, censored = (lower == upper) & (counts > 0), (lower < upper) & (counts > 0)
        if (bad := censored & ((lower >= self.high) | self._is_below_support(upper))).any():
            raise ValueError(
                f"{first_entry('lower', lower, bad)} to {first_entry('upper', upper, bad)} is "
                f"impossible under {self.name}"
            )
        has_lower, has_upper = ~self._is_below_support(lower), upper < self.high
        summands = self.exact("lower", Rows(lower, counts, exact, shared)) if exact.any() else []
        if (right := censored & has_lower & ~has_upper).any():
            rows = Rows(lower, counts, right, shared)
            pooled = self.law.pooled_survival(rows.sample) if shared else None
            summands += pooled or [rows.sum_of(partial(log_tail, upper=True))]
        if (left := censored & has_upper & ~has_lower).any():
            rows = Rows(upper, counts, left, shared)
            summands.append(rows.sum_of(partial(log_tail, upper=False)))
        if (between := censored & has_lower & has_upper).any():
            ends = (lower[between], upper[between]) if shared else (lower, upper)
            tails = [log_tail(end, upper=side) for side in (False, True) for end in ends]
            expression = kernel(likelihoods.log_between, *tails)
            summands.append(Summand(expression, counts[between], 0.0, None if shared else between))
        return summands

    def _is_below_support(self, x: Floats) -> Array:
        """Whether P(X <= x) is 0."""
        return np.asarray(x < self.low if self.law.has_atoms else x <= self.low)

    def _require_possible(self, name: str, values: Floats, chosen: Array | bool) -> None:
        closed, outside = self.law.closed_support or self.law.discrete, "is outside the support of"
        checks = []
        if not isinstance(self.low, float) or self.low > -math.inf:
            checks.append((values < self.low if closed else values <= self.low, outside))
        if not isinstance(self.high, float) or self.high < math.inf:
            checks.append((values > self.high if closed else values >= self.high, outside))
        for bad, problem in filter(None, [*checks, self.law.impossible(values)]):
            if bad.any() and (bad := bad & chosen).any():
                raise ValueError(f"{first_entry(name, values, bad)} {problem} {self.name}")
