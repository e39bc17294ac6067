"""A reproducible run of draws of one Variable, in pieces that any worker can take."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._inputs import MAX_DRAWS, POSITIVE, require_memory
from ..._kernels.stream import Key, key_from
from ..._kernels.threads import map_on_executor, map_on_threads
from ..._typing import Array, Floats, Rng
from ...errors import ComputationError
from ...estimate import Estimate
from ...variables import Draws, Kind, Variable
from ...variables.plan import BLOCK_VALUES, WIDE_BLOCK_DRAWS, Plan

Result = TypeVar("Result")
ANYTHING = (-math.inf, math.inf)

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


class Batch(NamedTuple):
    """One block's draws, as (entries, draws)."""

    draws: Array
    weights: Floats | None
    rows: slice


Consumer = Callable[[Iterable[Batch]], Result]


def _batch(draws: Array, all_weights: Floats | None, rows: Any) -> Batch:
    return Batch(draws, None if all_weights is None else all_weights[rows], rows)


def _run_piece(plan: Plan, key: Key, consume: Consumer[Result], span: range) -> tuple[Result, int]:
    ties = 0

    def batches() -> Iterator[Batch]:
        nonlocal ties
        for block in plan.blocks(key, span.start, span.stop):
            (draws,), tied = plan.draw(block)
            ties += tied
            yield _batch(draws.reshape(-1, block.size), plan.weights, block.rows)

    return consume(batches()), ties


def _run_pieces(
    plan: Plan, key: Key, consume: Consumer[Result], span: range
) -> list[tuple[Result, int]]:
    return [_run_piece(plan, key, consume, piece) for piece in Parts(span, plan.piece_size)]


class Parts:
    """A range in parts of a given length; they are made on demand, as there may be billions."""

    def __init__(self, span: range, length: int) -> None:
        self.span, self.length = span, length

    def __len__(self) -> int:
        return -(-len(self.span) // self.length)

    def __iter__(self) -> Iterator[range]:
        starts = range(0, len(self.span), self.length)
        return (self.span[start : start + self.length] for start in starts)


class Simulation:
    ties = 0

    def __init__(self, x: Variable, settings: Settings) -> None:
        self.x, self.settings = x, settings
        self.table: Floats | None = None  # the draws, if they are at hand as they are
        if isinstance(x, Draws) and (x.weights is None or POSITIVE.holds(x.weights)):
            self.weights = x.weights
            self.draws, self.stored, self.method = len(x.values), True, x._method
            self.table = x.values.reshape(self.draws, -1).T
        else:
            self.plan, self.key = Plan((x,)), key_from(settings.rng)
            self.draws, self.weights = self.plan.rows or settings.draws, self.plan.weights
            self.stored = bool(self.plan.tables)
            self.method = self.plan.tables[0]._method if self.stored else "monte-carlo"

    def run(self, consume: Consumer[Result], span: range) -> Iterable[Result]:
        """What `consume` makes of each piece of these draws, in an order that never varies."""
        if self.table is None:
            return self._simulate(consume, span)
        length = max(WIDE_BLOCK_DRAWS, BLOCK_VALUES // len(self.table))
        rows = [slice(at, min(at + length, span.stop)) for at in span[::length]]
        return [consume([_batch(self.table[:, each], self.weights, each) for each in rows])]

    def _simulate(self, consume: Consumer[Result], span: range) -> Iterator[Result]:
        _, _, workers, progress, _, executor = self.settings
        length = self.plan.piece_size
        pieces = Parts(span, length)
        results: Iterable[tuple[Result, int]]
        if executor is None:
            results = map_on_threads(
                partial(_run_piece, self.plan, self.key, consume), pieces, workers
            )
        else:
            tasks = Parts(span, length * min(MOST_PIECES_A_TASK, math.isqrt(len(pieces))))
            work = partial(_run_pieces, self.plan, self.key, consume)
            results = chain.from_iterable(map_on_executor(work, tasks, executor, TASKS_AHEAD))
        if progress:
            from tqdm.auto import tqdm  # optional

            results = tqdm(
                results, total=len(pieces), unit="draws", unit_scale=len(span) / len(pieces)
            )
        for result, ties in results:
            self.ties += ties
            yield result

    def collect(self, earlier: Floats | None = None) -> Floats:
        """Every draw, as (entries, draws), carrying on from the `earlier` ones."""
        if self.table is not None:
            return np.ascontiguousarray(self.table)
        # Sorting needs a second copy.
        require_memory(2 * self.draws * self.x.size, "keeping these draws")
        kept, done = np.empty((self.x.size, self.draws)), 0
        if earlier is not None:
            done = earlier.shape[1]
            kept[:, :done] = earlier

        def keep(batches: Iterable[Batch]) -> None:
            for batch in batches:
                kept[:, batch.rows] = batch.draws

        for _ in self.run(keep, range(done, self.draws)):
            pass
        return kept

    def draws_for(self, error: Any, tol: float) -> float:
        """The draws at which errors that fall as 1 / sqrt(draws) reach `tol`."""
        worst = np.max(error, initial=0.0, where=~np.isnan(error))
        return self.draws * float(worst / tol) * float(worst / tol)

    def extend(
        self, estimate: Estimate, draws_for: Callable[[Any, float], float] | None = None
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
        needed = (draws_for or self.draws_for)(estimate.error, tol)
        if MAX_DRAWS < needed < math.inf or self.draws == MAX_DRAWS:
            raise ComputationError(
                f"tol = {tol:g} would take about {needed:.0e} draws; the limit is {MAX_DRAWS:.0e}"
            )
        self.draws = math.ceil(min(OVERSHOOT * needed, MOST_GROWTH * self.draws, MAX_DRAWS))
        return True

    def estimate(self, found: Floats, possible: tuple[float, float] = ANYTHING) -> Estimate:
        """An Estimate from values and errors stacked as (2, entries, ...)."""
        if self.ties:
            is_probability = self.x._kind is Kind.EVENT and found.ndim == 2
            tolerable = found[1].min() if is_probability else 0.5 / math.sqrt(self.draws)
            if self.ties / self.draws > tolerable:
                raise ComputationError(
                    f"{self.ties / self.draws:.2%} of the draws tie in a comparison of continuous "
                    "quantities, as both sides underflow or round to one value; compare their logs "
                    "(np.log) or logits (scipy.special.logit) instead"
                )
        shape = self.x.shape + found.shape[2:]
        value, error = found.reshape(2, *shape) if shape else (found.item(0), found.item(1))
        return Estimate(value, error, self.method, self.draws, _possible=possible)
