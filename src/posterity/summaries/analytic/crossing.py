"""The probability that one core lies beyond a simple map of another, independent one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._typing import Array, Floats, Shape
from ...distributions.cores import peak_of, rounding_of
from ...graph import bijectors
from ...graph.batches import take_law, take_values
from ...graph.bijectors import Chain
from ...graph.law import Law, Measured, Values
from .mapped import Mapped, either_side
from .panels import LADDER, NEGLIGIBLE, integrate

INTEGRALS_AT_ONCE = 256
UNSETTLED_FROM = 1e-6  # a relative error


def landmarks(core: Law, chain: Chain) -> list[Floats]:
    """Points along a core's axis, its ends included, as values of `chain`'s argument."""
    middle, width = peak_of(core)
    ends = np.array([[-np.inf], [np.inf]])
    return [bijectors.backward(chain, each) for each in (middle + width * np.sinh(LADDER), ends)]


def average(
    function: Callable[[Floats, Array], Floats],
    core: Law,
    count: int,
    marks: list[Floats],
    rtol: Values,
    atol: Values,
    limits: Sequence[Values] = (-np.inf, np.inf),
) -> Measured:
    """`count` integrals of `function(v, their numbers)` times the core's density at v.

    `marks` are near the function's features. The axis is asinh of the distance from the peak.
    """
    middle, width = peak_of(core)
    breaks = np.empty((2 + len(LADDER) + sum(map(len, marks)), count))
    row = 2 + len(LADDER)
    breaks[0], breaks[1] = limits
    for each in marks:
        breaks[row : row + len(each)], row = each, row + len(each)
    breaks = np.arcsinh((breaks - middle) / width).clip(-700, 700)
    breaks[2 : 2 + len(LADDER)] = LADDER
    breaks = np.minimum(np.fmax(breaks, breaks[0]), breaks[1])

    def integrand(w: Floats, owner: Array) -> Floats:
        at, spread = (take_values(each, (count,), owner) for each in (middle, width))
        v = at + spread * np.sinh(w)
        values: Floats = np.exp(
            take_law(core, (count,), owner).logpdf(v) + np.log(spread * np.cosh(w))
        )
        alive = values.any(axis=0)  # tails are costly, and most far panels have no density
        density = values[:, alive]
        values[:, alive] = np.where(density > 0, density * function(v[:, alive], owner[alive]), 0.0)
        return values

    return integrate(integrand, breaks, rtol, atol)


def _beyond_axis(core: Law) -> Values:
    middle, width = peak_of(core)
    reach = width * np.sinh(LADDER.max())
    return core.tail(middle - reach, False) + core.tail(middle + reach, True)


def inherited_error(core: Law) -> Values:
    return core.probability_error(peak_of(core)[0])


def tail_at(core: Law, bound: Chain, upper: Any, count: int) -> Callable[[Floats, Array], Floats]:
    """The core's tail at `bound(v)`, as a function for `average`."""

    def tail(v: Floats, owner: Array) -> Floats:
        law, sides = take_law(core, (count,), owner), take_values(upper, (count,), owner)
        cut = bijectors.forward(bijectors.take_chain(bound, (count,), owner), v)
        return np.asarray(either_side(lambda side: Measured(law.tail(cut, side)), sides).value)

    return tail


def integrated(
    core: Law,
    bound: Mapped,
    upper: Any,
    limits: tuple[Values, Values],
    noise: Values,
    shape: Shape,
    rows: Array,
) -> Measured:
    """P(core > bound, and the bound's own core is within the limits) at flat `rows` of `shape`.

    Where `upper` is false, the first inequality is reversed. `noise` is the relative error that
    rounding along the bound's chain can cause.
    """
    value, error, evaluations = np.empty(len(rows)), np.empty(len(rows)), 0
    for first in range(0, len(rows), INTEGRALS_AT_ONCE):
        part = slice(first, first + INTEGRALS_AT_ONCE)
        count = len(rows[part])
        ours, theirs = (take_law(law, shape, rows[part]) for law in (core, bound.base))
        chain = bijectors.take_chain(bound.chain, shape, rows[part])
        sides, *ends = (take_values(each, shape, rows[part]) for each in (upper, *limits))
        rounding = rounding_of(ours) + rounding_of(theirs) + take_values(noise, shape, rows[part])
        found, doubt, used = average(
            tail_at(ours, chain, sides, count),
            *(theirs, count, landmarks(ours, chain), rounding, NEGLIGIBLE, ends),
        )
        # Far out, a shift of the axis changes the probability faster.
        doubt += rounding * found * (1 - 0.1 * np.log(found + NEGLIGIBLE)) + NEGLIGIBLE
        doubt += _beyond_axis(theirs)
        settled = (doubt <= UNSETTLED_FROM * found + 1e3 * NEGLIGIBLE) & (rounding < UNSETTLED_FROM)
        doubt[~settled] = np.inf
        value[part], error[part] = found, doubt + inherited_error(ours) + inherited_error(theirs)
        evaluations += used
    return Measured(value, error, evaluations)
