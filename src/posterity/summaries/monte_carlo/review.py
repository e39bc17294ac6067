"""Whether a moment exists, and whether plain draws can be trusted to estimate it.

The structure of the expression decides whether it exists, and the draws' own tail only where that
says nothing. One that exists but rests on rare draws is estimated again by importance sampling,
and what that cannot reach widens the error.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import partial, reduce

import numpy as np

from ..._kernels.statistics.pareto import tail_allowance
from ..._kernels.statistics.reductions import UNSEEN_EVENTS
from ..._typing import Array, Floats
from ...distributions.derived import Composite
from ...graph import Kind, Variable
from ...graph.analysis import own_smoothness, tails_of
from ...graph.expressions import where
from ...graph.operations import Smoothness
from ...graph.passes import ancestry
from ..analytic.propagation import existence
from .inflation import moment_inflation
from .pieces import Batch
from .simulation import Failures, Simulation
from .tilting import Pilot, Tilt, UndefinedError, evaluating
from .unseen import Watch

ADVICE = "use po.quantile or po.interval, or summarise the log"
INFINITE = f"some draws are infinite, so this moment has no value; {ADVICE}"
NONEXISTENT = f"the quantity has too heavy a tail for this moment, which does not exist; {ADVICE}"
TOO_HEAVY = f"the draws show too heavy a tail for this moment to have a standard error; {ADVICE}"

ANALYSIS_DRAWS = 30_000  # analysing an expression takes about as long as this many draws of it
LIGHT = 6.0  # with moments up to this many times its order, a moment's estimate is near normal
# A term is large if it is this many sds out, and moves the mean by this share of its error.
LARGE_SDS, LARGE_SHARE = 6.0, 0.1
LARGE_STORED_SHARE = 0.25  # since tilting cannot move stored draws, large terms only widen errors
NEGLIGIBLE = 0.1  # the share of the error that large terms may add to the mean
# An error is vague above these shares of the mean size of a moment's terms, and of the moment.
VAGUE_FOR_TERMS, VAGUE_FOR_MOMENT = 0.1, 0.02
DRAWS_FOR_CENTRE, MOST_EXTREMES = 1000, 20_000  # of the fit to a tail
MOST_TILTED_VALUES, FEWEST_TILTED_DRAWS = 2**20, 4000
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


def _is_long(x: Variable, order: int) -> bool:
    """Whether it has a lognormal tail, or a power tail that skews the estimate of this moment."""
    tail = tails_of(x).size
    return (tail.exps == 1 and tail.power < 1) or 0 < tail.tail_index <= LIGHT * order


def is_tame(x: Variable, order: int) -> bool:
    """Whether its structure shows that no rare draw can carry this moment."""
    is_light = tails_of(x).tail_index > 0 and not _is_long(x, order)
    return x.kind is Kind.EVENT or (is_light and not any(map(_is_rough, ancestry((x,)))))


def needs_review(run: Simulation, which: str) -> bool:
    """A smooth function is spared if its draws look tame, and are stored or give a quick mean."""
    if run.moments().suspects(run.is_stored and which != "mean"):
        return True
    if run.x.is_stored:
        return False
    is_quick = which == "mean" and run.draws < ANALYSIS_DRAWS and run.settings.method != "auto"
    return not (is_quick or run.is_only_stored) or any(map(_is_rough, run.plan.nodes))


def _suspects(run: Simulation, order: int = 1) -> Array:
    """The entries in which one draw may carry much of the error."""
    entries = run.moments().suspects(run.is_stored and order == 2)
    return np.bincount(entries, minlength=run.x.size) > 0


def _largest(count: int, *parts: Floats) -> Floats:
    """The `count` largest in each row of these arrays, in any order."""
    values = np.hstack(parts)
    values.partition(rest := max(values.shape[1] - count, 0))
    return values[:, rest:].copy()


def _largest_deviations(
    entries: Array, centres: Floats, order: int, count: int, batches: Iterable[Batch]
) -> Floats:
    """Each distance from a centre is scaled so that its power of this order carries its weight."""
    sizes = []
    for draws, block in batches:
        sizes.append(np.abs(draws[entries] - centres))
        if block.weights is not None:
            sizes[-1] *= block.weights ** (1 / order)
    return _largest(count, *sizes)


def _tail_allowance(run: Simulation, chosen: Array, exists: Array, order: int) -> Floats:
    """What the chosen entries' largest draws add to their errors; inf if they suggest no moment.

    It makes the draws again, which spares light tails the bookkeeping.
    """
    more, entries = np.zeros(len(chosen)), np.flatnonzero(chosen)
    if not len(entries):
        return more
    # Under the heaviest tails, the mean would lie beyond nearly all of the extremes.
    spaced = run.kept[entries, :: math.ceil(run.kept.shape[1] / DRAWS_FOR_CENTRE)]
    spaced = np.ascontiguousarray(spaced, float)
    medians = np.partition(spaced, middle := spaced.shape[1] // 2)[:, [middle]]
    count = max(min(run.draws // 4, 6 * math.isqrt(run.draws), MOST_EXTREMES), 2)
    pieces = run.map(partial(_largest_deviations, entries, medians, order, count))
    extremes = np.sort(reduce(partial(_largest, count), pieces))
    if is_weighted := run.weights is not None:  # as if the weights had a mean of 1
        extremes *= run.draws ** (1 / order)
    stored = spaced if run.is_stored else None
    more[entries] = tail_allowance(extremes, exists[entries], order, run.draws, is_weighted, stored)
    return more


class Review:
    """Corrects `found`, the values and errors that plain draws gave for a moment, in place.

    `values` and `errors` are those of the mean or of the variance, which also stands for an sd.
    `open` marks the entries that are neither refused nor settled yet.
    """

    def __init__(self, run: Simulation, which: str, found: Floats, factor: Floats | None) -> None:
        self.run, self.which, self.found, self.failures = run, which, found, Failures()
        self.x, self.order = run.plan.outputs[0], 1 if which == "mean" else 2
        self.values, self.errors = found.copy()
        if which == "std":
            self.values, self.errors = found[0] ** 2, found[1] * (2 * found[0] + found[1])
        # The probability of an event that could well have been missed.
        chance = math.sqrt(UNSEEN_EVENTS) / min(run.draws, run.effective_rows)
        self.inflation = np.ones(self.x.size) if factor is None else factor
        self.chance = chance * self.inflation

    def correct(self) -> bool:
        """Returns whether some error is vague because too few draws met its rare values."""
        moments, (indices, infinite) = self.run.moments(), existence(self.x, self.order)
        self.exists, self.open = indices > self.order, infinite == 0
        # "auto" promises the best answer, but Monte Carlo itself has none to give.
        is_answered = np.isinf(infinite) & (self.run.settings.method == "auto")
        self._refuse(NONEXISTENT, ~self.open & ~is_answered)
        self.found[0, is_answered], self.found[1, is_answered] = infinite[is_answered], 0.0
        self._refuse(INFINITE, self.open & ~np.isfinite(moments.centres + moments.ranges))
        self.open &= np.isfinite(self.errors)

        before, suspects = np.array([self.values, self.errors]), _suspects(self.run, self.order)
        suspects &= self.open
        is_long = _is_long(self.x, self.order)
        is_rough = any(map(_is_rough, self.run.plan.nodes))
        may_hide = is_long or is_rough or suspects.any() or not moments.ranges.all()
        if may_hide and self.open.any() and not self.x.is_stored:
            tilted = self._look_for_rare_draws(suspects)
            # Tilting does not move stored draws, so their own tail is still to be judged.
            suspects &= ~tilted | (self.run.is_stored & ~self.exists)
        more = _tail_allowance(self.run, suspects & self.open, self.exists, self.order)
        self.errors = np.hypot(self.errors, more * np.sqrt(self.inflation))
        self._refuse(TOO_HEAVY, self.open & np.isinf(self.errors))

        changed = self.open & (before != [self.values, self.errors]).any(axis=0)
        is_vague = self._is_vague(changed | (suspects & self.open))
        values = self.values if self.which == "mean" else np.maximum(self.values, 0.0)
        if self.which == "std":
            self.errors /= np.sqrt(values + self.errors) + np.sqrt(values)
            values = np.sqrt(values)
        self.found[:, changed] = values[changed], self.errors[changed]
        return is_vague

    def _refuse(self, cause: str, entries: Array) -> None:
        if entries.any():
            self.failures[cause], self.open = entries, self.open & ~entries

    def _is_vague(self, entries: Array) -> bool:
        """Whether any of their errors is large, and not just because there are few draws."""
        entries = entries & (self.errors > VAGUE_FOR_MOMENT * abs(self.values))
        sizes = self.values[entries]
        if self.order == 1:
            sizes = abs(self.run.kept[entries] - sizes[:, np.newaxis]).mean(axis=1)
        share = max(VAGUE_FOR_TERMS, LARGE_SDS / math.sqrt(self.run.draws))
        return bool(np.any(self.errors[entries] > share * sizes))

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
        run, terms, watch = self.run, self._terms(), Watch(self.x)
        tilt, tilted = Tilt(terms, watch), np.zeros(terms.size, bool)
        share = LARGE_STORED_SHARE if run.is_stored else LARGE_SHARE
        large = self.errors * max(LARGE_SDS * math.sqrt(run.draws), share * run.draws)
        negligible = np.where(self.open, NEGLIGIBLE * self.errors, np.inf)
        # A quantile costs as much as dozens of plain draws, so only a tolerance gets as many.
        most = int(MOST_TILTED_VALUES * math.sqrt(run.draws / run.first_draws) / (tilt.cost or 1))
        draws = run.draws if run.settings.tol else max(min(run.draws, most), FEWEST_TILTED_DRAWS)
        for pilot in tilt.pilots(large, negligible, run.key, run.draws):
            with suppress(UndefinedError):
                tilted = self._allow_for_large_terms(pilot, suspects, draws)
                break
        if watch.steps:
            more = watch.allowance(terms, run, self.chance, self.errors)
            self.errors = np.hypot(self.errors, more)
        return tilted

    def _allow_for_large_terms(self, pilot: Pilot, suspects: Array, draws: int) -> Array:
        """Adds their mean size to the error, or makes tilted draws if that leaves a smaller one.

        Returns the entries that took the tilted draws.
        """
        matters = self.open & (pilot.outlying > NEGLIGIBLE * self.errors)
        widened = np.where(matters, np.hypot(self.errors, pilot.outlying), self.errors)
        predicted = pilot.spread / math.sqrt(draws)
        tilted = matters & ((predicted < widened) | pilot.out_of_reach)
        # Plain draws that met a huge value by luck have a true but needlessly wide error.
        lucky = suspects & (predicted < self.errors / 4)
        if np.any(tilted | lucky):
            corrections, errors, draws = self._tilted_run(pilot, tilted | lucky, draws)
            tilted &= (errors < 2 * widened) | np.isinf(errors)  # or the pilot was misleading
            # If the pilot only missed that value, the tilted draws do worse or miss it too.
            tilted |= lucky & (errors < self.errors) & (abs(corrections) < 3 * self.errors)
            self.values = np.where(tilted, self.values + corrections, self.values)
            widened = np.where(tilted, errors, widened)
            self.chance[tilted] *= 2 * self.run.draws / draws
        self.errors = widened
        return np.asarray(tilted)

    def _tilted_run(self, pilot: Pilot, entries: Array, draws: int) -> tuple[Floats, Floats, int]:
        """The corrections, their errors (inf for too heavy a tail), and the draws that it made."""
        chosen = self.run.settings._replace(draws=draws, rng=self.run.key.child(TILTED_STREAM))
        with evaluating():
            run = Simulation(pilot.weighted, chosen)
            if chosen.tol is None:
                run.collect()  # the look at its tail then need not make the draws again
            moments = run.moments()
        corrections, errors = moments.estimates("mean", False, moment_inflation(run, "mean")[0])
        if not np.isfinite(corrections[entries]).all():
            raise UndefinedError
        more = _tail_allowance(run, entries & _suspects(run), self.exists | run.is_stored, 1)
        return corrections, np.where(pilot.out_of_reach, np.inf, np.hypot(errors, more)), run.draws
