"""The Variable behind a quadrature fit, and the law of each of its parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ..._kernels.integrate.marginal import MarginalTable
from ..._kernels.integrate.posterior import MOST_NODES, Stopped
from ..._kernels.integrate.rows import Rows
from ..._kernels.random import samplers
from ..._typing import Array, Numbers
from ...estimate import Estimate
from ...graph import Block, Law, Variable
from ...model.problem import Problem
from .expectation import Integrand, expectation
from .failures import failed_fit
from .grid import FittedGrid

ROUGHEST = 1e-3  # a marginal with a larger error, from a grid that cannot adapt, is left to draws


class Marginal(Law):
    """The laws of the unconstrained parameters numbered `which`, from their `tables`."""

    method = "quadrature"

    def __init__(self, tables: Mapping[int, MarginalTable], which: Array) -> None:
        self.tables, self.which, self.shape = tables, which, which.shape
        self.evaluations = sum(table.evaluations for table in tables.values())

    def _each(self, ask: Callable[[MarginalTable], Numbers]) -> Numbers:
        answers = [ask(table) for table in self.tables.values()]
        if len(answers) == 1:
            return answers[0]
        return np.select([self.which == number for number in self.tables], answers)

    def support(self) -> tuple[Numbers, Numbers]:
        return -math.inf, math.inf

    def logpdf(self, x: Numbers) -> Numbers:
        return self._each(lambda table: table.logpdf(x))

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._each(lambda table: table.tail(x, upper))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self._each(lambda table: table.quantile(q, upper))

    rough_quantile = quantile

    def probability_error(self, x: Numbers) -> Numbers:
        return self._each(lambda table: table.error)

    def take(self, positions: Array) -> Marginal:
        return Marginal(self.tables, np.asarray(self.which.take(positions)))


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

    @property
    def problem(self) -> Problem:
        return self.grid.problem

    def draw_block(self, block: Block, *parents: Array) -> Array:
        sampler = self.grid.sampler
        shape = (sampler.uniforms_needed, block.size)
        return sampler.draws(samplers.uniform.draw(block.key, shape, (0.0, 1.0), block.workers))

    def _marginal(self, number: int) -> MarginalTable | None:
        if number not in self._marginals:
            table = None
            with suppress(Stopped):  # draws will serve
                table = self.grid.current().marginal(number)
            usable = table is not None and table.error <= max(ROUGHEST, 2 * self.rtol)
            self._marginals[number] = table if usable else None
        return self._marginals[number]

    def marginal_at(self, positions: Array) -> Law | None:
        numbers = sorted(set(positions.ravel().tolist()))
        tables = {number: table for number in numbers if (table := self._marginal(number))}
        return Marginal(tables, positions) if 0 < len(tables) == len(numbers) else None

    def expectation(
        self, function: Integrand, tol: float | None, steps: Sequence[Variable] = ()
    ) -> Estimate | None:
        return expectation(self, self.grid, function, math.inf if tol is None else tol, steps)

    def rows(self, parameter: int, least: int) -> Rows:
        """A compiled posterior of two parameters, in at least so many rows that fix `parameter`."""
        try:
            return Rows(self.grid.adaptive, parameter, least)
        except Stopped as stopped:
            raise failed_fit(stopped, self.problem, self.rtol, MOST_NODES) from None
