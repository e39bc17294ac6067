"""The highest-density region of draws.

The density is estimated on cells of equal mass, which suits any scale, tail or boundary. Dips that
noise could explain are levelled out, so that each piece of the region stands for a real mode.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._typing import Array, Floats
from ...estimate import Estimate
from ...variables import Kind
from .order import Ordered
from .quantiles import ROUNDING, Z
from .shortest import shortest_of
from .simulation import Simulation

CELLS_A_BANDWIDTH = 8
MOST_CELLS = 20_000
VALLEY_SDS = 3.5  # each of a peak and a valley is given this much benefit of the doubt
CONTOUR_SDS = 2.5


class Cells(NamedTuple):
    left: Floats
    right: Floats
    mass: Floats
    log_density: Floats
    noise: Floats  # the standard error of log_density


def _continuous_cells(draws: Ordered, prob: float) -> Cells:
    n = draws.effective_count
    bandwidth = max(0.5 * min(prob, 1 - prob) * n**-0.2, 2 / n)  # in mass
    count = max(1, min(int(CELLS_A_BANDWIDTH / bandwidth), int(n / 2), MOST_CELLS))
    edges = np.interp(
        np.linspace(0, 1, count + 1), draws.cumulative - draws.weights / 2, draws.values
    )
    log_widths = np.log(np.nan_to_num(np.diff(edges), nan=np.inf)).clip(-745, 745)
    spread = max(bandwidth * count, 0.5)
    reach = math.ceil(4 * spread)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / spread) ** 2)
    kernel /= kernel.sum()
    smooth = np.convolve(np.pad(log_widths, reach, "symmetric"), kernel, "valid")
    # Within the kernel's reach of an end, the reflection counts draws twice.
    to_end = np.minimum(np.arange(count), np.arange(count)[::-1])
    noise = np.sqrt((kernel @ kernel) * count / n * (1 + np.exp(-((to_end / spread) ** 2))))
    return Cells(edges[:-1], edges[1:], np.full(count, 1 / count), -smooth, noise)


def _valleys(cells: Cells) -> list[int]:
    """The lowest cell between each two peaks that rise clearly above it."""
    at_least = (cells.log_density - VALLEY_SDS * cells.noise).tolist()
    at_most = (cells.log_density + VALLEY_SDS * cells.noise).tolist()
    valleys, peak, valley = [], -math.inf, None
    for cell, (least, most) in enumerate(zip(at_least, at_most, strict=True)):
        if valley is None:
            peak = max(peak, least)
            valley = cell if most < peak else None
        elif most < at_most[valley]:
            valley = cell
        elif least > at_most[valley]:
            valleys.append(valley)
            peak, valley = least, None
    return valleys


def _single_peaked(scores: Floats) -> Floats:
    """`scores`, made to fall strictly on both sides of their peak."""

    def falling(side: Floats) -> Floats:
        between = np.minimum.accumulate(side) + np.maximum.accumulate(side[::-1])[::-1]
        return between / 2 - 1e-9 * np.arange(len(side))

    peak = int(np.argmax(scores))
    return np.concatenate([falling(scores[peak::-1])[:0:-1], falling(scores[peak:])])


def _runs(inside: Array) -> Array:
    """The first and the last index of each run of True, as rows."""
    changes = np.flatnonzero(np.diff(inside, prepend=False, append=False))
    return changes.reshape(-1, 2) - [0, 1]


def _region(cells: Cells, valleys: list[int], prob: float, n: float) -> tuple[Floats, Floats]:
    bounds = [0, *valleys, len(cells.mass)]
    scores = np.concatenate([_single_peaked(cells.log_density[a:b]) for a, b in pairwise(bounds)])
    order = np.argsort(-scores, kind="stable")
    held = np.cumsum(cells.mass[order])

    def level(mass: float) -> float:
        return float(
            scores[order[min(np.searchsorted(held, mass * (1 - ROUNDING)), len(held) - 1)]]
        )

    def ends(runs: Array) -> Floats:
        return np.stack([cells.left[runs[:, 0]], cells.right[runs[:, 1]]], axis=1)

    runs = _runs(scores >= level(prob))
    mass_noise = CONTOUR_SDS * math.sqrt(prob * (1 - prob) / n)
    surely = scores - CONTOUR_SDS * cells.noise >= level(prob - mass_noise)
    perhaps = scores + CONTOUR_SDS * cells.noise >= level(prob + mass_noise)
    perhaps[valleys] = scores[valleys] >= level(prob)  # no end strays into another mode
    outer = _runs(perhaps)
    outer = outer[np.searchsorted(outer[:, 0], runs[:, 0], "right") - 1]
    inner = runs[:, ::-1].copy()  # where nothing is sure, each end may lie at the other
    for piece, (first, last) in enumerate(runs):
        if len(sure := np.flatnonzero(surely[first : last + 1])):
            inner[piece] = first + sure[[0, -1]]
    region = ends(runs)
    stray = np.maximum(np.abs(ends(outer) - region), np.abs(ends(inner) - region))
    return region, np.maximum(stray, (cells.right - cells.left)[runs]) / Z


def densest_region(simulation: Simulation, prob: float) -> Estimate:
    draws = Ordered(simulation.collect()[0], simulation.plan.weights)
    discrete = simulation.x._kind is not Kind.REAL
    with np.errstate(all="ignore"):
        if discrete:
            values, masses, squares = draws.tallies()
            cells = _discrete_cells(values, masses, squares, draws.effective_count)
        if not discrete or len(values) > MOST_CELLS:
            cells = _continuous_cells(draws, prob)
        if valleys := _valleys(cells):
            region, error = _region(cells, valleys, prob, draws.effective_count)
        else:
            region, error = shortest_of(draws, prob, discrete)
    return simulation.estimate(region.reshape(1, -1, 2), error.reshape(1, -1, 2))


def _discrete_cells(values: Floats, masses: Floats, squares: Floats, n: float) -> Cells:
    cells = Cells(values, values, masses, np.log(masses), np.sqrt(squares) / masses)
    # A stretch of values that were never drawn is a valley too.
    steps = np.diff(values)
    holes = np.flatnonzero(steps > 1.5 * np.median(steps)) + 1 if len(steps) else []
    empty = (values[holes], values[holes], 0.0, -math.log(n) - VALLEY_SDS, 1.0)
    return Cells(*(np.insert(old, holes, new) for old, new in zip(cells, empty, strict=True)))
