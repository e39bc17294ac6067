"""Runs an expression on a block of draws, or on given values of its sources."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._inputs import require_memory, sample_shape
from .._kernels.graph.schedule import Block, Schedule
from .._kernels.random.stream import Key, key_from
from .._kernels.threads import map_on_threads
from .._typing import Array, Floats, Numbers, Rng, Size
from .batches import first_axis_last
from .tables import tables_of
from .undefined import run_past_nan

if TYPE_CHECKING:
    from .variable import Variable

Rows = dict[Hashable, slice | Array]  # which rows each table of stored draws gives, by its pairing
Ties = list[tuple["Variable", int]]

BLOCK_VALUES = 2**15  # a few arrays of this many doubles stay in the second-level cache
# Below this many draws a block, the loops along a wide batch are too short to be quick...
WIDE_BLOCK_DRAWS = 256
WIDE_BLOCK_VALUES = 2**21  # ...but memory comes first.
PIECE_VALUES = 2**19  # enough work to repay handing it to a thread, yet over soon after Ctrl-C
STRIPE = 64  # entries whose draws are transposed together, so that they stay in the cache
NO_KEY = Key(0, 0)
ROW_STREAM = 2**63  # streams from here on pick rows of stored draws; no Variable has one of them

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

    def __call__(self, *values: Numbers) -> list[Array]:
        return self._steps.run(Block(NO_KEY, np.shape(values[0])[-1], {}, 1), values)


class Plan:
    """How to draw some Variables jointly, a block at a time.

    The rows of a lone table of stored draws are taken in order, each once, with their `weights`.
    Rows are instead picked at random, in proportion to their weights, if there are several
    independent tables or if `picks` says about how many are wanted.
    """

    block_size, piece_size = BLOCK_VALUES, PIECE_VALUES
    weights: Floats | None = None
    required: int | None = None  # how many of the outputs must be free of NaN, if not all
    chosen_rows: Array | None = None  # of stored draws, in place of random picks
    _meets_nan = _passes_nan = False

    def __init__(self, outputs: Sequence[Variable], picks: int | None = None) -> None:
        self.outputs, self.picks, self._steps = outputs, picks, Schedule(outputs)
        if deferred := [source for source in self._steps.sources if source.is_deferred]:
            self.outputs = deferred[0].resolve(outputs)
            self._steps = Schedule(self.outputs)
            self._passes_nan = any(source.is_missing for source in self._steps.sources)
        self.sources, self.nodes = self._steps.sources, self._steps.nodes
        self.tables = tables_of(self.sources)
        self.resamples = picks is not None or len(self.tables) > 1
        if self.tables and self.resamples:
            self._pickers = [table.picker(picks) for table in self.tables]
        elif self.tables:
            self.weights = self.tables[0].weights
        self.widest = widest = self._steps.widest
        if widest > 1:
            self.block_size = max(
                BLOCK_VALUES // widest, min(WIDE_BLOCK_DRAWS, WIDE_BLOCK_VALUES // widest), 1
            )
            self.piece_size = self.block_size * max(1, PIECE_VALUES // (self.block_size * widest))

    def __reduce__(self) -> tuple[type[Plan], tuple[Sequence[Variable], int | None]]:
        return Plan, (self.outputs, self.picks)

    def block(self, key: Key, first: int, stop: int, workers: int | None = 1) -> Block:
        """The block that starts at the draw `first`, in the run that has this key and `stop`."""
        key, stop, rows = key.child(first), min(first + self.block_size, stop), {}
        for number, table in enumerate(self.tables):
            used: slice | Array = slice(first, stop)
            if self.chosen_rows is not None:
                used = self.chosen_rows[used]
            elif self.resamples:
                used = self._pickers[number].pick(key.child(ROW_STREAM + number), stop - first)
            rows[table.pairing] = table.at(used)
        weights = None if self.weights is None else self.weights[first:stop]
        return Block(key, stop - first, rows, workers, first, weights)

    def piece(self, key: Key, stop: int, first: int) -> list[Block]:
        """The blocks of one thread's turn, which starts at the draw `first`."""
        starts = range(first, min(first + self.piece_size, stop), self.block_size)
        return [self.block(key, start, stop) for start in starts]

    @np.errstate(all="ignore")
    def draw(self, block: Block, ties: Ties | None = None) -> list[Array]:
        """Each output's draws. `ties` gains each comparison that had any, with their number."""
        own: Ties = []
        if self._passes_nan:
            drawn = self._steps.run(block)
        elif self._meets_nan or (drawn := self._steps.run(block, (), own)) is None:
            self._meets_nan, own = True, []
            drawn = run_past_nan(self._steps, block, own, self.required)
        if own and ties is not None:
            ties += own
        for place, output in enumerate(self.outputs):
            if getattr(drawn[place], "shape", ())[-1:] != (block.size,):  # it is a constant
                drawn[place] = np.broadcast_to(drawn[place], (*output.shape, block.size))
        return drawn


def sample_jointly(
    outputs: Sequence[Variable],
    size: Size,
    rng: Key | Rng,
    workers: int | None,
    required: int | None = None,
    rows: Array | None = None,
) -> list[Array]:
    """Draws on the first axes. Outputs after those `required` get a stand-in for any NaN.

    Stored draws give these `rows`, one for each draw, or else rows that are picked at random.
    """
    sizes = sample_shape(size)
    count = math.prod(sizes)
    require_memory(count * sum([output.size for output in outputs]), "these draws")
    plan, key = Plan(outputs, count), key_from(rng)
    plan.required, plan.chosen_rows = required, None if rows is None else rows.ravel()

    def store(block: Block, drawn: list[Array]) -> None:
        for result, draws in zip(results, drawn, strict=True):
            target = first_axis_last(result[block.first : block.first + block.size])
            step = STRIPE if draws.ndim > 1 else BLOCK_VALUES
            for first in range(0, len(draws), step):
                target[first : first + step] = draws[first : first + step]

    def fill(first: int) -> None:
        for block in plan.piece(key, count, first):
            store(block, plan.draw(block))

    drawn = plan.draw(head := plan.block(key, 0, count, workers))  # which shows the types
    results = [np.empty((count, *draws.shape[:-1]), draws.dtype) for draws in drawn]
    store(head, drawn)
    if count > plan.block_size:
        list(map_on_threads(fill, range(plan.block_size, count, plan.piece_size), workers))
    if len(sizes) == 1:
        return results
    return [result.reshape(sizes + result.shape[1:])[()] for result in results]
