"""Summaries of a quantity given that one event holds."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels.random.stream import key_from
from .._kernels.statistics.reductions import UNSEEN_EVENTS
from .._typing import Floats, Numbers
from ..distributions import Distribution
from ..errors import ComputationError, holding_warnings
from ..estimate import Estimate
from ..graph import Draws, Kind, Variable, stack
from ..graph.analysis import tails_of
from ..graph.arrays import Indexed
from ..graph.dependence import independent
from ..graph.expressions import Constant, call_ufunc, sides_of, where
from ..graph.passes import ancestry, rebuild
from ..graph.rewrite import narrowed, push_indices, same
from ..graph.tables import Table
from . import analytic
from .monte_carlo.inflation import LEAST_EFFECTIVE, moment_inflation, plain_moment
from .monte_carlo.moments import moment, possible
from .monte_carlo.pieces import Batch
from .monte_carlo.review import is_tame
from .monte_carlo.scores import Scores
from .monte_carlo.simulation import DEFAULT_DRAWS, Settings, Simulation, default_draws
from .monte_carlo.tilting import GOOD_EFFICIENCY, Tilt
from .monte_carlo.unseen import MOST_PILOT_DRAWS, Watch, known_probability, well_sampled

ENOUGH_HITS = 1000  # the draws grow until so many meet the condition...
MOST_DRAWS = 10**7  # ...or until there are this many
PILOT_SHARE = 0.1  # of the draws, with which a pilot run starts
MOST_GUESSES = 3  # of a mean, each of which takes a run
RARE = 0.001  # a less likely condition may be drawn by importance sampling...
TILTED_SLOWDOWN = 10  # ...whose cheapest draws take as long as this many plain ones
COMMON = 0.01  # a batch of likelier conditions shares one run
IMPOSSIBLE = (
    "the condition `given` has probability 0. To condition on the value of a continuous quantity, "
    "give an interval around it, or fit a po.Model with that value as its data"
)


def _as_interval(event: Variable) -> tuple[Variable, float, float] | None:
    """The quantity and the closed interval that an event confines it to, if it does just that."""
    if event.function is np.logical_and:
        first, second = map(_as_interval, event.parents)
        if first and second and same(first[0], second[0]):
            return first[0], max(first[1], second[1]), min(first[2], second[2])
    elif event.is_comparison:
        x, end, below, equal, above = sides_of(event)
        if isinstance(end, Constant) and not (below and above):
            at = float(end.value)
            low, high = (at, at) if equal else np.nextafter(at, [np.inf, -np.inf])
            return x, -math.inf if below else low, math.inf if above else high
    return None


def _too_few(hits: float, draws: int) -> ComputationError:
    return ComputationError(
        f"the condition `given` held in about {hits:.0f} of {draws:,} draws, too few for an "
        "answer; it is impossible, or needs more draws or a wider event"
    )


class Sampling(NamedTuple):
    """A way to draw under which a condition, or each of a batch of them, holds often."""

    weight: Variable  # it is 0 where the condition fails
    settings: Settings
    draws: int
    pilot_draws: int  # those that gave the chance, and that give rough means
    chance: Numbers  # the condition's probability, which is the mean of the weight
    hits: Numbers  # the effective number of the `draws` that meet the condition

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, weight: Variable, chosen: Settings, most: int = MOST_DRAWS) -> Sampling:
        """Raises a pilot run's draws until enough of them have some weight."""
        draws = chosen.draws or default_draws(weight.size)
        run = Simulation(weight, chosen._replace(draws=math.ceil(draws * PILOT_SHARE) + 1))
        if run.resamples:  # a pilot's hits would not tell how far the tables limit the whole run's
            run.draws = draws
        elif run.is_stored:
            draws = most = run.draws

        def hits(factor: Floats | None) -> Floats:
            """For plain, independent draws, this is the number that met the condition."""
            chance, error = run.moments().estimates("mean", False, factor)
            return np.reshape(1 / (np.square(error / chance) + 1 / run.draws), weight.shape)

        while (count := hits(None).min()) < ENOUGH_HITS and run.draws < most:
            run.draws = min(math.ceil(run.draws * min(1.2 * ENOUGH_HITS / count, 10)), most)
        if not count >= min(LEAST_EFFECTIVE, run.draws / 2):
            raise _too_few(count, run.draws)
        draws, chance = max(draws, run.draws), run.moments().centres.reshape(weight.shape)
        effective = hits(moment_inflation(run, "mean")[0]) * draws / run.draws
        return cls(weight, chosen, draws, run.draws, chance, effective)

    def run_of(self, x: Variable, draws: int) -> Simulation:
        """Draws of x where the condition holds, and of 0 elsewhere."""
        masked = where(self.weight > 0, x, 0.0)
        return Simulation(masked, self.settings._replace(draws=draws))

    def rough_mean(self, x: Variable) -> Floats:
        """The mean of x where the condition holds, from the pilot's draws."""
        pair = self.run_of(stack([x * self.weight, self.weight]), self.pilot_draws)
        totals, weights = pair.moments().centres.reshape(2, *x.shape)
        return np.asarray(np.nan_to_num(totals / weights, posinf=0.0, neginf=0.0))

    def mean(
        self, x: Variable, tol: float | None, is_tame: bool, is_square: bool = False
    ) -> Estimate:
        """A rough value, plus the mean deviation from it where the condition holds.

        That is a plain mean over the condition's probability, so heavy tails, chains and rare
        values get their usual care, unless x `is_tame`. With `is_square`, the tolerance is for the
        root of the mean.
        """
        guess, weight = self.rough_mean(x), well_sampled(self.weight)
        if is_square and tol and np.any(guess > 0):
            tol *= 2 * math.sqrt(np.min(guess, where=guess > 0, initial=np.inf))
        for _ in range(MOST_GUESSES):
            deviations = where(well_sampled(weight > 0), (x - guess) * (weight / self.chance), 0.0)
            run = Simulation(deviations, self.settings._replace(draws=self.draws, tol=tol))
            found = run.answer(plain_moment, "mean") if is_tame else moment(run, "mean")
            # The chance is uncertain too, which matters if the guess is many errors out.
            from_chance = abs(found.value) / np.sqrt(self.hits * self.pilot_draws / self.draws)
            value, error = guess + found.value, np.hypot(found.error, from_chance)
            if not np.any(error > (tol or 1.1 * found.error)):
                break
            guess = np.nan_to_num(value)
        # An error that is estimated from few hits is itself uncertain, as in Student's t.
        hits = self.hits * found.evaluations / self.draws
        error = error * (1 + 2 / hits)
        if x.kind is Kind.EVENT:
            error = np.hypot(error, math.sqrt(UNSEEN_EVENTS) / hits)
        return replace(found, value=value, error=error)


