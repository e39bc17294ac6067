"""The Weibull, generalized extreme value and Pareto distributions: maps of an exponential one."""

import math
from functools import cached_property, reduce

import numpy as np
from scipy import special

from .._inputs import FINITE, POSITIVE
from .._kernels.distributions import likelihoods
from .._kernels.special.functions import lgamma
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve, every
from ..graph.expressions import call, kernel
from ..graph.law import Law
from .base import Distribution
from .family import ScalarFamily, TailsOf
from .form import form_of
from .gamma import ExponentialLaw, LogGamma
from .guards import has_log_link, log_of, log_quotient
from .observations import Sample, Summand
from .transformed import Transformed

SERIES_BELOW = 0.05  # for a smaller |t|, the moments of E**t come from a series
ORDERS = np.arange(2.0, 20.0)  # of the terms of that series
CONDENSE_FROM = 64  # fewer units are quicker one by one
LOG_LARGEST = 709.0


class LogExponential(LogGamma):
    """The log of a standard exponential variable, which is the log of a cumulative hazard."""

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return -np.exp(x) if upper else likelihoods.log_hazard_cdf(x)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(-np.exp(x)) if upper else -np.expm1(-np.exp(x))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return np.log(0.0 - (np.log(q) if upper else np.log1p(-q)))


class WeibullLaw(Transformed, ScalarFamily):
    power: Numbers
    scale: Numbers

    name, bounds, base = "weibull", (0.0, np.inf), LogExponential(1.0)
    is_unimodal = True

    def logpdf(self, x: Numbers) -> Numbers:
        if has_log_link(x, self.scale):
            of_log_hazard = kernel(likelihoods.poisson_log, self.backward(x), 1.0)
            return of_log_hazard + (log_of(self.power) - np.log(x))
        return super().logpdf(x)

    def backward(self, x: Numbers) -> Numbers:
        return self.power * log_quotient(np.maximum(x, 0.0), self.scale)

    def forward(self, log_hazard: Numbers) -> Numbers:
        root = np.exp(log_hazard / (2 * self.power))  # its square alone could leave the doubles
        return self.scale * root * root

    def mean(self) -> Numbers:
        return self.scale * special.gamma(1 + np.divide(1, self.power))

    def std(self) -> Numbers:
        return self.mean() * _variation(np.divide(1, self.power)) / self.power

    def mode(self) -> Numbers:
        return self.forward(np.log1p(-np.minimum(1 / self.power, 1.0)))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        standard = algebra.power(True, algebra.standard_gamma(of(1.0)), of(1 / self.power))
        return algebra.multiply(True, of(self.scale), standard)

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(1.0), (Affine(1 / self.power), Curve.EXP, Affine(self.scale))

    def pooled(self, sample: Sample) -> list[Summand] | None:
        return self._condensed(sample, failed=True)

    def pooled_survival(self, sample: Sample) -> list[Summand] | None:
        return self._condensed(sample, failed=False)

    def _condensed(self, ages: Sample, failed: bool) -> list[Summand] | None:
        """The log likelihood of many units that all failed at these ages, or are all running.

        There are no sufficient statistics. But a unit's cumulative hazard is the oldest one's times
        exp(-shape * lag), where the lag is the log of the ratio of their ages, and a sum of such
        terms condenses to a few Chebyshev nodes for every shape at once.
        """
        if len(ages.values) < CONDENSE_FROM:
            return None
        shape, oldest = self.power, float(ages.values.max())
        lags = likelihoods.log_ratio(oldest, ages.values)
        nodes, weights = likelihoods.condensed(lags, ages.counts)
        log_oldest = kernel(likelihoods.log_quotient, oldest, self.scale, log_of(self.scale))
        log_hazard, ties = kernel(np.multiply, shape, log_oldest), ages.total(lags == 0)
        # A failure's log density is log(shape H / age) - H for the cumulative hazard H.
        top = kernel(likelihoods.poisson_log, log_hazard, failed * ages.size / ties)
        summands = [Summand(top, ties)]
        if failed:
            lag = ages.total(lags) / ages.size
            offset = ages.size * (lag - math.log(oldest))
            summands.append(Summand(kernel(np.log, shape) - lag * shape, ages.size, offset))
        if len(nodes):
            # The nodes' terms must stay finite, since their weights differ in sign.
            capped = kernel(np.minimum, log_hazard, LOG_LARGEST - math.log1p(np.abs(weights).sum()))
            hazards = kernel(np.exp, capped - kernel(np.multiply, shape, nodes))
            summands.append(Summand(hazards, -weights))
        return summands


def _zeta_series(t: Numbers, factors: Numbers = 1.0) -> Numbers:
    """The sum of factors * zeta(k) t**(k - 2) / k over k >= 2, as in that for lgamma(1 - t)."""
    return reduce(
        lambda total, term: total * t + term, (factors * special.zeta(ORDERS) / ORDERS)[::-1]
    )


def _variation(t: Numbers) -> Numbers:
    """The standard deviation of E**t over its mean and over |t|, for a standard exponential E."""
    plain = np.sqrt(np.expm1(lgamma(1 + 2 * t) - 2 * lgamma(1 + t))) / np.abs(t)
    series = _zeta_series(-t, 2**ORDERS - 2)
    return np.where(
        np.abs(t) < SERIES_BELOW, np.sqrt(series * special.exprel(series * t * t)), plain
    )


