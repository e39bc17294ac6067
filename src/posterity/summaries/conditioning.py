"""Summaries of a quantity given that one event holds."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels.statistics.reductions import UNSEEN_EVENTS
from .._typing import Array, Floats
from ..distributions import Distribution
from ..errors import ComputationError, holding_warnings
from ..estimate import Estimate
from ..graph import Block, Draws, Kind, Variable
from ..graph.analysis import tails_of
from ..graph.arrays import Indexed
from ..graph.batches import last_axis_first
from ..graph.dependence import independent
from ..graph.expressions import Constant, where
from ..graph.passes import rebuild
from ..graph.rewrite import push_indices, same
from . import analytic
from .monte_carlo.inflation import LEAST_EFFECTIVE, moment_inflation
from .monte_carlo.moments import moment, possible
from .monte_carlo.pieces import Batch
from .monte_carlo.simulation import Settings, Simulation
from .monte_carlo.tilting import Scores, Tilt
from .monte_carlo.unseen import MOST_PILOT_DRAWS, Watch, known_probability

ENOUGH_HITS = 1000  # the draws grow until so many meet the condition...
MOST_DRAWS = 10**7  # ...or until there are this many
RARE = 0.001  # a less likely condition is drawn by importance sampling
IMPOSSIBLE = (
    "the condition `given` has probability 0. To condition on the value of a continuous quantity, "
    "give an interval around it, or fit a po.Model with that value as its data"
)


def _as_interval(event: Variable) -> tuple[Variable, float, float] | None:
    """The quantity and the closed interval that an event confines it to, if it does just that."""
    function = event.operation.function if event.operation else None
    if function is np.logical_and:
        first, second = map(_as_interval, event.parents)
        if first and second and same(first[0], second[0]):
            return first[0], max(first[1], second[1]), min(first[2], second[2])
    elif function and event.is_comparison:
        below, equal, above = (function(side, 0.0) for side in (-1.0, 0.0, 1.0))
        x, end = event.parents
        if isinstance(x, Constant):
            x, end, below, above = end, x, above, below
        if isinstance(end, Constant) and not (below and above):
            at = float(end.value)
            low, high = (at, at) if equal else np.nextafter(at, [np.inf, -np.inf])
            return x, -math.inf if below else low, math.inf if above else high
    return None


class WithWeight(Variable):
    """The flat entries of x, followed by a scalar weight."""

    def __init__(self, x: Variable, weight: Variable) -> None:
        self.parents, self.shape = (x, weight), (x.size + 1,)

    def draw_block(self, block: Block, *parents: Array) -> Array:
        joined = np.empty((*self.shape, block.size))
        joined[:-1].reshape(*self.parents[0].shape, -1)[...], joined[-1] = parents
        return joined


class Sampling(NamedTuple):
    """A way to draw under which a condition holds often."""

    weight: Variable  # it is 0 where the condition fails
    settings: Settings
    chance: float  # the condition's probability, which is the mean of the weight
    hits: float  # the effective number of draws that meet the condition

    @classmethod
    def of(cls, weight: Variable, chosen: Settings) -> Sampling:
        """Raises the draws until enough of them have some weight."""
        run = Simulation(weight, chosen._replace(tol=None, method="monte-carlo"))
        while True:
            chance = moment(run, "mean")
            # For plain draws, this is the number that met the condition.
            hits = chance.value and 1 / ((chance.error / chance.value) ** 2 + 1 / run.draws)
            is_last = run.draws >= MOST_DRAWS or (run.is_stored and not run.resamples)
            # A chain's errors allow for its few visits by themselves, so there each hit counts.
            count = max(hits, chance.value * run.draws * (run.is_serial and is_last))
            if count >= (min(LEAST_EFFECTIVE, run.draws / 2) if is_last else ENOUGH_HITS):
                return cls(weight, chosen._replace(draws=run.draws, tol=None), chance.value, hits)
            if is_last:
                raise ComputationError(
                    f"the condition `given` held in about {count:.0f} of {run.draws:,} draws, "
                    "too few for an answer; it is impossible, or needs more draws or a wider event"
                )
            growth = min(math.ceil(1.2 * ENOUGH_HITS / (hits or 1)), 10)
            run.draws = min(run.draws * growth, MOST_DRAWS)

    def run_of(self, x: Variable, chosen: Settings) -> Simulation:
        """Draws of x where the condition holds, and of 0 elsewhere, with the weight."""
        return Simulation(WithWeight(where(self.weight > 0, x, 0.0), self.weight), chosen)

    def mean(self, terms: Variable, guess: Floats, tol: float | None) -> Estimate:
        """The guess, plus the mean deviation from it where the condition holds.

        That is a plain mean over its probability, so heavy tails, chains and rare values get their
        usual care.
        """
        deviations = where(self.weight > 0, (terms - guess) * (self.weight / self.chance), 0.0)
        mean = moment(Simulation(deviations, self.settings._replace(tol=tol)), "mean")
        if tol and mean.evaluations > (self.settings.draws or 0):  # the chance must be as precise
            longer = Sampling.of(self.weight, self.settings._replace(draws=mean.evaluations))
            mean *= self.chance / longer.chance
        return replace(mean, value=mean.value + guess)


def _with_weight(batches: Iterable[Batch]) -> Floats:
    """The draws whose last row, their weight, is positive; it takes in any of stored draws."""
    kept = []
    for draws, block in batches:
        kept.append(np.compress(has_weight := draws[-1] > 0, draws, axis=1))
        if block.weights is not None:
            kept[-1][-1] *= block.weights[has_weight]
    return np.hstack(kept)


def _rough_mean(values: Floats, weights: Floats, x: Variable) -> Floats:
    return np.nan_to_num(values @ weights / weights.sum(), posinf=0.0, neginf=0.0).reshape(x.shape)


class Hits(Simulation):
    """The draws of x that meet a condition, in their order and with their weights."""

    def __init__(self, x: Variable, sampling: Sampling, chosen: Settings) -> None:
        self.quantity, self.sampling = x, sampling
        self.whole = run = sampling.run_of(x, sampling.settings)
        found = np.hstack(list(run.map(_with_weight)))
        if run.resamples:  # rows of a fit recur, so only as many are kept as pass for independent
            sides = np.sign(x - np.median(found[:-1], axis=1).reshape(x.shape)) * sampling.weight
            sides = where(sampling.weight > 0, sides, 0.0)
            excess = moment_inflation(Simulation(sides, run.settings), "mean")[0].max() - 1
            found = found[:, : math.ceil(found.shape[1] / (1 + 4 * excess))]
        values, weights = last_axis_first(found[:-1].reshape(*x.shape, -1)), found[-1]
        draws = Draws.of_fit(
            values.astype(bool) if x.kind is Kind.EVENT else values,
            weights if np.ptp(weights) else None,
            run.method,
            is_chain=run.is_serial and not run.resamples,
        )
        draws.kind = x.kind
        super().__init__(draws, chosen)

    def grown(self, errors: Floats, tol: float, is_probability: bool) -> Simulation:
        longer = self.sampling.settings._replace(draws=self.whole.grown(errors, tol, False).draws)
        return Hits(self.quantity, self.sampling._replace(settings=longer), self.settings)


class Condition:
    """An event to condition on. The questions that are given it share what is found about it."""

    def __init__(self, event: Variable, chosen: Settings) -> None:
        self.event, self.settings = event, chosen

    @cached_property
    def entries(self) -> list[Condition]:
        """A condition for each entry of a batch of events."""
        places = map(np.asarray, range(self.event.size))
        return [Condition(Indexed(self.event, place), self.settings) for place in places]

    @cached_property
    def _chance(self) -> Estimate | None:
        return known_probability(self.event)

    def remove_from(self, x: Variable) -> Variable | None:
        """A quantity distributed as x is given the event, if that takes no draws.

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
        if self._chance is not None and self._chance.value == 0:
            raise ComputationError(IMPOSSIBLE)
        return x if self._chance is not None and independent(x, self.event) else None

    def probability(self, event: Variable, method: str, tol: float | None) -> Estimate | None:
        """P(event and given) / P(given), if neither takes draws."""
        both = self._chance and analytic.probability(event & self.event, method, None)
        chance = both and analytic.probability(self.event, method, None)
        if both is None or chance is None:
            return None
        ratio = both / chance
        return None if tol and np.any(ratio.error > tol) else ratio.within(0.0, 1.0)

    @cached_property
    def _plain(self) -> Sampling:
        return Sampling.of(where(self.event, 1.0, 0.0), self.settings)

    @cached_property
    def _tilted(self) -> tuple[Tilt, Scores, Sampling] | None:
        """Importance sampling, if the event is rare and rests on distributions that can move."""
        few = Settings(10 * ENOUGH_HITS, self.settings.rng, self.settings.workers)
        if (run := Simulation(self.event, few)).collect().mean() >= RARE:
            return None
        weight, none = where(self.event, 1.0, 0.0), np.zeros(1)
        tilt = Tilt(weight, Watch(weight))
        with np.errstate(all="ignore"):
            pilot = next(tilt.pilots(none, none, run.key, MOST_PILOT_DRAWS), None)
        return pilot and (tilt, pilot.scores, Sampling.of(pilot.weighted, self.settings))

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
        is_event = x.kind is Kind.EVENT
        # Tilted draws have a bounded range, which would hide that a moment may not exist.
        may_not_exist = 0 < tails_of(x).tail_index <= (1 if which == "mean" else 2)
        x, sampling = (x, self._plain) if may_not_exist else self._sampling(x)
        few = math.ceil((sampling.settings.draws or 0) * min(ENOUGH_HITS / sampling.hits, 1))
        run = sampling.run_of(x, Settings(few, self.settings.rng, self.settings.workers))
        seen = np.hstack(list(run.map(_with_weight)))
        guess = _rough_mean(seen[:-1], seen[-1], x)
        if which != "mean":
            with holding_warnings():  # the variance gives them again
                mean = np.nan_to_num(sampling.mean(x, guess, None).value, posinf=0.0, neginf=0.0)
            x = (x - mean) ** 2
            guess = _rough_mean((seen[:-1] - np.reshape(mean, (-1, 1))) ** 2, seen[-1], x)
        if which == "std" and tol and np.any(guess > 0):
            tol *= 2 * math.sqrt(np.min(guess, where=guess > 0, initial=np.inf))
        found = sampling.mean(x, guess, tol)
        # An error that is estimated from few hits is itself uncertain, as in Student's t.
        error = found.error * (1 + 2 / sampling.hits)
        if is_event:
            error = np.hypot(error, math.sqrt(UNSEEN_EVENTS) / sampling.hits)
        found = replace(found, error=error).within(*possible(is_event, which))
        return found.square_root() if which == "std" else found
