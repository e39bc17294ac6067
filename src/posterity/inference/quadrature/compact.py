"""Small Gauss rules for a posterior of two parameters, for costly integrands."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..._kernels.groups.gauss_rules import gauss_rules
from ..._typing import Floats
from .posterior import GridPosterior


class Rule(NamedTuple):
    """Rows of nodes. A row has one value of the second parameter, and many of the first."""

    first: Floats  # of shape (rows, columns), on the parameter's own scale
    second: Floats  # (rows, 1)
    row_weights: Floats  # (rows,)
    within_rows: Floats  # (rows, columns), each row adding up to 1


class CompactRules:
    """A Gauss rule for the second parameter, and at each of its nodes one for the first."""

    def __init__(self, posterior: GridPosterior, most_rows: int) -> None:
        self.coordinates = posterior.problem.coordinates
        self.rows = posterior.rows(1, math.ceil(1.5 * most_rows) + 1)

    def rule(self, rows: int, columns: int) -> Rule:
        nodes, row_weights = gauss_rules(self.rows.t[None], self.rows.masses[None], rows)
        fixed, along, weights = self.rows.conditionals(nodes[0], math.ceil(columns / 6))
        along, within_rows = gauss_rules(along, weights, columns)
        first, second = self.coordinates
        return Rule(
            first.constrain(along), second.constrain(fixed[:, None]), row_weights[0], within_rows
        )
