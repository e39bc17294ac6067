"""Runs a plan in pieces of several blocks, on threads or on an executor, with the same results."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from ..._kernels.threads import map_on_executor
from ..._typing import Array, Numbers
from ...graph import Block, Draws, Variable
from ...graph.dependence import ties_are_impossible
from ...graph.passes import rebuild
from ...graph.plan import Plan, Rows, Ties

Result = TypeVar("Result")
Batch = tuple[Array, Block]  # draws as (entries, draws), and the block that they were drawn for
Consumer = Callable[[Iterable[Batch]], Result]

# An executor gets a few pieces a task, to repay the journey, and many tasks at once, since its
# number of workers is unknown. Rows that are picked at random are copies, so fewer of those wait.
MOST_PIECES_A_TASK = 64
TASKS_AHEAD, FEW_TASKS_AHEAD = 256, 16


def rounding_ties(ties: Ties) -> int:
    """The most ties in any comparison whose sides can be equal only by rounding."""
    counts = Counter[Variable]()
    for node, count in ties:
        counts[node] += count
    return max((count for node, count in counts.items() if ties_are_impossible(node)), default=0)


def run_piece(consume: Consumer[Result], plan: Plan, blocks: list[Block]) -> tuple[Result, int]:
    """What `consume` makes of the draws of these blocks, and their `rounding_ties`."""
    ties: Ties = []
    result = consume((plan.draw(block, ties)[0].reshape(-1, block.size), block) for block in blocks)
    return result, rounding_ties(ties)


class Sent(Variable):
    """Stands for stored draws in another process, which finds their values in each block's rows."""

    is_random = True

    def __init__(self, stored: Draws, number: int) -> None:
        self.shape, self.kind, self.number = stored.shape, stored.kind, number

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        return np.asarray(block.rows[self.number])


def _run_task(
    consume: Consumer[Result], plan: Plan, pieces: list[list[Block]]
) -> list[tuple[Result, int]]:
    return [run_piece(consume, plan, blocks) for blocks in pieces]


def run_on_executor(
    consume: Consumer[Result],
    plan: Plan,
    blocks_from: Callable[[int], list[Block]],
    starts: range,
    executor: Executor,
) -> Iterator[tuple[Result, int]]:
    """`run_piece` for each of the `starts`. A task is sent just the stored rows that it uses."""
    stored = [member for table in plan.tables for member in table.members]
    stand_ins: dict[Variable, Sent] = {x: Sent(x, number) for number, x in enumerate(stored)}
    work = partial(_run_task, consume, Plan(rebuild(plan.outputs, replacements=stand_ins)))

    def with_values(block: Block) -> Block:
        values: Rows = {own.number: x.draw_block(block) for x, own in stand_ins.items()}
        return Block(block.key, block.size, values, 1, block.first, block.weights)

    count = min(MOST_PIECES_A_TASK, math.isqrt(len(starts)))
    tasks = (
        [list(map(with_values, blocks_from(start))) for start in starts[first : first + count]]
        for first in range(0, len(starts), count)
    )
    ahead = FEW_TASKS_AHEAD if plan.resamples else TASKS_AHEAD
    return chain.from_iterable(map_on_executor(work, tasks, executor, ahead))
