"""Arithmetic on a count and another quantity, by summing over the values of the count."""

from __future__ import annotations

import numpy as np

from ..._typing import Array, Floats, Numbers, Shape
from ...graph.batches import flatten, joint_shape, take_law
from ...graph.bijectors import Affine, every
from ...graph.expressions import UnaryMap
from ...graph.law import Law, Measured
from ...graph.operations import Function
from .combined import NEGLIGIBLE, Combined
from .mapped import apply, parts, value_at

MOST_TERMS = 2**21
MANY_TERMS = 2**12  # from here on, a probability below 1e-17 gets only an absolute error
TERMS_AT_ONCE = 2**15  # a few such arrays stay in the cache
ROUNDING = 1e-13
FIRST_REACH = 10.0  # of a sum to either side, in standard deviations


def _is_whole(law: Law) -> bool:
    return law.discrete and all(
        isinstance(step, Affine) and every((step.scale % 1 == 0) & (step.shift % 1 == 0))
        for step in parts(law)[1]
    )


def _count_moments(law: Law) -> tuple[Numbers, Numbers]:
    """The mean and standard deviation of the count itself, before any map."""
    mean, sd = parts(law)[0].mean(), parts(law)[0].std()
    return (np.nan, np.inf) if mean is None or sd is None else (mean, sd)


class Summed(Combined):
    """At least one operand is a count, or a monotone map of one. The sum runs over `counted`."""

    def __init__(self, function: Function, first: Law, second: Law) -> None:
        super().__init__(function, first, second)
        self.discrete = _is_whole(first) and _is_whole(second) and function is not np.divide
        self.over_first = not second.discrete
        if first.discrete and second.discrete and function is not np.divide:  # the narrower
            self.over_first = bool(
                np.sum(_count_moments(first)[1]) < np.sum(_count_moments(second)[1])
            )
        self.counted, self.other = (first, second) if self.over_first else (second, first)

    @property
    def has_atoms(self) -> bool:
        return self.other.discrete or not self.is_additive

    @property
    def terms(self) -> float:
        """About how many the longest sum takes."""
        return 2 * FIRST_REACH * float(np.max(_count_moments(self.counted)[1], initial=0))

    @property
    def tail_cost(self) -> float:
        """Tenfold if the atoms are not whole numbers, since then quantiles need bisection."""
        return self.terms * (10 if self.has_atoms and not self.discrete else 1)

    def given(self, other: Law, count: Numbers) -> Law | None:
        """The law of the result when the counted operand has this value."""
        return apply(other, UnaryMap(self.function, count, self.over_first))

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        value, error, evaluations = self._sum(x, upper)
        if self.other.method != "exact":
            error = error + self.other.probability_error(self.other.quantile(0.5, False))
        return Measured(np.minimum(value, 1.0), error, evaluations)

    def logpdf(self, x: Numbers) -> Numbers:
        return np.log(self._sum(x, None).value)

    def _terms(self, counted: Law, other: Law, k: Floats, x: Floats, upper: bool | None) -> Numbers:
        """The tail at x, or for None the density, given each of the consecutive counts k."""
        plain_counts = self.discrete and not (parts(counted)[1] or parts(other)[1])
        if plain_counts and self.is_additive and upper is not None:
            # The result moves by one with k, so each tail is its neighbour's plus one mass.
            adds, mirrored = (
                self.function is np.add,
                self.function is np.subtract and self.over_first,
            )
            side = upper != mirrored  # of the other count
            order = np.s_[:: 1 if adds == side else -1]  # from the smallest tail
            cuts = (-k if adds else k)[order] + (-np.floor(x) - 1 if mirrored else np.floor(x))
            masses = np.asarray(other.pdf(cuts + side))
            masses[0] = other.tail(cuts[0], side)
            return masses.cumsum(axis=0)[order]
        count = value_at(counted, np.minimum(k, parts(counted)[0].support()[1]))
        zero = (count == 0) & (not self.is_additive)  # which makes the result 0 for certain
        terms: Numbers = np.nan
        if given := self.given(other, np.where(zero, 1.0, count)):
            terms = given.pdf(x) if upper is None else given.tail(x, upper)
        return np.where(zero, x == 0 if upper is None else (x < 0) == upper, terms)

    def _sum_between(
        self, ends: Floats, x: Floats, upper: bool | None, shape: Shape, rows: Array
    ) -> tuple[Floats, Floats, int]:
        """The sums from one end to the other at these flat rows, and the mass outside them."""
        counts = take_law(parts(self.counted)[0], shape, rows)
        first, last = np.clip(ends, *counts.support())
        outside = counts.tail(first - 1, False) + counts.tail(last, True)
        possible, value, evaluations = last - first < MOST_TERMS, np.zeros(len(rows)), 0
        order = np.flatnonzero(possible)[np.argsort((first - last)[possible])]
        while len(order):  # in blocks of about equal length
            steps = np.arange((last - first)[order[0]] + 1)[:, np.newaxis]
            part, order = np.split(order, [max(1, TERMS_AT_ONCE // len(steps))])
            counted, other = (
                take_law(law, shape, rows[part]) for law in (self.counted, self.other)
            )
            k = first[part] + steps
            terms = self._terms(counted, other, k, x[rows[part]], upper)
            value[part] = np.sum(parts(counted)[0].pdf(k) * terms, axis=0)
            evaluations += k.size
        return value, np.where(possible, outside, np.inf), evaluations

    def _sum(self, x: Numbers, upper: bool | None) -> Measured:
        """The mean of `_terms` over the count. A first sum shows how wide the last must be."""
        shape = joint_shape(self.shape, np.shape(x))
        x, mean, sd = flatten(shape, x, *_count_moments(self.counted))
        reach = FIRST_REACH * (sd + 1)
        ends = np.array([np.floor(mean - reach), np.ceil(mean + reach)])
        value, outside, evaluations = self._sum_between(ends, x, upper, shape, np.arange(len(x)))
        allowed = ROUNDING * value + np.where(reach < MANY_TERMS, NEGLIGIBLE, 1e-30)
        if len(rows := np.flatnonzero((allowed < outside) & (outside < np.inf))):
            counts = take_law(parts(self.counted)[0], shape, rows)
            ends[:, rows] = [counts.quantile(allowed[rows] / 2, side) for side in (False, True)]
            value[rows], outside[rows], used = self._sum_between(
                ends[:, rows], x, upper, shape, rows
            )
            evaluations += used
        error = outside + ROUNDING * value * (1 + np.sqrt(ends[1] - ends[0]) / 10)
        return Measured(value.reshape(shape), error.reshape(shape), evaluations)


def summed(function: Function, first: Law, second: Law) -> Law | None:
    for law in (first, second):
        counts = parts(law)[0]
        if law.has_atoms and not (
            law.discrete
            and counts.method == "exact"
            and every(np.isfinite(value_at(law, counts.support()[0])))
        ):
            return None
    low, high = second.support()
    if function is np.divide and second.discrete and not every((low > 0) | (high < 0)):
        return None
    pair = Summed(function, first, second)
    return pair if pair.terms <= MOST_TERMS / 10 and pair.given(pair.other, 1.0) else None
