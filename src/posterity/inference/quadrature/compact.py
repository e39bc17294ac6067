"""Small Gauss rules for a posterior of two parameters, for integrands that cost far more than it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._typing import Floats
from .grid import Grid, settle, weights_in_units_of
from .layout import first_grid
from .posterior import GridPosterior


class Rule(NamedTuple):
    """Rows of nodes. A row has one value of the second parameter, and many of the first."""

    first: Floats  # of shape (rows, columns), on the parameter's own scale
    second: Floats  # (rows, 1)
    row_weights: Floats  # (rows,)
    within_rows: Floats  # (rows, columns), each row adding up to 1


def gauss(points: Floats, weights: Floats, size: int) -> tuple[Floats, Floats]:
    """The Gauss rule of the discrete distribution in each row of `weights` (Golub and Welsch)."""
    jacobi = np.zeros((len(weights), size, size))
    current = np.sqrt(weights / weights.sum(axis=1, keepdims=True))
    behind: Floats | float = 0.0
    for degree in range(size):
        following = points * current - behind
        jacobi[:, degree, degree] = centre = np.vecdot(following, current)
        if degree + 1 < size:
            following -= centre[:, None] * current
            jacobi[:, degree + 1, degree] = norm = np.sqrt(np.vecdot(following, following))
            behind, current = norm[:, None] * current, following / (norm[:, None] + 1e-300)
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes.clip(points[0], points[-1]), vectors[:, 0] ** 2


class CompactRules:
    def __init__(self, posterior: GridPosterior) -> None:
        grid = first_grid(posterior.grid.frame.density, posterior.modes, 1)
        self.grid = settle(grid, weights_in_units_of(posterior.rtol - posterior.rounding))[0]

    def rule(self, rows: int, columns: int) -> Rule:
        grid = self.grid
        while np.ptp(grid.lattice.indices()[0]) < 2 * rows:
            grid = grid.halved(0, grid.lattice.weights, 0.0)
        frame = grid.frame
        row = grid.lattice.indices()[0]
        t = np.arange(row[0], row[-1] + 1) * frame.steps[0]
        # In the stretched coordinate even a long-tailed marginal is nearly normal.
        nodes, row_weights = gauss(t, np.bincount(row - row[0], grid.shares)[None], rows)
        across = frame.stretches[0].positions(nodes.T)
        starts = frame.origin[:, None, None] + frame.axes[:, 0, None, None] * across
        along, within_rows = gauss(*self._conditionals(grid, starts, columns), columns)
        first, second = frame.density.model._coordinates
        return Rule(
            first.constrain(starts[0] + frame.axes[0, 1] * along),
            second.constrain(starts[1]),
            row_weights[0],
            within_rows,
        )

    @staticmethod
    def _conditionals(grid: Grid, starts: Floats, columns: int) -> tuple[Floats, Floats]:
        """Positions along the rows, several to each column, and every row's weights there."""
        frame, column = grid.frame, grid.lattice.indices()[1]
        finer = math.ceil(columns / 5)
        t = np.arange(column.min() * finer, column.max() * finer + 1) * (frame.steps[1] / finer)
        along = frame.stretches[1].positions(t)
        points = starts + frame.axes[:, 1, None, None] * along
        logs = frame.density(points.reshape(2, -1))[0].reshape(-1, len(t))
        slopes = frame.stretches[1].coordinates(along)[1]
        return along, np.exp(logs - logs.max(axis=1, keepdims=True)) / slopes
