"""What the laws of arithmetic on two independent quantities share: all but their tails."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from ..._typing import Array, Shape
from ...distributions.cores import peak_of
from ...distributions.mixture import MixtureLaw
from ...graph.batches import joint_shape, take, take_law
from ...graph.inversion import Inversion, invert
from ...graph.law import Law, Measured, Values, normal_quantile
from .mapped import Derived, on_core, parts

WIDE_COUNT = 50  # a spread
STEP = 2e-4  # of the differences that give a density, in spreads
SHRINKINGS = 30.0 ** -np.arange(5)
OFFSETS = np.array([[-2.0], [-1.0], [1.0], [2.0]])
# A fourth-order difference, and how far that is from a second-order one.
DIFFERENCES = np.array([[1, -8, 8, -1], [1, -2, 2, -1]]) / 12


def middle_part(law: Law) -> tuple[Values, Values]:
    """The centre and half the width of the middle 70%."""
    low, high = law.quantile(0.15, False), law.quantile(0.15, True)
    return low / 2 + high / 2, high / 2 - low / 2


def bulk_of(law: Law) -> tuple[Values, Values]:
    """Roughly the same, from the peak where there is one, which is far quicker."""
    if law.discrete or isinstance(law, MixtureLaw):
        return middle_part(law)
    mapped = on_core(law)
    middle, width = peak_of(mapped.base)
    low, centre, high = (mapped.forward(middle + side * width) for side in (-1, 0, 1))
    return centre, np.abs(high / 2 - low / 2)


class Combined(Derived):
    """The law of `function(first, second)`, where that is add, subtract, multiply or divide."""

    method = "quadrature"

    def __init__(self, function: Any, first: Law, second: Law) -> None:
        self.function, self.first, self.second = function, first, second

    @abstractmethod
    def measure_tail(self, x: Values, upper: bool) -> Measured: ...

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return joint_shape(self.first.shape, self.second.shape)

    def take(self, positions: Array) -> Self:
        laws = (take_law(law, self.shape, positions) for law in (self.first, self.second))
        return type(self)(self.function, *laws)

    def support(self) -> tuple[Values, Values]:
        return self._range(*self.first.support(), *self.second.support())

    def spans(self, tail: Values) -> tuple[Values, Values]:
        """The range of the result while neither operand is in a tail of this size."""
        laws = self.first, self.second
        return self._range(*(law.quantile(tail, upper) for law in laws for upper in (False, True)))

    def _range(
        self, least: Values, most: Values, low: Values, high: Values
    ) -> tuple[Values, Values]:
        if self.function is np.add:
            return least + low, most + high
        if self.function is np.subtract:
            return least - high, most - low
        divisors = low + 0.0, -(0.0 - high)  # a zero takes the sign of the values next to it
        corners = [self.function(a, b) for a in (least, most) for b in divisors]
        if self.function is np.multiply:  # 0 times any value is 0, however large
            corners = [np.where(np.isnan(each), 0.0, each) for each in corners]
        pole = (low < 0) & (high > 0) & (self.function is np.divide)
        return (
            np.where(pole, -np.inf, reduce(np.fmin, corners)),
            np.where(pole, np.inf, reduce(np.fmax, corners)),
        )

    @cached_property
    def _bulk(self) -> tuple[Values, Values]:
        (a, a_spread), (b, b_spread) = bulk_of(self.first), bulk_of(self.second)
        if self.function in (np.add, np.subtract):
            return self.function(a, b), np.hypot(a_spread, b_spread)
        if self.function is np.divide:
            size = np.hypot(b, b_spread)
            b, b_spread = b / size / size, b_spread / size / size
        return a * b, np.hypot(a_spread * np.hypot(b, b_spread), a * b_spread)

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        centre, spread = self._bulk
        return centre + spread * normal_quantile(q, upper)

    def logpdf(self, x: Values) -> Values:
        """By differences of the smaller tail, which is known to nearly all its digits."""
        (centre, spread), (low, high) = self._bulk, self.support()
        step = STEP * np.minimum(np.hypot(spread, (x - centre) / 8), np.minimum(x - low, high - x))
        shape, density = np.shape(step), np.zeros(np.shape(step))
        for upper, sign in ((False, 1), (True, -1)):
            rows = np.flatnonzero(((x > centre) == upper) & (step > 0))
            for shrinking in SHRINKINGS:  # one operand may be far narrower than the other
                if not len(rows):
                    break
                at, by = take(x, shape, rows), shrinking * take(step, shape, rows)
                tails = take_law(self, shape, rows).tail(at + by * OFFSETS, upper)
                rise, bend = DIFFERENCES @ tails
                density.flat[rows] = sign * rise / by
                rows = rows[np.abs(bend) > 1e-4 * np.abs(rise) + 1e-11 * tails.max(axis=0)]
        return np.log(np.maximum(density, 0.0))

    def measure_quantile(self, q: Values, upper: bool) -> Measured:
        start = self.rough_quantile(q, upper)
        if self.discrete:
            # Each of these steps on the tail's normal score saves many from count to count.
            for _ in range(2 * bool(np.any(self._bulk[1] > WIDE_COUNT))):
                reached = self.rough_quantile(self.tail(start, upper), upper)
                start = start + np.nan_to_num(
                    self.rough_quantile(q, upper) - reached, posinf=0, neginf=0
                )
            return Measured(invert(self, q, upper, start))
        return Measured(*Inversion(self, q, upper, start).by_secant(self._bulk[1]))


def has_core(law: Law) -> bool:
    low, high = parts(law)[0].support()
    return bool(np.all(np.isinf(low) & np.isinf(high)))
