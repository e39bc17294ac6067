"""The law of the sum, difference, product or ratio of two independent quantities."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..._inputs import LARGEST
from ...distributions.mixture import MixtureLaw
from ...graph import bijectors
from ...graph.batches import joint_shape, take_law
from ...graph.bijectors import NEGATE, Affine, Chain, Curve, every
from ...graph.law import Law, Measured, Values
from . import crossing
from .arms import compiled_crossing
from .closed_pairs import ClosedPair
from .combined import Combined, has_core, middle_part
from .mapped import Mapped, blend, on_core
from .panels import NEGLIGIBLE
from .sums import summed

GOOD_ENOUGH = 1e-9  # the relative error up to which the compiled quadrature's answer stands


def _then(law: Mapped, *added: bijectors.Step) -> Mapped:
    return Mapped(law.base, bijectors.extend(law.chain, added))


class Integrated(Combined):
    """Both operands are continuous, and on their cores."""

    first: Mapped
    second: Mapped

    def measure_tail(self, x: Values, upper: bool) -> Measured:
        shape = joint_shape(self.shape, getattr(x, "shape", ()))
        low, high = self.support()
        # Chains simplify only by what holds for all their entries, so each sign of x goes alone.
        groups = [(low < x) & (x < high) & each for each in (x < 0, x == 0, x > 0)]
        if any(map(every, groups)):
            return self._inner_tail(x, upper, shape)
        x = np.broadcast_to(x, shape)
        value = np.where(np.isnan(x), np.nan, 1.0 * ((x <= low) == upper))
        error, evaluations = np.zeros(shape), 0
        for group in groups:
            if len(rows := np.flatnonzero(np.broadcast_to(group, shape))):
                measured = take_law(self, shape, rows).measure_tail(x.flat[rows], upper)
                value.flat[rows], error.flat[rows] = measured[:2]
                evaluations += measured.evaluations
        return Measured(value, error, evaluations)

    @cached_property
    def _middle_parts(self) -> list[tuple[Values, Values]]:
        return [middle_part(self.first), middle_part(self.second)]

    @cached_property
    def _both_overflow(self) -> Values:
        laws = self.first, self.second
        return math.prod(law.tail(-LARGEST, False) + law.tail(LARGEST, True) for law in laws)

    @property
    def may_be_compiled(self) -> bool:
        one_family = type(self.first.base) is type(self.second.base)
        return one_family and self.function in (np.subtract, np.divide)

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        """Where tails are costly, the operands' own quantiles repay themselves as a guide."""
        added = self.function is np.add
        if self.may_be_compiled or self.function in (np.multiply, np.divide):
            return super().rough_quantile(q, upper)
        a, b = self.first.quantile(0.5, False), self.second.quantile(0.5, False)
        reaches = self.first.quantile(q, upper) - a, self.second.quantile(q, upper == added) - b
        return self.function(a, b) + np.sign(reaches[0]) * np.hypot(*reaches)

    def _rounding(self, x: Values) -> Values:
        """How far the tail at x can move when the operands are held as doubles."""
        (a, a_spread), (b, b_spread) = self._middle_parts
        if self.function in (np.multiply, np.divide):
            return np.nan_to_num(3e-16 / np.hypot(a_spread / a, b_spread / b))
        # Tiny shapes crowd the mass into a point, and the density falls with the distance from it.
        spread = np.fmax(np.hypot(a_spread, b_spread), np.abs(x - self.function(a, b)) / 40)
        return 3e-16 * np.nan_to_num((np.abs(a) + np.abs(b)) / spread) + self._both_overflow

    def _threshold(self, x: Values) -> Chain:
        """From a second operand, positive unless it is added, to the first that gives x."""
        if self.function is np.multiply:
            return *bijectors.power(-1.0), Affine(x)
        if self.function is np.divide:
            return (Affine(x),)
        return (Affine(-1.0 if self.function is np.add else 1.0, x),)

    def _crossing(
        self, first: Mapped, second: Mapped, x: Values, upper: bool
    ) -> tuple[Law, Mapped, Any]:
        """The first operand's core, the bound on it, and on which side of that it must lie."""
        bound = _then(second, *self._threshold(x), *bijectors.inverse(first.chain))
        return first.base, bound, bijectors.rising(first.chain) == upper

    def _inner_tail(self, x: Values, upper: bool, shape: tuple[int, ...]) -> Measured:
        first, second = self.first, self.second
        signed = self.function in (np.multiply, np.divide)
        if signed and every(x == 0):
            value = sum(first.tail(x, up == upper) * second.tail(x, up) for up in (False, True))
            return Measured(value, 1e-13 * value)
        core, bound, side = self._crossing(first, second, x, upper)
        quick = None if np.ndim(side) else compiled_crossing(core, bound, bool(side), shape)
        value, error, evaluations = quick or Measured(np.zeros(shape), np.full(shape, np.inf))
        if signed:  # the compiled quadrature takes the second operand to be positive
            error = error + second.tail(0.0, False)
        good = error <= GOOD_ENOUGH * value + NEGLIGIBLE
        if every(good):
            return Measured(value, error, evaluations)
        rows = np.flatnonzero(~good)
        # Unless it cancels, an exponential rounds the operands at their own size.
        noise = self._rounding(x) if Curve.EXP in bound.chain else 0.0
        if not signed:
            whole = -np.inf, np.inf
            pieces = [crossing.integrated(core, bound, side, whole, noise, shape, rows)]
        else:
            pieces = []
            for a, b in ((first, second), (_then(first, NEGATE), _then(second, NEGATE))):
                zero, up = bijectors.backward(b.chain, 0.0), bijectors.rising(b.chain)
                positive = np.where(up, zero, -np.inf), np.where(up, np.inf, zero)
                crossed = self._crossing(a, b, x, upper)
                pieces.append(crossing.integrated(*crossed, positive, noise, shape, rows))
        value, error = np.array(value), np.array(error)
        value.flat[rows], error.flat[rows], used = map(sum, zip(*pieces, strict=True))
        return Measured(np.minimum(value, 1.0), error, evaluations + used)


