"""Runs an expression on a block of draws, or on given values of its sources."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs import POSITIVE, require_memory, sample_shape
from .._kernels.graph.schedule import Block, Schedule
from .._kernels.random import choice
from .._kernels.random.stream import Key, key_from
from .._kernels.threads import map_on_threads
from .._typing import Array, Floats, Rng, Size
from .dependence import ties_are_impossible
from .draws import Draws, shared_rows
from .expressions import Constant, Elementwise
from .layout import last_axis_first
from .variable import Variable

BLOCK_VALUES = 2**15  # a few arrays of this many doubles stay in the second-level cache
# Below this many draws a block, the loops along a wide batch are too short to be quick...
WIDE_BLOCK_DRAWS = 256
WIDE_BLOCK_VALUES = 2**21  # ...but memory comes first.
PIECE_VALUES = 2**19  # enough work to repay handing it to a thread, yet over soon after Ctrl-C
NO_KEY = Key(0, 0)
ROW_STREAM = 2**63  # picks rows of stored draws; no Variable's stream has this number

# Until glibc has seen a block this large freed, it returns each piece's memory to the system, and
# the next piece pays for fresh pages. No page of this one is touched.
np.empty(PIECE_VALUES)


class Function:
    """Outputs as a function of `given` Variables, which must carry all their randomness.

    Values have their points on the last axis. Nothing is checked: NaN passes through, and the
    caller silences NumPy's warnings.
    """

    def __init__(self, outputs: Sequence[Variable], given: Sequence[Variable]) -> None:
        self._steps = Schedule(outputs, given)

    def __call__(self, *values: Any) -> list[Any]:
        return self._steps.run(Block(NO_KEY, np.shape(values[0])[-1], slice(None), 1), values)


class Plan:
    """How to draw some Variables jointly, a block at a time."""

    block_size, piece_size = BLOCK_VALUES, PIECE_VALUES
    # These describe its stored draws, if it has any.
    table: Draws | None = None
    rows: int | None = None
    weights: Floats | None = None
    _used_rows: Array | None = None

    def __init__(self, outputs: Sequence[Variable]) -> None:
        self.outputs, self._steps = outputs, Schedule(outputs)
        self._tie_free: dict[Variable, bool] = {}
        if tables := [node for node in self._steps.sources if node.is_stored]:
            self.table, (self.rows, self.weights) = tables[0], shared_rows(tables)
        # Rows without weight take no part, so what they hold cannot spoil a result.
        if self.weights is not None and not POSITIVE.holds(self.weights):
            self._used_rows = np.flatnonzero(self.weights)
            self.rows, self.weights = len(self._used_rows), self.weights[self._used_rows]
        if (widest := self._steps.widest) > 1:
            self.block_size = max(
                BLOCK_VALUES // widest, min(WIDE_BLOCK_DRAWS, WIDE_BLOCK_VALUES // widest), 1
            )
            self.piece_size = self.block_size * max(1, PIECE_VALUES // (self.block_size * widest))

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.outputs,)

    def _is_tie_free(self, comparison: Elementwise) -> bool:
        if comparison not in self._tie_free:
            self._tie_free[comparison] = ties_are_impossible(comparison)
        return self._tie_free[comparison]

    @np.errstate(all="ignore")
    def draw(
        self, key: Key, size: int, rows: slice | Array, workers: int | None = 1
    ) -> tuple[list[Array], int]:
        """Each output's draws, and the most ties from rounding that any comparison met."""
        if self._used_rows is not None:
            rows = self._used_rows[rows]
        ties: list[tuple[Elementwise, int]] = []
        drawn = self._steps.run(Block(key, size, rows, workers), (), ties)
        for place, output in enumerate(self.outputs):
            if isinstance(output, Constant):
                drawn[place] = np.broadcast_to(drawn[place], (*output.shape, size))
        if not ties:
            return drawn, 0
        return drawn, max(count * self._is_tie_free(comparison) for comparison, count in ties)


def sample_jointly(
    outputs: Sequence[Variable], size: Size, rng: Rng, workers: int | None
) -> list[Array]:
    sizes = sample_shape(size)
    count = math.prod(sizes)
    require_memory(count * sum([output.size for output in outputs]), "these draws")
    plan, key = Plan(outputs), key_from(rng)
    picker = None if plan.rows is None else choice.RowPicker(plan.rows, plan.weights, count)

    def draw(start: int, workers: int | None) -> list[Array]:
        """The block that starts there, with its draws on the first axis."""
        own_key, size = key.child(start), min(plan.block_size, count - start)
        rows = picker.pick(own_key.child(ROW_STREAM), size) if picker else slice(None)
        return list(map(last_axis_first, plan.draw(own_key, size, rows, workers)[0]))

    def fill(piece: int) -> None:
        for start in range(piece, min(piece + plan.piece_size, count), plan.block_size):
            for result, draws in zip(results, draw(start, 1), strict=True):
                result[start : start + len(draws)] = draws

    results = []
    for draws in draw(0, workers):  # the first block shows the types of the results
        results.append(np.empty((count, *draws.shape[1:]), draws.dtype))
        results[-1][: len(draws)] = draws
    if count > plan.block_size:
        list(map_on_threads(fill, range(plan.block_size, count, plan.piece_size), workers))
    if len(sizes) == 1:
        return results
    return [result.reshape(sizes + result.shape[1:])[()] for result in results]
