"""The log likelihood of data under a distribution whose parameters are unknown, as Summands."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from ..._inputs import COUNT, PROBABILITY, TINIEST, first_entry, shape_of
from ..._kernels.distributions import likelihoods
from ..._typing import Array, Floats
from ...graph import Variable
from ...graph.expressions import known_factor
from ...graph.summand import Summand, argument_of, kernel
from ...model.terms import Unknowns
from .. import Distribution
from ..binomial import BinomialLaw
from ..censored import Censored
from ..exponential import ExponentialLaw
from ..family import ScalarFamily
from ..lognormal import LogNormalLaw
from ..normal import NormalLaw
from ..poisson import PoissonLaw
from ..weibull import WeibullLaw
from .least_squares import least_squares
from .links import log_link, logit_link
from .pooling import pooled, pooled_binomial, pooled_poisson
from .sample import Rows, Sample
from .support import Support
from .tails import log_tail
from .weibull import LEAST_UNITS, pooled_weibull

FLOOR = 1e-305


class Likelihood:
    """Writes the Summands for data from `distribution`, an expression in the `unknowns`."""

    def __init__(self, distribution: Distribution, unknowns: Unknowns) -> None:
        self.distribution, self.unknowns = distribution, unknowns
        self.law: Any = distribution.form.build(*distribution.arguments)
        self.support = Support(distribution, self.law)

    def summands(self, data: Floats | Censored) -> list[Summand]:
        support = self.support
        if not isinstance(data, Censored):
            support.require_values("data", data, True)
            return self._exact(Rows(data, None, None))
        if self.distribution.event_shape:
            raise TypeError("censored data need a likelihood of single numbers")
        lower, upper, counts = data.lower, data.upper, data.counts
        exact, censored = (lower == upper) & (counts > 0), (lower < upper) & (counts > 0)
        support.require_intervals(lower, upper, censored)
        support.require_values("lower", lower, exact)
        has_lower, has_upper = ~support.lies_above(lower), upper < support.high
        summands = self._exact(Rows(lower, counts, exact)) if exact.any() else []
        if (right := censored & has_lower & ~has_upper).any():
            running = Rows(lower, counts, right)
            # Without a failure the scale may run beyond the doubles, where only log_tail follows.
            weibull = self._pooled_weibull(running.sample, failed=False) if exact.any() else []
            summands += weibull or [self._beyond(running, above=True)]
        if (left := censored & has_upper & ~has_lower).any():
            summands.append(self._beyond(Rows(upper, counts, left), above=False))
        if (between := censored & has_lower & has_upper).any():
            summands.append(self._between(lower, upper, counts, between))
        return summands

    def _guarded(self, value: Any, position: int) -> Any:
        """A parameter of the law, made NaN wherever it leaves its domain."""
        name, domain, _ = self.distribution.form.parameters[position]
        if not isinstance(value, Variable) or domain.low < 0:
            return value
        if domain == COUNT:
            raise ValueError(f"{name} is a whole number, so it cannot depend on the parameters")
        most = 1.0 if domain == PROBABILITY else math.inf
        low, high = self.unknowns.bounds(value)
        if (low >= 0 and high <= most) or (
            most == 1 and argument_of(special.expit, value) is not None
        ):
            return value
        return kernel(likelihoods.guard, value, FLOOR if domain.low == TINIEST else 0.0, most)

    def _guarded_law(self) -> Any:
        return type(self.law)(*(self._guarded(v, i) for i, v in enumerate(self.law.parameters)))

    def _exact(self, rows: Rows) -> list[Summand]:
        if not isinstance(self.law, ScalarFamily):
            discrete = self.support.discrete
            density = self.distribution.logpmf if discrete else self.distribution.logpdf
            if self.distribution.shape:
                return [rows.summand(density(rows.data))]
            sample = rows.sample.distinct(discrete)
            return [Summand(density(sample.values), sample.weights)]
        law = self._guarded_law()
        return self._pooled_weibull(rows.sample, failed=True) or [
            self._reduced(law, rows)
            or rows.summand(kernel(law.log_density, rows.data, *law.parameters))
        ]

    def _pooled_weibull(self, ages: Sample, failed: bool) -> list[Summand]:
        """Empty unless these are many units with one Weibull distribution."""
        alike = isinstance(self.law, WeibullLaw) and not self.distribution.shape
        if not alike or len(ages.values) < LEAST_UNITS:
            return []
        law = self._guarded_law()
        return pooled_weibull(law.power, law.scale, ages, failed)

    def _reduced(self, law: ScalarFamily, rows: Rows) -> Summand | None:
        """A form that is quicker or more exact than a log density for each row, if there is one."""
        if isinstance(law, BinomialLaw):
            if not shape_of(law.p):
                return pooled_binomial(rows.flat(law.n), law.p, rows.sample)
            logit = argument_of(special.expit, law.p)
            return None if logit is None else logit_link(logit, rows, law.n)
        if isinstance(law, PoissonLaw):
            return self._poisson(rows)
        if not self.distribution.shape:
            return pooled(law, rows.sample)
        if isinstance(law, NormalLaw | LogNormalLaw):
            mean, sd = self.law.parameters
            unit, sd = known_factor(sd) if isinstance(sd, Variable) else (sd, 1.0)
            if not shape_of(sd):
                in_logs = isinstance(law, LogNormalLaw)
                return least_squares(mean, self._guarded(sd, 1), unit, rows, in_logs)
        return None

    def _poisson(self, rows: Rows) -> Summand | None:
        exposure, rate = known_factor(self.law.parameters[0])
        if (unexposed := np.equal(exposure, 0)).any():
            impossible = unexposed & (rows.data > 0) & (rows.chosen is None or rows.chosen)
            if impossible.any():
                entry = first_entry("data", rows.data, impossible)
                raise ValueError(f"{entry} is impossible, as its Poisson rate is 0")
        if not shape_of(rate):
            return pooled_poisson(rows.flat(exposure), self._guarded(rate, 0), rows.sample)
        log_rate = argument_of(np.exp, rate)
        return None if log_rate is None else log_link(log_rate, rows, exposure)

    def _beyond(self, ends: Rows, above: bool) -> Summand:
        if self.distribution.shape:
            return ends.summand(self._log_tail(ends.data, above))
        sample = ends.sample
        if above and isinstance(self.law, ExponentialLaw):  # its log tail is linear
            return Summand(self._log_tail(np.array([sample.mean]), above), sample.size)
        sample = sample.distinct(whole=False)
        return Summand(self._log_tail(sample.values, above), sample.weights)

    def _between(self, lower: Floats, upper: Floats, counts: Floats, chosen: Array) -> Summand:
        mask = chosen if self.distribution.shape else None
        ends = (lower[chosen], upper[chosen]) if mask is None else (lower, upper)
        tails = [self._log_tail(end, above) for above in (False, True) for end in ends]
        return Summand(kernel(likelihoods.log_between, *tails), counts[chosen], 0.0, mask)

    def _log_tail(self, x: Floats, above: bool) -> Variable:
        if isinstance(self.law, ScalarFamily):
            return log_tail(self.law, self._guarded_law(), x, above)
        tail: Variable = (self.distribution.logsf if above else self.distribution.logcdf)(x)
        return tail
