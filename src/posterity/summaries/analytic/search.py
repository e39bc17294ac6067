"""Quantiles of laws whose tails are costly, from few of those tails and no density."""

import math

import numpy as np
from scipy.special import ndtri

from ..._kernels.optimize.roots import find_roots
from ..._typing import Array, Floats
from ...graph.batches import joint_shape, take_law
from ...graph.law import Law, Measured, Values, normal_quantile

MOST_FAILURES = 4  # tails that do not converge, which are the costliest, before a search gives up


def _search(
    law: Law, q: Floats, upper: bool, start: Floats, spread: Floats, low: Floats, high: Floats
) -> Measured:
    """Searches on the tail's normal score, which is nearly a straight line."""
    score, tail_errors, evaluations = normal_quantile(q, upper), np.zeros(len(q)), 0
    failures = np.zeros(len(q))

    def excess(x: Floats, searches: Array) -> Floats:
        nonlocal evaluations
        running = law if len(searches) == len(q) else take_law(law, q.shape, searches)
        tail, tail_errors[searches], used = running.measure_tail(x, upper)
        evaluations += used
        failures[searches] += ~np.isfinite(tail_errors[searches])
        tail = np.where(failures[searches] < MOST_FAILURES, tail, np.nan)
        return np.asarray((-1 if upper else 1) * ndtri(tail) - score[searches])

    if law.has_atoms:  # the search closes in on a jump, which may be at the lower end
        jumps, _, _ = find_roots(excess, start, 1 / spread, np.nextafter(low, -np.inf), high, -1)
        return Measured(jumps, np.where(np.isinf(tail_errors), np.inf, 0.0), evaluations)
    roots, slopes, doubts = find_roots(excess, start, 1 / spread, low, high, 1e-11)
    density = slopes * np.exp(-(score**2) / 2) / math.sqrt(2 * math.pi)
    errors = doubts + 2 * tail_errors / density + np.spacing(np.abs(roots))
    return Measured(roots, errors, evaluations)


def search_quantiles(
    law: Law, q: Values, upper: bool, start: Values, spread: Values, bracket: tuple[Values, Values]
) -> Measured:
    """`start` is a guess at each quantile, and `spread` at the law's standard deviation."""
    shape = joint_shape(law.shape, np.shape(q))
    q, start, spread, low, high = (
        np.broadcast_to(each, shape).ravel() for each in (q, start, spread, *bracket)
    )
    value, error, evaluations = np.where((q == 0) == upper, high, low), np.zeros(len(q)), 0
    for side in (False, True):  # the smaller tail has the digits
        rows = np.flatnonzero((((q > 0.5) != upper) == side) & (q > 0) & (q < 1))
        if len(rows):
            guesses = (each[rows] for each in (start, spread, low, high))
            value[rows], error[rows], used = _search(
                take_law(law, shape, rows), np.minimum(q, 1 - q)[rows], side, *guesses
            )
            evaluations += used
    return Measured(value.reshape(shape), error.reshape(shape), evaluations)
