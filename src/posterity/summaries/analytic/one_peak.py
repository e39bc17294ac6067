"""Quick ways to the shortest interval of a density with one peak, whose ends are equally dense.

Each gives NaN for an entry where it cannot vouch for that, or does not settle.
"""

import math

import numpy as np
from scipy.special import expit, ndtr, ndtri

from ..._kernels.optimize.roots import find_roots
from ..._typing import Array, Floats
from ...distributions.family import ScalarFamily
from ...graph import bijectors
from ...graph.batches import take_law
from ...graph.law import Law, Measured
from .closed_pairs import ClosedPair
from .combined import DIFFERENCES, OFFSETS, Combined
from .mapped import parts
from .pairs import Integrated

FURTHEST_SPLIT = 36.0  # beyond it, one tail is below the rounding of the other
FLAT = 1e-7  # smaller changes of a log density may be its error
MOST_STEPS = 12
LAST_STEP = 3e-4  # in cells; it leaves about its cube
STENCIL = 1e-3  # the step of the differences, in cells
# From the tails at OFFSETS, the tail in their middle and its second difference.
LEVEL_AND_CURVE = np.array([[-1 / 6, 2 / 3, 2 / 3, -1 / 6], [1 / 3, -1 / 3, -1 / 3, 1 / 3]])


def has_one_peak(heights: Floats) -> Array:
    """Whether each column never rises again after falling."""
    slopes = np.diff(heights, axis=0)
    return np.asarray(~(np.logical_or.accumulate(slopes < -FLAT) & (slopes > FLAT)).any(axis=0))


def ends_at(law: Law, prob: float, split: Floats) -> tuple[Measured, Measured]:
    """`split` is the log of the ratio of the lower tail to the upper."""
    return (
        law.measure_quantile((1 - prob) * expit(split), False),
        law.measure_quantile((1 - prob) * expit(-split), True),
    )


def _of_family(law: Law, prob: float, count: int) -> Measured:
    """If a family's density falls towards both ends, it has one peak."""

    def widening(split: Floats, searches: Array) -> Floats:
        running = law if len(searches) == count else take_law(law, (count,), rows[searches])
        low, high = running.logpdf([end.value for end in ends_at(running, prob, split)])
        return np.asarray(low - high)

    down, up = widening(np.array([[-FURTHEST_SPLIT], [FURTHEST_SPLIT]]), np.arange(count))
    rows, split = np.flatnonzero((down < -FLAT) & (up > FLAT)), np.full(count, np.nan)
    split[rows], _, _ = find_roots(
        widening, np.zeros(len(rows)), 1.0, -FURTHEST_SPLIT, FURTHEST_SPLIT, 1e-14, MOST_STEPS
    )
    return Measured(
        np.transpose([end.value for end in ends_at(law, prob, split)]), np.zeros((count, 1))
    )


def _survey(law: Law, prob: float, count: int, cells: int) -> tuple[Floats, Floats]:
    """Cuts the law into cells. Gives the outer ends of the densest ones, and their widths."""
    pair, chain = parts(law)
    assert isinstance(pair, Combined)
    levels = ndtr(np.linspace(ndtri(1e-3 * (1 - prob)), 0, cells // 2 + 1))[:, None]
    below, above = (bijectors.forward(chain, each) for each in pair.spans(levels))
    x = np.sort(np.concatenate([below, above[:-1]]) + np.zeros(count), axis=0)
    lower, upper = law.measure_tail(x[: cells // 2], False), law.measure_tail(x[cells // 2 :], True)
    masses = np.diff(np.concatenate([lower.value, -upper.value]), axis=0)
    masses[cells // 2 - 1] += 1
    widths = np.diff(x, axis=0)
    heights = np.log(masses / widths)
    order = np.argsort(-heights, axis=0)
    needed = (np.cumsum(np.take_along_axis(masses, order, 0), axis=0) < prob).sum(axis=0)
    inside = np.argsort(order, axis=0) <= needed
    outer = np.array([inside.argmax(axis=0), cells - 1 - inside[::-1].argmax(axis=0)])
    sound = np.isfinite(heights.sum(axis=0) + lower.error.sum(axis=0) + upper.error.sum(axis=0))
    sound &= has_one_peak(heights) & ~inside[0] & ~inside[-1]
    ends = np.take_along_axis(x, outer + np.array([[0], [1]]), 0)
    return np.where(sound, ends, np.nan), np.take_along_axis(widths, outer, 0)


def _step(spare: Floats, density: Floats, slope: Floats, turning: Floats, cell: Floats) -> Floats:
    """Moves both ends towards equal densities and `spare` more in the tails: Chebyshev's step."""
    move = np.zeros_like(cell)
    for _ in range(2):
        half_square = np.minimum(move**2, cell**2) / 2
        masses, logs = density * slope * half_square, np.log(density) + turning * half_square
        move = (density * (logs[1] - logs[0]) - slope * (spare - masses[0] + masses[1]))[::-1]
        move /= density[1] * slope[0] - density[0] * slope[1]
    return move


def _of_pair(law: Law, prob: float, count: int, cells: int) -> Measured:
    """Steps on both ends at once, with derivatives from differences of the tails."""
    ends, widths = _survey(law, prob, count, cells)
    error, evaluations = np.full(count, np.nan), 0
    rows = np.flatnonzero(np.isfinite(ends[0]))
    for _ in range(MOST_STEPS):
        if not len(rows):
            break
        running, cell = take_law(law, (count,), rows), widths[:, rows]
        by = STENCIL * cell
        sides = [running.measure_tail(ends[i, rows] + by[i] * OFFSETS, i == 1) for i in (0, 1)]
        evaluations += sum(side.evaluations for side in sides)
        tails = np.array([side.value for side in sides])
        rise, bend = (DIFFERENCES @ tails).swapaxes(0, 1)
        tail, curve = (LEVEL_AND_CURVE @ tails).swapaxes(0, 1)
        density, slope = np.abs(rise) / by, curve / rise / by
        turning = -6 * bend / rise / by**2 - slope**2  # the slope of that slope of the log density
        move = _step(1 - prob - tail.sum(axis=0), density, slope, turning, cell)
        size = np.abs(move / cell).max(axis=0)
        ends[:, rows] += move / np.maximum(size, 1.0)
        roughness = np.abs(bend / rise)
        doubt = law.density_error_factor * np.array([side.error[0] for side in sides]) / density
        doubt += 10 * (size**3 + roughness**2) * cell + np.spacing(np.abs(ends[:, rows])) / STENCIL
        settled = (
            (size < LAST_STEP) & (roughness.max(axis=0) < 1e-4) & (slope[0] > 0) & (slope[1] < 0)
        )
        error[rows[settled]] = doubt.max(axis=0)[settled]
        rows = rows[size >= LAST_STEP]
    return Measured(np.where(np.isfinite(error), ends, np.nan).T, error[:, None], evaluations)


def level_ends(law: Law, prob: float, cells: int) -> Measured:
    """Has a row for each entry of `law`, which has at most one axis.

    A pair's density counts as having one peak if its means over that many `cells` do.
    """
    count = math.prod(law.shape)
    if isinstance(law, ScalarFamily):
        return _of_family(law, prob, count)
    if isinstance(parts(law)[0], Integrated | ClosedPair):
        return _of_pair(law, prob, count, cells)
    return Measured(np.full((count, 2), np.nan), np.zeros((count, 1)))
