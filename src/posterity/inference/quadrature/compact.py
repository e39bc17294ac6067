"""Small Gauss rules for a posterior of two parameters, for costly integrands."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._typing import Array, Floats
from .posterior import GridPosterior


class Rule(NamedTuple):
    """Rows of nodes. A row has one value of the second parameter, and many of the first."""

    first: Floats  # of shape (rows, columns), on the parameter's own scale
    second: Floats  # (rows, 1)
    row_weights: Floats  # (rows,)
    within_rows: Floats  # (rows, columns), each row adding up to 1


def gauss(points: Floats, weights: Array, size: int) -> tuple[Floats, Floats]:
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
    def __init__(self, posterior: GridPosterior, most_rows: int) -> None:
        grid = posterior.grid_by(1)
        self.frame, columns = grid.frame, grid.lattice.indices()[1]
        self.first_column, self.last_column = columns.min(), columns.max()
        while np.ptp(rows := grid.lattice.indices()[0]) < 1.5 * most_rows:
            grid = grid.halved(0, grid.lattice.weights, 0.0)
        # In the stretched coordinate even a long-tailed marginal is nearly normal.
        self.t = np.arange(rows[0], rows[-1] + 1) * grid.frame.steps[0]
        self.row_sums = np.bincount(rows - rows[0], grid.shares)

    def rule(self, rows: int, columns: int) -> Rule:
        frame = self.frame
        nodes, row_weights = gauss(self.t, self.row_sums[None], rows)
        across = frame.stretches[0].positions(nodes.T)
        starts = frame.origin[:, None, None] + frame.axes[:, 0, None, None] * across
        along, within_rows = gauss(*self._conditionals(starts, columns), columns)
        first, second = frame.density.model.problem().coordinates
        return Rule(
            first.constrain(starts[0] + frame.axes[0, 1] * along),
            second.constrain(starts[1]),
            row_weights[0],
            within_rows,
        )

    def _conditionals(self, starts: Floats, columns: int) -> tuple[Floats, Floats]:
        """Positions along the rows, several to each column, and every row's weights there."""
        frame, finer = self.frame, math.ceil(columns / 6)
        t = np.arange(self.first_column * finer, self.last_column * finer + 1) / finer
        t *= frame.steps[1]
        along = frame.stretches[1].positions(t)
        points = starts + frame.axes[:, 1, None, None] * along
        logs = frame.density(points.reshape(2, -1))[0].reshape(-1, len(t))
        slopes = frame.stretches[1].coordinates(along)[1]
        return along, np.exp(logs - logs.max(axis=1, keepdims=True)) / slopes
