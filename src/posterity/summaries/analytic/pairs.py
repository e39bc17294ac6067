"""The law of the sum, difference, product or ratio of two independent quantities."""

from __future__ import annotations

import math
from functools import cached_property, partial

import numpy as np

from ..._inputs import LARGEST
from ..._kernels.optimize import tail_differences
from ..._typing import Array, Floats, Numbers
from ...graph import bijectors
from ...graph.batches import flatten, joint_shape, take_law
from ...graph.bijectors import NEGATE, Affine, Chain, Curve, every, split_affine
from ...graph.law import Law, Measured
from ...graph.operations import Function
from . import crossing
from .arms import compiled_crossing
from .combined import NEGLIGIBLE, Combined, middle_part
from .mapped import Derived, Mapped, blend, is_unconstrained, unconstrained
from .sums import summed

GOOD_ENOUGH = 1e-9  # the relative error up to which the answer of the two-arm kernel stands
TAIL_ROUNDING = 1e-13  # relative
INTEGRALS_AT_ONCE = 256
INTEGRAL_COST = 1500  # nodes
STEP = 2e-4  # of the differences that give a density, in spreads


class ClosedPair(Derived):
    """A sum whose law is known: `closed`, shifted by at most `shift_error` through rounding.

    It counts as quadrature, like any other pair.
    """

    method = "quadrature"

    def __init__(self, closed: Law, affine: Affine, shift_error: Numbers) -> None:
        self.closed, self.affine, self.shift_error = Mapped(closed, (affine,)), affine, shift_error
        self.shape, self.is_unimodal = self.closed.shape, closed.is_unimodal
        self.density_error_factor = 30.0  # the density is a formula, not a difference

    def take(self, positions: Array) -> Law:
        numbers = flatten(self.shape, *self.affine, self.shift_error)[:, positions]
        base = take_law(self.closed.base, self.shape, positions)
        return ClosedPair(base, Affine(numbers[0], numbers[1]), numbers[2])

    def support(self) -> tuple[Numbers, Numbers]:
        return self.closed.support()

    def logpdf(self, x: Numbers) -> Numbers:
        return self.closed.base.logpdf(self.affine.undo(x)) - self.affine.log_slope(x)

    def _error_at(self, x: Numbers) -> Numbers:
        return self.shift_error + 1e-15 * np.abs(x - self.affine.shift)

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        value = self.closed.tail(x, upper)
        moved = np.fmax(self.pdf(x) * self._error_at(x), 0.0)  # NaN at an infinite x
        return Measured(value, TAIL_ROUNDING * value + moved + NEGLIGIBLE)

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
        x = self.closed.quantile(q, upper)
        error = self._error_at(x) + TAIL_ROUNDING * np.minimum(q, 1 - q) / self.pdf(x)
        return Measured(x, np.where(np.isfinite(x), error + np.spacing(np.abs(x)), 0.0))