class Weibull(Distribution):
    """The Weibull distribution, which outlasts x with probability exp(-(x / scale)**shape).

    Examples
    --------
    >>> round(Weibull(2, scale=10).logsf(30), 9)
    -9.0
    """

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(form_of(WeibullLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)


class GEVLaw(Transformed, ScalarFamily):
    """-log cdf(X) is a standard exponential variable E, so X = loc + scale (E**-xi - 1) / xi."""

    loc: Numbers
    scale: Numbers
    xi: Numbers

    base, rises = LogExponential(1.0), False
    is_unimodal = True

    def support(self) -> tuple[Numbers, Numbers]:
        end = self.loc - self.scale / np.where(self.xi == 0, 1.0, self.xi)
        return np.where(self.xi > 0, end, -np.inf)[()], np.where(self.xi < 0, end, np.inf)[()]

    def backward(self, x: Numbers) -> Numbers:
        return -call(likelihoods.log1p_over, np.divide(x - self.loc, self.scale), self.xi)

    def forward(self, log_exponential: Numbers) -> Numbers:
        curved = np.expm1(-self.xi * log_exponential) / self.xi
        return self.loc + self.scale * np.where(self.xi == 0, -log_exponential, curved)

    def logpdf(self, x: Numbers) -> Numbers:
        u = self.backward(x)
        inside = call(likelihoods.poisson_log, u, 1.0) + self.xi * u - log_of(self.scale)
        return np.where(np.abs(u) == np.inf, -np.inf, inside)

    def mean(self) -> Numbers:
        series = np.euler_gamma + self.xi * _zeta_series(self.xi)  # of lgamma(1 - xi) / xi
        ratio = np.where(np.abs(self.xi) < SERIES_BELOW, series, lgamma(1 - self.xi) / self.xi)
        return np.where(self.xi < 1, self.forward(-ratio), np.inf)

    def std(self) -> Numbers:
        finite = self.scale * special.gamma(1 - self.xi) * _variation(-self.xi)
        return np.where(self.xi < 0.5, finite, np.inf)

    def mode(self) -> Numbers:
        return self.forward(np.log1p(np.maximum(self.xi, -1.0)))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        low, high = of(self.xi).range
        # A positive shape gives a power law; no tail is heavier than an exponential's otherwise.
        light = algebra.Decay(0, 1, 1.0)
        upper = algebra.power_law(1 / high, low == high) if high > 0 else light
        lower = algebra.UNKNOWN if low == -np.inf else algebra.Decay(0, max(1.0, -low), 1.0)
        standard = algebra.Tails(upper=upper, lower=lower)
        return algebra.location_scale(of(self.loc), of(self.scale), standard)

    def unconstrained(self) -> tuple[Law, Chain]:
        if every(self.xi == 0):
            return LogGamma(1.0), (Affine(-self.scale, self.loc),)
        xi = np.where(self.xi == 0, 1e-100, self.xi)[()]
        return LogGamma(1.0), (Affine(-xi), Curve.EXPM1, Affine(self.scale / xi, self.loc))


class GEV(Distribution):
    """The generalized extreme value distribution. A positive `shape` gives a heavy upper tail.

    Its cdf is exp(-(1 + shape z)**(-1 / shape)) at z = (x - loc) / scale. The shape 0 gives the
    Gumbel distribution. SciPy's `genextreme` has the opposite sign of the shape.

    Examples
    --------
    >>> round(GEV(0, 1, 0).mean(), 4)
    0.5772
    """

    def __init__(self, loc: Numeric, scale: Numeric, shape: Numeric) -> None:
        super().__init__(
            form_of(GEVLaw, loc=FINITE, scale=POSITIVE, shape=FINITE), loc, scale, shape
        )


class ParetoLaw(Transformed, ScalarFamily):
    a: Numbers
    scale: Numbers

    name = "pareto"
    closed_support = is_unimodal = True

    @cached_property
    def base(self) -> ExponentialLaw:  # type: ignore[override]
        return ExponentialLaw(self.a)

    def support(self) -> tuple[Numbers, Numbers]:
        return self.scale, np.inf

    def backward(self, x: Numbers) -> Numbers:
        return call(likelihoods.log_ratio, np.maximum(x, self.scale), self.scale)

    def forward(self, z: Numbers) -> Numbers:
        return self.scale * np.exp(z)

    def mean(self) -> Numbers:
        return self.scale * (self.a / np.maximum(self.a - 1, 0.0))

    def std(self) -> Numbers:
        return self.mean() / np.sqrt(self.a) / np.sqrt(np.maximum(self.a - 2, 0.0))

    def mode(self) -> Numbers:
        return self.scale

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        standard = algebra.exp(True, self.base.tail_classes(of))
        return algebra.multiply(True, of(self.scale), standard)

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(1.0), (Curve.EXP, Affine(1 / self.a), Curve.EXP, Affine(self.scale))


class Pareto(Distribution):
    """The Pareto distribution, which exceeds x >= `scale` with probability (scale / x)**shape.

    Examples
    --------
    >>> round(Pareto(2, scale=1).sf(10), 9)
    0.01
    """

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(form_of(ParetoLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)
