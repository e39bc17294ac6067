"""The law of the sum, difference, product or ratio of two independent quantities."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from ..._kernels.laws import laws as kernels
from ..._kernels.statistics.scans import joint_shape
from ..._typing import Numbers, Shape
from ...graph import bijectors
from ...graph.bijectors import EXPIT, NEGATE, Affine, Curve, every, split_affine
from ...graph.law import Law
from ...graph.operations import Function
from .arms import FAMILIES, as_affine
from .mapped import Derived, Mapped, blend, is_unconstrained, parts, unconstrained, value_at

INTEGRAL_COST = 500  # nodes
MOST_TERMS = 200_000  # of a sum over a count
TERMS_PER_SD = 20
# The kernel's names for each function: where its second operand is known, and where its first is.
OPERATIONS: dict[Function, tuple[int, int]] = {
    np.add: (kernels.ADD, kernels.ADD),
    np.subtract: (kernels.MINUS_KNOWN, kernels.KNOWN_MINUS),
    np.multiply: (kernels.MULTIPLY, kernels.MULTIPLY),
    np.divide: (kernels.OVER_KNOWN, kernels.KNOWN_OVER),
}


class ClosedPair(Derived):
    """A sum whose law is known: `affine` of `closed`, shifted by at most `shift_error` in rounding.

    It counts as quadrature, like any other pair.
    """

    method = "quadrature"
    density_error_factor = 30.0  # the density is a formula, not a difference

    def __init__(self, closed: Law, affine: Affine, shift_error: Numbers) -> None:
        self.closed, self.affine, self.shift_error = Mapped(closed, (affine,)), affine, shift_error
        self.shape, self.is_unimodal = self.closed.shape, closed.is_unimodal

    def support(self) -> tuple[Numbers, Numbers]:
        return -np.inf, np.inf

    def compiled(self, shape: Shape) -> kernels.CompiledLaw:
        return kernels.RoundedMap(self, shape, self.closed.base, self.affine, self.shift_error)


class Pair(Derived):
    """The law of `function(first, second)`, where that is add, subtract, multiply or divide."""

    method = "quadrature"

    def __init__(self, function: Function, first: Law, second: Law) -> None:
        self.function, self.first, self.second = function, first, second
        self.shape = joint_shape(first, second)
        self.is_additive = function is np.add or function is np.subtract

    def inherited_error(self) -> Numbers:
        """That of the operands' own tails, as at their medians."""
        inexact = (law for law in (self.first, self.second) if law.method != "exact")
        return sum(law.probability_error(law.quantile(0.5, False)) for law in inexact)

    def support(self) -> tuple[Numbers, Numbers]:
        (least, most), (low, high) = self.first.support(), self.second.support()
        if self.is_additive:
            ends = (low, high) if self.function is np.add else (-high, -low)
            return least + ends[0], most + ends[1]
        divisors = low + 0.0, -(0.0 - high)  # a zero takes the sign of the values next to it
        corners = [self.function(a, b) for a in (least, most) for b in divisors]
        if self.function is np.multiply:  # 0 times any value is 0, however large
            corners = [np.where(np.isnan(each), 0.0, each) for each in corners]
        pole = (low < 0) & (high > 0) & (self.function is np.divide)
        return (
            np.where(pole, -np.inf, reduce(np.fmin, corners)),
            np.where(pole, np.inf, reduce(np.fmax, corners)),
        )


