"""Quantiles, and the shortest interval that holds a given probability.

An interval is placed by its split: the log of the ratio of the lower tail to the upper.
"""

import math

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from ..._kernels.optimize import tail_differences
from ..._kernels.optimize.roots import find_roots, find_whole_roots
from ..._typing import Array, Floats, Numbers
from ...estimate import Estimate
from ...graph.batches import flatten, take_law
from ...graph.law import Law, Measured
from ...graph.variable import Variable
from .mapped import parts, value_at
from .pairs import Integrated
from .reading import MOST_FOR_DENSITIES, MOST_FOR_QUANTILES, law_for
from .results import to_estimate
from .sums import Summed

VALUES_AT_ONCE = 2**17
CELLS = 32  # of the survey of a pair's density
NESTED_STEPS = 15  # each is a search over quadratures, and only a rough density needs more
FURTHEST_SPLIT = 36.0  # beyond it, one tail is below the rounding of the other
FLAT = 1e-7  # smaller changes of a log density may be its error

Ends = tuple[Measured, Measured]


def quantiles(x: Variable, q: Floats, method: str, tol: float | None) -> Estimate | None:
    law = law_for(x, method, MOST_FOR_QUANTILES)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        value, error, evaluations = law.measure_quantile(q.reshape(-1, *(1,) * x.ndim), False)
    if x.ndim:
        value, error = (np.moveaxis(each, 0, -1) for each in np.broadcast_arrays(value, error))
    measured = Measured(value, error, evaluations)
    return to_estimate(measured, law.method, x.shape, method, tol, trailing=q.shape)


def _ends_at(law: Law, prob: float, split: Floats) -> Ends:
    return (
        law.measure_quantile((1 - prob) * expit(split), False),
        law.measure_quantile((1 - prob) * expit(-split), True),
    )


def _widening(law: Law, ends: Ends) -> Floats:
    """The log of the ratio of the ends' densities, which has the sign of the width's slope."""
    gap = law.logpdf(ends[0].value) - law.logpdf(ends[1].value)
    return np.where(np.isnan(gap), 0.0, gap)


def _level_splits(
    law: Law, prob: float, owners: Array, start: Floats, low: Numbers, high: Numbers
) -> Floats:
    """The splits within these brackets at which the ends of the `owners` are equally dense."""

    def widening(split: Floats, searches: Array) -> Floats:
        running = take_law(law, law.shape, owners[searches])
        return _widening(running, _ends_at(running, prob, split))

    most_steps = None if law.method == "exact" else NESTED_STEPS
    return find_roots(widening, start, 1.0, low, high, 1e-14, most_steps)[0]


