"""Whether a moment exists, and whether plain draws can be trusted to estimate it.

The structure of the expression decides whether it exists, and the draws' own tail only where that
says nothing. One that exists but rests on rare draws is estimated again by importance sampling,
and what that cannot reach widens the error.
"""

import math

import numpy as np

from ..._kernels.statistics import reductions
from ..._typing import Array, Floats, Numbers
from ...graph import Variable
from ...graph.analysis import Analysis, own_smoothness
from ...graph.dependence import ancestry
from ...graph.expressions import where
from ...graph.operations import Smoothness
from ...graph.plan import sample_jointly
from ...graph.rewrite import push_indices
from ...graph.tails import Tails
from . import tails, tilting, unseen
from .simulation import Simulation
from .sums import UNSEEN_EVENTS, add_draws, no_sums

ADVICE = "use po.quantile or po.interval, or summarise the log"
INFINITE = f"some draws are infinite, so there is no {{}}; {ADVICE}"
NONEXISTENT = f"the quantity has too heavy a tail for a {{}}, which does not exist; {ADVICE}"
TOO_HEAVY = f"the draws show too heavy a tail for a {{}} with a standard error; {ADVICE}"

SMOOTH = Smoothness.SMOOTH
ANALYSIS_DRAWS = 30_000  # analysing an expression takes about as long as this many draws of it
MOST_ENTRIES_ANALYSED = 200  # one by one, in a batch where some tails are heavy
LIGHT = 6.0  # with moments up to this many times its order, a moment's estimate is near normal
# A term is large if it is this many sds out, and moves the mean by this share of its error.
LARGE_SDS, LARGE_SHARE = 6.0, 0.1
NEGLIGIBLE = 0.1  # the share of the error that large terms may add to the mean
REACHES = (20.0, 8.0)  # of the normal scores; the second serves if the first overflows
MOST_PILOT_DRAWS = 6000
MOST_TILTED_VALUES, FEWEST_TILTED_DRAWS = 2**20, 4000
PILOT_STREAM, TILTED_STREAM, FORCED_STREAM = 2**62, 2**62 + 1, 2**62 + 2


def _has_rough_step(x: Variable) -> bool:
    """Whether some step could give a rare value far from its usual ones.

    A function given to `apply` does not count, since it may be slow or undefined far out.
    """
    for node in ancestry((x,)):
        if node.is_stored:
            continue
        if node.is_random:
            is_rough = hasattr(node, "parts") or not node.is_continuous  # a mixture, or counts
        elif operation := node.operation:
            is_rough = operation.saturates or operation.smoothness is not SMOOTH
        else:
            is_rough = node.is_entrywise or own_smoothness(node) is Smoothness.KINKS
        if is_rough:
            return True
    return False


def needs_review(simulation: Simulation, suspects: list[int]) -> bool:
    """A smooth function is spared if its draws look tame, and are stored or are asked to be few."""
    x, settings = simulation.x, simulation.settings
    if suspects or x.is_stored:
        return bool(suspects)
    is_quick = settings.method == "monte-carlo" and simulation.draws < ANALYSIS_DRAWS
    return not (is_quick or simulation.is_only_stored) or _has_rough_step(x)


def _existence(x: Variable, order: int) -> tuple[Floats, Floats, bool]:
    """Each entry's tail index and `_infinite_moment`, and whether no tail is known to be long."""
    whole = Analysis(x).tails(x)
    classes = [whole]
    is_mixed = whole.tail_index <= order and not any(whole.diverges(order))
    if is_mixed and 1 < x.size <= MOST_ENTRIES_ANALYSED and whole.tail_index > 0:
        entries = [push_indices(x[index]) for index in np.ndindex(x.shape)]
        classes = list(map(Analysis(*entries).tails, entries))
    facts = [(each.tail_index, _infinite_moment(each, order)) for each in classes]
    indices, moments = np.broadcast_to(np.transpose(facts), (2, x.size))
    is_lognormal = whole.size.exps == 1 and whole.size.power < 1
    return (
        indices,
        moments,
        not (is_lognormal or np.any((indices > 0) & (indices <= LIGHT * order))),
    )


def _infinite_moment(classes: Tails, order: int) -> float:
    """Infinity with its sign, NaN if the moment is undefined, and 0 if it may be finite."""
    lower, upper = classes.diverges(order)
    if not (lower or upper):
        return 0.0
    if order == 2:
        return math.nan if all(classes.diverges(1)) else math.inf
    other = classes.lower if upper else classes.upper
    return math.nan if other.tail_index <= 1 else math.inf if upper else -math.inf


