"""The log likelihood of data under a distribution whose parameters are unknown, as Summands."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from .._inputs import COUNT, PROBABILITY, TINIEST, first_entry, shape_of
from .._kernels import likelihoods
from .._typing import Array, Floats, Numbers
from ..distributions import Dirichlet, Distribution, Uniform
from ..distributions.binomial import BinomialLaw
from ..distributions.dirichlet import SUM_TOLERANCE
from ..distributions.exponential import ExponentialLaw
from ..distributions.family import ScalarFamily
from ..distributions.lognormal import LogNormalLaw
from ..distributions.normal import NormalLaw
from ..distributions.poisson import PoissonLaw
from ..distributions.uniform import UniformLaw
from ..distributions.weibull import WeibullLaw
from ..variables import Kind, Variable
from ..variables.expressions import known_factor
from .censored import Censored
from .coordinates import Coordinate
from .least_squares import least_squares
from .links import log_link, logit_link
from .pooling import Sample, pooled, pooled_binomial, pooled_poisson
from .terms import Summand, Unknowns, argument_of, kernel

FLOOR = 1e-305


def _any_log_tail(family: Any, upper: bool, x: Floats, *parameters: Any) -> Any:
    return family(*parameters).log_tail(x, upper) + 0 * sum(parameters)  # passes on a guard's NaN


def narrowed_by(data: Any, distribution: Distribution, unknowns: Unknowns) -> list[Coordinate]:
    """The parameters that are ends of a uniform likelihood, with the bounds that the data set.

    The posterior jumps there, which at a bound troubles no method.
    """
    if not isinstance(distribution, Uniform) or isinstance(data, Censored):
        return []
    lower_end, upper_end = distribution._values
    narrowed = []
    for old, natural in zip(unknowns.coordinates, unknowns.natural, strict=True):
        low = max(old.low, float(data.max())) if natural is upper_end else old.low
        high = min(old.high, float(data.min())) if natural is lower_end else old.high
        if (low, high) != (old.low, old.high) and low < high:
            narrowed.append(Coordinate(old.name, low, high))
    return narrowed


class Likelihood:
    """Writes the Summands for data from `distribution`, an expression in the `unknowns`."""

    def __init__(self, distribution: Distribution, unknowns: Unknowns) -> None:
        self.distribution, self.unknowns = distribution, unknowns
        self.discrete = distribution._kind is Kind.DISCRETE
        self.law: Any = distribution._form.build(*distribution._values)

    def summands(self, data: Floats | Censored) -> list[Summand]:
        if not isinstance(data, Censored):
            self._require_support("data", data, True)
            return [self._exact(data, None, None)]
        if self.distribution._event:
            raise TypeError("censored data need a likelihood of single numbers")
        low, high = (
            default if isinstance(end, Variable) else end
            for end, default in zip(self.law.support(), (-math.inf, math.inf), strict=True)
        )
        lower, upper, counts = data.lower, data.upper, data.counts
        exact = (lower == upper) & (counts > 0)
        censored = (lower < upper) & (counts > 0)
        from_start = (lower < low) if self.discrete else (lower <= low)
        empty = (lower >= high) | ((upper < low) if self.discrete else (upper <= low))
        if (censored & empty).any():
            raise ValueError(
                f"{first_entry('lower', lower, censored & empty)} to "
                f"{first_entry('upper', upper, censored & empty)} is impossible under {self._name}"
            )
        self._require_support("lower", lower, exact)
        summands = [self._exact(lower, counts, exact)] if exact.any() else []
        for has_lower, has_upper in ((True, False), (False, True), (True, True)):
            chosen = censored & (from_start != has_lower) & ((upper < high) == has_upper)
            if chosen.any():
                ends = [lower] * has_lower + [upper] * has_upper
                summands.append(self._censored(ends, has_lower, counts, chosen))
        return summands

    @property
    def _name(self) -> str:
        return f"a {type(self.distribution).__name__} likelihood"

    def _require_support(self, name: str, values: Floats, chosen: Any) -> None:
        low, high = self.law.support()
        # At an end of most supports, the density is 0 or infinite as the parameters vary.
        closed = self.discrete or isinstance(self.law, ExponentialLaw | UniformLaw)
        checks = []
        if not isinstance(low, Variable) and (not isinstance(low, float) or low > -math.inf):
            checks.append((values < low if closed else values <= low, "is outside the support of"))
        if not isinstance(high, Variable) and (not isinstance(high, float) or high < math.inf):
            checks.append(
                (values > high if closed else values >= high, "is outside the support of")
            )
        if self.discrete:
            checks.append((np.floor(values) != values, "must be a whole number under"))
        if isinstance(self.distribution, Dirichlet):
            unbalanced = np.abs(values.sum(axis=-1, keepdims=True) - 1) > SUM_TOLERANCE
            checks.append((unbalanced & (values > 0), "is in a row that must sum to 1 under"))
        for bad, problem in checks:
            if bad.any() and (bad := bad & chosen).any():
                raise ValueError(f"{first_entry(name, values, bad)} {problem} {self._name}")

    def _guarded(self, value: Any, position: int) -> Any:
        """A parameter of the law, made NaN wherever it leaves its domain."""
        name, domain, _ = self.distribution._form.parameters[position]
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

    def _exact(self, values: Floats, counts: Floats | None, chosen: Array | None) -> Summand:
        def flat(each: Any) -> Any:
            if isinstance(each, float):
                return each
            each = each if each.shape == values.shape else np.broadcast_to(each, values.shape)
            return each.reshape(-1) if chosen is None else each[chosen]

        def rows(expression: Variable, constants: Numbers = 0.0) -> Summand:
            return Summand(expression, sample.weights, sample.total(flat(constants)), chosen)

        sample = Sample(flat(values), None if counts is None else flat(counts))
        if not isinstance(self.law, ScalarFamily):
            density = self.distribution.logpmf if self.discrete else self.distribution.logpdf
            if self.distribution.shape:
                return rows(density(values))
            sample = sample.distinct(self.discrete)
            return Summand(density(sample.values), sample.weights)
        law = self._guarded_law()
        if isinstance(law, BinomialLaw):
            if not shape_of(law.p):
                return pooled_binomial(flat(law.n), law.p, sample)
            if (logit := argument_of(special.expit, law.p)) is not None:
                return rows(*logit_link(logit, values, law.n))
        if isinstance(law, PoissonLaw):
            exposure, rate = known_factor(self.law.parameters[0])
            if (unexposed := np.equal(exposure, 0)).any():
                impossible = unexposed & (values > 0) & (True if chosen is None else chosen)
                if impossible.any():
                    entry = first_entry("data", values, impossible)
                    raise ValueError(f"{entry} is impossible, as its Poisson rate is 0")
            if not shape_of(rate):
                return pooled_poisson(flat(exposure), self._guarded(rate, 0), sample)
            if (log_rate := argument_of(np.exp, rate)) is not None:
                return rows(*log_link(log_rate, values, exposure))
        if not self.distribution.shape:
            return pooled(law, sample)
        if isinstance(law, NormalLaw | LogNormalLaw) and (
            reduced := self._normal_regression(sample, flat)
        ):
            return reduced
        return rows(kernel(law.log_density, values, *law.parameters))

    def _normal_regression(
        self, sample: Sample, flat: Callable[[Numbers], Numbers]
    ) -> Summand | None:
        mean, sd = self.law.parameters
        unit, sd = known_factor(sd) if isinstance(sd, Variable) else (sd, 1.0)
        if shape_of(sd):
            return None
        in_logs = isinstance(self.law, LogNormalLaw)
        sample = sample.logs() if in_logs else sample
        reduced = least_squares(mean, self._guarded(sd, 1), unit, sample, flat)
        if reduced and in_logs:
            return reduced._replace(offset=reduced.offset - sample.total(sample.values))
        return reduced

    def _censored(self, ends: list[Floats], upper: bool, counts: Floats, chosen: Array) -> Summand:
        """For values between two `ends`, or beyond one: above it if `upper`."""
        weights: Numbers = counts[chosen]
        mask = chosen if self.distribution.shape else None
        if mask is None:
            ends = [end[chosen] for end in ends]
            if len(ends) == 1 and upper and isinstance(self.law, ExponentialLaw):
                sample = Sample(ends[0], counts[chosen])  # the log tail is linear
                ends, weights = [np.array([sample.mean])], sample.size
            elif len(ends) == 1 and np.all(weights == 1):
                sample = Sample(ends[0], None).distinct(whole=False)
                ends, weights = [sample.values], sample.weights
        if len(ends) == 1:
            return Summand(self._log_tail(ends[0], upper), weights, 0.0, mask)
        tails = [self._log_tail(end, above) for above in (False, True) for end in ends]
        return Summand(kernel(likelihoods.log_between, *tails), weights, 0.0, mask)

    def _log_tail(self, x: Floats, upper: bool) -> Variable:
        """In ufuncs, where the family allows, so that it compiles."""
        if not isinstance(self.law, ScalarFamily):
            tail: Variable = (self.distribution.logsf if upper else self.distribution.logcdf)(x)
            return tail
        law = self._guarded_law()
        if not isinstance(law, NormalLaw | LogNormalLaw | WeibullLaw | ExponentialLaw):
            return kernel(partial(_any_log_tail, type(law), upper), x, *law.parameters)
        with np.errstate(all="ignore"):  # entries that are not chosen may be anything
            scaled = x if isinstance(law, NormalLaw) else np.log(x)
        if isinstance(law, NormalLaw | LogNormalLaw):
            centre, sd = law.parameters
            gap = kernel(np.subtract, *((centre, scaled) if upper else (scaled, centre)))
            return kernel(special.log_ndtr, kernel(np.divide, gap, sd))
        if isinstance(law, WeibullLaw):
            log_hazard = law.power * kernel(np.subtract, scaled, np.log(law.scale))
        else:
            log_hazard = kernel(np.add, scaled, np.log(law.rate))
        return (
            -kernel(np.exp, log_hazard) if upper else kernel(likelihoods.log_hazard_cdf, log_hazard)
        )
