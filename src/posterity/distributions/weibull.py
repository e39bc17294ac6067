"""The Weibull distribution."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from .._inputs import POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._kernels.special.functions import lgamma
from .._typing import Numeric
from ..graph.law import Values
from .base import Distribution
from .family import FAR_TAIL, ScalarFamily
from .form import form

# Above this shape, the variance comes from a series, as its two log-gamma terms nearly cancel.
SERIES_FROM = 20.0


@dataclass(eq=False)
class WeibullLaw(ScalarFamily):
    power: Values
    scale: Values

    sampler = samplers.weibull
    log_density = densities.weibull
    transformed_samplers: ClassVar = {np.log: samplers.log_weibull}

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def _log_hazard(self, x: Values) -> Values:
        return self.power * (np.log(np.maximum(x, 0.0)) - np.log(self.scale))

    def _hazard(self, x: Values) -> Values:
        ratio = np.maximum(x, 0.0) / self.scale
        out_of_range = (ratio < FAR_TAIL) | (ratio == np.inf)
        return self.patch(
            ratio**self.power, out_of_range, x, lambda law, x: np.exp(law._log_hazard(x))
        )

    def tail(self, x: Values, upper: bool) -> Values:
        return np.exp(-self._hazard(x)) if upper else -np.expm1(-self._hazard(x))

    def log_tail(self, x: Values, upper: bool) -> Values:
        return -self._hazard(x) if upper else super().log_tail(x, upper)

    def log_far_tail(self, x: Values, upper: bool) -> Values:
        return self._log_hazard(x)

    def quantile(self, q: Values, upper: bool) -> Values:
        hazard = 0.0 - (np.log(q) if upper else np.log1p(-q))
        ratio = hazard ** np.divide(1, self.power)
        return self.patch(
            self.scale * ratio,
            (ratio < FAR_TAIL) | (ratio == np.inf),
            hazard,
            lambda law, hazard: np.exp(np.log(law.scale) + np.log(hazard) / law.power),
        )

    def mean(self) -> Values:
        return self.scale * special.gamma(1 + np.divide(1, self.power))

    def std(self) -> Values:
        t = np.divide(1, self.power)
        variation = np.sqrt(np.expm1(lgamma(1 + 2 * t) - 2 * lgamma(1 + t)))
        return self.mean() * self.patch(variation, self.power > SERIES_FROM, t, _small_variation)

    def var(self) -> Values:
        return np.square(self.std())


def _small_variation(_: WeibullLaw, t: Values) -> Values:
    """The standard deviation over the mean, at the shape 1 / t."""
    order = np.arange(2.0, 20.0)
    series = np.polyval(((-1) ** order * special.zeta(order) * (2**order - 2) / order)[::-1], t)
    return t * np.sqrt(series * special.exprel(series * t * t))


FORM = form(WeibullLaw, shape=POSITIVE, scale=POSITIVE)


class Weibull(Distribution):
    """The Weibull distribution, which outlasts x with probability exp(-(x / scale)**shape).

    Examples
    --------
    >>> Weibull(2, scale=10).logsf(30)
    -9.0
    """

    family = WeibullLaw

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(FORM, shape, scale)
