"""Moments of a smooth function of one or two distributions, on a grid of their nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._typing import Array, Floats
from ...distributions.cores import STANDARD_NORMAL
from ...distributions.mixture import MixtureLaw
from ...graph import bijectors
from ...graph.dependence import independent
from ...graph.expressions import Constant, Indexed
from ...graph.law import Law, Values
from ...graph.variable import Variable
from .combined import has_core
from .mapped import on_core
from .nodes import Nodes, continuous_nodes, nodes_of
from .reading import indices_inside, is_entrywise, peel, same, single_law
from .smooth import NoRouteError, is_smooth, smooth_function

DEPTHS = (45.0, 120.0, 300.0, 650.0)  # how far the log density falls, in turn, to find a tail's end
FIRST_COUNT = 64
MOST_COUNTS = {1: 2**15, 2: 2**10}  # on each axis, by the number of axes
POINTS_AT_ONCE = 2**18
TOLERANCE = 1e-11
THIN_EDGE = 1e-14  # the share of the outermost nodes below which a tail has ended
NO_AXIS = Nodes._make(np.array([1.0, 1.0, 1.0, 0.0]).reshape(4, 1, 1))


class Moments(NamedTuple):
    """An infinite error marks no convergence; a NaN value, a moment that does not exist.

    `sd` means nothing unless the second order was asked for.
    """

    mean: Values
    sd: Values
    mean_error: Values = 0.0
    sd_error: Values = 0.0
    evaluations: int = 0


def _has_nodes(law: Law) -> bool:
    if isinstance(law, MixtureLaw) and not law.discrete:
        return all(map(_has_nodes, law.components))
    return law.method == "exact" and (law.discrete or has_core(on_core(law)))


def _correlation(x: Variable, y: Variable) -> Values:
    """That of two jointly normal entries, or 0 if x and y are independent."""
    if independent(x, y):
        return 0.0
    if isinstance(x, Indexed) and isinstance(y, Indexed) and x.parents[0] is y.parents[0]:
        correlation = x.parents[0].normal_correlation(x.positions, y.positions)
        if correlation is not None:
            return correlation.clip(-1, 1)
    raise NoRouteError


class Grid:
    """An expression with at most one axis, as a function of simple maps of its sources."""

    def __init__(self, x: Variable) -> None:
        self.sources: list[Variable] = []
        self.leaves: dict[Variable, tuple[Law, int]] = {}  # with the number of each one's source
        between, pending = [], [x]
        while pending:
            node = pending.pop()
            if isinstance(node, Constant) or node in self.leaves:
                continue
            if (law := single_law(node)) and _has_nodes(law):
                self.leaves[node] = law, self._number(peel(node)[0])
            elif is_entrywise(node) and is_smooth(node):
                between.append(node)
                pending += node.parents
            else:
                raise NoRouteError
        self.correlation = _correlation(*self.sources) if len(self.sources) == 2 else 0.0
        if len(self.sources) not in MOST_COUNTS:
            raise NoRouteError
        self.function = smooth_function(x, between, list(self.leaves))

    def _number(self, source: Variable) -> int:
        if not any(same(source, known) for known in self.sources):
            self.sources.append(source)
        return next(i for i, known in enumerate(self.sources) if same(source, known))

    def evaluate(self, depth: float, count: int) -> tuple[Floats, list[Floats], list[Nodes]] | None:
        """Values and steep arguments, of shape (entries, nodes, nodes), and the axes."""
        axes = [NO_AXIS, NO_AXIS]
        values = []
        for law, axis in self.leaves.values():
            nodes = nodes_of(law, depth, count)
            if nodes is None:
                return None
            axes[axis] = nodes
            at = np.expand_dims(nodes.values.T, 2 - axis)
            if axis and np.any(self.correlation):
                z, rho = continuous_nodes(STANDARD_NORMAL, depth, count).values, self.correlation
                mixed = z[:, None] * rho + z * np.sqrt((1 - rho) * (1 + rho))
                at = np.moveaxis(bijectors.forward(on_core(law).chain, mixed), -1, 0)
            values.append(at)
        grid = tuple(len(axis.values) for axis in axes)
        points = (np.broadcast_to(at, (len(at), *grid)).reshape(len(at), -1) for at in values)
        result, steep = self.function(*(each if len(each) > 1 else each[0] for each in points))
        moving = [each.reshape(-1, *grid) for each in steep if np.shape(each)[-1:] > (1,)]
        return result.reshape(-1, *grid), moving, axes


def _steps_over_a_peak(argument: Floats) -> Array:
    """Whether a steep argument turns back between two nodes, towards 0 and by a long way."""
    found = np.zeros(len(argument), bool)
    for along in (argument, argument.swapaxes(1, 2)):
        change = np.diff(np.abs(along), axis=1)
        before, after = change[:, :-1], change[:, 1:]
        turns = (before <= 0) & (after >= 0) & (after - before > np.abs(along[:, 1:-1]) + 10)
        found |= (turns & (along[:, :-2] * along[:, 2:] > 0)).any(axis=(1, 2))
    return found


def _attempt(grid: Grid, order: int, depth: float, count: int) -> tuple[Floats, Array, Array, int]:
    """The Moments' four numbers as rows; where they are resolved; where the tails have ended."""
    evaluated = grid.evaluate(depth, count)
    if evaluated is None:
        return np.full((4, 1), np.nan), np.array([False]), np.array([True]), 0
    values, steep, (rows, columns) = evaluated

    def total(terms: Floats, first: Floats, second: Floats) -> Floats:
        return np.asarray(((terms @ second.T[:, :, None])[..., 0] * first.T).sum(axis=-1))

    mean = total(values, rows.weights, columns.weights)
    deviations = values - mean[:, None, None]
    unit = total(np.abs(deviations), rows.weights, columns.weights) + np.spacing(np.abs(mean))
    deviations /= unit[:, None, None]
    powers = deviations if order == 1 else deviations * deviations
    size, sizes = total(powers, rows.weights, columns.weights), np.abs(powers)
    change = np.abs(size - total(powers, rows.coarse, columns.coarse))
    edge = total(sizes, rows.edge, columns.weights) + total(sizes, rows.weights, columns.edge)
    scale = size if order == 2 else 1.0
    rounding = 4e-15 * np.maximum(1.0, np.abs(mean) / unit) * np.sqrt(scale)
    resolved = change <= TOLERANCE * scale + rounding
    for argument in steep:
        resolved &= ~_steps_over_a_peak(argument)
    error = change + 300 * edge + rounding + 1e-14 * scale
    spread = np.sqrt(size)
    numbers = [mean, unit * spread, unit * error, unit * np.fmin(error / spread, np.sqrt(error))]
    if order == 2:
        numbers[2] = numbers[3]
    return np.array(numbers), resolved, edge <= THIN_EDGE * scale, values.size