def _sign(law: Law) -> float:
    """1 or -1 if every value has that sign, and otherwise 0."""
    low, high = law.support()
    return 1.0 if every(low >= 0) else -1.0 if every(high <= 0) else 0.0


def _shifted_sum(function: Any, first: Mapped, second: Mapped) -> Mapped:
    """Keeps the shifts apart, since they may be far larger than the spreads."""
    if closed := ClosedPair.of(function, first, second):
        return Mapped(closed, ())
    centred, shifts = [], []
    for law in (first, second):
        inner, (scale, shift) = bijectors.split_affine(law.chain)
        centred.append(law if every(shift == 0) else _then(Mapped(law.base, inner), Affine(scale)))
        shifts.append(shift)
    total = shifts[0] + shifts[1] if function is np.add else shifts[0] - shifts[1]
    return Mapped(Integrated(function, *centred), bijectors.extend((), [Affine(1.0, total)]))


def combine(function: Any, first: Law, second: Law) -> Law | None:
    if first.has_atoms or second.has_atoms:
        return summed(function, first, second)
    if isinstance(first, MixtureLaw):
        return blend(first, lambda component: combine(function, component, second))
    if isinstance(second, MixtureLaw):
        return blend(second, lambda component: combine(function, first, component))
    a, b = on_core(first), on_core(second)
    if not (has_core(a) and has_core(b)):
        return None
    if function in (np.add, np.subtract):
        return _shifted_sum(function, a, b)
    signs = _sign(a), _sign(b)
    if not all(signs):
        # A product is integrated over an operand of one sign, if it has one.
        return Integrated(function, *((b, a) if signs[0] and function is np.multiply else (a, b)))
    a, b = (_then(law, Affine(sign), Curve.LOG) for law, sign in zip((a, b), signs, strict=True))
    logs = _shifted_sum(np.add if function is np.multiply else np.subtract, a, b)
    return _then(logs, Curve.EXP, Affine(math.prod(signs)))
