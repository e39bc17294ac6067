"""A task's share of stored draws, so that an executor is not sent whole tables with each task."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..._kernels.random.stream import Key
from ..._typing import Array, Numbers
from ...graph import Block, Draws, Variable
from ...graph.identity import substitute
from ...graph.plan import Plan, Rows


class BlockRows(Variable):
    """Stands for stored draws in some blocks, each known by the number of its first draw."""

    is_random = True

    def __init__(self, stored: Draws, blocks: dict[int, Array]) -> None:
        self.shape, self.kind, self.blocks = stored.shape, stored.kind, blocks

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        return self.blocks[cast(slice, block.rows[BlockRows]).start]


class Excerpt(Plan):
    """A plan of one output, with just the stored rows that some of its blocks use."""

    def rows(self, key: Key, first: int, size: int) -> Rows:
        return {BlockRows: slice(first, first + size)}

    def __reduce__(self) -> tuple[type[Plan], tuple[Sequence[Variable], None]]:
        return Excerpt, (self.outputs, None)


def excerpt(plan: Plan, key: Key, start: int, stop: int) -> Plan:
    """A plan that gives the same draws from `start` to `stop`."""
    if not plan.tables:
        return plan
    blocks: dict[int, Block] = {}
    for first in range(start, stop, plan.block_size):
        size = min(plan.block_size, stop - first)
        blocks[first] = Block(key, size, plan.rows(key.child(first), first, size), 1)
    shares: dict[Variable, Variable] = {
        x: BlockRows(x, {first: np.array(x.draw_block(block)) for first, block in blocks.items()})
        for table in plan.tables
        for x in table.members
    }
    return Excerpt([substitute(plan.outputs[0], shares)])
