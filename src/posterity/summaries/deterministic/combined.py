"""What the laws of arithmetic on two independent quantities share: all but their tails."""

from __future__ import annotations

import math
from abc import abstractmethod
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from ..._typing import Array, Floats, Shape
from ...distributions.mixture import MixtureLaw
from ...variables.law import Law, Measured, Values, normal_quantile
from .cores import peak_of
from .mapped import Derived, on_core, parts, take_law
from .roots import find_roots

STEP = 1e-3  # of the differences that give a density, in spreads
STENCIL = {-2.0: 1 / 12, -1.0: -8 / 12, 1.0: 8 / 12, 2.0: -1 / 12}


def bulk_of(law: Law) -> tuple[Values, Values]:
    """Roughly where a law lies, and how widely."""
    if law.discrete or isinstance(law, MixtureLaw):
        low, high = law.quantile(0.15, False), law.quantile(0.15, True)
        return low / 2 + high / 2, high / 2 - low / 2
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
        (least, most), (low, high) = self.first.support(), self.second.support()
        if self.function is np.add:
            return least + low, most + high
        if self.function is np.subtract:
            return least - high, most - low
        divisors = low + 0.0, -(0.0 - high)  # a zero takes the sign of the values next to it
        corners = [self.function(a, b) for a in (least, most) for b in divisors]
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
        points = x + np.multiply.outer(list(STENCIL), step)
        lower, upper = (self.tail(points, side) for side in (False, True))
        tails = np.where(lower[0] < upper[0], lower, -upper)
        density = np.tensordot(list(STENCIL.values()), tails, 1) / step
        return np.log(np.where(step > 0, np.maximum(density, 0.0), 0.0))

    def quantile(self, q: Values, upper: bool) -> Values:
        return (
            super().quantile(q, upper) if self.discrete else self.measure_quantile(q, upper).value
        )

    def measure_quantile(self, q: Values, upper: bool) -> Measured:
        if self.discrete:
            return super().measure_quantile(q, upper)
        shape = joint_shape(self.shape, np.shape(q))
        levels, low, high, centre, spread = (
            np.broadcast_to(each, shape).ravel() for each in (q, *self.support(), *self._bulk)
        )
        value, error = np.where((levels == 0) == upper, high, low), np.zeros(len(levels))
        evaluations = 0
        # The smaller tail has the digits, and its normal score is nearly a straight line.
        for side in (False, True):
            rows = np.flatnonzero((((levels > 0.5) != upper) == side) & (levels > 0) & (levels < 1))
            if len(rows):
                score = normal_quantile(np.minimum(levels, 1 - levels)[rows], side)
                start = centre[rows] + spread[rows] * score
                value[rows], error[rows], used = _search(
                    take_law(self, shape, rows), score, side, start, spread[rows]
                )
                evaluations += used
        return Measured(value.reshape(shape), error.reshape(shape), evaluations)


def _search(law: Law, score: Floats, upper: bool, start: Floats, spread: Floats) -> Measured:
    tail_errors, evaluations = np.zeros(len(score)), 0

    def excess(x: Floats, searches: Array) -> Floats:
        nonlocal evaluations
        running = law if len(searches) == len(score) else take_law(law, score.shape, searches)
        tail, tail_errors[searches], used = running.measure_tail(x, upper)
        evaluations += used
        return np.asarray((-1 if upper else 1) * ndtri(tail) - score[searches])

    low, high = law.support()
    if law.has_atoms:  # the search closes in on a jump, which may be at the lower end
        jumps, _, _ = find_roots(excess, start, 1 / spread, np.nextafter(low, -np.inf), high, -1)
        return Measured(jumps, np.where(np.isinf(tail_errors), np.inf, 0.0), evaluations)
    roots, slopes, doubts = find_roots(excess, start, 1 / spread, low, high, 1e-11)
    density = slopes * np.exp(-(score**2) / 2) / math.sqrt(2 * math.pi)
    errors = doubts + 2 * tail_errors / density + np.spacing(np.abs(roots))
    return Measured(roots, errors, evaluations)


def joint_shape(one: Shape, other: Shape) -> Shape:
    return one if one == other or not other else np.broadcast_shapes(one, other)


def has_core(law: Law) -> bool:
    low, high = parts(law)[0].support()
    return bool(np.all(np.isinf(low) & np.isinf(high)))
