"""The highest-density region of draws.

The density is estimated on cells of equal mass, which suits any scale, tail or boundary. Dips that
noise could explain are levelled out, so that each piece of the region stands for a real mode.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._kernels.statistics import scans
from ..._kernels.statistics.order import ERROR_SDS, LEVEL_ROUNDING
from ..._typing import Array, Floats
from ...errors import ComputationError
from ...estimate import Estimate
from ..runs import runs_of
from .order import tail_inflation, tallies
from .simulation import Simulation

DRAWS_A_CELL = 8
MOST_CELLS = 8000
SEARCH_RADII = (0.08, 0.02, 0.005)  # in mass: wide for shallow valleys, narrow for small modes
VALLEY_SDS = 3.5  # a peak and a valley must differ by this many standard errors of each
CONTOUR_SDS = 2.5  # how far the density is moved to see how far the ends follow
GAP_SDS = 3.0  # how far below the contour a gap between pieces must lie
CLIFF_CELLS, CLIFF_SDS = 16, 5.0  # the cells compared on each side of a jump, and its least size
FEWEST_CELLS_FOR_CLIFFS = 2000  # with fewer, a smooth flank is as steep from cell to cell
MOST_MISSED = 15  # a stretch with no draws had at most this many expected


class Cells(NamedTuple):
    left: Floats
    right: Floats
    mass: Floats
    log_density: Floats
    noise: Floats  # the standard error of log_density


def _smoothed(raw: Cells, radius: Array | int, cliffs: Sequence[int] = ()) -> Cells:
    """A moving average of the log density, over up to `radius` cells each way, and no cliff."""
    count, cell = len(raw.mass), np.arange(len(raw.mass))
    half = np.minimum(radius, np.minimum(cell, cell[::-1])) // 2
    sums = np.concatenate([[0.0], np.cumsum(raw.log_density)])
    halves: Array = np.array([half, 2 * half])
    first, stop = cell - halves, cell + halves + 1
    if cliffs:
        walls = np.array([0, *cliffs, count])
        after = np.searchsorted(walls, cell, "right")
        first, stop = np.maximum(first, walls[after - 1]), np.minimum(stop, walls[after])
    widths = stop - first
    near, far = (sums[stop] - sums[first]) / widths
    # This blend of the two widths cancels the bias from curvature.
    noise = raw.noise * np.sqrt(np.minimum(1.39 / widths[0], 1.0))
    return Cells(*raw[:3], (4 * near - far) / 3, noise)


def _cliffs(raw: Cells) -> list[int]:
    """The cells at which the density jumps: its step there is significant, and far the steepest."""
    span = CLIFF_CELLS
    if len(raw.mass) < FEWEST_CELLS_FOR_CLIFFS:
        return []
    sums = np.cumsum(raw.log_density)
    steps = np.abs(sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span])
    own, flanks = steps[span:-span], np.minimum(steps[2 * span :], steps[: -2 * span])
    sharp = own > np.maximum(CLIFF_SDS * raw.noise[0] * math.sqrt(2 * span), 4 * flanks)
    found = set()
    for first in np.flatnonzero(sharp).tolist():  # each points to the steepest step near it
        found.add(first + int(np.argmax(steps[first : first + 2 * span])) + span + 1)
    return sorted(found)


def _continuous_cells(quantiles: Callable[[Floats], Floats], n: float) -> tuple[Cells, list[int]]:
    count = max(1, min(int(n / DRAWS_A_CELL), MOST_CELLS))
    edges = quantiles(np.arange(count + 1) / count)
    log_widths = np.maximum(np.fmin(np.log(edges[1:] - edges[:-1]), 745), -745)
    noise = math.sqrt(special.zeta(2, n / count))  # that of the log of a gamma variable
    raw = Cells(
        edges[:-1], edges[1:], np.full(count, 1 / count), -log_widths, np.full(count, noise)
    )

    cliffs = _cliffs(raw)

    def valleys_at(radius: int) -> list[int]:
        found = _valleys(_smoothed(raw, radius, cliffs))
        starts = [max(valley - radius // 2, 1) for valley in found]
        return sorted({at + int(np.argmax(log_widths[at : at + radius + 1])) for at in starts})

    valleys = max((valleys_at(math.ceil(share * count)) for share in SEARCH_RADII), key=len)
    reach = min(2.5 * n ** (-1 / 9), 0.9)  # the rate that suits a fourth-order average
    if not valleys:
        return raw, []
    cell, walls = np.arange(count), np.array([-1, *valleys, count])
    after = np.searchsorted(walls, cell)
    room = np.minimum(walls[after] - cell, cell - walls[after - 1])  # up to a valley or an end
    radii = np.maximum(np.minimum(reach * room, room - 1), 0).astype(np.intp)
    return _smoothed(raw, radii, cliffs), valleys


def _valleys(cells: Cells) -> list[int]:
    """The lowest cell between each two peaks that rise clearly above it."""
    margin = VALLEY_SDS * cells.noise
    return scans.valleys(cells.log_density - margin, cells.log_density + margin)


def _single_peaked(scores: Floats, noise: Floats) -> Floats:
    """The closest scores that fall strictly on both sides of a peak."""
    from scipy.optimize import isotonic_regression  # slow to import

    def falling(side: slice) -> Array:
        fitted = isotonic_regression(scores[side], weights=noise[side] ** -2, increasing=False).x
        return np.asarray(fitted - 1e-9 * np.arange(len(fitted)))

    peak = int(np.argmax(scores - VALLEY_SDS * noise))
    return np.concatenate([falling(np.s_[peak::-1])[:0:-1], falling(np.s_[peak:])])


def _close_false_gaps(cells: Cells, scores: Floats, level: float, n: float) -> None:
    """Raises to the level each gap between pieces whose own density is not clearly below it.

    Cells next to a valley are hardly smoothed, so noise alone can take a few of them under.
    """
    for (_, before), (after, _) in pairwise(runs_of(scores >= level)):
        count = after - before - 1
        log_density = np.log(count / (cells.left[after] - cells.right[before]))
        noise = math.sqrt(special.zeta(2, n * count / len(scores)))
        if log_density + GAP_SDS * noise > level:
            scores[before + 1 : after] = level


def _region(cells: Cells, valleys: list[int], prob: float, n: float) -> tuple[Floats, Floats]:
    bounds = [0, *valleys, len(cells.mass)]
    scores = np.concatenate(
        [_single_peaked(cells.log_density[a:b], cells.noise[a:b]) for a, b in pairwise(bounds)]
    )
    order = np.argsort(-scores, kind="stable")
    held = np.cumsum(cells.mass[order])

    def level(mass: float) -> float:
        return float(scores[order[np.searchsorted(held[:-1], mass * (1 - LEVEL_ROUNDING))]])

    def ends(runs: Array) -> Floats:
        return np.stack([cells.left[runs[:, 0]], cells.right[runs[:, 1]]], axis=1)

    contour = level(prob)
    mass_noise = CONTOUR_SDS * math.sqrt(prob * (1 - prob) / n)
    highest, lowest = level(prob - mass_noise), level(prob + mass_noise)
    if np.any(cells.left < cells.right):  # they are not single values
        _close_false_gaps(cells, scores, contour, n)
    runs = runs_of(scores >= contour)
    surely = scores - CONTOUR_SDS * cells.noise >= highest
    perhaps = scores + CONTOUR_SDS * cells.noise >= lowest
    perhaps[valleys] = scores[valleys] >= contour  # no end strays into another mode
    outer = runs_of(perhaps)
    outer = outer[np.searchsorted(outer[:, 0], runs[:, 0], "right") - 1]
    inner = runs[:, ::-1].copy()  # where nothing is sure, each end may lie at the other
    for piece, (first, last) in enumerate(runs):
        if len(sure := np.flatnonzero(surely[first : last + 1])):
            inner[piece] = first + sure[[0, -1]]
    region = ends(runs)
    stray = np.maximum(np.abs(ends(outer) - region), np.abs(ends(inner) - region))
    return region, np.maximum(stray, (cells.right - cells.left)[runs]) / ERROR_SDS


@np.errstate(all="ignore")
def densest_region(simulation: Simulation, prob: float) -> Estimate:
    rows = simulation.rows()
    values, weights = rows.sorted(0)
    if math.isinf(values[0]) or math.isinf(values[-1]):
        raise ComputationError("some draws are infinite, so they have no density; use po.interval")
    n = len(values) if weights is None else 1 / float(weights @ weights)
    factor, is_sorted = 1.0, False
    if not simulation.is_independent:
        deciles = rows.quantiles(np.arange(1, 10) / 10, simulation.discrete)[0]
        factors, failures = tail_inflation(simulation, rows, deciles)
        for cause in failures:
            raise ComputationError(cause)
        # Sorted draws still show the region, though not its error.
        is_sorted = any(table.is_sorted for table in simulation.plan.tables)
        factor = 1.0 if is_sorted else max(float(factors.max()), 1.0)
    n = max(n / factor, 1.0)
    if not simulation.discrete:
        cells, valleys = _continuous_cells(lambda q: rows.quantiles(q, False)[0, 0], n)
    else:
        values, masses, squares = tallies(values, weights)
        if len(values) <= MOST_CELLS:
            cells = _discrete_cells(values, masses, squares * factor, n)
            valleys = _valleys(cells)
        else:  # tied counts are spread out, or they would look like spikes
            middles = np.cumsum(masses) - masses / 2
            cells, valleys = _continuous_cells(lambda q: np.interp(q, middles, values), n)
    found = rows.shortest(prob, simulation.discrete, np.array([factor]))
    if valleys:
        pieces = np.array(_region(cells, valleys, prob, n))
        # No region is longer than an interval, unless smoothing has blurred a cliff.
        if simulation.discrete or np.diff(pieces[0]).sum() < np.diff(found[0]).sum():
            found = pieces
    if is_sorted:
        found[1] = math.inf
    return simulation.estimate(found.reshape(2, 1, -1, 2))


def _discrete_cells(values: Floats, masses: Floats, squares: Floats, n: float) -> Cells:
    cells = Cells(values, values, masses, np.log(masses), np.sqrt(squares) / masses)
    # A stretch of values that were never drawn is a valley too.
    steps = values[1:] - values[:-1]
    if not len(steps) or steps.max() <= 1.5 * steps.min():
        return cells
    usual = np.median(steps)
    holes = np.flatnonzero(steps > 1.5 * usual) + 1
    most = np.log(MOST_MISSED / n / (steps[holes - 1] / usual - 1))
    empty = np.broadcast_arrays(values[holes], values[holes], 0.0, most - VALLEY_SDS, 1.0)
    return Cells(*np.insert(cells, holes, empty, axis=1))
