"""Whether a moment exists, and whether plain draws can be trusted to estimate it.

The structure of the expression decides whether it exists, and the draws' own tail only where that
says nothing. One that exists but rests on rare draws is estimated again by importance sampling,
and what that cannot reach widens the error.
"""

import math
from contextlib import suppress

import numpy as np

from ..._kernels.statistics import reductions
from ..._typing import Array, Floats, Numbers
from ...distributions.composite import Composite
from ...graph import Kind, Variable
from ...graph.analysis import Analysis, own_smoothness
from ...graph.dependence import ancestry
from ...graph.expressions import where
from ...graph.operations import Smoothness
from ...graph.plan import sample_jointly
from ...graph.rewrite import push_indices
from . import tails, tilting, unseen
from .simulation import Simulation
from .sums import UNSEEN_EVENTS, moment_inflation, power_sums, statistics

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
VAGUE = 0.2  # an error above this share of a moment says little about it
REACHES = (20.0, 8.0)  # of the normal scores; the second serves if the first overflows
MOST_PILOT_DRAWS = 6000
MOST_TILTED_VALUES, FEWEST_TILTED_DRAWS = 2**20, 4000
MOST_GROWTH, MOST_PLAIN_VALUES = 100, 2**25  # of a run that is extended to meet rare values
PILOT_STREAM, TILTED_STREAM, FORCED_STREAM = 2**62, 2**62 + 1, 2**62 + 2


def _has_rough_step(x: Variable) -> bool:
    """Whether some step could give a rare value far from its usual ones.

    A function given to `apply` does not count, since it may be slow or undefined far out.
    """
    for node in ancestry((x,)):
        if node.is_stored:
            continue
        if node.is_random:
            is_rough = node.kind is not Kind.REAL or isinstance(node, Composite)  # as mixtures
        elif operation := node.operation:
            is_rough = operation.saturates or operation.smoothness is not Smoothness.SMOOTH
        else:
            is_rough = node.is_entrywise or own_smoothness(node) is Smoothness.KINKS
        if is_rough:
            return True
    return False


def needs_review(simulation: Simulation, which: str, suspects: list[int]) -> bool:
    """A smooth function is spared if its draws look tame, and are stored or give a quick mean."""
    x, settings = simulation.x, simulation.settings
    if suspects or x.is_stored:
        return bool(suspects)
    is_quick = settings.method == "monte-carlo" and simulation.draws < ANALYSIS_DRAWS
    return not ((is_quick and which == "mean") or simulation.is_only_stored) or _has_rough_step(x)


def _existence(x: Variable, order: int) -> tuple[Floats, Floats, bool]:
    """Each entry's tail index and infinite moment, and whether some tail is known to be long."""
    whole = Analysis(x).tails(x)
    classes = [whole]
    is_mixed = 0 < whole.tail_index <= order and not whole.infinite_moment(order)
    if is_mixed and 1 < x.size <= MOST_ENTRIES_ANALYSED:
        entries = [push_indices(x[index]) for index in np.ndindex(x.shape)]
        classes = list(map(Analysis(*entries).tails, entries))
    facts = [(each.tail_index, each.infinite_moment(order)) for each in classes]
    indices, moments = np.broadcast_to(np.transpose(facts), (2, x.size))
    is_lognormal = whole.size.exps == 1 and whole.size.power < 1
    return (
        indices,
        moments,
        is_lognormal or bool(np.any((indices > 0) & (indices <= LIGHT * order))),
    )


