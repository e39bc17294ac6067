"""A reproducible run of draws of one Variable, in pieces that any worker can take."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._inputs import MAX_DRAWS, POSITIVE, require_memory
from ..._kernels.random.stream import Key, key_from
from ..._kernels.threads import map_on_executor, map_on_threads
from ..._typing import Array, Floats, Rng
from ...errors import ComputationError
from ...estimate import ANYTHING, Estimate
from ...graph import Draws, Kind, Variable
from ...graph.dependence import ties_are_impossible
from ...graph.plan import BLOCK_VALUES, WIDE_BLOCK_DRAWS, Plan

Result = TypeVar("Result")

# An executor gets a few pieces a task, to repay the journey, and many tasks at once, since its
# number of workers is unknown.
MOST_PIECES_A_TASK = 64
TASKS_AHEAD = 256
# Aim a little past the draws that the error so far predicts, since that is itself an estimate...
OVERSHOOT = 1.1
MOST_GROWTH = 100  # ...and do not go too far on the strength of few draws.


class Settings(NamedTuple):
    draws: int
    rng: Key | Rng = None
    workers: int | None = None
    progress: bool = False
    tol: float | None = None
    executor: Executor | None = None


# One block's draws as (entries, draws), their weights, and the number of the first draw.
Batch = tuple[Array, Floats | None, int]
Consumer = Callable[[Iterable[Batch]], Result]


def _run_piece(
    plan: Plan, key: Key, consume: Consumer[Result], stop: int, start: int
) -> tuple[Result, int]:
    """What `consume` makes of the piece that starts there, and its number of ties."""
    ties, stop = 0, min(stop, start + plan.piece_size)
    tie_free = cache(ties_are_impossible)

    def batches() -> Iterator[Batch]:
        nonlocal ties
        for first in range(start, stop, plan.block_size):
            size = min(plan.block_size, stop - first)
            rows = slice(first, first + size)
            own = key.child(first)
            (draws,), tied = plan.draw(own, size, plan.rows(own, first, size))
            ties += max([count * tie_free(comparison) for comparison, count in tied], default=0)
            weights = None if plan.weights is None else plan.weights[rows]
            yield draws.reshape(-1, size), weights, first

    return consume(batches()), ties


def _run_pieces(
    work: Callable[[int], Result], starts: range, count: int, first: int
) -> list[Result]:
    return [work(start) for start in starts[first : first + count]]


def draws_for(draws: int, error: Any, tol: float) -> float:
    """The draws at which errors that fall as 1 / sqrt(draws) reach `tol`."""
    worst = error if isinstance(error, float) else np.fmax.reduce(error, axis=None, initial=0.0)
    return draws * (float(worst) / tol) * (float(worst) / tol)


class Simulation:
    ties = 0
    table: Array | None = None  # the draws, if they are at hand as they are

    def __init__(self, x: Variable, settings: Settings) -> None:
        self.x, self.settings, self.discrete = x, settings, x.kind is not Kind.REAL
        if isinstance(x, Draws) and (x.weights is None or POSITIVE.holds(x.weights)):
            self.weights = x.weights
            self.draws, self.stored, self.method = len(x.values), True, x.method
            self.table = x.values.reshape(self.draws, -1).T
        else:
            self.plan, self.key = Plan((x,)), key_from(settings.rng)
            tables, self.weights = self.plan.tables, self.plan.weights
            self.draws = tables[0].rows if len(tables) == 1 else settings.draws
            self.stored, self.method = bool(tables), tables[0].method if tables else "monte-carlo"

    def run(self, consume: Consumer[Result], start: int, stop: int) -> Iterable[Result]:
        """What `consume` makes of each piece of these draws, in an order that never varies."""
        if self.table is None:
            return self._simulate(consume, start, stop)
        if self.table.size <= BLOCK_VALUES and stop - start == self.draws:
            return [consume([(self.table, self.weights, 0)])]
        draw_bytes = self.table.itemsize * len(self.table) or 1
        length, batches = max(WIDE_BLOCK_DRAWS, 8 * BLOCK_VALUES // draw_bytes), []
        for first in range(start, stop, length):
            rows = slice(first, min(first + length, stop))
            weights = None if self.weights is None else self.weights[rows]
            batches.append((self.table[:, rows], weights, first))
        return [consume(batches)]

    def _simulate(self, consume: Consumer[Result], start: int, stop: int) -> Iterator[Result]:
        _, _, workers, progress, _, executor = self.settings
        work = partial(_run_piece, self.plan, self.key, consume, stop)
        starts = range(start, stop, self.plan.piece_size)
        results: Iterable[tuple[Result, int]]
        if executor is None:
            results = map_on_threads(work, starts, workers)
        else:
            count = min(MOST_PIECES_A_TASK, math.isqrt(len(starts)))
            task, firsts = partial(_run_pieces, work, starts, count), range(0, len(starts), count)
            results = chain.from_iterable(map_on_executor(task, firsts, executor, TASKS_AHEAD))
        if progress:
            from tqdm.auto import tqdm  # optional

            scale = (stop - start) / len(starts)
            results = tqdm(results, total=len(starts), unit="draws", unit_scale=scale)
        if start == 0:
            self.ties = 0
        for result, ties in results:
            self.ties += ties
            yield result

    def collect(self) -> Floats:
        """Every draw, as (entries, draws). They are kept, and serve later runs."""
        earlier, self.table = self.table, None
        if earlier is not None and earlier.shape[1] == self.draws:
            self.table = np.ascontiguousarray(earlier, float)
            return self.table
        # Sorting needs a second copy.
        require_memory(2 * self.draws * self.x.size, "keeping these draws")
        kept, done = np.empty((self.x.size, self.draws)), 0
        if earlier is not None:
            done = earlier.shape[1]
            kept[:, :done] = earlier

        def keep(batches: Iterable[Batch]) -> None:
            for draws, _, first in batches:
                kept[:, first : first + draws.shape[1]] = draws

        list(self.run(keep, done, self.draws))
        self.table = kept
        return kept

    def extend(
        self, estimate: Estimate, needs: Callable[[int, Any, float], float] = draws_for
    ) -> bool:
        """Raises the number of draws, if `estimate` has yet to reach the tolerance."""
        tol = self.settings.tol
        if tol is None or not np.any(estimate.error > tol):
            return False
        if self.stored:
            raise ComputationError(
                f"{self.draws:,} stored draws give an error of {np.nanmax(estimate.error):.2g}, "
                f"above tol = {tol:g}; only more draws can lower it"
            )
        needed = needs(self.draws, estimate.error, tol)
        if MAX_DRAWS < needed < math.inf or self.draws == MAX_DRAWS:
            raise ComputationError(
                f"tol = {tol:g} would take about {needed:.0e} draws; the limit is {MAX_DRAWS:.0e}"
            )
        self.draws = math.ceil(min(OVERSHOOT * needed, MOST_GROWTH * self.draws, MAX_DRAWS))
        return True

    def estimate(self, found: Floats, possible: tuple[float, float] = ANYTHING) -> Estimate:
        """An Estimate from values and errors stacked as (2, entries, ...)."""
        if self.ties:
            is_probability = self.x.kind is Kind.EVENT and found.ndim == 2
            tolerable = found[1].min() if is_probability else 0.5 / math.sqrt(self.draws)
            if self.ties / self.draws > tolerable:
                raise ComputationError(
                    f"{self.ties / self.draws:.2%} of the draws tie in a comparison of continuous "
                    "quantities, as both sides underflow or round to one value; compare their logs "
                    "(np.log) or logits (scipy.special.logit) instead"
                )
        shape = self.x.shape + found.shape[2:]
        if not shape:
            return Estimate(found.item(0), found.item(1), self.method, self.draws, possible)
        found = found.reshape((2, *shape))
        return Estimate(found[0], found[1], self.method, self.draws, possible)
