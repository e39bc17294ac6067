"""Discrete parameters: the values that a model sums over, and their posteriors under a fit."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import WHOLE
from .._kernels.random import samplers
from .._typing import Array, Floats, Numbers, Numeric
from ..distributions import Discrete, Distribution
from ..distributions.discrete import DiscreteLaw
from ..graph import Block, Kind, Law, Variable
from ..graph.analysis import range_of
from ..graph.law import Measured
from ..graph.ranges import Range
from .parameters import Unknown

if TYPE_CHECKING:
    from .problem import Problem

MOST_PARAMETERS, MOST_COMBINATIONS = 3, 10**5
# Nanoseconds to draw and sum one ordinary value, and to weigh and pick among each combination.
VALUE_COST, COMBINATION_COST = 5.0, 30.0
# The conditional masses are averaged over so many draws of a Laplace fit, as this effort allows.
FEWEST_AVERAGED, MOST_AVERAGED, AVERAGING_EFFORT = 200, 4000, 2**23
PAIRS = 2**16  # of a point and a combination, that are evaluated at once


class _OnValues(Variable):
    """A number that takes one of some known `values`."""

    kind, is_continuous = Kind.DISCRETE, False
    values: Floats

    @property
    def is_count(self) -> bool:
        return WHOLE.holds(self.values)

    def range_given(self, *parents: Range) -> Range:
        return Range(float(self.values[0]), float(self.values[-1]))


class UnknownValue(_OnValues, Unknown):
    """A discrete parameter before there is a fit."""

    def __init__(self, name: str, prior: Distribution) -> None:
        if prior.kind is Kind.REAL or prior.shape:
            raise ValueError(
                f"priors[{name!r}] must be continuous, or one discrete number; sum a point mass, "
                "or a class for each observation, out with po.Mixture in the likelihood"
            )
        values, (low, high) = prior.family.atoms(), range_of(prior)
        if values is None and prior.is_count and high - low < MOST_COMBINATIONS:
            values = np.arange(math.ceil(low), high + 1.0)
        if values is None or not np.isfinite(values).all():
            raise ValueError(
                f"priors[{name!r}] is discrete, so it needs at most {MOST_COMBINATIONS:,} finite "
                "values; limit them with .truncate(high=...)"
            )
        self.values = values if prior.law is None else values[prior.log_density(values) > -np.inf]
        self.tabulated = None if prior.law is None else prior
        Unknown.__init__(self, name, (), (), [(float(self.values[len(self.values) // 2]), 1.0)])


class Combinations:
    """Every choice of a value for each discrete parameter, with the last changing fastest.

    The log masses of the `independent` priors are tabulated; the others' are terms of the tape.
    """

    def __init__(self, unknowns: Sequence[UnknownValue]) -> None:
        self.values = values = {x.name: x.values for x in unknowns}
        self.independent = {x.name: x.tabulated for x in unknowns if x.tabulated is not None}
        self.shape = tuple(map(len, values.values()))
        if len(values) > MOST_PARAMETERS or math.prod(self.shape) > MOST_COMBINATIONS:
            raise ValueError(
                f"a model has at most {MOST_PARAMETERS} discrete parameters, with "
                f"{MOST_COMBINATIONS:,} combinations of values, but {list(values)} have "
                f"{math.prod(self.shape):,}; give them fewer values, or make one continuous"
            )
        self.table = np.array([x.ravel() for x in np.meshgrid(*values.values(), indexing="ij")])
        columns = dict(zip(values, self.table, strict=True))
        self.log_masses = np.zeros(len(self)) + self.log_mass(columns)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def log_mass(self, given: Mapping[str, Numeric]) -> Numbers:
        return sum(prior.log_density(given[name]) for name, prior in self.independent.items())

    def beside(self, points: Floats) -> Floats:
        """Each of these columns of continuous coordinates, with each combination below it."""
        return np.vstack([points.repeat(len(self), axis=1), np.tile(self.table, points.shape[1])])


class Chosen(Variable):
    """The number of a combination, drawn given the continuous coordinates."""

    is_random, kind = True, Kind.DISCRETE

    def __init__(self, problem: Problem, combinations: Combinations, joint: Variable) -> None:
        self.problem, self.combinations, self.parents = problem, combinations, (joint,)

    @property
    def draw_effort(self) -> int:
        """How many ordinary values take as long to draw, since each draw sums the combinations."""
        return int((self.problem.cost + COMBINATION_COST * len(self.combinations)) / VALUE_COST)

    @np.errstate(all="ignore")
    def probabilities(self, points: Floats) -> Floats:
        """A row for each point. Where the density is 0, any row will do."""
        logs = self.problem.unsummed(self.combinations.beside(points), strict=False)
        logs = logs.reshape(points.shape[1], -1) + self.combinations.log_masses
        weights: Floats = np.exp(np.fmin(logs - logs.max(axis=1, keepdims=True), 0.0))
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def _in_pieces(self, points: Floats) -> Iterator[tuple[slice, Floats]]:
        length = PAIRS // len(self.combinations) + 1
        for start in range(0, points.shape[1], length):
            yield (piece := slice(start, start + length)), self.probabilities(points[:, piece])

    def masses(self, axis: int, points: Floats) -> Floats:
        """The probabilities of one parameter's values, with a column for each point."""
        shape = self.combinations.shape
        others = tuple(1 + i for i in range(len(shape)) if i != axis)
        return np.vstack([x.reshape(-1, *shape).sum(others) for _, x in self._in_pieces(points)]).T

    @cached_property
    def averaged(self) -> Floats:
        """The probability of each combination under an approximation, whose error is unknown."""
        count = min(max(AVERAGING_EFFORT // self.draw_effort, FEWEST_AVERAGED), MOST_AVERAGED)
        points = self.parents[0].sample(count, rng=0).T
        return np.asarray(sum(x.sum(axis=0) for _, x in self._in_pieces(points)) / count)

    def pick(self, points: Floats, key: Any) -> Array:
        levels = samplers.uniform.draw(key, (points.shape[1], 1), (0.0, 1.0), 1)
        picked = np.empty(len(levels), np.intp)
        for piece, probabilities in self._in_pieces(points):
            sums = probabilities.cumsum(axis=1)
            picked[piece] = (sums < levels[piece] * sums[:, -1:]).sum(axis=1)
        return picked

    def draw_block(self, block: Block, *parents: Array) -> Array:
        return self.pick(parents[0], block.key)

    def simplified(self) -> Variable:
        """Itself, or a quicker form of the same quantity."""
        joint: Any = self.parents[0]
        if not joint.size:
            return Discrete(range(len(self.combinations)), self.probabilities(np.empty((0, 1)))[0])
        if not joint.is_stored:
            return self
        # One more column of the fit's draws, seeded by them, so that every summary reads the same.
        picked = self.pick(joint.values.T, zlib.crc32(joint.values[:8].tobytes()))
        column: Variable = joint.replaced(values=1.0 * picked, shape=(), kind=Kind.DISCRETE)
        return column


class _IntegratedLaw(DiscreteLaw):
    """Masses that have been found by quadrature, with these `errors`."""

    method = "quadrature"

    def __init__(self, values: Floats, weights: Floats, errors: Floats, evaluations: int) -> None:
        super().__init__(values, weights)
        self.errors, self.evaluations = errors, evaluations

    def take(self, positions: Array) -> _IntegratedLaw:
        shares = super().take(positions).shares
        return _IntegratedLaw(self.values, shares, self.errors, self.evaluations)

    def probability_error(self, x: Numbers) -> Numbers:
        return float(self.errors.sum())

    def moment_error(self, order: int) -> Numbers:
        return float(self.errors @ np.abs(self.values - np.mean(self.mean())) ** order)

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
        return Measured(self.quantile(q, upper), 0.0, self.evaluations)


class DiscretePosterior(_OnValues):
    """The value of one parameter in the chosen combination."""

    def __init__(self, chosen: Variable, combinations: Combinations, axis: int) -> None:
        self.parents, self.axis, self.counts = (chosen,), axis, combinations.shape
        self.values = list(combinations.values.values())[axis]

    def draw_block(self, block: Block, *parents: Array) -> Array:
        places = np.unravel_index(parents[0].astype(np.intp), self.counts)[self.axis]
        return self.values[places].astype(np.int64 if self.is_count else float)

    def _margin_of(self, masses: Floats) -> Law:
        table = np.moveaxis(masses.reshape(self.counts), self.axis, 0)
        return DiscreteLaw(self.values, table.reshape(len(table), -1).sum(axis=1))

    def marginal(self) -> Law | None:
        return self._law

    @cached_property
    def _law(self) -> Law | None:
        (source,) = self.parents
        if isinstance(source, Discrete):
            return self._margin_of(source.arguments[0])
        if not isinstance(source, Chosen):
            return None
        joint = source.parents[0]
        if joint.is_approximate:
            return self._margin_of(source.averaged)
        floor = getattr(joint, "rtol", 0.0) / 10  # a rare value's mass needs no relative accuracy
        found = joint.expectation(partial(source.masses, self.axis), None, (), floor)
        if found is None:
            return None
        weights, errors = np.maximum(found.value, 0.0), np.asarray(found.error)
        return _IntegratedLaw(self.values, weights, errors, found.evaluations)


def posteriors(problem: Problem, joint: Variable) -> dict[str, Variable]:
    """Each discrete parameter, in its joint distribution with a fit's continuous coordinates."""
    if (combinations := problem.combinations) is None:
        return {}
    chosen = Chosen(problem, combinations, joint).simplified()
    names = enumerate(combinations.values)
    return {name: DiscretePosterior(chosen, combinations, axis) for axis, name in names}