class Review:
    """Mends `found`, the values and errors that plain draws gave for a moment, in place.

    `moments` and `errors` are those of the mean or of the variance, which also stands for an sd.
    `open` marks the entries that are neither refused nor settled yet.
    """

    wants_draws = False  # whether rare values that no draw has met make most of some error

    def __init__(self, simulation: Simulation, which: str, found: Floats, factor: Numbers) -> None:
        self.simulation, self.which, self.found = simulation, which, found
        self.x, self.order = simulation.plan.outputs[0], 1 if which == "mean" else 2
        self.failures: dict[str, Array] = {}
        sums = power_sums(simulation)
        self.is_finite = np.isfinite(sums).all(axis=1)
        self.centre, self.is_constant = sums[:, reductions.CENTRE], sums[:, reductions.UNIT] == 0
        self.moments, self.errors = found.copy()
        if which == "std":
            self.moments, self.errors = found[0] ** 2, found[1] * (2 * found[0] + found[1])
        effective = min(simulation.draws, simulation.effective_rows)
        # The probability of an event that could well have been missed.
        self.chance = np.full(len(sums), math.sqrt(UNSEEN_EVENTS) / effective) * np.ravel(factor)

    def run(self, suspects: list[int]) -> None:
        """`suspects` are the entries in which one draw carries much of the variance."""
        indices, infinite, is_long = _existence(self.x, self.order)
        self.exists, self.open = indices > self.order, infinite == 0
        # "auto" promises the best answer, but Monte Carlo itself has none to give.
        is_answered = np.isinf(infinite) & (self.simulation.settings.method == "auto")
        self._refuse(NONEXISTENT, ~self.open & ~is_answered)
        self.found[0, is_answered], self.found[1, is_answered] = infinite[is_answered], 0.0
        self._refuse(INFINITE, self.open & ~self.is_finite)
        self.open &= np.isfinite(self.errors)
        before, suspect = np.array([self.moments, self.errors]), self._among(suspects)
        may_hide = is_long or suspects or self.is_constant.any() or _has_rough_step(self.x)
        if may_hide and self.open.any() and not self.x.is_stored:
            suspect &= ~self._look_for_rare_draws(suspect)
        self._judge_tails(self.simulation, suspect, self.order == 2)
        changed = self.open & (before != [self.moments, self.errors]).any(axis=0)
        values = self.moments if self.which == "mean" else np.maximum(self.moments, 0.0)
        if self.which == "std":
            self.errors /= np.sqrt(values + self.errors) + np.sqrt(values)
            values = np.sqrt(values)
        self.found[:, changed] = values[changed], self.errors[changed]

    def _among(self, entries: list[int]) -> Array:
        return np.asarray(np.isin(np.arange(self.x.size), entries) & self.open)

    def _refuse(self, cause: str, entries: Array) -> None:
        if entries.any():
            cause = cause.format("mean" if self.order == 1 else "variance")
            self.failures[cause] = entries | self.failures.get(cause, False)
            self.open = self.open & ~entries

    def _judge_tails(self, run: Simulation, suspect: Array, squares: bool) -> None:
        """Widens the errors of heavy tails, and refuses where the draws alone suggest no moment."""
        if (chosen := suspect & self.open).any():
            refused = chosen.copy()
            refused[chosen], more = tails.judge(run, chosen, self.exists[chosen], squares)
            self._widen(chosen, more, VAGUE)
            self._refuse(TOO_HEAVY, refused)

    def _widen(self, chosen: Array, more: Floats, share: float) -> None:
        """Adds to these errors. More draws are wanted where that exceeds this share of a moment."""
        errors = self.errors[chosen]
        tolerable = np.maximum(errors, share * np.abs(self.moments[chosen]))
        self.wants_draws |= bool(np.any(more > tolerable))
        self.errors[chosen] = np.hypot(errors, more)

    def _terms(self) -> Variable:
        """A quantity whose mean is the correction to the moments."""
        centre, moments, is_open = (
            np.nan_to_num(each).reshape(self.x.shape)
            for each in (self.centre, self.moments, self.open)
        )
        deviation = self.x - centre
        terms = deviation if self.order == 1 else deviation * deviation - moments
        return terms if is_open.all() else where(is_open, terms, 0.0)

    def _look_for_rare_draws(self, suspect: Array) -> Array:
        """Returns the entries that importance sampling has estimated again."""
        simulation, terms = self.simulation, self._terms()
        key, watched = simulation.key.child(PILOT_STREAM), unseen.candidates(Analysis(self.x))
        width = sum(node.size for node in watched) + terms.size
        draws = min(simulation.draws, MOST_PILOT_DRAWS, tilting.MOST_PILOT_VALUES // width)
        tilt, tilted, seen = tilting.Tilt(terms, watched), np.zeros(terms.size, bool), None
        n = simulation.draws
        large = self.errors * max(LARGE_SDS * math.sqrt(n), LARGE_SHARE * n)
        negligible = np.where(self.open, NEGLIGIBLE * self.errors, np.inf)
        for reach in REACHES if tilt.is_possible else ():
            with suppress(tilting.UndefinedError):
                pilot = tilting.pilot(tilt, large, negligible, key, draws, reach)
                tilted, seen = self._use(pilot, suspect, self._tilted_draws(tilt.cost)), pilot.draws
                break
        if watched:
            if seen is None:
                drawn = sample_jointly(watched, max(draws, tilting.FEWEST_PILOT_DRAWS), key, 1, 0)
                seen = dict(zip(watched, drawn, strict=True))
            key = simulation.key.child(FORCED_STREAM)
            more = unseen.allowance(Analysis(terms), seen, self.chance, self.errors, key)
            self._widen(self.open, more[self.open], NEGLIGIBLE * VAGUE)
        return tilted

    def extend(self) -> bool:
        """Under "auto", raises the number of draws once, if more would meet such values."""
        simulation, chosen = self.simulation, self.simulation.settings
        is_free = chosen.method == "auto" and not simulation.stored
        if not (self.wants_draws and is_free and simulation.draws == chosen.draws):
            return False
        values = sum(node.size for node in ancestry((self.x,)))
        wanted = min(MOST_GROWTH * chosen.draws, MOST_PLAIN_VALUES // values)
        if wanted > chosen.draws:
            simulation.draws, simulation.kept = wanted, None
        return wanted > chosen.draws

    def _tilted_draws(self, cost: float) -> int:
        """A quantile costs as much as dozens of plain draws, so only a tolerance gets as many."""
        chosen, draws = self.simulation.settings, self.simulation.draws
        most = MOST_TILTED_VALUES * math.sqrt(draws / chosen.draws) / cost
        return max(min(draws, int(most)), FEWEST_TILTED_DRAWS) if chosen.tol is None else draws

    def _use(self, pilot: tilting.Pilot, suspect: Array, draws: int) -> Array:
        """Allows for the large terms, in whichever way leaves the smaller error.

        One adds their mean size to the error. The other makes this many tilted draws, and its
        entries are returned.
        """
        matters = self.open & (pilot.outlying > NEGLIGIBLE * self.errors)
        widened = np.hypot(self.errors, pilot.outlying)
        tilted_errors = pilot.spread / math.sqrt(draws)
        # Plain draws that met a huge value by luck have a true but needlessly wide error.
        needed = (matters & (tilted_errors < widened)) | (
            suspect & (tilted_errors < self.errors / 4)
        )
        if (needed := needed | (matters & pilot.out_of_reach)).any():
            self._run_tilted(pilot, needed, draws)
        self.errors = np.where(matters & ~needed, widened, self.errors)
        return np.asarray(needed)

    def _run_tilted(self, pilot: tilting.Pilot, needed: Array, draws: int) -> None:
        chosen = self.simulation.settings
        key = self.simulation.key.child(TILTED_STREAM)
        run = Simulation(pilot.weighted, chosen._replace(draws=draws, rng=key, tol=None))
        with tilting.evaluating():
            if chosen.tol is None and chosen.executor is None:
                run.collect()  # the look at its tail then need not make the draws again
            sums = power_sums(run)
        factor = None if run.is_independent else moment_inflation(run, sums, "mean").factor
        (corrections, errors), suspects = statistics(run, sums, "mean", factor)
        if not np.isfinite(corrections[needed]).all():
            raise tilting.UndefinedError
        self.moments = self.moments + np.where(needed, corrections, 0.0)
        self.errors = np.where(needed, errors, self.errors)
        self.chance[needed] *= 2 * self.simulation.draws / run.draws
        self._refuse(TOO_HEAVY, needed & pilot.out_of_reach)
        self._judge_tails(run, needed & self._among(suspects), False)
