"""The gamma distribution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from .._inputs import POSITIVE
from .._kernels.distributions import densities, quantiles, tails
from .._kernels.random import samplers
from .._typing import Numeric
from ..graph.law import Values
from .base import Distribution
from .elicitation import gamma_through, two_quantiles
from .family import CompiledTails, ScalarFamily
from .form import form, rate_or_scale
from .updates import events_and_exposure


@dataclass(eq=False)
class GammaLaw(CompiledTails, ScalarFamily):
    a: Values
    rate: Values

    sampler = samplers.gamma
    log_density = densities.gamma
    tail_kernel, quantile_kernel = tails.gamma, quantiles.gamma
    transformed_samplers: ClassVar = {np.log: samplers.log_gamma}

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def mean(self) -> Values:
        return np.divide(self.a, self.rate)

    def std(self) -> Values:
        return np.sqrt(self.a) / self.rate

    def var(self) -> Values:
        return self.mean() / self.rate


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

    family = GammaLaw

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
        return cls(shape, rate=rate)

    def update(self, *, events: Numeric, exposure: Numeric) -> Gamma:
        """The posterior of a Poisson rate after this many `events` in this much `exposure`.

        Arrays are a batch of separate updates: sum the data to pool them.

        Examples
        --------
        >>> Gamma(2, rate=1).update(events=217, exposure=111)
        Gamma(shape=219, rate=112)
        """
        events, exposure = events_and_exposure(events, exposure, prior=self)
        shape, rate = self.form.build(*self.arguments).parameters
        return Gamma(shape + events, rate=rate + exposure)

    def _log_evidence(self, events: Values, exposure: Values) -> Values:
        return densities.negative_binomial(events, exposure * self.mean(), self.arguments[0])
