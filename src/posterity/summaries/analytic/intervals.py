"""The shortest interval that holds a given probability."""

import math

import numpy as np
from scipy.special import logit

from ..._kernels.optimize.roots import find_roots
from ..._typing import Array, Floats
from ...distributions.family import ScalarFamily
from ...distributions.mixture import MixtureLaw
from ...estimate import Estimate
from ...graph.batches import take_law
from ...graph.law import Law, Measured, Values
from ...graph.variable import Variable
from .mapped import MappedCount, parts
from .one_peak import FURTHEST_SPLIT, ends_at, level_ends
from .quantiles import MOST_FOR_DENSITIES, law_for
from .sums import Summed
from .verdict import verdict

VALUES_AT_ONCE = 2**17
CELLS = 32  # of the survey of a pair's density
NESTED_STEPS = 15  # each is a search over quadratures, and only a rough density needs more


def _trials(law: Law) -> int:
    """How many placements to try, so that each local minimum of the width has its own gap."""
    base = parts(law)[0]
    if isinstance(base, MixtureLaw):
        return 255 if law.method == "exact" else 31
    return 1 if isinstance(law, ScalarFamily) else 7


def _edges(law: Law) -> list[Values]:
    """Where the density may jump."""
    if isinstance(law, MixtureLaw):
        return [edge for component in law.components for edge in _edges(component)]
    return list(law.support())


def _against_edges(law: Law, prob: float, count: int) -> list[tuple[Measured, Measured]]:
    """The intervals that start or stop at an edge, with NaN where there is no room for one."""
    edges = np.array([edge + np.zeros(count) for edge in _edges(law)])
    edges = edges[np.isfinite(edges).any(axis=1)]
    found = []
    for upper in (False, True):
        spare = (1 - prob) - law.tail(edges, not upper)
        value, error, used = law.measure_quantile(np.where(spare > 0, spare, 0.5), upper)
        other = Measured(np.where(spare > 0, value, np.nan), error, used)
        found.append((Measured(edges), other) if upper else (other, Measured(edges)))
    return found


def _by_comparison(law: Law, rows: Array, prob: float) -> Measured:
    """Compares the intervals whose ends have equal density, and those against an edge."""
    law, count = take_law(law, law.shape, rows), len(rows)

    def widening(law: Law, ends: tuple[Measured, Measured]) -> Floats:
        """Has the sign of the slope of the width."""
        low, high = (law.logpdf(end.value) for end in ends)
        return np.where(np.isnan(low - high), 0.0, low - high)

    def widening_at(split: Floats, searches: Array) -> Floats:
        running = take_law(law, (count,), owner[searches])
        return widening(running, ends_at(running, prob, split))

    splits = logit(np.linspace(0, 1, _trials(law) + 2)).clip(-FURTHEST_SPLIT, FURTHEST_SPLIT)
    left, right = tried = ends_at(law, prob, splits[:, None])
    signs = np.broadcast_to(widening(law, tried), (len(splits), count))
    gap, owner = np.nonzero((signs[:-1] < 0) & (signs[1:] >= 0))
    low, high = splits[gap], splits[gap + 1]
    start = np.where(np.abs(low) < np.abs(high), low, high)
    start += np.sign(low + high - 2 * start) * np.minimum(0.1, (high - low) / 2)
    minima, _, _ = find_roots(
        widening_at,
        *(start, 1.5, low - 1e-6, high + 1e-6, 1e-12),
        most_steps=None if law.method == "exact" else NESTED_STEPS,
    )
    unsettled = np.isin(np.arange(count), owner[np.isnan(minima)])
    # Equal tails stand in where a law is too narrow for doubles to show its slopes.
    owner, minima = np.append(owner, np.arange(count)), np.append(minima, np.zeros(count))
    level = ends_at(take_law(law, (count,), owner), prob, np.nan_to_num(minima))
    candidates = []
    anchored = ((np.arange(count), ends) for ends in _against_edges(law, prob, count))
    for at, (a, b) in ((owner, level), *anchored):
        candidates.append(np.broadcast_arrays(at, a.value, b.value, np.maximum(a.error, b.error)))
    table = np.hstack([np.reshape(each, (4, -1)) for each in candidates])
    table = table[:, np.lexsort((table[2] - table[1], table[0]))]
    _, lower, upper, error = table[:, np.searchsorted(table[0], np.arange(count))]
    # A trial that is shorter shows a spike of the density that the slopes have missed.
    shortest_tried = np.fmin.reduce(right.value - left.value + right.error + left.error, axis=0)
    unsettled |= upper - lower > shortest_tried + 2 * error + 1e-9 * (abs(lower) + abs(upper))
    error = np.where(unsettled, np.inf, law.density_error_factor * error)
    evaluations = sum(end.evaluations for end in level)
    return Measured(np.stack([lower, upper], -1), error[:, None], evaluations)


