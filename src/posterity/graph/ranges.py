"""Interval arithmetic: the values that a quantity can take."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from .._typing import Array, Numbers


class Range(NamedTuple):
    """A closed interval that holds every entry of a quantity."""

    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def spanning(cls, low: Numbers | Array, high: Numbers | Array) -> Range:
        """From the least of `low` to the greatest of `high`."""
        if isinstance(low, float) and isinstance(high, float):
            return cls(float(low), float(high))
        if not (np.size(low) and np.size(high)):
            return cls(0.0, 0.0)
        return cls(float(np.min(low)), float(np.max(high)))

    @property
    def is_bounded(self) -> bool:
        return -math.inf < self.low and self.high < math.inf

    def within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high


ANYWHERE, UNIT = Range(), Range(0.0, 1.0)


def union(ranges: Sequence[Range]) -> Range:
    return Range(min(each.low for each in ranges), max(each.high for each in ranges))


@lru_cache(maxsize=256)  # most operands have one of a few ranges, such as the positive numbers
def image(function: Callable[..., Array], breaks: tuple[float, ...], *operands: Range) -> Range:
    """The range of a function that is monotone in each operand between these `breaks`.

    Its extremes then lie at corners. NaN corners are outside its domain, or are limits such as
    0 * inf that other corners already bound.
    """
    axes = []
    for low, high in operands:
        # A zero takes the sign of the values next to it, which decides the sign of 1 / 0.
        inner = [x for at in breaks if low < at < high for x in ((at,) if at else (-0.0, 0.0))]
        axes.append([low + 0.0, *inner, -(0.0 - high)] if low < high else [low + 0.0])
    with np.errstate(all="ignore"):
        values = np.asarray(function(*np.array(list(product(*axes))).T), float).tolist()
    defined = [value for value in values if value == value]
    return Range(min(defined), max(defined)) if defined else ANYWHERE


def power(base: Range, exponent: Range) -> Range:
    """A power of a negative base alternates in sign as its exponent varies."""
    if base.low >= 0 or exponent.low == exponent.high:
        return image(np.power, (0.0,), base, exponent)
    most = power(Range(0.0, max(-base.low, base.high)), exponent).high
    return Range(-most, most)


def remainder(x: Range, divisor: Range) -> Range:
    """It has the sign of the divisor, which only a negative x can round up to."""
    is_open = x.low >= 0 and divisor.high < math.inf
    high = math.nextafter(divisor.high, 0.0) if is_open else divisor.high
    return Range(min(divisor.low, 0.0), max(high, 0.0))
