"""Whether a moment exists, and whether plain draws can be trusted to estimate it.

The structure of the expression decides whether it exists, and the draws' own tail only where that
says nothing. One that exists but rests on rare draws is estimated again by importance sampling,
and what that cannot reach widens the error.
"""

import math
from contextlib import suppress
from functools import partial

import numpy as np

from ..._kernels.statistics.order import Rows
from ..._kernels.statistics.pareto import largest_deviations, tail_allowance
from ..._kernels.statistics.reductions import UNSEEN_EVENTS
from ..._typing import Array, Floats
from ...distributions.derived import Composite
from ...graph import Kind, Variable
from ...graph.analysis import own_smoothness, tails_of
from ...graph.expressions import where
from ...graph.operations import Smoothness
from ...graph.rewrite import push_indices
from . import unseen
from .inflation import moment_inflation
from .simulation import MOST_GROWTH, Failures, Simulation
from .tilting import Pilot, Tilt, UndefinedError, evaluating

ADVICE = "use po.quantile or po.interval, or summarise the log"
INFINITE = f"some draws are infinite, so there is no {{}}; {ADVICE}"
NONEXISTENT = f"the quantity has too heavy a tail for a {{}}, which does not exist; {ADVICE}"
TOO_HEAVY = f"the draws show too heavy a tail for a {{}} with a standard error; {ADVICE}"

ANALYSIS_DRAWS = 30_000  # analysing an expression takes about as long as this many draws of it
MOST_ENTRIES_ANALYSED = 200  # one by one, in a batch where some tails are heavy
LIGHT = 6.0  # with moments up to this many times its order, a moment's estimate is near normal
# A term is large if it is this many sds out, and moves the mean by this share of its error.
LARGE_SDS, LARGE_SHARE = 6.0, 0.1
NEGLIGIBLE = 0.1  # the share of the error that large terms may add to the mean
VAGUE = 0.1  # an error above this share of its terms' mean size says little about a moment
UNSEEN_SHARE = 0.02  # of a moment, from which an allowance for unseen values calls for more draws
DRAWS_FOR_CENTRE, MOST_EXTREMES = 1000, 20_000  # of the fit to a tail
MOST_TILTED_VALUES, FEWEST_TILTED_DRAWS = 2**20, 4000
MOST_PLAIN_VALUES = 2**25  # of a run that is extended to meet rare values
TILTED_STREAM = 2**62 + 1


def _is_rough(node: Variable) -> bool:
    """Whether this step could give a rare value far from its usual ones.

    A function given to `apply` does not count, since it may be slow or undefined far out.
    """
    if operation := node.operation:
        return operation.saturates or operation.smoothness is not Smoothness.SMOOTH
    if node.is_random:  # a Composite, such as a mixture, can have a rare part
        return not node.is_stored and (node.kind is not Kind.REAL or isinstance(node, Composite))
    return node.is_entrywise or own_smoothness(node) is Smoothness.KINKS


def needs_review(run: Simulation, which: str) -> bool:
    """A smooth function is spared if its draws look tame, and are stored or give a quick mean."""
    if run.moments().suspects():
        return True
    if run.x.is_stored:
        return False
    is_quick = which == "mean" and run.draws < ANALYSIS_DRAWS and run.settings.method != "auto"
    return not (is_quick or run.is_only_stored) or any(map(_is_rough, run.plan.nodes))


def _existence(x: Variable, order: int) -> tuple[Floats, Floats]:
    """Each entry's tail index, and its `infinite_moment`."""
    classes = [whole := tails_of(x)]
    is_mixed = 0 < whole.tail_index <= order and not whole.infinite_moment(order)
    if is_mixed and 1 < x.size <= MOST_ENTRIES_ANALYSED:
        classes = [tails_of(push_indices(x[index])) for index in np.ndindex(x.shape)]
    facts = [(each.tail_index, each.infinite_moment(order)) for each in classes]
    indices, moments = np.broadcast_to(np.transpose(facts), (2, x.size))
    return indices, moments


