"""Arithmetic on a count and another quantity, by summing over the values of the count."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..._typing import Array, Floats
from ...graph.batches import joint_shape, take_law
from ...graph.bijectors import Affine, Operation, every
from ...graph.law import Law, Measured, Values
from .combined import Combined
from .mapped import MappedCount, apply, parts
from .panels import NEGLIGIBLE

MOST_TERMS = 2**21
MANY_TERMS = 2**14  # from here on, a probability below 1e-17 gets only an absolute error
TERMS_AT_ONCE = 2**17
STEPPED_FROM = 1000  # terms; with fewer, a tail for each is as quick
ROUNDING = 1e-13
FIRST_REACH = 10.0  # of a sum to either side, in standard deviations


def _is_whole(law: Law) -> bool:
    chain = parts(law)[1]
    return law.discrete and all(
        isinstance(step, Affine) and every((step.scale % 1 == 0) & (step.shift % 1 == 0))
        for step in chain
    )


def _count_moments(law: Law) -> tuple[Values, Values]:
    """The mean and standard deviation of the count itself, before any map."""
    count = parts(law)[0]
    return count.mean(), count.std()


class Summed(Combined):
    """At least one operand is a count, or a simple map of one."""

    @cached_property
    def discrete(self) -> bool:  # type: ignore[override]
        return _is_whole(self.first) and _is_whole(self.second) and self.function is not np.divide

    @property
    def has_atoms(self) -> bool:
        if self.function in (np.add, np.subtract):
            return self.first.discrete and self.second.discrete
        return True

    @cached_property
    def over_first(self) -> bool:
        """Whether the sum runs over the first operand. It takes the narrower of two counts."""
        if self.first.discrete != self.second.discrete or self.function is np.divide:
            return not self.second.discrete
        one, other = (np.sum(_count_moments(law)[1]) for law in (self.first, self.second))
        return bool(one < other)

    @property
    def terms(self) -> float:
        """About how many the longest sum takes."""
        sd = _count_moments(self.first if self.over_first else self.second)[1]
        return 2 * FIRST_REACH * float(np.max(sd, initial=0))

    def _given(self, other: Law, count: Values) -> Law | None:
        return apply(other, Operation(self.function, count, self.over_first))

    def measure_tail(self, x: Values, upper: bool) -> Measured:
        value, error, evaluations = self._sum(x, upper)
        other = self.second if self.over_first else self.first
        if other.method != "exact":
            error = error + other.probability_error(other.quantile(0.5, False))
        return Measured(np.minimum(value, 1.0), error, evaluations)

    def logpdf(self, x: Values) -> Values:
        return np.log(self._sum(x, None).value)

    def _stepped_tails(self, other: Law, k: Floats, x: Floats, upper: bool) -> Values:
        """Where a whole result moves by one with k, each tail is its neighbour's plus one mass."""
        rises = self.function is np.add or self.over_first
        order = np.s_[:: 1 if rises == upper else -1]  # from the smallest tail
        every_k, first_k = self._given(other, k[order]), self._given(other, k[order][0])
        assert every_k is not None
        assert first_k is not None
        masses = every_k.pdf(np.floor(x) + upper)
        masses[0] = first_k.tail(x, upper)
        return masses.cumsum(axis=0)[order]

    def _sum(self, x: Values, upper: bool | None) -> Measured:
        """The mean over the count of a tail given the count, or for None, of the density."""
        shape = joint_shape(self.shape, np.shape(x))
        mapped, other = (self.first, self.second)[:: 1 if self.over_first else -1]
        x = np.broadcast_to(x, shape).ravel()

        plain_counts = self.discrete and not (parts(mapped)[1] or parts(other)[1])
        stepped = plain_counts and self.function in (np.add, np.subtract)

        def block(rows: Array, k: Floats) -> Floats:
            law, rest, at = take_law(mapped, shape, rows), take_law(other, shape, rows), x[rows]
            masses = parts(law)[0].pdf(k)
            if stepped and upper is not None and k.size >= STEPPED_FROM:
                return np.asarray((masses * self._stepped_tails(rest, k, at, upper)).sum(axis=0))
            k = np.minimum(k, parts(law)[0].support()[1])
            count = law.forward(k) if isinstance(law, MappedCount) else k
            # A count of 0 can make the result 0 for certain.
            zero = (count == 0) & (self.function in (np.multiply, np.divide))
            at_zero = at == 0 if upper is None else (at < 0) == upper
            terms: Values = np.nan
            if given := self._given(rest, np.where(zero, 1.0, count)):
                terms = given.pdf(at) if upper is None else given.tail(at, upper)
            return np.asarray((masses * np.where(zero, at_zero, terms)).sum(axis=0))

        size = math.prod(shape)
        value, error, evaluations = np.zeros(size), np.full(size, np.inf), 0
        rows, reach = np.arange(size), FIRST_REACH
        while len(rows):  # widens each range until what lies outside cannot matter
            counts = take_law(parts(mapped)[0], shape, rows)
            mean, sd = _count_moments(counts)
            spread = reach * (sd + np.ones(len(rows)))
            first = np.maximum(np.floor(mean - spread), counts.support()[0])
            last = np.minimum(np.ceil(mean + spread), counts.support()[1])
            outside = counts.tail(first - 1, False) + counts.tail(last, True)
            possible = last - first < MOST_TERMS
            order = np.flatnonzero(possible)[np.argsort((first - last)[possible])]
            while len(order):
                terms = np.arange((last - first)[order[0]] + 1)[:, np.newaxis]
                part, order = np.split(order, [max(1, TERMS_AT_ONCE // len(terms))])
                value[rows[part]] = block(rows[part], first[part] + terms)
                evaluations += len(terms) * len(part)
            floor = np.where(last - first < MANY_TERMS, NEGLIGIBLE, 1e-30)
            settled = possible & ~(outside > ROUNDING * value[rows] + floor)
            rounding = ROUNDING * value[rows] * (1 + np.sqrt(last - first) / 10)
            error[rows[settled]] = (outside + rounding)[settled]
            rows, reach = rows[possible & ~settled], 3 * reach
        return Measured(value.reshape(shape), error.reshape(shape), evaluations)


def summed(function: Any, first: Law, second: Law) -> Law | None:
    for law in (first, second):
        if law.discrete:
            least = parts(law)[0].support()[0]
            at_least = law.forward(least) if isinstance(law, MappedCount) else least
            if parts(law)[0].method != "exact" or not np.all(np.isfinite(at_least)):
                return None
    low, high = second.support()
    if function is np.divide and second.discrete and not every((low > 0) | (high < 0)):
        return None
    law = Summed(function, first, second)
    too_wide = law.terms > MOST_TERMS / 10
    return None if too_wide or not law._given(second if law.over_first else first, 1.0) else law
