"""A reproducible run of draws of one Variable, in pieces that any worker can take."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from ..._inputs import MAX_DRAWS, require_memory
from ..._kernels.random.stream import Key, key_from
from ..._kernels.statistics.order import Rows
from ..._kernels.statistics.screen import serial_score
from ..._kernels.threads import map_on_executor, map_on_threads
from ..._typing import Array, Floats, Numbers, Rng
from ...errors import ComputationError
from ...estimate import ANYTHING, Estimate
from ...graph import Draws, Kind, Variable
from ...graph.batches import last_axis_first
from ...graph.dependence import ties_are_impossible
from ...graph.expressions import Elementwise
from ...graph.plan import BLOCK_VALUES, WIDE_BLOCK_DRAWS, Plan
from ...graph.rewrite import narrowed
from ...graph.tables import FEW_ROWS, looks_serial
from .excerpt import excerpt

Result = TypeVar("Result")

# An executor gets a few pieces a task, to repay the journey, and many tasks at once, since its
# number of workers is unknown.
MOST_PIECES_A_TASK = 64
TASKS_AHEAD, FEW_TASKS_AHEAD = 256, 16
OVERSHOOT = 1.1  # the draws that a tolerance needs are only estimated, so a few more are made
MOST_GROWTH = 100  # of the draws in one round, since few draws predict that need badly
MOST_PICKS_A_ROW = 30  # past this, independent tables limit the error, and picking more is futile


class Settings(NamedTuple):
    draws: int
    rng: Key | Rng = None
    workers: int | None = None
    progress: bool = False
    tol: float | None = None
    executor: Executor | None = None
    method: str = "auto"


# One block's draws as (entries, draws), their weights, and the number of the first draw.
Batch = tuple[Array, Floats | None, int]
Consumer = Callable[[Iterable[Batch]], Result]


class Task(NamedTuple):
    """The draws from `start` to `stop`, and the weights of just those."""

    plan: Plan
    start: int
    stop: int
    weights: Floats | None


def _run_piece(
    key: Key,
    tie_free: dict[Variable, bool],
    consume: Consumer[Result],
    test_order: bool,
    task: Task,
) -> tuple[Result, int, bool, int]:
    """What `consume` makes of a piece, its ties from rounding, whether it looks serial, its size.

    `tie_free` caches whether each comparison's sides can be equal only by rounding.
    """
    (plan, start, stop, weights), ties, is_serial = task, 0, False

    def batches() -> Iterator[Batch]:
        nonlocal ties, is_serial
        for first in range(start, stop, plan.block_size):
            size, own = min(plan.block_size, stop - first), key.child(first)
            (draws,), tied = plan.draw(own, size, plan.rows(own, first, size))
            draws = draws.reshape(-1, size)
            if tied:
                for node, _ in tied:
                    if node not in tie_free:
                        assert isinstance(node, Elementwise)
                        tie_free[node] = ties_are_impossible(node)
                ties += max(count * tie_free[node] for node, count in tied)
            # A difference of columns can be correlated although no column looks so.
            if first == 0 and test_order:
                score, _ = serial_score(draws)
                is_serial = math.isfinite(score) and looks_serial(score, draws)
            yield draws, None if weights is None else weights[first - start :][:size], first

    return consume(batches()), ties, is_serial, stop - start


def _run_pieces(work: Callable[[Task], Result], tasks: list[Task]) -> list[Result]:
    return list(map(work, tasks))


def _with_progress(
    results: Iterable[tuple[Result, int, bool, int]], draws: int
) -> Iterator[tuple[Result, int, bool, int]]:
    from tqdm.auto import tqdm  # optional

    with tqdm(total=draws, unit="draws") as bar:
        for each in results:
            bar.update(each[-1])
            yield each


def draws_for(draws: int, error: Numbers, tol: float) -> float:
    """The draws at which errors that fall as 1 / sqrt(draws) reach `tol`."""
    worst = error if isinstance(error, float) else np.fmax.reduce(error, axis=None, initial=0.0)
    return draws * (float(worst) / tol) * (float(worst) / tol)


class Simulation:
    """Draws of `x`. If they rest on one table of stored draws, each of its rows gives one."""

    ties = 0
    kept: Array | None = None  # every draw as (entries, draws), once they are at hand
    hits: Floats | None = None  # of each event, if they have been counted already
    summed: tuple[Floats, int] | None = None  # the power sums, and how many draws they hold
    stored = is_serial = resamples = False
    is_only_stored = False  # whether one table of stored draws is all of its randomness
    method = "monte-carlo"
    effective_rows = math.inf  # of stored draws, as far as their weights limit them
    key = Key(0, 0)  # one table of stored draws alone needs no random numbers

    def __init__(self, x: Variable, settings: Settings) -> None:
        self.x, self.settings, self.discrete = x, settings, x.kind is not Kind.REAL
        if isinstance(x, Draws) and not x.has_idle_rows:
            self.draws, self.weights, self.method = len(x.values), x.weights, x.method
            self.stored, self.is_serial, self.effective_rows = True, x.is_serial, x.effective_rows
            self.kept, self.is_only_stored = x.values.reshape(self.draws, -1).T, True
            self.hits = x.hits if x.weights is None else None
            return
        self.plan = plan = Plan((x,))
        if plan.widest > x.size and (narrow := narrowed(x)) is not x:
            self.plan = plan = Plan((narrow,))
        self.draws, self.weights, self.resamples = settings.draws, plan.weights, plan.resamples
        for table in plan.tables:
            self.is_serial |= table.is_serial
            agrees = not self.stored or self.method == table.method
            self.stored, self.method = True, table.method if agrees else Simulation.method
        if self.stored and not self.resamples:
            self.draws = table.rows
            self.effective_rows = math.inf if self.weights is None else table.effective_rows
            self.is_only_stored = len(table.members) == len(plan.sources)
        if not self.is_only_stored:
            self.key = key_from(settings.rng)

    @cached_property
    def plan(self) -> Plan:
        return Plan((self.x,))

    @property
    def is_independent(self) -> bool:
        """Whether the errors of many independent draws apply, so far as the draws have been run."""
        return not (self.is_serial or self.resamples or self.effective_rows < FEW_ROWS)

    def run(
        self, consume: Consumer[Result], start: int, stop: int, locally: bool = False
    ) -> Iterable[Result]:
        """What `consume` makes of each piece of these draws, in an order that never varies.

        A consumer that holds stored draws runs `locally`, since it travels with every task.
        """
        if self.kept is None:
            return self.simulate(consume, start, stop, locally)
        length, batches = max(WIDE_BLOCK_DRAWS, BLOCK_VALUES // (len(self.kept) or 1)), []
        for first in range(start, stop, length):
            rows = slice(first, min(first + length, stop))
            weights = None if self.weights is None else self.weights[rows]
            batches.append((self.kept[:, rows], weights, first))
        return [consume(batches)]

    def simulate(
        self, consume: Consumer[Result], start: int, stop: int, locally: bool = False
    ) -> Iterator[Result]:
        """Like `run`, but it makes the draws even if they have been kept."""
        plan, executor = self.plan, None if locally else self.settings.executor
        test_order = len(plan.tables) == 1 and plan.tables[0].pairing == Draws.pairing
        work = partial(_run_piece, self.key, {}, consume, test_order)
        starts = range(start, stop, plan.piece_size)

        def piece(first: int, plan: Plan = plan) -> Task:
            last, weights = min(first + plan.piece_size, stop), self.plan.weights
            return Task(plan, first, last, None if weights is None else weights[first:last])

        def pieces(firsts: range) -> list[Task]:
            own = excerpt(plan, self.key, firsts[0], piece(firsts[-1]).stop)
            return [piece(first, own) for first in firsts]

        results: Iterable[tuple[Result, int, bool, int]]
        if executor is None:
            results = map_on_threads(
                lambda first: work(piece(first)), starts, self.settings.workers
            )
        else:
            count = min(MOST_PIECES_A_TASK, math.isqrt(len(starts)))
            tasks = (pieces(starts[first:][:count]) for first in range(0, len(starts), count))
            # Rows that are picked at random are copied into their tasks, so few of those may wait.
            ahead = FEW_TASKS_AHEAD if self.resamples else TASKS_AHEAD
            done = map_on_executor(partial(_run_pieces, work), tasks, executor, ahead)
            results = chain.from_iterable(done)
        if start == 0:
            self.ties = 0
        if self.settings.progress:
            results = _with_progress(results, stop - start)
        for result, ties, is_serial, _ in results:
            self.ties += ties
            self.is_serial |= is_serial
            yield result

    def collect(self) -> Floats:
        """Every draw, as (entries, draws). They are kept, and serve later runs."""
        earlier, self.kept = self.kept, None
        if earlier is not None and earlier.shape[1] == self.draws:
            self.kept = np.ascontiguousarray(earlier, float)
            return self.kept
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
        self.kept = kept
        return kept

    def rows(self) -> Rows:
        """Every draw, ready for order statistics."""
        return Rows(self.collect(), self.weights)

    def as_draws(self) -> Draws:
        """Every draw in its order, as a Variable."""
        values = last_axis_first(self.collect().reshape(*self.x.shape, -1))
        draws = Draws.of_fit(values, self.weights, self.method, is_chain=self.is_serial)
        draws.kind = Kind.DISCRETE if self.discrete else Kind.REAL
        return draws

    def of_function(self, x: Variable, draws: Array) -> Simulation:
        """The same run for x, a function of this Variable, whose draws are known already."""
        other = copy.copy(self)
        other.x, other.plan, other.kept, other.ties, other.summed = x, Plan((x,)), draws, 0, None
        return other

    def extend(
        self, estimate: Estimate, needs: Callable[[int, Numbers, float], float] = draws_for
    ) -> bool:
        """Raises the number of draws, if `estimate` has yet to reach the tolerance."""
        tol = self.settings.tol
        if tol is None or not np.any(estimate.error > tol):
            return False
        most = MAX_DRAWS
        if self.stored:
            rows = max(table.rows for table in self.plan.tables)
            most = MOST_PICKS_A_ROW * rows if self.resamples else rows
            if self.draws >= most:
                raise ComputationError(
                    f"the {rows:,} draws that this rests on give an error of "
                    f"{np.nanmax(estimate.error):.2g}, above tol = {tol:g}; only more can lower it"
                )
        needed = needs(self.draws, estimate.error, tol)
        if MAX_DRAWS < needed < math.inf or self.draws == MAX_DRAWS:
            raise ComputationError(
                f"tol = {tol:g} would take about {needed:.0e} draws; the limit is {MAX_DRAWS:.0e}"
            )
        self.draws = math.ceil(min(OVERSHOOT * needed, MOST_GROWTH * self.draws, most))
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

    def refusing(self, estimate: Estimate, failures: Mapping[str, Array]) -> Estimate:
        """The estimate without the entries that failed, which are listed flat for each cause."""
        if not failures:
            return estimate
        return estimate.refusing({why: at.reshape(self.x.shape) for why, at in failures.items()})
