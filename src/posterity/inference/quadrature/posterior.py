"""The Variable behind a quadrature fit, and the law of each of its parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..._kernels.integrate.continuation import ContinuedDensity
from ..._kernels.quadrature.posterior import JointSampler, MarginalTable, Quadrature
from ..._kernels.random import samplers
from ..._kernels.tape.target import Target
from ..._typing import Array, Floats, Numbers
from ...estimate import Estimate
from ...graph import Block, Law, Variable
from ...model.coordinates import Reach
from ...model.problem import Problem
from .expectation import Integrand, expectation

ROUGHEST = 1e-3  # a marginal with a larger error, from a grid that cannot adapt, is left to draws
WITNESSES = 61  # the nodes at which foreign code is checked before it is trusted again

NoisyEnds = Sequence[tuple[int, float, float, float]]


def continued(problem: Problem, ends: NoisyEnds) -> ContinuedDensity:
    """The problem's log density, continued near its bounds and past `ends`."""
    target = problem.target
    if problem.normalized:  # then a parameter whose own value no term reads may leave the doubles
        coordinates = tuple(
            c if target.reads_natural(axis) else c._replace(reach=Reach.LOGS)
            for axis, c in enumerate(target.coordinates)
        )
        target = target if coordinates == target.coordinates else Target(coordinates, target.terms)
    return ContinuedDensity(target, True, ends)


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


@dataclass
class Rebuilt:
    """The parts of a posterior that do not pickle, and are built again on first use."""

    adaptive: Quadrature | None = None
    sampler: JointSampler | None = None
    marginals: dict[int, MarginalTable | None] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Rebuilt, ()


class GridPosterior(Variable):
    """The unconstrained parameters, jointly.

    Marginals and the sampler are built on first use, each from the fit's own grid, so no answer
    depends on what was asked before it, or on which thread builds it.
    """

    is_random = is_continuous = True

    def __init__(self, fitted: Quadrature, problem: Problem, ends: NoisyEnds) -> None:
        self.fitted, self.problem, self.ends = fitted, problem.freeze(), ends
        self.shape, self.rtol = (len(problem.coordinates),), fitted.rtol
        self._witnesses: tuple[Floats, Floats] | None = None
        self._built = Rebuilt(None if problem.calls_foreign_code else fitted)
        if self._built.adaptive is None:
            points = fitted.points[:, :: max(fitted.size // WITNESSES, 1)].copy()
            self._witnesses = points, problem.target(points, strict=False)

    @property
    def adaptive(self) -> Quadrature:
        """The fit on the frozen density, from which questions may extend the grid."""
        if self._built.adaptive is None:
            self._built.adaptive = self.fitted.with_density(continued(self.problem, self.ends))
        return self._built.adaptive

    def current(self) -> Quadrature:
        """The fit, confined to the nodes that it holds if its density has changed.

        Freezing cannot copy all that foreign code reads, such as a file or a pointer's data.
        """
        if self._witnesses is None:
            return self.adaptive
        points, then = self._witnesses
        with suppress(Exception):  # it raised nothing at these points before
            if np.allclose(self.problem.target(points, strict=False), then, 1e-14, self.rtol / 10):
                return self.adaptive
        return self.fitted.with_density(None)

    def draw_block(self, block: Block, *parents: Array) -> Array:
        sampler = self._built.sampler = self._built.sampler or JointSampler(self.current())
        shape = (sampler.uniforms_needed, block.size)
        return sampler.draws(samplers.uniform.draw(block.key, shape, (0.0, 1.0), block.workers))

    def _marginal(self, number: int) -> MarginalTable | None:
        if number not in (tables := self._built.marginals):
            table = self.current().marginal(number)
            tables[number] = (
                table if table and table.error <= max(ROUGHEST, 2 * self.rtol) else None
            )
        return tables[number]

    def marginal_at(self, positions: Array) -> Law | None:
        numbers = sorted(set(positions.ravel().tolist()))
        tables = {number: table for number in numbers if (table := self._marginal(number))}
        return Marginal(tables, positions) if 0 < len(tables) == len(numbers) else None

    def expectation(
        self,
        function: Integrand,
        tol: float | None,
        steps: Sequence[Variable] = (),
        floor: float = 0.0,
    ) -> Estimate | None:
        return expectation(self, function, math.inf if tol is None else tol, steps, floor)
