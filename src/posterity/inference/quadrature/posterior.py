"""The Variable behind a quadrature fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from ..._kernels.integrate.marginal import MarginalTable
from ..._kernels.integrate.posterior import MOST_NODES, Stopped
from ..._kernels.integrate.rows import Rows
from ..._kernels.random import samplers
from ..._typing import Array, Floats
from ...errors import ComputationError
from ...estimate import Estimate
from ...graph import Block, Law, Variable
from ...model.problem import Problem
from .expectation import Integrand, expectation
from .failures import failed_fit
from .grid import FittedGrid
from .marginal import Marginal

ROUGHEST = 1e-3  # a marginal with a larger error, from a grid that cannot adapt, is left to draws

Table = tuple[Floats, Floats, int]


class GridPosterior(Variable):
    """The unconstrained parameters, jointly.

    Marginals and the sampler are built on first use, each from the fit's own grid, so no answer
    depends on what was asked before it, or on which thread builds it.
    """

    is_random = True
    is_continuous = True

    def __init__(self, grid: FittedGrid) -> None:
        self.grid, self.rtol, self.shape = grid, grid.rtol, (len(grid.problem.coordinates),)
        self._marginals: dict[int, MarginalTable | None] = {}
        self._tables: dict[bytes, Table | None] = {}

    @property
    def problem(self) -> Problem:
        return self.grid.problem

    def draw_block(self, block: Block, *parents: Array) -> Array:
        sampler = self.grid.sampler
        shape = (sampler.uniforms_needed, block.size)
        return sampler.draws(samplers.uniform.draw(block.key, shape, (0.0, 1.0), block.workers))

    def marginal_at(self, positions: Array) -> Law | None:
        if positions.size != 1:
            return None
        index = int(positions.item())
        if index not in self._marginals:
            table = None
            with suppress(Stopped):  # draws will serve
                table = self.grid.current().marginal(index)
            usable = table is not None and table.error <= max(ROUGHEST, 2 * self.rtol)
            self._marginals[index] = table if usable else None
        table = self._marginals[index]
        return None if table is None else Marginal(table, positions.shape)

    def expectation(
        self, function: Integrand, tol: float | None, steps: Sequence[Variable] = ()
    ) -> Estimate | None:
        return expectation(self, self.grid, function, math.inf if tol is None else tol, steps)

    def table(self, levels: Floats) -> Table | None:
        """See `QuadratureFit.table`."""
        key = levels.tobytes()
        if key not in self._tables:
            try:
                self._tables[key] = self.grid.current().table(levels)
            except ComputationError:  # each question then meets it, or not, by itself
                self._tables[key] = None
        table = self._tables[key]
        return None if table is None else (table[0].copy(), table[1].copy(), table[2])

    def rows(self, parameter: int, least: int) -> Rows:
        """A compiled posterior of two parameters, in at least so many rows that fix `parameter`."""
        try:
            return Rows(self.grid.adaptive, parameter, least)
        except Stopped as stopped:
            raise failed_fit(stopped, self.problem, self.rtol, MOST_NODES) from None