def _continuous(law: Law, rows: Array, prob: float) -> Measured:
    value, error, evaluations = level_ends(take_law(law, law.shape, rows), prob, CELLS)
    if len(left := np.flatnonzero(np.isnan(value[:, 0]))):
        value[left], error[left], used = _by_comparison(law, rows[left], prob)
        evaluations += used
    return Measured(value, error, evaluations)


def _discrete(law: Law, rows: Array, prob: float) -> Measured:
    """Tries lower ends on a grid, which closes in on the best until it has every whole number."""
    law = take_law(law, law.shape, rows)
    counts = parts(law)[0]
    value_of = law.forward if isinstance(law, MappedCount) else np.positive
    grid = np.linspace(0, 1, 32 + 4 * _trials(law))[:, None] + np.zeros(len(rows))
    first, last = counts.quantile(1e-17, False), counts.quantile(1 - prob, False)
    while True:
        low = np.round(first + grid * (last - first))
        spare = np.maximum((1 - prob) - counts.tail(low - 1, False), 0.0)
        high = np.maximum(counts.quantile(spare, True), low)
        spare -= counts.tail(high, True)
        if np.all(last - first < len(grid)) or not np.all(np.isfinite(last - first)):
            break
        # With the spare probability taken off its top, the width is smooth in the lower end.
        width = np.abs(value_of(high - spare / counts.pdf(high)) - value_of(low))
        best = np.take_along_axis(low, np.argmin(np.fmin(width, np.inf), axis=0)[None], 0)[0]
        reach = np.maximum(np.ceil(2 * (last - first) / len(grid)), len(grid) // 2 - 1)
        first, last = np.maximum(first, best - reach), np.minimum(last, best + reach)
    ends = np.sort(np.stack([value_of(low), value_of(high)], -1), axis=-1)
    width = np.abs(np.diff(ends)[..., 0])
    shortest = width <= np.fmin.reduce(width, axis=0) * (1 + 1e-12)
    return Measured(ends[np.argmax(np.where(shortest, spare, -1), axis=0), np.arange(len(rows))])


def shortest_of(law: Law, prob: float) -> Measured:
    size = math.prod(law.shape)
    value, error, evaluations = np.empty((size, 2)), np.empty((size, 2)), 0
    stride = VALUES_AT_ONCE // (32 + 4 * _trials(law))
    for first in range(0, size, stride):
        rows = np.arange(first, min(first + stride, size))
        value[rows], error[rows], used = (_discrete if law.discrete else _continuous)(
            law, rows, prob
        )
        evaluations += used
    return Measured(value.reshape(*law.shape, 2), error.reshape(*law.shape, 2), evaluations)


def law_with_few_peaks(x: Variable, method: str) -> Law | None:
    """A count plus noise may have a peak at every count, too many to search among."""
    law = law_for(x, method, MOST_FOR_DENSITIES)
    return None if law and not law.discrete and isinstance(parts(law)[0], Summed) else law


def shortest_interval(x: Variable, prob: float, method: str) -> Estimate | None:
    law = law_with_few_peaks(x, method)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        measured = shortest_of(law, prob)
    return verdict(measured, law.method, x.shape, method, None, trailing=(2,))