class Integrated(Combined):
    """Both operands are continuous, and written as maps of their unconstrained forms."""

    first: Mapped
    second: Mapped

    @property
    def has_quick_tails(self) -> bool:
        """Whether the two-arm kernel may serve."""
        one_family = type(self.first.base) is type(self.second.base)
        return one_family and (self.function is np.subtract or self.function is np.divide)

    @property
    def tail_cost(self) -> float:
        """A product or a ratio takes an integral for each sign."""
        return INTEGRAL_COST * (1 if self.is_additive or self.has_quick_tails else 2)

    def logpdf(self, x: Numbers) -> Numbers:
        (centre, spread), (low, high) = self.bulk, self.support()
        step = STEP * np.minimum(np.hypot(spread, (x - centre) / 8), np.minimum(x - low, high - x))
        shape = np.shape(step)
        x, step, centre, density = flatten(shape, x, step, centre, 0.0)

        def tail(rows: Array, at: Floats, upper: bool, entries: Array) -> Measured:
            return take_law(self, shape, rows[entries]).measure_tail(at, upper)

        for upper in (False, True):
            rows = np.flatnonzero(((x > centre) == upper) & (step > 0))
            density[rows] = tail_differences.density(
                partial(tail, rows), x[rows], step[rows], upper
            )
        logs: Floats = np.log(np.maximum(density, 0.0))
        return logs.reshape(shape)

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        shape = joint_shape(self.shape, getattr(x, "shape", ()))
        low, high = self.support()
        # A bijector simplifies only if all its entries agree, so each sign of x is taken apart.
        inside = (low < x) & (x < high)
        groups = [inside & each for each in (x < 0, x == 0, x > 0)]
        if any(map(every, groups)):
            return self._interior_tail(x, upper, shape)
        outside = np.where(np.isnan(x), np.nan, 1.0 * ((x <= low) == upper))
        (x, value, error, *chosen), evaluations = flatten(shape, x, outside, 0.0, *groups), 0
        for rows in map(np.flatnonzero, chosen):
            if len(rows):
                law = take_law(self, shape, rows)
                value[rows], error[rows], used = law.measure_tail(x[rows], upper)
                evaluations += used
        return Measured(value.reshape(shape), error.reshape(shape), evaluations)

    def _interior_tail(self, x: Numbers, upper: bool, shape: tuple[int, ...]) -> Measured:
        first, second = self.first, self.second
        if not self.is_additive and every(x == 0):
            value = sum(first.tail(x, up == upper) * second.tail(x, up) for up in (False, True))
            return Measured(value, TAIL_ROUNDING * value)
        law, bound, side = self._crossing(first, second, x, upper)
        quick = None if isinstance(side, np.ndarray) else compiled_crossing(law, bound, side, shape)
        value, error, evaluations = quick or Measured(0.0, np.inf)
        if quick and not self.is_additive:  # that kernel takes the second operand to be positive
            error = error + second.tail(0.0, False)
        good = error <= GOOD_ENOUGH * value + NEGLIGIBLE
        if every(good):
            return Measured(value, error, evaluations)
        # Unless it cancels, an exponential rounds the operands at their own size.
        noise = self._rounding(x) if Curve.EXP in bound.chain else 0.0
        x, value, error, noise, good = flatten(shape, x, value, error, noise, good)
        left = np.flatnonzero(good == 0)
        for start in range(0, len(left), INTEGRALS_AT_ONCE):
            rows = left[start : start + INTEGRALS_AT_ONCE]
            pair = self._entries(shape, rows)
            value[rows], error[rows], used = pair._by_panels(x[rows], upper, noise[rows])
            evaluations += used
        return Measured(np.minimum(value, 1.0).reshape(shape), error.reshape(shape), evaluations)

    def _entries(self, shape: tuple[int, ...], rows: Array) -> Integrated:
        pair = take_law(self, shape, rows)
        assert isinstance(pair, Integrated)
        return pair

    def _by_panels(self, x: Floats, upper: bool, noise: Floats) -> Measured:
        if self.is_additive:
            problem = self._crossing(self.first, self.second, x, upper)
            return crossing.integrated(*problem, (-np.inf, np.inf), noise, len(x))
        pieces = []
        for steps in ((), (NEGATE,)):  # where the second operand is positive, and then negative
            a, b = self.first.then(*steps), self.second.then(*steps)
            zero, up = bijectors.backward(b.chain, 0.0), bijectors.rising(b.chain)
            positive = np.where(up, zero, -np.inf), np.where(up, np.inf, zero)
            problem = self._crossing(a, b, x, upper)
            pieces.append(crossing.integrated(*problem, positive, noise, len(x)))
        return Measured(*map(sum, zip(*pieces, strict=True)))

    def _crossing(
        self, first: Mapped, second: Mapped, x: Numbers, upper: bool
    ) -> tuple[Law, Mapped, bool | Array]:
        """The first operand's base, the bound on it, and on which side of that it must lie.

        In a product or a ratio, the second operand is taken to be positive.
        """
        solve: Chain = (Affine(x),)  # from the second operand to the first that gives x
        if self.is_additive:
            solve = (Affine(-1.0 if self.function is np.add else 1.0, x),)
        elif self.function is np.multiply:
            solve = bijectors.power(-1.0) + solve
        bound = second.then(*solve, *bijectors.inverse(first.chain))
        return first.base, bound, bijectors.rising(first.chain) == upper

    @cached_property
    def _sizes(self) -> tuple[Numbers, ...]:
        """The centre and spread of each operand, and the probability that both overflow."""
        laws = self.first, self.second
        overflow = math.prod(law.tail(-LARGEST, False) + law.tail(LARGEST, True) for law in laws)
        return *middle_part(self.first), *middle_part(self.second), overflow

    def _rounding(self, x: Numbers) -> Numbers:
        """How far the tail at x can move when the operands are held as doubles."""
        a, a_spread, b, b_spread, overflow = self._sizes
        if not self.is_additive:
            return np.fmax(3e-16 / np.hypot(a_spread / a, b_spread / b), 0.0)
        # Tiny shapes crowd the mass into a point, and the density falls with the distance from it.
        spread = np.fmax(np.hypot(a_spread, b_spread), np.abs(x - self.function(a, b)) / 40)
        relative: Floats = np.fmax((np.abs(a) + np.abs(b)) / spread, 0.0)
        return 3e-16 * relative + overflow


