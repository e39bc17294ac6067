"""The Variable behind a quadrature fit."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..._typing import Array, Floats
from ...estimate import Estimate
from ...graph import Block, Law, Variable
from ..summit import Mode
from .draws import JointSampler
from .expectation import expectation
from .grid import Grid, Unsettled
from .layout import settled_grid
from .marginal import marginal


class GridPosterior(Variable):
    """The unconstrained parameters, jointly.

    Marginals and the sampler are built on first use, each from the fit's own grid, so no answer
    depends on what was asked before it, or on which thread builds it.
    """

    is_random = True
    is_continuous = True

    def __init__(self, grid: Grid, modes: list[Mode], rtol: float, rounding: float) -> None:
        self.grid, self.modes, self.rtol, self.rounding = grid, modes, rtol, rounding
        self.shape = (grid.lattice.dimension,)
        self._marginals: dict[int, Law | None] = {}

    @cached_property
    def _sampler(self) -> JointSampler:
        return JointSampler(self.grid)

    def draw_block(self, block: Block, *parents: Any) -> Array:
        return self._sampler.draw(block)

    def grid_by(self, parameter: int) -> Grid:
        """A grid whose first index fixes this parameter."""
        if not parameter:
            return self.grid
        density = self.grid.frame.density
        return settled_grid(density, self.modes, self.rtol - self.rounding, first=parameter)[0]

    def marginal_at(self, positions: Array) -> Law | None:
        if positions.size != 1:
            return None
        index = int(positions.item())
        if index not in self._marginals:
            try:
                self._marginals[index] = marginal(
                    self.grid_by(index), index, self.rtol, self.rounding
                )
            except Unsettled:  # draws will serve
                self._marginals[index] = None
        law = self._marginals[index]
        return None if law is None else law.take(positions)

    def expectation(
        self, function: Callable[[Floats], Floats], tol: float | None
    ) -> Estimate | None:
        return expectation(self.grid, function, self.rtol, self.rounding, tol)
