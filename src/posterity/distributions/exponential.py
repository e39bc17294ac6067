"""The exponential distribution."""

from typing import Any

import numpy as np

from .._inputs import POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numbers, Numeric
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.law import Law
from ..graph.summand import Summand, call, kernel
from ..graph.tails import Tails
from .base import Distribution
from .family import HazardFamily, TailsOf
from .form import form_of, rate_or_scale
from .gamma import GammaLaw, LogGamma
from .guards import has_log_link, log_of
from .sample import Sample


class ExponentialLaw(HazardFamily):
    rate: Numbers

    sampler = samplers.exponential
    log_density = densities.exponential
    bounds = (0.0, np.inf)
    closed_support = True

    def logpdf(self, x: Numbers) -> Numbers:
        return (
            GammaLaw(1.0, self.rate).logpdf(x) if has_log_link(x, self.rate) else super().logpdf(x)
        )

    def hazard(self, x: Numbers) -> Numbers:
        return call(np.multiply, np.maximum(x, 0.0), self.rate)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        if upper:  # in one pass less than through the hazard
            return call(np.multiply, np.maximum(x, 0.0), -self.rate)
        return super().log_tail(x, upper)

    def log_hazard(self, x: Numbers) -> Numbers:
        return call(np.add, np.log(np.maximum(x, 0.0)), log_of(self.rate))

    def at_hazard(self, hazard: Numbers) -> Numbers:
        return hazard / self.rate

    def mean(self) -> Numbers:
        return np.divide(1, self.rate)

    def std(self) -> Numbers:
        return self.mean()

    def mode(self) -> Numbers:
        return 0.0

    def tail_classes(self, of: TailsOf) -> Tails:
        return GammaLaw(1.0, self.rate).tail_classes(of)

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(1.0), (Curve.EXP, Affine(1 / self.rate))

    def pooled(self, sample: Sample) -> list[Summand]:
        return [Summand(kernel(self.log_density, sample.mean, self.rate), sample.size)]

    def pooled_survival(self, sample: Sample) -> list[Summand]:
        return [Summand(kernel(np.exp, self.log_hazard(sample.mean)), -sample.size)]


def _from_scale(scale: Numbers) -> ExponentialLaw:
    return ExponentialLaw(1 / scale)


BY_RATE = form_of(ExponentialLaw, rate=POSITIVE)
BY_SCALE = form_of(_from_scale, scale=POSITIVE)


class Exponential(Distribution):
    """The exponential distribution with either a `rate` or a `scale` (1 / rate, its mean).

    Examples
    --------
    >>> Exponential(scale=4).logsf(2)
    -0.5
    """

    def __init__(self, *bare: Any, rate: Numeric = None, scale: Numeric = None) -> None:
        rate_or_scale("Exponential", bare, rate, scale)
        super().__init__(*((BY_RATE, rate) if scale is None else (BY_SCALE, scale)))