class Review:
    """Mends `found`, the values and errors that plain draws gave for a moment, in place.

    It works on terms whose mean is the correction to the moment, in units of the largest deviation
    drawn. `moments` and `errors` are in those units too, with a variance in place of an sd.
    """

    def __init__(
        self, simulation: Simulation, which: str, sums: Floats, found: Floats, factor: Numbers
    ) -> None:
        self.simulation, self.which, self.found = simulation, which, found
        self.x, self.order = simulation.plan.outputs[0], 1 if which == "mean" else 2
        self.failures: dict[str, Array] = {}
        self.is_finite = np.isfinite(sums).all(axis=1)
        self.centre, unit = sums[:, reductions.CENTRE], sums[:, reductions.UNIT]
        self.is_constant = unit == 0
        self.unit = np.where(self.is_constant, 1.0, unit)
        self.moments, self.errors = found / self.unit
        if which == "mean":
            self.moments = np.zeros(len(sums))
        elif which == "var":
            self.moments, self.errors = self.moments / self.unit, self.errors / self.unit
        else:
            self.moments, self.errors = (
                self.moments**2,
                self.errors * (2 * self.moments + self.errors),
            )
        effective = min(simulation.draws, simulation.effective_rows)
        # The probability of an event that could well have been missed.
        self.chance = np.full(len(sums), math.sqrt(UNSEEN_EVENTS) / effective)
        self.chance *= np.ravel(factor)

    def run(self, suspects: list[int]) -> None:
        """`suspects` are the entries in which one draw carries much of the variance."""
        indices, infinite, is_light = _existence(self.x, self.order)
        self.exists, self.open = indices > self.order, infinite == 0
        # "auto" promises the best answer, but Monte Carlo itself has none to give.
        is_answered = np.isinf(infinite) & (self.simulation.settings.method == "auto")
        self._refuse(NONEXISTENT, ~self.open & ~is_answered)
        self.found[0, is_answered], self.found[1, is_answered] = infinite[is_answered], 0.0
        self._refuse(INFINITE, self.open & ~self.is_finite)
        self.open &= np.isfinite(self.errors)
        before, suspect = np.array([self.moments, self.errors]), self._among(suspects)
        is_tame = is_light and not suspects and not self.is_constant.any()
        is_bare = self.x.is_stored
        if self.open.any() and not is_bare and (not is_tame or _has_rough_step(self.x)):
            suspect &= ~self._look_for_rare_draws(suspect)
        self._judge_tails(self.simulation, suspect, self.order == 2)
        changed = self.open & (before != [self.moments, self.errors]).any(axis=0)
        self.found[:, changed] = self._unscaled()[:, changed]

    def _unscaled(self) -> Floats:
        if self.which == "mean":
            return np.array([self.found[0] + self.unit * self.moments, self.unit * self.errors])
        variance = np.maximum(self.moments, 0.0)
        if self.which == "var":
            return np.asarray([variance, self.errors] * self.unit * self.unit)
        sd = np.sqrt(variance)
        return np.asarray([sd, self.errors / (np.sqrt(variance + self.errors) + sd)] * self.unit)

    def _among(self, entries: list[int]) -> Array:
        return np.asarray(np.isin(np.arange(self.x.size), entries) & self.open)

    def _refuse(self, cause: str, entries: Array) -> None:
        if entries.any():
            cause = cause.format("mean" if self.order == 1 else "variance")
            self.failures[cause] = entries | self.failures.get(cause, False)
            self.open = self.open & ~entries

    def _judge_tails(self, run: Simulation, suspect: Array, squares: bool) -> None:
        """Widens the error where the moment is known to exist. Elsewhere the draws decide."""
        if (unknown := suspect & self.open & ~self.exists).any():
            unknown[unknown.copy()] = tails.too_heavy(run, unknown, squares)
            self._refuse(TOO_HEAVY, unknown)
        if (hard := suspect & self.open & self.exists).any():
            unit = self.unit[hard] if run is self.simulation else 1.0
            more = tails.beyond_the_draws(run, hard, squares, unit)
            self.errors[hard] = np.hypot(self.errors[hard], more)

    def _terms(self) -> Variable:
        centre, unit, moments, is_open = (
            np.nan_to_num(each).reshape(self.x.shape)
            for each in (self.centre, self.unit, self.moments, self.open)
        )
        deviation = (self.x - centre) / unit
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
            try:
                pilot = tilting.pilot(tilt, large, negligible, key, draws, reach)
                # Plain draws that met a huge value by luck have a true but needlessly wide error.
                is_better = suspect & (pilot.spread < self.errors * math.sqrt(n) / 4)
                if (needed := is_better | (pilot.outlying > negligible)).any():
                    self._run_tilted(pilot, needed, tilt.cost)
                tilted, seen = needed, pilot.draws
                break
            except tilting.UndefinedError:
                continue
        if watched:
            if seen is None:
                drawn = sample_jointly(watched, max(draws, tilting.FEWEST_PILOT_DRAWS), key, 1, 0)
                seen = dict(zip(watched, drawn, strict=True))
            key = simulation.key.child(FORCED_STREAM)
            more = unseen.allowance(Analysis(terms), seen, self.chance, self.errors, key)
            self.errors = np.hypot(self.errors, more)
        return tilted

    def _run_tilted(self, pilot: tilting.Pilot, needed: Array, cost: float) -> None:
        chosen, draws = self.simulation.settings, self.simulation.draws
        if chosen.tol is None:  # a quantile costs as much as dozens of plain draws
            draws = min(
                max(draws, FEWEST_TILTED_DRAWS),
                max(int(MOST_TILTED_VALUES / cost), FEWEST_TILTED_DRAWS),
            )
        key = self.simulation.key.child(TILTED_STREAM)
        run = Simulation(pilot.weighted, chosen._replace(draws=draws, rng=key, tol=None))
        with tilting.evaluating():
            if chosen.tol is None and chosen.executor is None:
                run.collect()  # the look at its tail then need not make the draws again
            (corrections, errors), suspects, _ = add_draws(run, no_sums(len(needed)), 0, "mean")
        if not np.isfinite(corrections[needed]).all():
            raise tilting.UndefinedError
        self.moments = self.moments + np.where(needed, corrections, 0.0)
        self.errors = np.where(needed, errors, self.errors)
        self.chance[needed] *= 2 * self.simulation.draws / run.draws
        self._refuse(TOO_HEAVY, needed & pilot.out_of_reach)
        self._judge_tails(run, needed & self._among(suspects), False)
