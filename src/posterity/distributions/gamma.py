"""The gamma distribution."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from .._inputs import POSITIVE, TINIEST
from .._kernels import densities, samplers
from .._typing import Numeric
from ..variables.law import Law, Values
from .base import Distribution
from .elicitation import SHAPE_RANGE, solve_for_shape, two_quantiles
from .family import FAR_TAIL, ScalarFamily, continued_fraction
from .form import form, rate_or_scale
from .updates import events_and_exposure

# From about this shape, SciPy cuts short the series that it uses 4.5 sd or more below the mean.
SERIES_FAILS_FROM = 1e4
TAIL_SDS = 4.0
DEPTH = 120  # enough for the continued fractions from TAIL_SDS outwards


@dataclass(eq=False)
class GammaLaw(ScalarFamily):
    a: Values
    rate: Values

    sampler = samplers.gamma
    log_density = densities.gamma
    transformed_samplers: ClassVar = {np.log: samplers.log_gamma}

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def tail(self, x: Values, upper: bool) -> Values:
        scaled = np.maximum(x, 0.0) * self.rate
        tail = (special.gammaincc if upper else special.gammainc)(self.a, scaled)
        doubtful = scaled < FAR_TAIL
        if np.count_nonzero(self.a > SERIES_FAILS_FROM):
            doubtful = doubtful | (scaled < self.a - TAIL_SDS * np.sqrt(self.a))

        def from_lower(law: GammaLaw, x: Values) -> Values:
            log_lower = law.log_far_tail(x, False)
            return -np.expm1(log_lower) if upper else np.exp(log_lower)

        return self.patch(tail, doubtful & (x > 0), x, from_lower)

    def log_far_tail(self, x: Values, upper: bool) -> Values:
        a, scaled = self.a, x * self.rate
        gap = a - scaled

        # Both fractions are written in the gap, so that nothing cancels at large shapes.
        def above(i: int) -> tuple[Values, Values]:
            return 1.0 if i == 1 else (i - 1) * (a - (i - 1)), 2 * i - 1 - gap

        def below(i: int) -> tuple[Values, Values]:
            return 1.0 if i == 1 else (i - 1) * scaled, gap + (i - 1)

        fraction = continued_fraction(above if upper else below, DEPTH)
        result = self.logpdf(x) + np.log(x) + np.log(fraction)
        if upper:  # a tiny shape has a tiny upper tail before the fraction converges
            return np.where(scaled < a + 1, np.log(self.tail(x, True)), result)
        # Near 0 one term is exact, and keeps its digits when a tiny shape leaves the tail near 1.
        leading = a * (np.log(x) + np.log(self.rate)) - log_factorial(a)
        return np.where(scaled < FAR_TAIL, leading, result)

    def quantile(self, q: Values, upper: bool) -> Values:
        scaled = (special.gammainccinv if upper else special.gammaincinv)(self.a, q)
        doubtful = ~(scaled > FAR_TAIL)
        if np.count_nonzero(self.a > SERIES_FAILS_FROM):
            doubtful |= scaled < self.a - TAIL_SDS * np.sqrt(self.a)
        return self.patch(
            scaled / self.rate, doubtful, q, lambda law, q: Law.quantile(law, q, upper)
        )

    def mean(self) -> Values:
        return np.divide(self.a, self.rate)

    def std(self) -> Values:
        return np.sqrt(self.a) / self.rate

    def var(self) -> Values:
        return self.mean() / self.rate


def log_factorial(x: Values) -> Values:
    """lgamma(1 + x), accurate relative to a tiny x."""
    return np.where(x < 1e-8, x * (math.pi**2 / 12 * x - np.euler_gamma), special.gammaln(1 + x))


def _from_scale(shape: Values, scale: Values) -> GammaLaw:
    return GammaLaw(shape, 1 / scale)


BY_RATE = form(GammaLaw, shape=POSITIVE, rate=POSITIVE)
BY_SCALE = form(_from_scale, shape=POSITIVE, scale=POSITIVE)


class Gamma(Distribution):
    """The gamma distribution with this `shape`, and either a `rate` or a `scale` (1 / rate).

    Examples
    --------
    >>> Gamma(6, rate=2).mean()
    3.0
    """

    _family = GammaLaw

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
        (p_low, low), (p_high, high) = two_quantiles(quantiles, POSITIVE)

        def solve(ratio: float) -> tuple[float, float]:
            def top(shape: float) -> float:
                return max(float(GammaLaw(shape, 1.0).quantile(p_high, False)), TINIEST)

            def excess(shape: float) -> float:
                return float(GammaLaw(shape, top(shape)).tail(ratio, False) - p_low)

            shape = solve_for_shape(excess, *SHAPE_RANGE)
            return shape, top(shape)

        with np.errstate(all="ignore"):
            shape, top = np.vectorize(solve, otypes="dd")(low / high)
        return cls(shape, rate=top / high)

    def update(self, *, events: Numeric, exposure: Numeric) -> Gamma:
        """The posterior of a Poisson rate after this many `events` in this much `exposure`.

        Arrays are a batch of separate updates: sum the data to pool them.

        Examples
        --------
        >>> Gamma(2, rate=1).update(events=217, exposure=111)
        Gamma(shape=219, rate=112)
        """
        events, exposure = events_and_exposure(events, exposure, prior=self)
        shape, rate = self._form.build(*self._values).parameters
        return Gamma(shape + events, rate=rate + exposure)

    def _log_evidence(self, events: Values, exposure: Values) -> Values:
        return densities.negative_binomial(events, exposure * self.mean(), self._values[0])
