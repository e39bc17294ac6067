"""The gamma distribution, and that of its log."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from .._inputs import COUNT, MEAN_COUNT, POSITIVE
from .._kernels.distributions import densities, likelihoods, quantiles, tails
from .._kernels.random import samplers
from .._kernels.special.functions import log_rising_factorial
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve, every
from ..graph.law import Law
from ..graph.summand import Summand, call, kernel
from ..graph.variable import Variable
from .beta import LogitBeta, log_gamma_ratio
from .elicitation import gamma_through, quantile_labels, two_quantiles
from .family import CompiledTails, TailsOf
from .form import form_of, rate_or_scale
from .guards import has_log_link, log_of
from .sample import Sample
from .updates import ConjugatePrior, events_and_exposure

VAGUE = 0.1  # below this shape a prior may have mass beyond the doubles


class LogGamma(CompiledTails):
    """The log of a gamma variable with rate 1, which neither underflows nor has a singular end."""

    a: Numbers

    log_density = densities.log_gamma
    tail_kernel, quantile_kernel = tails.log_gamma, quantiles.log_gamma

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

    sampler = samplers.gamma
    log_density = densities.gamma
    tail_kernel, quantile_kernel = tails.gamma, quantiles.gamma
    transformed_samplers: ClassVar = {np.log: samplers.log_gamma}
    bounds = (0.0, np.inf)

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

    def mode(self) -> Numbers:
        return np.maximum(self.a - 1, 0.0) / self.rate

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.divide(True, algebra.standard_gamma(of(self.a)), of(self.rate))

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(self.a), (Curve.EXP, Affine(1 / self.rate))

    def log_prior(self, x: Any, power: int = 1) -> Any:
        """With `power` -1, that of the reciprocal of a gamma variable."""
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


def _from_scale(shape: Numbers, scale: Numbers) -> GammaLaw:
    return GammaLaw(shape, 1 / scale)


BY_RATE = form_of(GammaLaw, shape=POSITIVE, rate=POSITIVE)
BY_SCALE = form_of(_from_scale, shape=POSITIVE, scale=POSITIVE)


class Gamma(ConjugatePrior):
    """The gamma distribution with this `shape`, and either a `rate` or a `scale` (1 / rate).

    Examples
    --------
    >>> Gamma(6, rate=2).mean()
    3.0
    """

    marginal_likelihood = "po.NegativeBinomial(mean=exposure * a / rate, shape=a), data=events"

    def __init__(
        self, shape: Numeric, *bare: Any, rate: Numeric = None, scale: Numeric = None
    ) -> None:
        rate_or_scale("Gamma", bare, rate, scale)
        super().__init__(*((BY_RATE, shape, rate) if scale is None else (BY_SCALE, shape, scale)))

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, Numeric]) -> Self:
        """The gamma distribution with two given quantiles.

        Examples
        --------
        >>> round(Gamma.from_quantiles({0.05: 2, 0.95: 9}).cdf(9), 9)
        0.95
        """
        shape, rate = gamma_through(*two_quantiles(quantiles, POSITIVE))
        return cls(shape, rate=rate).labelled(quantile_labels(quantiles))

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

    def posterior(self, events: Numbers, exposure: Numbers) -> Gamma:
        law = GammaLaw(*self.family.parameters).updated(events, exposure)
        return Gamma(law.a, rate=law.rate)

    def log_evidence(self, events: Numbers, exposure: Numbers) -> Numbers:
        a, rate = self.family.parameters
        if COUNT.holds(events):
            return densities.negative_binomial(events, exposure * a / rate, a)
        own = log_rising_factorial(a, events) - events * np.log(rate + exposure)
        return own - a * np.log1p(exposure / rate)
