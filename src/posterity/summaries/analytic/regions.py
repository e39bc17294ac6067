"""The highest-density region of one quantity, in as many pieces as it has."""

import numpy as np
from scipy.special import expit

from ..._kernels.optimize.roots import find_roots
from ..._typing import Array, Floats
from ...distributions.mixture import MixtureLaw
from ...estimate import Estimate
from ...graph.law import Law, Measured
from ...graph.variable import Variable
from ..runs import runs_of
from .intervals import NESTED_STEPS, law_with_few_peaks, shortest_of
from .mapped import MappedCount, parts
from .one_peak import FLAT, has_one_peak, level_ends
from .verdict import verdict

MOST_COUNTS = 2**22
TAILS = expit(-np.concatenate([np.arange(0.05, 4, 0.15), np.arange(4.0, 31, 2)]))
CELLS = 96  # of the survey of a pair's density
MOST_TURNS = 12  # peaks and troughs of a density from quadrature
ZOOMS = 6  # each brings a peak or a trough eight times closer


def _discrete(law: Law, prob: float) -> Measured | None:
    counts = parts(law)[0]
    first, last = (counts.quantile(1e-6 * (1 - prob), upper) for upper in (False, True))
    if not last - first < MOST_COUNTS:
        return None if isinstance(counts, MixtureLaw) else shortest_of(law, prob)
    values = np.arange(first, last + 1)
    masses = counts.pdf(values)
    order = np.argsort(-masses, kind="stable")
    inside = np.zeros(len(values), bool)
    inside[order[: np.searchsorted(np.cumsum(masses[order]), prob * (1 - 1e-13)) + 1]] = True
    ends = values[runs_of(inside)]
    return Measured(np.sort(law.forward(ends), axis=None) if isinstance(law, MappedCount) else ends)


def _landmarks(law: Law) -> Floats:
    if isinstance(law, MixtureLaw):
        # Just past a component's support, the density may drop while the mixture goes on.
        past = [np.nextafter(each.support(), [-np.inf, np.inf]) for each in law.components]
        return np.concatenate([*map(_landmarks, law.components), *past])
    return np.concatenate([law.quantile(TAILS, upper) for upper in (False, True)])


def _profile(law: Law) -> tuple[Floats, Floats] | None:
    """Points between which the log density is monotone, and its values; None if it is noise."""
    low, high = law.support()
    x = np.unique(_landmarks(law))
    x = x[(low < x) & (x < high)]
    x = np.union1d(x, x[:-1] / 2 + x[1:] / 2)  # some of these fall in any gap of the support
    heights = law.logpdf(x)
    for _ in range(0 if has_one_peak(heights) else ZOOMS):
        rises = np.diff(heights)
        steep = np.maximum(np.abs(rises[:-1]), np.abs(rises[1:])) > FLAT
        turns = np.flatnonzero((rises[:-1] * rises[1:] < 0) & steep)
        if law.method != "exact" and len(turns) > MOST_TURNS:
            return None
        closer = np.linspace(x[turns], x[turns + 2], 17)[1:-1].ravel()
        x, kept = np.unique(np.concatenate([x, closer]), return_index=True)
        heights = np.concatenate([heights, law.logpdf(closer)])[kept]
    return x, heights


def _continuous(law: Law, prob: float) -> Measured | None:
    if not np.isnan((found := level_ends(law, prob, CELLS)).value).any():
        return found
    settled = np.isfinite(law.measure_quantile(np.array([0.01, 0.5, 0.99]), False).error).all()
    profile = _profile(law) if settled else None
    if profile is None:
        return None
    x, heights = profile
    most_steps = None if law.method == "exact" else NESTED_STEPS
    if has_one_peak(heights):
        return shortest_of(law, prob)

    def region(level: float) -> Floats:
        runs = runs_of(heights >= level).ravel()
        outward = np.resize([-1, 1], len(runs))
        ends = np.resize(np.array(law.support(), float), len(runs))
        cut = np.flatnonzero((runs + outward >= 0) & (runs + outward < len(x)))
        # Each search runs inwards, so at a jump it ends on the side within the region.
        inner, outer, sign = runs[cut], (runs + outward)[cut], -outward[cut]
        outside, inside = sign * x[outer], sign * x[inner]
        slope = (heights[inner] - heights[outer]) / (inside - outside)
        start = inside + (level - heights[inner]) / slope
        roots, _, _ = find_roots(
            lambda at, searches: law.logpdf(sign[searches] * at) - level,
            *(start, slope, outside, inside, 1e-13, most_steps),
        )
        ends[cut] = sign * roots + 0.0
        return ends.reshape(-1, 2)

    def shortfall(level: Floats, _: Array | None = None) -> Floats:
        return np.atleast_1d(prob - np.diff(law.tail(region(level[0]), False)).sum())

    order = np.argsort(-heights)
    shares = np.cumsum(np.gradient(law.tail(x, False))[order])
    start = heights[order][[min(int(np.searchsorted(shares, prob)), len(x) - 1)]]
    lowest = heights[np.isfinite(heights)].min()
    level, _, _ = find_roots(
        shortfall, start, min(prob, 1 - prob), lowest, heights.max(), 1e-12, most_steps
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
    ends = measured.value.reshape(-1, 2)
    measured = Measured(ends, np.max(measured.error), measured.evaluations)
    return verdict(measured, law.method, (), method, None, trailing=ends.shape)
