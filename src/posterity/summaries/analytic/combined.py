"""What the laws of arithmetic on two independent quantities share: all but their tails."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ..._typing import Array, Numbers
from ...graph.batches import joint_shape, take_law
from ...graph.inversion import Inversion, invert
from ...graph.law import Law, Measured, normal_quantile
from ...graph.operations import Function
from .mapped import Derived, unconstrained

NEGLIGIBLE = 1e-290  # a probability
WIDE_COUNT = 50  # a standard deviation


def middle_part(law: Law) -> tuple[Numbers, Numbers]:
    """The centre and half the width of the middle 70%."""
    low, high = law.quantile(0.15, False), law.quantile(0.15, True)
    return low / 2 + high / 2, high / 2 - low / 2


def bulk_of(law: Law) -> tuple[Numbers, Numbers]:
    """A rough centre and spread: from the peak where there is one, which is far quicker."""
    if law.discrete or law.components:
        return middle_part(law)
    mapped = unconstrained(law)
    middle, width = mapped.base.peak()
    low, centre, high = (mapped.forward(middle + side * width) for side in (-1, 0, 1))
    return centre, np.abs(high / 2 - low / 2)


class Combined(Derived):
    """The law of `function(first, second)`, where that is add, subtract, multiply or divide."""

    method = "quadrature"

    def __init__(self, function: Function, first: Law, second: Law) -> None:
        self.function, self.first, self.second = function, first, second
        self.shape = joint_shape(first.shape, second.shape)
        self.is_additive = function is np.add or function is np.subtract

    @abstractmethod
    def measure_tail(self, x: Numbers, upper: bool) -> Measured: ...

    def take(self, positions: Array) -> Self:
        laws = (take_law(law, self.shape, positions) for law in (self.first, self.second))
        return type(self)(self.function, *laws)

    def support(self) -> tuple[Numbers, Numbers]:
        return self._support

    @cached_property
    def _support(self) -> tuple[Numbers, Numbers]:
        return self._range(*self.first.support(), *self.second.support())

    def spans(self, tail: Numbers) -> tuple[Numbers, Numbers]:
        """The range of the result while neither operand is in a tail of this size."""
        laws = self.first, self.second
        return self._range(*(law.quantile(tail, upper) for law in laws for upper in (False, True)))

    def _range(
        self, least: Numbers, most: Numbers, low: Numbers, high: Numbers
    ) -> tuple[Numbers, Numbers]:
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
    def bulk(self) -> tuple[Numbers, Numbers]:
        """A rough centre and spread, propagated from those of the operands."""
        (a, a_spread), (b, b_spread) = bulk_of(self.first), bulk_of(self.second)
        if self.is_additive:
            return self.function(a, b), np.hypot(a_spread, b_spread)
        if self.function is np.divide:
            size = np.hypot(b, b_spread)
            b, b_spread = b / size / size, b_spread / size / size
        return a * b, np.hypot(a_spread * np.hypot(b, b_spread), a * b_spread)

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        centre, spread = self.bulk
        return centre + spread * normal_quantile(q, upper)

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
        start = self.rough_quantile(q, upper)
        if not self.discrete:
            return Measured(*Inversion(self, q, upper, start).by_secant(self.bulk[1]))
        if np.any(self.bulk[1] > WIDE_COUNT):
            # One correction of the tail's normal score saves many steps from count to count.
            correction = start - self.rough_quantile(self.tail(start, upper), upper)
            start = start + np.nan_to_num(correction, posinf=0, neginf=0)
        return Measured(invert(self, q, upper, start))
