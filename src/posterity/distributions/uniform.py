"""The uniform distribution."""

import math

import numpy as np

from .._inputs import FINITE, POSITIVE, first_entry
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import EXPIT, Affine, Chain, every
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .beta import LogitBeta
from .family import ScalarFamily, TailsOf
from .form import form_of


class UniformLaw(ScalarFamily):
    low: Numbers
    high: Numbers

    sampler = samplers.uniform
    log_density = densities.uniform
    closed_support = resolves_bounds = is_unimodal = True

    def support(self) -> tuple[Numbers, Numbers]:
        return self.low, self.high

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        length = self.high - x if upper else x - self.low
        return np.clip(np.divide(length, self.high - self.low), 0.0, 1.0)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        start, end = (self.high, self.low) if upper else (self.low, self.high)
        return np.clip(start * (1 - q) + end * q, self.low, self.high)

    def mean(self) -> Numbers:
        return self.low / 2 + self.high / 2

    def std(self) -> Numbers:
        return (self.high - self.low) / math.sqrt(12)

    def mode(self) -> Numbers:
        return np.nan

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        low, high = of(self.low), of(self.high)
        if isinstance(self.low, Variable) or isinstance(self.high, Variable):
            return algebra.like_size(False, low, high)
        reaches_zero = algebra.power_law(1.0, every((self.low <= 0) & (self.high >= 0)))
        return algebra.bounded(low.range.low, high.range.high, reaches_zero)

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogitBeta(1.0, 1.0), (*EXPIT, Affine(self.high - self.low, self.low))


def check_width(low: Numbers, high: Numbers) -> None:
    with np.errstate(over="ignore"):
        width = high - low
    if not POSITIVE.holds(width):
        bad = POSITIVE.excludes(width)
        raise ValueError(
            f"{first_entry('low', low, bad)} must be below {first_entry('high', high, bad)}, "
            "by a finite amount"
        )


FORM = form_of(UniformLaw, low=FINITE, high=FINITE)._replace(check=check_width)


class Uniform(Distribution):
    """The uniform distribution from `low` to `high`.

    Examples
    --------
    >>> Uniform(2, 6).cdf(3)
    0.25
    """

    def __init__(self, low: Numeric, high: Numeric) -> None:
        super().__init__(FORM, low, high)
