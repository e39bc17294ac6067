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
    return nodes.clip(points[:, :1], points[:, -1:]), vectors[:, 0] ** 2


class CompactRules:
    def __init__(self, posterior: GridPosterior, most_rows: int) -> None:
        self.coordinates = posterior.problem.coordinates
        self.rows = posterior.rows(1, math.ceil(1.5 * most_rows) + 1)

    def rule(self, rows: int, columns: int) -> Rule:
        nodes, row_weights = gauss(self.rows.t[None], self.rows.masses[None], rows)
        fixed, along, weights = self.rows.conditionals(nodes[0], math.ceil(columns / 6))
        along, within_rows = gauss(along, weights, columns)
        first, second = self.coordinates
        return Rule(
            first.constrain(along), second.constrain(fixed[:, None]), row_weights[0], within_rows
        )
