"""Quantiles of any law, by searching its tail probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._kernels.optimize.roots import midpoint
from .._typing import Array, Floats

if TYPE_CHECKING:
    from .law import Law

    # The law of the searches that are still running, given their numbers.
    Restrict = Callable[[Array], Law]

NEWTON_STEPS = 30  # after these, only bisection, which ends within 64 more
# Newton's error squares at each step, so a step from this close lands within rounding.
CLOSE_ENOUGH = 1e-9


def invert(law: Law, q: Any, upper: bool, start: Any) -> Floats:
    """x with `law.tail(x, upper) = q`, searched for from `start`."""
    shape = np.broadcast_shapes(law.shape, np.shape(q))
    positions = np.arange(math.prod(law.shape)).reshape(law.shape)
    q, start, positions, low, high = (
        np.broadcast_to(each, shape).ravel() for each in (q, start, positions, *law.support())
    )
    result = np.where((q == 0) == upper, high, low).astype(float)
    inside = np.flatnonzero((q > 0) & (q < 1) & (low < high))
    q, start, low, high = (each[inside].astype(float) for each in (q, start, low, high))

    def restrict(searches: Array) -> Law:
        return law.take(positions[inside[searches]]) if law.shape else law

    search = _search_whole_numbers if law.discrete else _search_reals
    result[inside] = search(restrict, q, upper, start, low, high)
    return result.reshape(shape)


def _search_reals(
    restrict: Restrict, q: Floats, upper: bool, start: Floats, low: Floats, high: Floats
) -> Floats:
    result = np.empty(len(q))
    # The smaller tail has the digits, and 1 - q is exact above a half.
    for from_above in (False, True):
        searches = np.flatnonzero(((q > 0.5) != upper) == from_above)
        log_q = np.log(np.minimum(q, 1 - q)[searches])
        x, left, right = start[searches], low[searches], high[searches]
        sign, steps = -1.0 if from_above else 1.0, 0
        while len(searches):
            law = restrict(searches)
            x = np.where(
                (left < x) & (x < right) & (steps < NEWTON_STEPS), x, midpoint(left, right)
            )
            log_tail = law.log_tail(x, from_above)
            excess = sign * (log_tail - log_q)
            left, right = np.where(excess < 0, x, left), np.where(excess < 0, right, x)
            newton = x - excess * np.exp(log_tail - law.logpdf(x))
            settled = (np.abs(excess) < CLOSE_ENOUGH) | ((newton == x) & (np.abs(excess) < 1e-3))
            done = settled | np.isnan(excess) | (np.nextafter(left, right) >= right)
            # A quantile beyond every double rounds to the end of the support.
            nearest = np.where(left == low[searches], left, right) + 0 * np.sign(excess)
            polished = np.clip(np.where(np.isfinite(newton), newton, x), left, right)
            result[searches[done]] = np.where(settled, polished, nearest)[done]
            searches, log_q, x, left, right = (
                each[~done] for each in (searches, log_q, newton, left, right)
            )
            steps += 1
    return result


def _search_whole_numbers(
    restrict: Restrict, q: Floats, upper: bool, start: Floats, low: Floats, high: Floats
) -> Floats:
    result, searches = np.empty(len(q)), np.arange(len(q))
    short, reached = low - 1, high  # the answer is in (short, reached]
    x = np.round(np.nan_to_num(start, posinf=0, neginf=0))
    stride = np.maximum(1.0, np.spacing(np.abs(x)))
    while len(searches):
        x = np.clip(x, short + 1, reached - 1)
        tail = restrict(searches).tail(x, upper)
        enough = tail <= q if upper else tail >= q
        short, reached = np.where(enough, short, x), np.where(enough, x, reached)
        middle = np.floor(short / 2 + reached / 2)
        # Strides double away from the start until they would pass the middle of the bracket.
        x = np.where(enough, np.fmax(x - stride, middle), np.fmin(x + stride, middle))
        done = (middle <= short) | (middle >= reached)
        done = (done & np.isfinite(middle)) | np.isinf(x) | np.isnan(tail)
        result[searches[done]] = (reached + 0 * tail)[done]
        searches, q, x, short, reached, stride = (
            each[~done] for each in (searches, q, x, short, reached, 2 * stride)
        )
    return result