def grid_moments(x: Variable, order: int) -> Moments | None:
    """The mean, and for `order` 2 the standard deviation too; None unless x is smooth."""
    results, evaluations = np.full((4, x.size), np.nan), 0
    jobs = [(np.arange(x.size), 0, FIRST_COUNT)]
    try:
        grid = Grid(x)
        axes = len(grid.sources)
        while jobs:
            rows, level, count = jobs.pop()
            stride = max(1, POINTS_AT_ONCE // count**axes)
            if len(rows) > stride:
                jobs += [(rows[i : i + stride], level, count) for i in range(0, len(rows), stride)]
                continue
            if not len(rows):
                continue
            if x.shape:
                grid = Grid(indices_inside(Indexed(x, rows)))
            numbers, resolved, ended, used = _attempt(grid, order, DEPTHS[level], count)
            results[:, rows], evaluations = numbers, evaluations + used
            finite = np.isfinite(results[0, rows]) | (not used)
            if level == 0 and not finite.all():
                return None
            resolved, ended = resolved & finite, ended & finite
            if level + 1 < len(DEPTHS):
                jobs.append((rows[~ended & finite], level + 1, count))
            results[:2, rows[~ended]], results[2:, rows[~ended]] = np.nan, 0.0
            results[2:, rows[ended & ~resolved]] = np.inf
            if count < MOST_COUNTS[axes]:
                jobs.append((rows[ended & ~resolved], level, 2 * count))
    except NoRouteError:
        return None
    mean, sd, mean_error, sd_error = results.reshape(4, *x.shape)
    return Moments(mean, sd, mean_error, sd_error, evaluations)
