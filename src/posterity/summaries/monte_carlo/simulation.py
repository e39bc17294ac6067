"""A reproducible run of draws of one Variable, which grows until it meets a tolerance."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from ..._inputs import MAX_DRAWS, require_memory
from ..._kernels.random.stream import Key, key_from
from ..._kernels.statistics.batch_means import screen_order
from ..._kernels.statistics.order import Rows
from ..._kernels.statistics.reductions import UNSEEN_EVENTS, Moments
from ..._kernels.threads import map_on_threads
from ..._typing import Array, Floats, Numbers, Rng
from ...errors import ComputationError
from ...estimate import ANYTHING, Estimate
from ...graph import Block, Draws, Kind, Variable
from ...graph.batches import last_axis_first
from ...graph.passes import rebuild
from ...graph.plan import NO_KEY, Plan, Ties
from ...graph.rewrite import narrowed
from .pieces import Batch, Consumer, Result, rounding_ties, run_on_executor, run_piece

Question = TypeVar("Question")
Failures = dict[str, Array]  # for each cause, the flat entries that have no answer
Found = tuple[Floats, Failures]  # values and errors, stacked as (2, entries, ...)

DEFAULT_DRAWS = 100_000
# By default a wide batch gets fewer draws, so that it has about this many values in all.
DEFAULT_VALUES, FEWEST_DEFAULT_DRAWS = 2**24, 4000
FEW_ROWS = 100  # with fewer effective rows, a standard error is too uncertain to stand as it is
OVERSHOOT = 1.1  # the draws that a tolerance needs are only estimated, so a few more are made
MOST_GROWTH = 100  # of the draws in one round, since few draws predict that need badly
STUCK_DRAWS = 10**7  # from here on, a quantile whose error does not fall is given up
MOST_PICKS_A_ROW = 30  # past this, independent tables limit the error, and picking more is futile


class Settings(NamedTuple):
    draws: int | None = None
    rng: Key | Rng = None
    workers: int | None = None
    progress: bool = False
    tol: float | None = None
    executor: Executor | None = None
    method: str = "auto"


def default_draws(entries: int) -> int:
    return min(max(DEFAULT_VALUES // (entries or 1), FEWEST_DEFAULT_DRAWS), DEFAULT_DRAWS)


def draws_for(draws: int, errors: Numbers, tol: float, is_probability: bool) -> float:
    """The draws at which the largest of these errors falls to `tol`."""
    worst = errors if isinstance(errors, float) else float(np.fmax.reduce(errors, None, initial=0))
    if not is_probability:
        return draws * (worst / tol) * (worst / tol)
    # This solves variance / n + UNSEEN_EVENTS / n**2 = tol**2.
    half = max(worst * worst - UNSEEN_EVENTS / draws**2, 0.0) * draws / tol / tol / 2
    return half + math.hypot(half, math.sqrt(UNSEEN_EVENTS) / tol)


def _lightened(plan: Plan, settings: Settings) -> Variable:
    """The plan's output without the entries that it never reads.

    By default, a wide batch also leaves out most of the rows of a fit whose rows are independent.
    """
    (x,), tables = plan.outputs, plan.tables
    if len(tables) == 1 and not (settings.draws or settings.tol or tables[0].is_serial):
        wanted, is_fit = default_draws(x.size), tables[0].pairing != Draws.pairing
        if is_fit and wanted < DEFAULT_DRAWS and (step := tables[0].effective_rows // wanted) > 1:
            fewer: dict[Variable, Draws] = {
                each: each.at_rows(slice(None, None, int(step))) for each in tables[0].members
            }
            (x,) = rebuild([x], replacements=fewer)
    return narrowed(x) if plan.widest > x.size else x


class Simulation:
    """Draws of `x`. If they rest on one table of stored draws, each of its rows gives one.

    The first draws are `kept`, as (entries, draws): one block, or all once they are collected.
    The others are made again whenever they are read.
    """

    kept: Array
    key = NO_KEY  # one table of stored draws alone needs no random numbers
    method = "monte-carlo"
    is_stored = is_serial = resamples = False
    is_only_stored = False  # whether one table of stored draws is all of its randomness
    effective_rows = math.inf  # of stored draws, as far as their weights limit them
    first_draws = 0  # the number that it started with
    ties = compared = 0  # the `rounding_ties`, and the draws in which they were counted
    _moments: Moments | None = None

    def __init__(self, x: Variable, settings: Settings, kept: Array | None = None) -> None:
        self.x, self.settings, self.discrete = x, settings, x.kind is not Kind.REAL
        if isinstance(x, Draws) and not x.has_idle_rows:
            self.draws, self.weights, self.method = len(x.values), x.weights, x.method
            self.kept, self.is_serial, self.effective_rows = x.rows, x.is_serial, x.effective_rows
            self.is_stored = self.is_only_stored = True
            if x.hits is not None and x.weights is None:
                self._moments = Moments(len(x.hits))
                self._moments.add_counts(x.hits, self.draws)
            return
        self.plan = plan = Plan((x,))
        if plan.widest > 1 and (lighter := _lightened(plan, settings)) is not plan.outputs[0]:
            self.plan = plan = Plan((lighter,))
        self.weights = plan.weights
        if plan.tables:
            self._read_tables()
        if self.resamples or not plan.tables:
            efforts = [getattr(source, "draw_effort", 0) for source in plan.sources]
            self.draws = settings.draws or default_draws(x.size + sum(efforts))
        if not self.is_only_stored:
            self.key = key_from(settings.rng)
        self.first_draws = self.draws
        if kept is None:
            ties: Ties = []
            block = plan.block(self.key, 0, self.draws)
            kept = plan.draw(block, ties)[0].reshape(-1, block.size)
            self.ties, self.compared = rounding_ties(ties) if ties else 0, block.size
            if settings.progress and block.size == self.draws:  # no other piece will show a bar
                list(_with_progress([], range(block.size, block.size)))
        self.kept = kept
        # A difference of a user's columns can be correlated although no column looks so.
        if self.is_stored and not self.resamples and plan.tables[0].pairing == Draws.pairing:
            self.is_serial = self.is_serial or bool(screen_order(kept)[0])

    def _read_tables(self) -> None:
        table, *others = self.plan.tables
        self.is_stored, self.is_serial, self.method = True, table.is_serial, table.method
        for other in others:
            self.is_serial |= other.is_serial
            self.method = self.method if other.method == table.method else Simulation.method
        if others:
            self.resamples = True
        else:
            self.draws = table.rows
            self.effective_rows = math.inf if self.weights is None else table.effective_rows
            self.is_only_stored = len(table.members) == len(self.plan.sources)

    @cached_property
    def plan(self) -> Plan:
        return Plan((self.x,))

    @property
    def is_independent(self) -> bool:
        """Whether the errors of many independent draws apply."""
        return not (self.is_serial or self.resamples or self.effective_rows < FEW_ROWS)

    def _kept_batch(self) -> Batch:
        size = self.kept.shape[1]
        weights = None if self.weights is None else self.weights[:size]
        return self.kept, Block(NO_KEY, size, {}, 1, 0, weights)

    def _simulate(
        self, consume: Consumer[Result], start: int, executor: Executor | None = None
    ) -> Iterator[Result]:
        """What `consume` makes of each piece from the draw `start` on, in an unvarying order."""
        plan, starts = self.plan, range(start, self.draws, self.plan.piece_size)
        blocks_from = partial(plan.piece, self.key, self.draws)
        if executor is not None:
            results = run_on_executor(consume, plan, blocks_from, starts, executor)
        else:
            results = map_on_threads(
                lambda first: run_piece(consume, plan, blocks_from(first)),
                starts,
                self.settings.workers,
            )
        if self.settings.progress:
            results = _with_progress(results, starts)
        self.compared += self.draws - start
        for result, ties in results:
            self.ties += ties
            yield result

    def map(self, consume: Consumer[Result]) -> Iterator[Result]:
        """What `consume` makes of each piece of the draws. It may run in another process."""
        yield consume([self._kept_batch()])
        if self.kept.shape[1] < self.draws:
            yield from self._simulate(consume, self.kept.shape[1], self.settings.executor)

    def batches(self) -> Iterator[Batch]:
        """The draws in order. Where rows are picked at random, their blocks tell which."""
        if self.resamples:
            return chain.from_iterable(self._simulate(list, 0))
        rest = chain.from_iterable(self._simulate(list, self.kept.shape[1]))
        return chain([self._kept_batch()], rest)

    def moments(self) -> Moments:
        """Those of all the draws. Only the draws that were added since the last call are read."""
        entries, moments = len(self.kept), self._moments
        if moments is None:
            self._moments = moments = Moments(entries, [self._kept_batch()])
        if moments.draws < self.draws:
            consume = partial(Moments, entries)
            moments.extend(self._simulate(consume, moments.draws, self.settings.executor))
        return moments

    def collect(self) -> Floats:
        """Every draw, as (entries, draws). They are kept, and serve later questions."""
        entries, done = self.kept.shape
        if done < self.draws:
            require_memory(2 * self.draws * entries, "keeping these draws")  # sorting copies them
            kept = np.empty((entries, self.draws))
            kept[:, :done] = self.kept

            def keep(batches: Iterable[Batch]) -> None:
                for draws, block in batches:
                    kept[:, block.first : block.first + block.size] = draws

            list(self._simulate(keep, done))
            self.kept = kept
        self.kept = np.ascontiguousarray(self.kept, float)
        return self.kept

    def rows(self) -> Rows:
        """Every draw, ready for order statistics."""
        return Rows(self.collect(), self.weights)

    def stored_as(self, like: Variable, rows: Floats, weights: Floats | None) -> Draws:
        """Draws (entries, n) in the order of this run's, as a Variable of that shape and kind."""
        values = last_axis_first(rows.reshape(*like.shape, -1))
        values = values.astype(bool) if like.kind is Kind.EVENT else values
        is_chain = self.is_serial and not self.resamples
        return Draws.of_fit(values, weights, self.method, is_chain=is_chain).replaced(
            kind=like.kind
        )

    def as_draws(self) -> Draws:
        """Every draw in its order, as a Variable."""
        return self.stored_as(self.x, self.collect(), self.weights)

    def answer(
        self,
        statistic: Callable[[Simulation, Question], Found],
        question: Question,
        possible: tuple[float, float] = ANYTHING,
        last_error: float = math.inf,
    ) -> Estimate:
        """`statistic(self, question)` as an Estimate, on enough draws to meet any tolerance."""
        found, failures = statistic(self, question)
        for failed in failures.values():
            found[:, failed] = np.nan  # so that no tolerance waits for it
        if self.ties:
            self._refuse_ties(found)
        if (tol := self.settings.tol) and np.any(found[1] > tol):
            error, is_moment = np.nanmax(found[1]), found.ndim == 2
            if not is_moment and self.draws >= STUCK_DRAWS and 0.9 * last_error < error < math.inf:
                raise ComputationError(
                    f"the error stays at {error:.2g} after {self.draws:,} draws, above tol = "
                    f"{tol:g}, as when a level lies just where the quantile jumps"
                )
            longer = self.grown(found[1], tol, self.x.kind is Kind.EVENT and is_moment)
            is_far = error > 2 * tol  # then the next error should be at most half of this one
            return longer.answer(statistic, question, possible, error if is_far else math.inf)
        if shape := self.x.shape + found.shape[2:]:
            found = found.reshape((2, *shape))
            estimate = Estimate(found[0], found[1], self.method, self.draws, possible)
        else:
            estimate = Estimate(found.item(0), found.item(1), self.method, self.draws, possible)
        if not failures:
            return estimate
        return estimate.refusing({why: at.reshape(self.x.shape) for why, at in failures.items()})

    def _refuse_ties(self, found: Floats) -> None:
        """Raises if ties from rounding could move the answer by more than its error."""
        is_probability = self.x.kind is Kind.EVENT and found.ndim == 2
        tolerable = found[1].min() if is_probability else 0.5 / math.sqrt(self.draws)
        if (share := self.ties / self.compared) > tolerable:
            raise ComputationError(
                f"{share:.2%} of the draws tie in a comparison of continuous quantities, as both "
                "sides underflow or round to one value; compare their logs (np.log) or logits "
                "(scipy.special.logit) instead"
            )

    def grown(self, errors: Floats, tol: float, is_probability: bool) -> Simulation:
        """This run, with its draws raised towards those at which these errors reach `tol`."""
        most = MAX_DRAWS
        if self.is_stored:
            rows = max(table.rows for table in self.plan.tables)
            most = MOST_PICKS_A_ROW * rows if self.resamples else rows
            if self.draws >= most:
                raise ComputationError(
                    f"the {rows:,} draws that this rests on give an error of "
                    f"{np.nanmax(errors):.2g}, above tol = {tol:g}; only more can lower it"
                )
        needed = draws_for(self.draws, errors, tol, is_probability)
        if MAX_DRAWS < needed < math.inf or self.draws == MAX_DRAWS:
            raise ComputationError(
                f"tol = {tol:g} would take about {needed:.0e} draws; the limit is {MAX_DRAWS:.0e}"
            )
        self.draws = math.ceil(min(OVERSHOOT * needed, MOST_GROWTH * self.draws, most))
        return self


def _with_progress(results: Iterable[Result], starts: range) -> Iterator[Result]:
    from tqdm.auto import tqdm  # optional

    with tqdm(initial=starts.start, total=starts.stop, unit="draws") as bar:
        for start, result in zip(starts, results, strict=True):
            bar.update(min(starts.step, starts.stop - start))
            yield result