def _with_weight(batches: Iterable[Batch]) -> Floats:
    """Of draws of x stacked on their weight, those that have any, with it as the last row."""
    kept = []
    for draws, block in batches:
        weight = draws[-1] if block.weights is None else draws[-1] * block.weights
        kept.append(np.compress(weight > 0, draws[: len(draws) // 2 + 1], axis=1))
        kept[-1][-1] = weight[weight > 0]
    return np.hstack(kept)


class Hits(Simulation):
    """The draws of x that meet a condition, in their order and with their weights."""

    def __init__(self, x: Variable, sampling: Sampling, chosen: Settings) -> None:
        self.quantity, self.sampling = x, sampling
        self.whole = run = sampling.run_of(stack([x, sampling.weight]), sampling.draws)
        found = np.hstack(list(run.map(_with_weight)))
        if run.resamples:  # rows of a fit recur, so only as many are kept as pass for independent
            medians = np.median(found[:-1], axis=1).reshape(x.shape)
            sides = call_ufunc(np.sign, x - medians) * sampling.weight
            factor = moment_inflation(sampling.run_of(sides, run.draws), "mean")[0]
            excess = 0.0 if factor is None else factor.max() - 1
            found = found[:, : math.ceil(found.shape[1] / (1 + 4 * excess))]
        weights = found[-1] if np.ptp(found[-1]) else None
        super().__init__(run.stored_as(x, found[:-1], weights), chosen)

    def grown(self, errors: Floats, tol: float, is_probability: bool) -> Simulation:
        longer = self.sampling._replace(draws=self.whole.grown(errors, tol, False).draws)
        return Hits(self.quantity, longer, self.settings)


class Condition:
    """An event to condition on. The questions that are given it share what is found about it."""

    row_share = 1.0  # of a table of stored draws, that `remove_from` has left

    def __init__(self, event: Variable, chosen: Settings) -> None:
        self.event, self.settings, self._entries = event, chosen, dict[int, Condition]()

    def entry(self, place: int) -> Condition:
        """That of one event in a batch."""
        draws = self.settings.draws or default_draws(self.event.size)
        own = Condition(Indexed(self.event, np.array(place)), self.settings._replace(draws=draws))
        return self._entries.setdefault(place, own)

    @cached_property
    def _chance(self) -> Estimate | None:
        return known_probability(self.event)

    def remove_from(self, x: Variable) -> Variable | None:
        """A quantity distributed as x is given the event, if that takes no new draws.

        Raises if the event is known to be impossible.
        """
        if interval := _as_interval(push_indices(self.event)):
            entry, *ends = interval
            source, place = (
                (entry.parents[0], entry.positions) if isinstance(entry, Indexed) else (entry, 0)
            )
            if isinstance(source, Distribution) and source.law and source.has_independent_entries:
                low, high = np.full(source.shape, -np.inf), np.full(source.shape, np.inf)
                low.flat[place], high.flat[place] = ends
                with suppress(ValueError):  # the interval is empty, or too narrow to truncate to
                    return rebuild([x], replacements={source: source.truncate(low, high)})[0]
        if self._chance is None:
            return self._on_rows_that_hold(x)
        if self._chance.value == 0:
            raise ComputationError(IMPOSSIBLE)
        return x if independent(x, self.event) else None

    def _on_rows_that_hold(self, x: Variable) -> Variable | None:
        """If the event rests on one table of stored draws alone, x on the rows where it holds."""
        is_drawn = any(node.is_random and not node.is_stored for node in ancestry((self.event,)))
        if is_drawn or any(node.is_deferred for node in ancestry((x,))):
            return None
        x, event = narrowed(x), narrowed(self.event)
        run = Simulation(event, self.settings)
        if not run.is_only_stored:
            return None
        (table,) = run.plan.tables
        rows = np.asarray(table.at(np.flatnonzero(run.collect())))
        if len(rows) < min(LEAST_EFFECTIVE, run.draws / 2):
            raise _too_few(len(rows), run.draws)
        own = [n for n in ancestry((x,)) if isinstance(n, Draws) and n.pairing == table.pairing]
        members = Table([*own, *table.members]).members  # which checks that their rows pair
        weights = next((each.weights for each in members if each.weights is not None), None)
        self.row_share = len(rows) / run.draws
        return rebuild([x], replacements={each: each.at_rows(rows, weights) for each in own})[0]

    def probability(self, event: Variable, method: str, tol: float | None) -> Estimate | None:
        """P(event and given) / P(given), if neither takes draws."""
        both = self._chance and analytic.probability(event & self.event, method, None)
        chance = both and analytic.probability(self.event, method, None)
        if both is None or chance is None:
            return None
        ratio = both / chance
        return None if tol and np.any(ratio.error > tol) else ratio.within(0.0, 1.0)

    @cached_property
    def least_share(self) -> float:
        """The share of a pilot run's draws in which the rarest entry of the event holds."""
        few = Settings(10 * ENOUGH_HITS, self.settings.rng, self.settings.workers)
        return float(Simulation(self.event, few).moments().centres.min())

    @cached_property
    def _plain(self) -> Sampling:
        return Sampling.of(where(self.event, 1.0, 0.0), self.settings)

    @cached_property
    @np.errstate(all="ignore")
    def _tilted(self) -> tuple[Tilt, Scores, Sampling] | None:
        """Importance sampling, if the event is rare and that makes it far less so."""
        if self.least_share >= RARE:
            return None
        weight, none = where(self.event, 1.0, 0.0), np.zeros(1)
        tilt = Tilt(weight, Watch(weight))
        pilots = tilt.pilots(none, none, key_from(self.settings.rng), MOST_PILOT_DRAWS)
        if (pilot := next(pilots, None)) is None:
            return None
        efficiency = 1 / (1 + (pilot.spread / pilot.outlying) ** 2)  # the share of effective hits
        to_beat = pilot.outlying * TILTED_SLOWDOWN * tilt.cost / tilt.width
        with suppress(ComputationError):
            is_poor = not efficiency > np.maximum(to_beat, GOOD_EFFICIENCY)
            if is_poor and self._plain.hits > ENOUGH_HITS / 4:
                return None
        with suppress(ComputationError):
            most = max(int(MOST_DRAWS / tilt.cost), DEFAULT_DRAWS)
            return tilt, pilot.scores, Sampling.of(pilot.weighted, self.settings, most)
        return None

    def _sampling(self, x: Variable) -> tuple[Variable, Sampling]:
        """x on the same random numbers as the weight, and how to draw them."""
        if self._tilted is None:
            return x, self._plain
        tilt, scores, sampling = self._tilted
        x, event = tilt.on_scores([x, tilt.x], scores)
        return x, sampling._replace(weight=event * scores.weights())

    def simulation(self, x: Variable, chosen: Settings) -> Simulation:
        return Hits(*self._sampling(x), chosen)

    @np.errstate(all="ignore")
    def moment(self, x: Variable, which: str, tol: float | None) -> Estimate:
        """The "mean", "var" or "std" of x, from draws."""
        order = 1 if which == "mean" else 2
        # Tilted draws have a bounded range, which would hide that a moment may not exist.
        may_not_exist, tame = 0 < tails_of(x).tail_index <= order, is_tame(x, order)
        x, sampling = (x, self._plain) if may_not_exist else self._sampling(x)
        limits = possible(x.kind is Kind.EVENT, which)
        if order == 2:
            with holding_warnings():  # the variance gives them again
                is_enough = tame and not tol  # a rough centre's bias is of second order
                centre = sampling.rough_mean(x) if is_enough else sampling.mean(x, None, tame)
            x = (x - np.nan_to_num(centre, posinf=0.0, neginf=0.0)) ** 2
        found = sampling.mean(x, tol, tame, is_square=which == "std").within(*limits)
        return found.square_root() if which == "std" else found
