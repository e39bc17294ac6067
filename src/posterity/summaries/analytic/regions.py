"""The highest-density region of one quantity, in as many pieces as it has."""

import numpy as np
from scipy.special import expit

from ..._kernels.optimize.roots import find_roots
from ..._typing import Array, Floats
from ...estimate import Estimate
from ...graph.law import Law, Measured
from ...graph.variable import Variable
from ..runs import runs_of
from .intervals import FLAT, NESTED_STEPS, law_with_few_peaks, level_ends, shortest_of
from .mapped import parts, value_at
from .results import to_estimate

MOST_COUNTS = 2**22
TAILS = expit(-np.concatenate([np.arange(0.05, 4, 0.15), np.arange(4.0, 31, 2)]))
CELLS = 96  # of the survey of a pair's density
MOST_TURNS = 12  # peaks and troughs of a density from quadrature
TURN_STEPS = 18  # of the search for one of those


def _discrete(law: Law, prob: float) -> Measured | None:
    counts = parts(law)[0]
    first, last = (float(counts.quantile(1e-6 * (1 - prob), upper)) for upper in (False, True))
    if not last - first < MOST_COUNTS:
        return None if counts.components else shortest_of(law, prob)
    values = np.arange(first, last + 1)
    masses = np.asarray(counts.pdf(values))
    order = np.argsort(-masses, kind="stable")
    inside = np.zeros(len(values), bool)
    inside[order[: np.searchsorted(np.cumsum(masses[order]), prob * (1 - 1e-13)) + 1]] = True
    return Measured(np.sort(value_at(law, values[runs_of(inside)]), axis=None))


def _landmarks(law: Law) -> Floats:
    if law.components:
        # Just past a component's support, the density may drop while the mixture goes on.
        past = [
            np.nextafter(np.array(each.support()), [-np.inf, np.inf]) for each in law.components
        ]
        return np.concatenate([*map(_landmarks, law.components), *past])
    return np.concatenate([law.quantile(TAILS, upper) for upper in (False, True)])


def _profile(law: Law) -> tuple[Floats, Floats] | None:
    """Points between which the log density is monotone, and its values; None if it is noise."""
    low, high = law.support()
    x = np.unique(_landmarks(law))
    x = x[(low < x) & (x < high)]
    x = np.union1d(x, x[:-1] / 2 + x[1:] / 2)  # some of these fall in any gap of the support
    logs = np.asarray(law.logpdf(x))
    rises = np.diff(logs)
    steep = np.maximum(np.abs(rises[:-1]), np.abs(rises[1:])) > FLAT
    turns = np.flatnonzero((rises[:-1] * rises[1:] < 0) & steep)
    if law.method != "exact" and len(turns) > MOST_TURNS:
        return None
    low, high, seen = x[turns], x[turns + 2], [np.array([x, logs])]

    def slope(at: Floats, searches: Array) -> Floats:
        """That of the log density across the bracket, with the sign that rises at this turn."""
        pair = at + np.array([[-5e-5], [5e-5]]) * (high - low)[searches]
        at_pair = np.asarray(law.logpdf(pair))
        seen.append(np.array([pair.ravel(), at_pair.ravel()]))
        return np.asarray(1e4 * (at_pair[1] - at_pair[0]) * np.sign(rises[turns[searches] + 1]))

    # The points that the searches pass through crowd towards each turn, even if it is a jump.
    find_roots(slope, x[turns + 1], 1 / (high - low), low, high, 1e-6, TURN_STEPS)
    x, logs = np.hstack(seen)
    x, kept = np.unique(x, return_index=True)
    return x, logs[kept]


def _has_one_peak(logs: Floats) -> bool:
    slopes = np.diff(logs)
    return not np.any(np.logical_or.accumulate(slopes < -FLAT) & (slopes > FLAT))


def _continuous(law: Law, prob: float) -> Measured | None:
    if not np.isnan((found := level_ends(law, prob, CELLS))[0]).any():
        return Measured(*found)
    settled = np.isfinite(law.measure_quantile(np.array([0.01, 0.5, 0.99]), False).error).all()
    profile = _profile(law) if settled else None
    if profile is None:
        return None
    x, logs = profile
    most_steps = None if law.method == "exact" else NESTED_STEPS
    if _has_one_peak(logs):
        return shortest_of(law, prob)

    def region(level: float) -> Floats:
        runs = runs_of(logs >= level).ravel()
        outward = np.resize([-1, 1], len(runs))
        ends = np.resize(np.array(law.support(), float), len(runs))
        cut = np.flatnonzero((runs + outward >= 0) & (runs + outward < len(x)))
        # Each search runs inwards, so at a jump it ends on the side within the region.
        inner, outer, sign = runs[cut], (runs + outward)[cut], -outward[cut]
        outside, inside = sign * x[outer], sign * x[inner]
        slope = (logs[inner] - logs[outer]) / (inside - outside)
        start = inside + (level - logs[inner]) / slope
        roots, _, _ = find_roots(
            lambda at, searches: np.asarray(law.logpdf(sign[searches] * at) - level),
            *(start, slope, outside, inside, 1e-13, most_steps),
        )
        ends[cut] = sign * roots + 0.0
        return ends.reshape(-1, 2)

    def shortfall(level: Floats, _: Array | None = None) -> Floats:
        return np.atleast_1d(prob - np.diff(law.tail(region(level[0]), False)).sum())

    order = np.argsort(-logs)
    shares = np.cumsum(np.gradient(law.tail(x, False))[order])
    start = logs[order][[min(int(np.searchsorted(shares, prob)), len(x) - 1)]]
    lowest = logs[np.isfinite(logs)].min()
    level, _, _ = find_roots(
        shortfall, start, min(prob, 1 - prob), lowest, logs.max(), 1e-12, most_steps
    )
    if np.isnan(level[0]) or not abs(shortfall(level)[0]) < 1e-9:  # flat or rough at this level
        return None
    ends = region(level[0])
    _, error, evaluations = law.measure_tail(ends, False)
    return Measured(ends, law.density_error_factor * np.max(error) / np.exp(level[0]), evaluations)


def densest_region(x: Variable, prob: float, method: str) -> Estimate | None:
    law = law_with_few_peaks(x, method)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        measured = (_discrete if law.discrete else _continuous)(law, prob)
    if measured is None:
        return None
    ends = np.reshape(measured.value, (-1, 2))
    measured = Measured(ends, np.max(measured.error), measured.evaluations)
    return to_estimate(measured, law.method, (), method, None, trailing=ends.shape)
