"""Distributions given by their ends: uniform, flat, triangular and PERT."""

import math
from typing import Any, NoReturn

import numpy as np

from .._inputs import ANY, FINITE, numbers, require_at_most
from .._kernels.distributions import quantiles
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import EXPIT, Affine, Chain, every
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .beta import BetaLaw, LogitBeta
from .derived import AffineLaw
from .family import Family, ScalarFamily, TailsOf
from .form import checked, form_of, require_below


class UniformLaw(ScalarFamily):
    low: Numbers
    high: Numbers

    name = "uniform"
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
        if not self.is_numeric:
            return super().tail_classes(of)
        reaches_zero = algebra.power_law(1.0, every((self.low <= 0) & (self.high >= 0)))
        return algebra.bounded(of(self.low).range.low, of(self.high).range.high, reaches_zero)

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogitBeta(1.0, 1.0), (*EXPIT, Affine(self.high - self.low, self.low))


def _check_order(low: Numbers, high: Numbers) -> None:
    require_below("low", low, "high", high)


def _check_width(low: Numbers, high: Numbers) -> None:
    _check_order(low, high)
    with np.errstate(over="ignore"):
        numbers("high - low", high - low)


UNIFORM = form_of(UniformLaw, _check_width, low=FINITE, high=FINITE)


class Uniform(Distribution):
    """The uniform distribution from `low` to `high`.

    Examples
    --------
    >>> Uniform(2, 6).cdf(3)
    0.25
    """

    def __init__(self, low: Numeric, high: Numeric) -> None:
        super().__init__(UNIFORM, low, high)


class FlatLaw(Family):
    low: Numbers
    high: Numbers

    closed_support = resolves_bounds = is_log_concave = True

    def support(self) -> tuple[Numbers, Numbers]:
        return self.low, self.high

    def logpdf(self, x: Numbers) -> Numbers:
        return np.where((x >= self.low) & (x <= self.high), 0.0, -np.inf)

    def log_prior(self, x: Numbers) -> float:
        return 0.0

    def marginal(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "po.Flat is improper, so it has no draws or summaries; use it as a prior of a Model, "
            "or give it two finite bounds"
        )

    draw = tail = log_tail = quantile = mode = marginal


class Flat(Distribution):
    """A prior with a constant density from `low` to `high`.

    With an infinite bound it is improper, and serves only in a `Model`. Otherwise it is uniform.

    Examples
    --------
    >>> Flat(low=0).logpdf(5)
    0.0
    """

    def __init__(self, low: Numeric = -np.inf, high: Numeric = np.inf) -> None:
        ends = checked("low", low, ANY), checked("high", high, ANY)
        self.normalized = all(isinstance(x, Variable) or FINITE.holds(x) for x in ends)
        improper = form_of(FlatLaw, _check_order, low=ANY, high=ANY)
        super().__init__(UNIFORM if self.normalized else improper, low, high)


def _share(part: Numbers, whole: Numbers) -> Numbers:
    """part / whole for a part of it, which is 0 where the whole is."""
    return part / np.where(whole > 0, whole, 1.0)


class TriangularLaw(ScalarFamily):
    low: Numbers
    top: Numbers
    high: Numbers

    closed_support = is_unimodal = has_kinks = True

    def support(self) -> tuple[Numbers, Numbers]:
        return self.low, self.high

    def logpdf(self, x: Numbers) -> Numbers:
        end = np.where(x < self.top, self.low, self.high)
        relative = np.where(x == self.top, 1.0, np.maximum(np.divide(x - end, self.top - end), 0.0))
        inside = np.log(2 * relative) - np.log(self.high - self.low)
        ordered = (self.low <= self.top) & (self.top <= self.high)  # which Variables may not be
        return np.where((x >= self.low) & (x <= self.high) & ordered, inside, -np.inf)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        """Adds the areas on the two sides of the mode, so that nothing cancels."""
        low, top, high = (-self.high, -self.top, -self.low) if upper else self.parameters
        x, width = np.clip(-x if upper else x, low, high), high - low
        rising, falling = np.minimum(x, top) - low, np.maximum(x, top) - top
        first = rising / width * _share(rising, top - low)
        return np.where(x == high, 1.0, first + falling / width * (2 - _share(falling, high - top)))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return quantiles.triangular(q, *self.parameters, 1.0 * upper)

    def mean(self) -> Numbers:
        return self.low / 3 + self.top / 3 + self.high / 3

    def std(self) -> Numbers:
        share = (self.top - self.low) / (width := self.high - self.low)
        return width * np.sqrt((1 - share * (1 - share)) / 18)

    def mode(self) -> Numbers:
        return self.top


def _pert(low: Numbers, mode: Numbers, high: Numbers) -> AffineLaw:
    """Where Variables put the three out of order, an infinite width makes the density 0."""
    width: Any = high - low
    if isinstance(width + mode, Variable):
        width = np.where((low <= mode) & (mode <= high), width, np.inf)
    standard = BetaLaw(1 + 4 * (mode - low) / width, 1 + 4 * (high - mode) / width)
    return AffineLaw(standard, width, low)


def _check_mode(low: Numbers, mode: Numbers, high: Numbers) -> None:
    _check_width(low, high)
    require_at_most("low", low, "mode", mode)
    require_at_most("mode", mode, "high", high)


TRIANGULAR = form_of(TriangularLaw, _check_mode, low=FINITE, mode=FINITE, high=FINITE)


class Triangular(Distribution):
    """The distribution whose density rises straight from `low` to `mode`, and falls to `high`.

    Examples
    --------
    >>> Triangular(0, 1, 4).cdf(1)
    0.25
    """

    def __init__(self, low: Numeric, mode: Numeric, high: Numeric) -> None:
        super().__init__(TRIANGULAR, low, mode, high)


class PERT(Distribution):
    """The beta distribution from `low` to `high` whose mean is (low + 4 mode + high) / 6.

    Examples
    --------
    >>> round(PERT(0, 2, 10).mean(), 9)
    3.0
    """

    def __init__(self, low: Numeric, mode: Numeric, high: Numeric) -> None:
        super().__init__(TRIANGULAR._replace(build=_pert), low, mode, high)