def level_ends(law: Law, prob: float, cells: int) -> tuple[Floats, Floats, int]:
    """Ends of equal density, if that has one peak: a row of them for each entry, and their error.

    The ends are NaN where that is in doubt. A pair's density counts as having one peak if its
    means over that many `cells` do. The law has at most one axis.
    """
    count, pair = math.prod(law.shape), parts(law)[0]
    if isinstance(pair, Integrated):
        levels = ndtr(np.linspace(ndtri(1e-3 * (1 - prob)), 0, cells // 2 + 1))[:, None]
        below, above = (np.asarray(value_at(law, each)) for each in pair.spans(levels))
        return tail_differences.level_ends(
            lambda x, upper, entries: take_law(law, law.shape, entries).measure_tail(x, upper),
            np.sort(np.concatenate([below, above[:-1]]) + np.zeros(count), axis=0),
            prob,
            law.density_error_factor,
        )
    if not law.is_unimodal:
        return np.full((count, 2), np.nan), np.zeros(count), 0
    extremes = np.array([[-FURTHEST_SPLIT], [FURTHEST_SPLIT]])
    down, up = _widening(law, _ends_at(law, prob, extremes))
    rows, split = np.flatnonzero((down < -FLAT) & (up > FLAT)), np.full(count, np.nan)
    split[rows] = _level_splits(law, prob, rows, np.zeros(len(rows)), *extremes)
    low, high = _ends_at(law, prob, np.nan_to_num(split))
    error = law.density_error_factor * np.maximum(low.error, high.error) + np.zeros(count)
    return np.transpose([low.value, high.value] + 0 * split), error, low.evaluations


def _trials(law: Law) -> int:
    """How many splits to try, so that each local minimum of the width has its own gap."""
    if parts(law)[0].components:
        return 255 if law.method == "exact" else 31
    return 1 if law.is_unimodal else 7


def _edges(law: Law) -> list[Numbers]:
    """Where the density may jump."""
    return [edge for each in law.components for edge in _edges(each)] or list(law.support())


def _against_edges(law: Law, prob: float, count: int) -> list[Ends]:
    """The intervals that start or stop at an edge, with NaN where there is no room for one."""
    edges = flatten((count,), *_edges(law))
    edges = edges[np.isfinite(edges).any(axis=1)]
    found = []
    for upper in (False, True):
        spare = (1 - prob) - law.tail(edges, not upper)
        value, error, used = law.measure_quantile(np.where(spare > 0, spare, 0.5), upper)
        other = Measured(np.where(spare > 0, value, np.nan), error, used)
        found.append((Measured(edges), other) if upper else (other, Measured(edges)))
    return found


def _by_comparison(law: Law, prob: float, count: int) -> tuple[Floats, Floats, int]:
    """Compares the intervals whose ends have equal density, and those against an edge."""
    entries = np.arange(count)
    splits = logit(np.linspace(0, 1, _trials(law) + 2)).clip(-FURTHEST_SPLIT, FURTHEST_SPLIT)
    left, right = tried = _ends_at(law, prob, splits[:, None])
    signs = np.broadcast_to(_widening(law, tried), (len(splits), count))
    gap, owners = np.nonzero((signs[:-1] < 0) & (signs[1:] >= 0))
    low, high = splits[gap], splits[gap + 1]
    start = np.where(np.abs(low) < np.abs(high), low, high)
    start += np.sign(low + high - 2 * start) * np.minimum(0.1, (high - low) / 2)
    minima = _level_splits(law, prob, owners, start, low - 1e-6, high + 1e-6)
    unsettled = np.isin(entries, owners[np.isnan(minima)])
    # Equal tails stand in where a law is too narrow for doubles to show its slopes.
    owners, minima = np.append(owners, entries), np.append(minima, np.zeros(count))
    level = _ends_at(take_law(law, law.shape, owners), prob, np.nan_to_num(minima))
    candidates = [(owners, level), *((entries, ends) for ends in _against_edges(law, prob, count))]
    table = np.hstack(
        [
            flatten(np.shape(a.value + b.value), at, a.value, b.value, np.maximum(a.error, b.error))
            for at, (a, b) in candidates
        ]
    )
    table = table[:, np.lexsort((table[2] - table[1], table[0]))]
    _, lower, upper, error = table[:, np.searchsorted(table[0], entries)]
    # A trial that is shorter shows a spike of the density that the slopes have missed.
    shortest_tried = np.fmin.reduce(right.value - left.value + right.error + left.error, axis=0)
    unsettled |= upper - lower > shortest_tried + 2 * error + 1e-9 * (abs(lower) + abs(upper))
    error = np.where(unsettled, np.inf, law.density_error_factor * error)
    return np.stack([lower, upper], -1), error, sum(end.evaluations for end in level)


def _continuous(law: Law, prob: float, count: int) -> tuple[Floats, Floats, int]:
    ends, error, evaluations = level_ends(law, prob, CELLS)
    if len(left := np.flatnonzero(np.isnan(ends[:, 0]))):
        ends[left], error[left], used = _by_comparison(
            take_law(law, law.shape, left), prob, len(left)
        )
        evaluations += used
    return ends, error, evaluations


def _from_count(law: Law, prob: float, low: Floats) -> tuple[Numbers, Numbers, Floats]:
    """For an interval from the count `low`: its last count, its spare probability, and a width
    that is smooth in `low`, because that probability is taken off its top."""
    counts = parts(law)[0]
    spare = np.maximum((1 - prob) - counts.tail(low - 1, False), 0.0)
    high = np.maximum(counts.quantile(spare, True), low)
    spare = spare - counts.tail(high, True)
    return high, spare, np.abs(value_at(law, high - spare / counts.pdf(high)) - value_at(law, low))


def _discrete(law: Law, prob: float, count: int) -> tuple[Floats, Floats, int]:
    """Tries every lower end; or if they are too many, those around the least smooth width."""
    counts, entries, size = parts(law)[0], np.arange(count), 32 + 4 * _trials(law)
    first, last = flatten((count,), counts.quantile(1e-17, False), counts.quantile(1 - prob, False))
    low: Floats = np.rint(np.linspace(first, last, size))

    def widening(k: Floats, searches: Array) -> Floats:
        running = take_law(law, law.shape, wide[searches])
        return np.diff(_from_count(running, prob, np.array([k, k + 1]))[2], axis=0)

    if len(wide := np.flatnonzero(last - first >= size)):
        widths = _from_count(take_law(law, law.shape, wide), prob, low[:, wide])[2]
        best = np.argmin(np.fmin(widths, np.inf), axis=0)
        start, *bracket = (low[(best + side).clip(0, size - 1), wide] for side in (0, -1, 1))
        found = find_whole_roots(widening, start, *bracket)
        around = np.where(np.isnan(found), start, found) + np.arange(size)[:, None] - size // 2
        low[:, wide] = around.clip(first[wide], last[wide])
    high, spare, _ = _from_count(law, prob, low)
    ends = np.sort(np.moveaxis(np.asarray(value_at(law, np.array([low, high]))), 0, -1), axis=-1)
    width = np.abs(np.diff(ends)[..., 0])
    shortest = width <= np.fmin.reduce(width, axis=0) * (1 + 1e-12)
    return ends[np.argmax(np.where(shortest, spare, -1), axis=0), entries], np.zeros(count), 0


def shortest_of(law: Law, prob: float) -> Measured:
    size, search = math.prod(law.shape), _discrete if law.discrete else _continuous
    ends, error, evaluations = np.empty((size, 2)), np.empty(size), 0
    stride = VALUES_AT_ONCE // (32 + 4 * _trials(law))
    for first in range(0, size, stride):
        rows = np.arange(first, min(first + stride, size))
        ends[rows], error[rows], used = search(take_law(law, law.shape, rows), prob, len(rows))
        evaluations += used
    return Measured(ends.reshape(*law.shape, 2), error.reshape(*law.shape, 1), evaluations)


def law_with_few_peaks(x: Variable, method: str) -> Law | None:
    """A count plus noise may have a peak at every count, too many to search among."""
    law = law_for(x, method, MOST_FOR_DENSITIES)
    if law and not law.discrete and (law.has_atoms or isinstance(parts(law)[0], Summed)):
        return None
    return law


def shortest_interval(x: Variable, prob: float, method: str) -> Estimate | None:
    law = law_with_few_peaks(x, method)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        measured = shortest_of(law, prob)
    return to_estimate(measured, law.method, x.shape, method, None, trailing=(2,))
