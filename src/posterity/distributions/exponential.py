"""The exponential distribution."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs import POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numeric
from ..graph.law import Values
from .base import Distribution
from .family import ScalarFamily
from .form import form, rate_or_scale


@dataclass(eq=False)
class ExponentialLaw(ScalarFamily):
    rate: Values

    sampler = samplers.exponential
    log_density = densities.exponential

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def tail(self, x: Values, upper: bool) -> Values:
        log_upper = self.log_tail(x, True)
        return np.exp(log_upper) if upper else -np.expm1(log_upper)

    def log_tail(self, x: Values, upper: bool) -> Values:
        return np.maximum(x, 0.0) * -self.rate if upper else super().log_tail(x, upper)

    def log_far_tail(self, x: Values, upper: bool) -> Values:
        return np.log(x) + np.log(self.rate)

    def quantile(self, q: Values, upper: bool) -> Values:
        return np.abs(np.log(q) if upper else np.log1p(-q)) / self.rate

    def mean(self) -> Values:
        return np.divide(1, self.rate)

    def std(self) -> Values:
        return self.mean()

    def var(self) -> Values:
        return np.square(self.mean())


def _from_scale(scale: Values) -> ExponentialLaw:
    return ExponentialLaw(1 / scale)


BY_RATE = form(ExponentialLaw, rate=POSITIVE)
BY_SCALE = form(_from_scale, scale=POSITIVE)


class Exponential(Distribution):
    """The exponential distribution with either a `rate` or a `scale` (1 / rate, its mean).

    Examples
    --------
    >>> Exponential(scale=4).logsf(2)
    -0.5
    """

    family = ExponentialLaw

    def __init__(self, *bare: Any, rate: Numeric = None, scale: Numeric = None) -> None:
        rate_or_scale("Exponential", bare, rate, scale)
        super().__init__(*((BY_RATE, rate) if scale is None else (BY_SCALE, scale)))