def _sign(law: Law) -> float:
    """1 or -1 if every value has that sign, and otherwise 0."""
    low, high = law.support()
    return 1.0 if every(low >= 0) else -1.0 if every(high <= 0) else 0.0


def _sum(function: Function, first: Mapped, second: Mapped) -> Mapped:
    """A sum or difference. The shifts stay outside it, since they may dwarf the spreads."""
    (inner, a), (other_inner, b) = split_affine(first.chain), split_affine(second.chain)
    sign = 1.0 if function is np.add else -1.0
    other_shift = sign * b.shift
    shift = a.shift + other_shift
    is_affine = not (inner or other_inner)
    if is_affine and (closed := first.base.closed_sum(a.scale, second.base, sign * b.scale)):
        law, scale, shifts_are_rounded = closed
        error = np.abs((shift - a.shift) - other_shift) + np.abs((shift - other_shift) - a.shift)
        if shifts_are_rounded:
            error = error + 4e-16 * (np.abs(a.scale) + np.abs(a.shift) + np.abs(b.shift))
        return Mapped(ClosedPair(law, Affine(scale, shift), error), ())
    centred = (
        law if every(own.shift == 0) else Mapped(law.base, chain).then(Affine(own.scale))
        for law, chain, own in ((first, inner, a), (second, other_inner, b))
    )
    return Mapped(Integrated(function, *centred), bijectors.extend((), [Affine(1.0, shift)]))


def _is_positive_multiple(chain: Chain) -> bool:
    """Whether it ends in an exponential, but for a positive factor."""
    inner, (scale, shift) = split_affine(chain)
    return bool(inner) and inner[-1] is Curve.EXP and every(scale > 0) and every(shift == 0)


def quick_comparison(first: Law, second: Law, upper: bool) -> Measured | None:
    """P(first > second) if `upper`, for two rates or proportions that the two-arm kernel takes.

    It spares this common question the making of their difference's law.
    """
    (law, chain), (other, other_chain) = first.unconstrained(), second.unconstrained()
    if not (_is_positive_multiple(chain) and _is_positive_multiple(other_chain)):
        return None
    bound = Mapped(other, bijectors.extend(other_chain, bijectors.inverse(chain)))
    side, shape = bijectors.rising(chain) == upper, joint_shape(first.shape, second.shape)
    found = None if isinstance(side, np.ndarray) else compiled_crossing(law, bound, side, shape)
    return found if found and every(found.error <= GOOD_ENOUGH * found.value + NEGLIGIBLE) else None


def combine(function: Function, first: Law, second: Law) -> Law | None:
    """The law of arithmetic on independent quantities with these laws, if a route finds it."""
    if first.has_atoms or second.has_atoms:
        return summed(function, first, second)
    if first.components:
        return blend(first, lambda component: combine(function, component, second))
    if second.components:
        return blend(second, lambda component: combine(function, first, component))
    a, b = unconstrained(first), unconstrained(second)
    if not (is_unconstrained(a) and is_unconstrained(b)):
        return None
    if function is np.add or function is np.subtract:
        total = _sum(function, a, b)
        return total if total.chain else total.base
    signs = _sign(a), _sign(b)
    if not all(signs):
        # A product is integrated over an operand of one sign, if it has one.
        return Integrated(function, *((b, a) if signs[0] and function is np.multiply else (a, b)))
    a, b = a.then(Affine(signs[0]), Curve.LOG), b.then(Affine(signs[1]), Curve.LOG)
    logs = _sum(np.add if function is np.multiply else np.subtract, a, b)
    return logs.then(Curve.EXP, Affine(math.prod(signs)))
