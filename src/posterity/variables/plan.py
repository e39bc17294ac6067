"""Runs an expression on a block of draws, or on given values of its sources."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs import ANY, require_memory, sample_shape
from .._kernels import samplers
from .._kernels.stream import Key, key_from
from .._kernels.threads import map_on_threads
from .._typing import Array, Rng, Size
from ..errors import ComputationError
from .base import Block, Recipe, Variable
from .draws import Draws, shared_rows
from .expressions import COMPARISONS, Constant, Elementwise
from .graph import ancestry, ties_are_impossible

BLOCK_VALUES = 2**15  # a few arrays of this many doubles stay in the second-level cache
# Below this many draws a block, the loops along a wide batch are too short to be quick...
WIDE_BLOCK_DRAWS = 256
WIDE_BLOCK_VALUES = 2**21  # ...but memory comes first.
PIECE_VALUES = 2**19  # enough work to repay handing it to a thread, yet over soon after Ctrl-C
NO_KEY = Key(0, 0)


class Step(NamedTuple):
    node: Variable
    draw: Callable[..., Array]
    inputs: list[int]  # places in the list of results
    stream: int | None
    last_used: list[int]  # results that no later step needs


def _compile(
    recipes: dict[Variable, Recipe], outputs: Sequence[Variable], given: Sequence[Variable]
) -> tuple[list[Step], list[int]]:
    """The steps, whose results follow the given values, and the places of the outputs."""
    known = dict.fromkeys(given)
    needed: Iterable[Variable] = recipes
    if any(recipe.owner is not node for node, recipe in recipes.items()):  # some may be skipped
        needed = ancestry(outputs, known, lambda node: recipes[node].inputs)
    nodes = [node for node in needed if node not in known]
    places = {node: place for place, node in enumerate([*given, *nodes])}
    streams = {node: number for number, node in enumerate(n for n in recipes if n._random)}
    kept, steps = {places[output] for output in outputs}, []
    for node in reversed(nodes):
        draw, inputs, owner = recipes[node]
        used = [places[each] for each in inputs]
        steps.append(Step(node, draw, used, streams.get(owner), list(set(used) - kept)))
        kept.update(used)
    return steps[::-1], [places[output] for output in outputs]


class Function:
    """Outputs as a function of `given` Variables, which must carry all their randomness.

    Values have their points on the last axis. Nothing is checked: NaN passes through, and the
    caller silences NumPy's warnings.
    """

    def __init__(self, outputs: Sequence[Variable], given: Sequence[Variable]) -> None:
        nodes = ancestry(outputs, set(given))
        recipes = {node: Recipe(node._draw, node._parents, node) for node in nodes}
        self._steps, self._outputs = _compile(recipes, outputs, given)
        self.other_sources = [step.node for step in self._steps if step.node._random]

    def __call__(self, *values: Any) -> list[Any]:
        results = list(values)
        block = Block(NO_KEY, np.shape(values[0])[-1], slice(None), 1)
        for step in self._steps:
            results.append(step.draw(block, *[results[place] for place in step.inputs]))
            for place in step.last_used:
                results[place] = None
        return [results[place] for place in self._outputs]


class Plan:
    """How to draw some Variables jointly, a block at a time."""

    def __init__(self, outputs: Sequence[Variable]) -> None:
        self.outputs = tuple(outputs)
        nodes = ancestry(outputs)
        self._steps, self._places = _compile({node: node._recipe() for node in nodes}, outputs, ())
        self.tables = [node for node in nodes if isinstance(node, Draws)]
        self.rows, self.weights = shared_rows(self.tables)
        # Rows without weight take no part, so what they hold cannot spoil a result.
        self._used_rows = None
        if self.weights is not None and not self.weights.all():
            self._used_rows = np.flatnonzero(self.weights)
            self.rows, self.weights = len(self._used_rows), self.weights[self._used_rows]
        widest = max(1, *(node.size for node in nodes))
        self.block_size = max(
            BLOCK_VALUES // widest, min(WIDE_BLOCK_DRAWS, WIDE_BLOCK_VALUES // widest), 1
        )
        self.piece_size = self.block_size * max(1, PIECE_VALUES // (self.block_size * widest))
        self._tie_free: dict[Variable, bool] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.outputs,)

    def blocks(self, key: Key, start: int, stop: int) -> list[Block]:
        """The blocks that make up these draws. A draw's stream depends on its block's start."""
        return [
            Block(key.child(first), last - first, slice(first, last), 1)
            for first in range(start, stop, self.block_size)
            for last in [min(first + self.block_size, stop)]
        ]

    def _is_tie_free(self, comparison: Elementwise) -> bool:
        if comparison not in self._tie_free:
            self._tie_free[comparison] = ties_are_impossible(comparison)
        return self._tie_free[comparison]

    def draw(self, block: Block) -> tuple[list[Array], int]:
        """Each output's draws, and the most ties from rounding that any comparison met."""
        results: list[Any] = []
        ties = 0
        if self._used_rows is not None:
            block = block._replace(rows=self._used_rows[block.rows])
        with np.errstate(all="ignore"):
            for node, draw, inputs, stream, last_used in self._steps:
                arguments = [results[place] for place in inputs]
                own = block if stream is None else Block(block.key.child(stream), *block[1:])
                results.append(draw(own, *arguments))
                if isinstance(node, Elementwise) and node.function in COMPARISONS:
                    tied = np.equal(*arguments)
                    if np.count_nonzero(tied) and self._is_tie_free(node):
                        ties = max(ties, tied.sum(axis=-1).max())
                elif inputs:
                    _refuse_nan(node, results[-1])
                for place in last_used:
                    results[place] = None
        drawn = [results[place] for place in self._places]
        for place, output in enumerate(self.outputs):
            if isinstance(output, Constant):
                drawn[place] = np.broadcast_to(drawn[place], (*output.shape, block.size))
        return drawn, ties