class Integrated(Pair):
    """Both operands are continuous, and written as maps of their unconstrained forms."""

    first: Mapped
    second: Mapped

    @property
    def tail_cost(self) -> float:
        """Near 0, products and most ratios take many panels, and may have a spike."""
        one_family = type(self.first.base) is type(self.second.base)
        is_plain = self.is_additive or (one_family and self.function is np.divide)
        return INTEGRAL_COST * (1 if is_plain else 6) * self.first.tail_cost

    def compiled(self, shape: Shape) -> kernels.CompiledLaw:
        common = self, shape, self.first, self.second, OPERATIONS[self.function][0], self._corner()
        forms = self.first.base.standard_form(), self.second.base.standard_form()
        if self.is_additive and forms[0] and forms[1] and forms[0][0] == forms[1][0]:
            family = FAMILIES[forms[0][0]]
            laws = self.first, self.second.then(NEGATE) if self.function is np.add else self.second
            for last in (), (Curve.EXP,):
                maps = (as_affine(bijectors.extend(law.chain, last), family) for law in laws)
                scales = [each.scale for each in maps if each and every(each.shift == 0)]
                if len(scales) == 2:
                    arms = (*forms[0][1:], scales[0]), (*forms[1][1:], scales[1])
                    return kernels.TwoArms(*common, family, bool(last), *arms)
        return kernels.Integral(*common)

    def _corner(self) -> Numbers:
        """The result at which the operands' last curves cancel, or NaN.

        Tiny shapes crowd both operands so near an end that only their unconstrained values differ.
        """
        (curves, own), (others, other) = (
            split_affine(self.first.chain),
            split_affine(self.second.chain),
        )
        if not (self.is_additive and curves and others and curves[-1] is others[-1]):
            return np.nan
        reflects = self.function is np.add and others[-2:] == EXPIT  # as 1 - expit(u) = expit(-u)
        return own.scale if reflects and every(own.scale == other.scale) else 0.0

    def at_corner(self) -> Law:
        """A difference of unconstrained values, whose tails at 0 are this law's at its corner."""
        solve = Affine(-1.0 if self.function is np.add else 1.0, self._corner())
        bound = self.second.then(solve, *bijectors.inverse(self.first.chain))
        sign = Affine(2.0 * bijectors.rising(self.first.chain) - 1)
        return _sum(np.subtract, Mapped(self.first.base, ()).then(sign), bound.then(sign))


def _is_whole(law: Law) -> bool:
    return law.discrete and all(
        isinstance(step, Affine) and every((step.scale % 1 == 0) & (step.shift % 1 == 0))
        for step in parts(law)[1]
    )


def _count_sd(law: Law) -> Numbers:
    """That of the count itself, before any map; inf unless it and the mean have a formula."""
    count = parts(law)[0]
    return np.inf if not law.discrete or count.mean() is None or (sd := count.std()) is None else sd


class Summed(Pair):
    """At least one operand is a count, or a monotone map of one. The sum runs over `counted`."""

    def __init__(self, function: Function, first: Law, second: Law) -> None:
        super().__init__(function, first, second)
        self.discrete = _is_whole(first) and _is_whole(second) and function is not np.divide
        sds = _count_sd(first), _count_sd(second)
        self.over_first = not second.discrete or (  # the narrower, but never a dividend's count
            function is not np.divide and bool(np.sum(sds[0]) < np.sum(sds[1]))
        )
        self.counted, self.other = (first, second) if self.over_first else (second, first)
        self.sd = sds[not self.over_first]
        self.terms = TERMS_PER_SD * float(np.max(self.sd, initial=0))  # of the longest sum

    @property
    def has_atoms(self) -> bool:
        return self.other.discrete or not self.is_additive

    @property
    def tail_cost(self) -> float:
        """Tenfold if the atoms are not whole numbers, since then quantiles need bisection."""
        return self.terms * (10 if self.has_atoms and not self.discrete else 1)

    def compiled(self, shape: Shape) -> kernels.CompiledLaw:
        operands = self.other, self.counted, OPERATIONS[self.function][self.over_first]
        ours, theirs = self.other.mass_ratio(), self.counted.mass_ratio()
        ratios = (*ours, *theirs) if self.is_additive and ours and theirs else ()
        return kernels.Sum(self, shape, *operands, parts(self.counted)[0].mean(), self.sd, ratios)


def _summed(function: Function, first: Law, second: Law) -> Law | None:
    for law in (first, second):
        counts = parts(law)[0]
        if law.has_atoms and not (
            law.discrete
            and counts.method == "exact"
            and every(np.isfinite(value_at(law, counts.support()[0])))
        ):
            return None
    if function is np.divide and second.discrete:
        low, high = second.support()
        if not every((low > 0) | (high < 0)):
            return None
    pair = Summed(function, first, second)
    is_monotone = function is not np.divide or second.discrete or _sign(second)
    return pair if pair.terms <= MOST_TERMS and is_monotone else None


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
    first, second = centred
    # The integral takes the first's tail and the second's density, so the cheaper tail goes first.
    if first.tail_cost > second.tail_cost:
        function, first, second = np.add, second.then(Affine(sign)), first
    return Mapped(Integrated(function, first, second), bijectors.extend((), [Affine(1.0, shift)]))


def combine(function: Function, first: Law, second: Law) -> Law | None:
    """The law of arithmetic on independent quantities with these laws, if a route finds it."""
    if first.components and not first.has_atoms:
        return blend(first, lambda component: combine(function, component, second))
    if second.components and not second.has_atoms:
        return blend(second, lambda component: combine(function, first, component))
    if first.has_atoms or second.has_atoms:
        return _summed(function, first, second)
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