def _tail_allowance(run: Simulation, entries: Array, exists: Array, order: int) -> Floats:
    """What these entries' largest draws add to their errors; inf if they suggest no moment.

    It makes the draws again, which spares light tails the bookkeeping.
    """
    # Under the heaviest tails, the mean would lie beyond nearly all of the extremes.
    first = np.ascontiguousarray(run.kept[entries, :DRAWS_FOR_CENTRE], float)
    medians = Rows(first, None).quantiles([0.5], False)[0, :, 0]
    count = max(min(run.draws // 4, 6 * math.isqrt(run.draws), MOST_EXTREMES), 2)
    pieces = run.map(partial(largest_deviations, entries, medians, order, count))
    rows, batches = np.arange(len(entries)), ((piece, None) for piece in pieces)
    extremes = largest_deviations(rows, np.zeros(len(rows)), 1, count, batches)
    if run.weights is not None:  # as if they had a mean of 1
        extremes *= run.draws ** (1 / order)
    stored = first if run.is_stored else None
    return tail_allowance(extremes, exists, order, run.draws, run.weights is not None, stored)


class Review:
    """Mends `found`, the values and errors that plain draws gave for a moment, in place.

    `values` and `errors` are those of the mean or of the variance, which also stands for an sd.
    `open` marks the entries that are neither refused nor settled yet.
    """

    wants_draws = False  # whether rare values that no draw has met make most of some error

    def __init__(self, run: Simulation, which: str, found: Floats, factor: Floats | None) -> None:
        self.run, self.which, self.found, self.failures = run, which, found, Failures()
        self.x, self.order = run.plan.outputs[0], 1 if which == "mean" else 2
        self.values, self.errors = found.copy()
        if which == "std":
            self.values, self.errors = found[0] ** 2, found[1] * (2 * found[0] + found[1])
        # The probability of an event that could well have been missed.
        chance = math.sqrt(UNSEEN_EVENTS) / min(run.draws, run.effective_rows)
        self.chance = chance * (np.ones(self.x.size) if factor is None else factor)

    def mend(self) -> None:
        moments, (indices, infinite) = self.run.moments(), _existence(self.x, self.order)
        self.exists, self.open = indices > self.order, infinite == 0
        # "auto" promises the best answer, but Monte Carlo itself has none to give.
        is_answered = np.isinf(infinite) & (self.run.settings.method == "auto")
        self._refuse(NONEXISTENT, ~self.open & ~is_answered)
        self.found[0, is_answered], self.found[1, is_answered] = infinite[is_answered], 0.0
        self._refuse(INFINITE, self.open & ~np.isfinite(moments.centres + moments.ranges))
        self.open &= np.isfinite(self.errors)
        before, suspects = np.array([self.values, self.errors]), self._suspects(self.run)
        tail = tails_of(self.x).size
        is_lognormal = tail.exps == 1 and tail.power < 1
        is_long = is_lognormal or np.any((indices > 0) & (indices <= LIGHT * self.order))
        is_rough = any(map(_is_rough, self.run.plan.nodes))
        may_hide = is_long or is_rough or suspects.any() or not moments.ranges.all()
        if may_hide and self.open.any() and not self.x.is_stored:
            tilted = self._look_for_rare_draws(suspects)
            # Tilting does not move stored draws, so their own tail is still to be judged.
            suspects &= ~tilted | (self.run.is_stored & ~self.exists)
        self._judge_tails(self.run, suspects, self.exists, self.order)
        changed = self.open & (before != [self.values, self.errors]).any(axis=0)
        values = self.values if self.which == "mean" else np.maximum(self.values, 0.0)
        if self.which == "std":
            self.errors /= np.sqrt(values + self.errors) + np.sqrt(values)
            values = np.sqrt(values)
        self.found[:, changed] = values[changed], self.errors[changed]

    def adds_draws(self) -> bool:
        """Under "auto", raises the number of draws once, if more would meet the rare values."""
        run = self.run
        is_free = run.settings.method == "auto" and not run.is_stored
        if not (self.wants_draws and is_free and run.draws == run.first_draws):
            return False
        most = MOST_PLAIN_VALUES // sum(node.size for node in run.plan.nodes)
        run.draws = max(min(MOST_GROWTH * run.draws, most), run.draws)
        return run.draws > run.first_draws

    def _suspects(self, run: Simulation) -> Array:
        """The open entries in which one draw of this run may carry much of the variance."""
        chosen = np.zeros(self.x.size, bool)
        chosen[run.moments().suspects()] = True
        return np.asarray(chosen & self.open)

    def _refuse(self, cause: str, entries: Array) -> None:
        if entries.any():
            cause = cause.format("mean" if self.order == 1 else "variance")
            self.failures[cause] = entries | self.failures.get(cause, False)
            self.open = self.open & ~entries

    def _widen(self, more: Floats) -> None:
        self.errors = np.where(self.open, np.hypot(self.errors, more), self.errors)

    def _is_vague(self) -> Array:
        """The entries whose error is large beside their terms, and not just for lack of draws."""
        deviations = self.run.kept - self.run.moments().centres[:, np.newaxis]
        sizes = abs(deviations).mean(axis=1) if self.order == 1 else self.values
        return np.asarray(self.errors > sizes * max(VAGUE, LARGE_SDS / math.sqrt(self.run.draws)))

    def _judge_tails(self, run: Simulation, suspects: Array, exists: Array, order: int) -> None:
        """Widens the errors of heavy tails, and refuses where the draws alone suggest no moment."""
        if len(entries := np.flatnonzero(suspects & self.open)):
            more = np.zeros(self.x.size)
            more[entries] = _tail_allowance(run, entries, exists[entries], order)
            self._refuse(TOO_HEAVY, np.isinf(more))
            self._widen(more)
            self.wants_draws |= bool(np.any(suspects & self.open & self._is_vague()))

    def _terms(self) -> Variable:
        """A quantity whose mean is the correction to the moments."""
        centres, values, is_open = (
            np.nan_to_num(each).reshape(self.x.shape)
            for each in (self.run.moments().centres, self.values, self.open)
        )
        deviation = self.x - centres
        terms = deviation if self.order == 1 else deviation * deviation - values
        return terms if is_open.all() else where(is_open, terms, 0.0)

    def _look_for_rare_draws(self, suspects: Array) -> Array:
        """Returns the entries that importance sampling has estimated again."""
        run, terms, watch = self.run, self._terms(), unseen.Watch(self.x)
        tilt, tilted = Tilt(terms, watch), np.zeros(terms.size, bool)
        large = self.errors * max(LARGE_SDS * math.sqrt(run.draws), LARGE_SHARE * run.draws)
        negligible = np.where(self.open, NEGLIGIBLE * self.errors, np.inf)
        for pilot in tilt.pilots(large, negligible, run.key, run.draws):
            with suppress(UndefinedError):
                tilted = self._use(pilot, suspects, self._tilted_draws(tilt.cost))
                break
        if watch.steps:
            more = watch.allowance(terms, run, self.chance, self.errors)
            is_large = more > np.maximum(self.errors, UNSEEN_SHARE * abs(self.values))
            self.wants_draws |= bool(np.any(self.open & is_large))
            self._widen(more)
        return tilted

    def _tilted_draws(self, cost: float) -> int:
        """A quantile costs as much as dozens of plain draws, so only a tolerance gets as many."""
        run = self.run
        most = int(MOST_TILTED_VALUES * math.sqrt(run.draws / run.first_draws) / cost)
        return run.draws if run.settings.tol else max(min(run.draws, most), FEWEST_TILTED_DRAWS)

    def _use(self, pilot: Pilot, suspects: Array, draws: int) -> Array:
        """Allows for the large terms, in whichever way leaves the smaller error.

        One adds their mean size to the error. The other makes this many tilted draws, and its
        entries are returned.
        """
        matters = self.open & (pilot.outlying > NEGLIGIBLE * self.errors)
        widened = np.hypot(self.errors, pilot.outlying)
        tilted_errors = pilot.spread / math.sqrt(draws)
        needed = matters & ((tilted_errors < widened) | pilot.out_of_reach)
        # Plain draws that met a huge value by luck have a true but needlessly wide error.
        hoped = suspects & ~needed & (tilted_errors < self.errors / 4)
        if np.any(needed | hoped):
            values, errors, chance = self.values, self.errors, self.chance.copy()
            self._run_tilted(pilot, needed | hoped, draws)
            # If the pilot only missed that value, the tilted draws do worse or miss it too.
            is_better = (self.errors < errors) & (abs(self.values - values) < 3 * errors)
            undone = hoped & ~is_better
            self.values[undone], self.errors[undone] = values[undone], errors[undone]
            self.chance[undone] = chance[undone]
            needed |= hoped & is_better
        self.errors = np.where(matters & ~needed, widened, self.errors)
        return np.asarray(needed)

    def _run_tilted(self, pilot: Pilot, needed: Array, draws: int) -> None:
        chosen = self.run.settings._replace(draws=draws, rng=self.run.key.child(TILTED_STREAM))
        with evaluating():
            run = Simulation(pilot.weighted, chosen)
            if chosen.tol is None:
                run.collect()  # the look at its tail then need not make the draws again
            moments = run.moments()
        factor = None if run.is_independent else moment_inflation(run, "mean")[0]
        corrections, errors = moments.estimates("mean", False, factor)
        if not np.isfinite(corrections[needed]).all():
            raise UndefinedError
        self.values = self.values + np.where(needed, corrections, 0.0)
        self.errors = np.where(needed, errors, self.errors)
        self.chance[needed] *= 2 * self.run.draws / run.draws
        self._refuse(TOO_HEAVY, needed & pilot.out_of_reach)
        self._judge_tails(run, needed & self._suspects(run), self.exists | run.is_stored, 1)
