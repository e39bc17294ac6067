"""The double exponential, or Laplace, distribution."""

import math

import numpy as np

from .._inputs import FINITE, POSITIVE
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from .base import Distribution
from .beta import LogitBeta
from .family import ScalarFamily, TailsOf
from .form import form_of
from .guards import log_of

LOG_2 = math.log(2)


class DoubleExponentialLaw(ScalarFamily):
    loc: Numbers
    scale: Numbers

    is_unimodal = is_log_concave = has_kinks = True

    def logpdf(self, x: Numbers) -> Numbers:
        return -np.abs(x - self.loc) / self.scale - (log_of(self.scale) + LOG_2)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        z = np.divide(x - self.loc if upper else self.loc - x, self.scale)
        return np.where(z > 0, -z - LOG_2, np.log1p(-np.exp(np.minimum(z, 0.0)) / 2))

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self.log_tail(x, upper))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        z = np.copysign(np.log(2 * np.minimum(q, 1 - q)), q - 0.5)
        return self.loc + self.scale * (-z if upper else z)

    def mean(self) -> Numbers:
        return self.loc

    def std(self) -> Numbers:
        return self.scale * math.sqrt(2)

    mode = mean

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.location_scale(
            of(self.loc), of(self.scale), LogitBeta(1.0, 1.0).tail_classes(of)
        )


class DoubleExponential(Distribution):
    """The Laplace distribution, whose density is exp(-|x - loc| / scale) / (2 scale).

    Examples
    --------
    >>> round(DoubleExponential(0, 2).var(), 9)
    8.0
    """

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(DoubleExponentialLaw, loc=FINITE, scale=POSITIVE), loc, scale)