def _refuse_nan(node: Variable, draws: Array) -> None:
    if draws.dtype == np.float64 and not ANY.holds(draws):
        step = getattr(getattr(node, "function", type(node)), "__name__", "a function")
        raise ComputationError(
            f"{step} gave NaN for some draws, as from the log of a negative number, 0 / 0 or "
            "inf - inf; keep its arguments where it is defined"
        )


def sample_jointly(
    outputs: Sequence[Variable], size: Size, rng: Rng, workers: int | None
) -> list[Array]:
    sizes = sample_shape(size)
    count = math.prod(sizes)
    require_memory(count * sum(output.size for output in outputs), "these draws")
    plan, key = Plan(outputs), key_from(rng)
    cumulative = None if plan.weights is None else np.cumsum(plan.weights)

    def draw(block: Block) -> list[Array]:
        if plan.rows is not None:
            # No Variable's stream has this number.
            uniform = samplers.uniform.draw(block.key.child(2**63), (block.size,), (0.0, 1.0), 1)
            if cumulative is None:
                rows = (uniform * plan.rows).astype(np.intp)
            else:
                rows = np.searchsorted(cumulative, uniform * cumulative[-1])
            block = block._replace(rows=np.minimum(rows, plan.rows - 1))
        return [draws.transpose(-1, *range(draws.ndim - 1)) for draws in plan.draw(block)[0]]

    def fill(start: int) -> None:
        for block in plan.blocks(key, start, min(start + plan.piece_size, count)):
            for result, draws in zip(results, draw(block), strict=True):
                result[block.rows] = draws

    # The first block shows the types of the results.
    first_size = min(count, plan.block_size)
    first = draw(Block(key.child(0), first_size, slice(None), workers))
    results = [np.empty((count, *draws.shape[1:]), draws.dtype) for draws in first]
    for result, draws in zip(results, first, strict=True):
        result[:first_size] = draws
    if count > first_size:
        starts = range(first_size, count, plan.piece_size)
        list(map_on_threads(fill, starts, workers))
    return [result.reshape(sizes + result.shape[1:])[()] for result in results]
