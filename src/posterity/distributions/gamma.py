"""The gamma distribution, and those of its log, its reciprocal and its shape 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import special

from .._inputs import COUNT, MEAN_COUNT, POSITIVE, Domain
from .._kernels.distributions import densities, likelihoods, quantiles
from .._kernels.special.functions import log_rising_factorial
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import NEGATE, Affine, Chain, Curve, every
from ..graph.expressions import call, kernel
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .beta import LogitBeta, log_gamma_ratio
from .family import CompiledTails, Family, ScalarFamily, TailsOf
from .form import Form, form_of
from .guards import has_log_link, log_of
from .observations import Sample, Summand
from .priors import ConjugatePrior, Elicited, Quantile, events_and_exposure
from .transformed import Transformed

ALMOST_ONE = 1 - 1e-15  # as rate * (1 / rate) may round to
VAGUE = 0.1  # below this shape a prior may have mass beyond the doubles


class LogGamma(CompiledTails):
    """The log of a gamma variable with rate 1, which neither underflows nor has a singular end."""

    a: Numbers

    name = "log_gamma"
    sampler = None  # the kernel of that name takes a rate too

    def mean(self) -> Numbers:
        return special.digamma(self.a)

    def var(self) -> Numbers:
        return special.zeta(2, self.a)

    def peak(self) -> tuple[Numbers, Numbers]:
        a = np.maximum(self.a, 1.0)
        return np.log(a), 1 / np.sqrt(a)

    def standard_form(self) -> tuple[str, Numbers, Numbers]:
        return "log_gamma", self.a, self.a

    def log_mgf_terms(self, inner: Chain) -> Callable[[Numbers], list[Numbers]] | None:
        """Known for the log u itself, and for the gamma variable exp(u)."""
        if inner == (Curve.EXP,):
            return lambda p: [np.where(p < ALMOST_ONE, -self.a * np.log1p(-p), np.inf)]
        return None if inner else lambda p: [log_gamma_ratio(self.a, p)]

    def closed_sum(
        self, scale: Numbers, other: Law, other_scale: Numbers
    ) -> tuple[Law, Numbers, bool] | None:
        if isinstance(other, LogGamma) and every(scale == -other_scale):
            return LogitBeta(self.a, other.a), scale, True
        return None


class GammaLaw(CompiledTails):
    a: Numbers
    rate: Numbers

    name, bounds = "gamma", (0.0, np.inf)

    def logpdf(self, x: Numbers) -> Numbers:
        if has_log_link(x, self.rate):
            return LogGamma(self.a).logpdf(call(np.add, np.log(x), log_of(self.rate))) - np.log(x)
        return super().logpdf(x)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        if isinstance(self.rate, Variable):  # its log reaches beyond the doubles
            log_scaled = call(np.add, np.log(np.maximum(x, 0.0)), log_of(self.rate))
            return LogGamma(self.a).log_tail(log_scaled, upper)
        return super().log_tail(x, upper)

    def mean(self) -> Numbers:
        return np.divide(self.a, self.rate)

    def std(self) -> Numbers:
        return np.sqrt(self.a) / self.rate

    def var(self) -> Numbers:
        return self.mean() / self.rate

    def updated(self, events: Numbers, exposure: Numbers) -> GammaLaw:
        return GammaLaw(self.a + events, self.rate + exposure)

    def log_evidence(self, events: Numbers, exposure: Numbers) -> Numbers:
        a, rate = self.a, self.rate
        if COUNT.holds(events):
            return densities.negative_binomial(events, exposure * a / rate, a)
        own = log_rising_factorial(a, events) - events * np.log(rate + exposure)
        return own - a * np.log1p(exposure / rate)

    def mode(self) -> Numbers:
        return np.maximum(self.a - 1, 0.0) / self.rate

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.divide(True, algebra.standard_gamma(of(self.a)), of(self.rate))

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(self.a), (Curve.EXP, Affine(1 / self.rate))

    def log_prior(self, x: Numbers, power: int = 1) -> Numbers:
        """With `power` -1, it is the log density of the reciprocal of a gamma variable."""
        if not (isinstance(self.a, float) and self.a < VAGUE):
            plain = densities.gamma if power == 1 else densities.inverse_gamma
            return call(plain, x, *self.parameters)
        # With y = rate x**power, the density is y**(a - power) exp(-y) times a constant.
        log_rate = log_of(self.rate)
        varying = kernel(likelihoods.poisson_log, log_rate + power * np.log(x), self.a - power)
        return varying + (power * log_rate - math.lgamma(self.a))

    def pooled(self, sample: Sample, power: int = 1) -> list[Summand]:
        """With `power` -1, the data are the reciprocals of this sample."""
        mean, spread = sample.gamma_statistics()
        average = kernel(likelihoods.gamma_sample, self.a, self.rate, mean, spread)
        return [Summand(average, sample.size, power * sample.size * (spread - math.log(mean)))]


def _by_scale(law: Callable[..., Family], *values: Numbers) -> Family:
    return law(*values[:-1], 1 / values[-1])


def _forms(law: Callable[..., Family], **others: Domain) -> tuple[Form, Form]:
    """The form whose last parameter is a rate, and the one with a scale in its place."""
    by_scale = form_of(partial(_by_scale, law), None, **others, scale=POSITIVE)
    return form_of(law, None, **others, rate=POSITIVE), by_scale


def _rate_or_scale(x: Distribution, bare: object, rate: Numeric, scale: Numeric) -> Numeric:
    if bare:
        raise TypeError(f"{type(x).__name__} needs rate= or scale=; a bare argument is ambiguous")
    if (rate is None) == (scale is None):
        raise TypeError(f"{type(x).__name__} needs exactly one of rate= and scale=")
    return scale if rate is None else rate


class Gamma(ConjugatePrior, Elicited):
    """The gamma distribution with this `shape`, and either a `rate` or a `scale` (1 / rate).

    Examples
    --------
    >>> Gamma(6, rate=2).mean()
    3.0
    """

    (form, _scale_form), domain = _forms(GammaLaw, shape=POSITIVE), POSITIVE
    marginal_likelihood = "po.NegativeBinomial(mean=exposure * a / rate, shape=a), data=events"

    def __init__(
        self, shape: Numeric, *bare: object, rate: Numeric = None, scale: Numeric = None
    ) -> None:
        last = _rate_or_scale(self, bare, rate, scale)
        super().__init__(self._scale_form if rate is None else self.form, shape, last)

    @staticmethod
    def through(lower: Quantile, upper: Quantile) -> dict[str, Numbers]:
        shape = quantiles.gamma_shape(np.log(upper[1]) - np.log(lower[1]), lower[0], upper[0])
        return {"shape": shape, "rate": quantiles.gamma(upper[0], shape, upper[1], 0.0)}

    def update(self, *, events: Numeric, exposure: Numeric) -> Gamma:
        """The posterior of a Poisson rate after this many `events` in this much `exposure`.

        Arrays are a batch of separate updates: sum the data to pool them. Counts may be
        fractional, as when earlier data are discounted.

        Examples
        --------
        >>> Gamma(2, rate=1).update(events=217, exposure=111)
        Gamma(shape=219, rate=112)
        """
        read = partial(events_and_exposure, counts=MEAN_COUNT)
        return self._update(read, events=events, exposure=exposure)


class ExponentialLaw(ScalarFamily):
    rate: Numbers

    name, bounds = "exponential", (0.0, np.inf)
    closed_support = is_unimodal = True

    def logpdf(self, x: Numbers) -> Numbers:
        if has_log_link(x, self.rate):
            return GammaLaw(1.0, self.rate).logpdf(x)
        return super().logpdf(x)

    def _log_hazard(self, x: Numbers) -> Numbers:
        """The log of the cumulative hazard, which cannot underflow."""
        return call(np.add, np.log(np.maximum(x, 0.0)), log_of(self.rate))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        if upper:
            return call(np.multiply, np.maximum(x, 0.0), -self.rate)
        return likelihoods.log_hazard_cdf(self._log_hazard(x))

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self.log_tail(x, True)) if upper else -np.expm1(self.log_tail(x, True))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return (0.0 - (np.log(q) if upper else np.log1p(-q))) / self.rate

    def mean(self) -> Numbers:
        return np.divide(1, self.rate)

    std = mean

    def mode(self) -> Numbers:
        return 0.0

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return GammaLaw(1.0, self.rate).tail_classes(of)

    def unconstrained(self) -> tuple[Law, Chain]:
        return GammaLaw(1.0, self.rate).unconstrained()

    def pooled(self, sample: Sample) -> list[Summand]:
        return [Summand(kernel(densities.exponential, sample.mean, self.rate), sample.size)]

    def pooled_survival(self, sample: Sample) -> list[Summand]:
        return [Summand(kernel(np.exp, self._log_hazard(sample.mean)), -sample.size)]


class Exponential(Distribution):
    """The exponential distribution with either a `rate` or a `scale` (1 / rate, its mean).

    Examples
    --------
    >>> Exponential(scale=4).logsf(2)
    -0.5
    """

    form, _scale_form = _forms(ExponentialLaw)

    def __init__(self, *bare: object, rate: Numeric = None, scale: Numeric = None) -> None:
        last = _rate_or_scale(self, bare, rate, scale)
        super().__init__(self._scale_form if rate is None else self.form, last)


class InverseGammaLaw(Transformed, ScalarFamily):
    a: Numbers
    scale: Numbers

    name, bounds = "inverse_gamma", (0.0, np.inf)
    is_unimodal = True
    forward, rises = np.reciprocal, False

    @cached_property
    def base(self) -> GammaLaw:  # type: ignore[override]
        return GammaLaw(self.a, self.scale)

    def backward(self, x: Numbers) -> Numbers:
        return 1 / np.abs(np.maximum(x, 0.0))  # inf for all that is not positive, -0.0 included

    def mean(self) -> Numbers:
        return self.scale / np.maximum(self.a - 1, 0.0)

    def std(self) -> Numbers:
        return self.mean() / np.sqrt(np.maximum(self.a - 2, 0.0))

    def mode(self) -> Numbers:
        return self.scale / (self.a + 1)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.divide(True, of(self.scale), algebra.standard_gamma(of(self.a)))

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(self.a), (NEGATE, Curve.EXP, Affine(self.scale))

    def log_prior(self, x: Numbers) -> Numbers:
        return self.base.log_prior(x, power=-1)

    def pooled(self, sample: Sample) -> list[Summand]:
        return self.base.pooled(Sample(1 / sample.values, sample.counts), power=-1)


class InverseGamma(Distribution):
    """The distribution of `scale` divided by a gamma variable with this `shape` and rate 1.

    Examples
    --------
    >>> InverseGamma(3, scale=4).mean()
    2.0
    """

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(form_of(InverseGammaLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)
