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
from ..graph.batches import last_axis_first
from ..graph.dependence import independent
from ..graph.expressions import Constant, call_ufunc, where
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
COMMON = 0.01  # a batch of likelier conditions shares one run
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


class Sampling(NamedTuple):
    """A way to draw under which a condition, or each of a batch of them, holds often."""

    weight: Variable  # it is 0 where the condition fails
    settings: Settings
    draws: int
    chance: Numbers  # the condition's probability, which is the mean of the weight
    hits: Numbers  # the effective number of draws that meet the condition

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, weight: Variable, chosen: Settings) -> Sampling:
        """Raises the draws until enough of them have some weight."""
        run = Simulation(weight, chosen._replace(tol=None, method="monte-carlo"))
        while True:
            found = moment(run, "mean")
            chance = found.value
            # For plain draws, this is the number that met the condition.
            hits = 1 / (np.square(np.divide(found.error, chance)) + 1 / run.draws)
            is_last = run.draws >= MOST_DRAWS or (run.is_stored and not run.resamples)
            # A chain's errors allow for its few visits by themselves, so there each hit counts.
            count = np.min(np.fmax(hits, chance * run.draws * (run.is_serial and is_last)))
            if count >= (min(LEAST_EFFECTIVE, run.draws / 2) if is_last else ENOUGH_HITS):
                return cls(weight, chosen._replace(tol=None), run.draws, chance, hits)
            if is_last:
                raise ComputationError(
                    f"the condition `given` held in about {count:.0f} of {run.draws:,} draws, "
                    "too few for an answer; it is impossible, or needs more draws or a wider event"
                )
            growth = min(math.ceil(1.2 * ENOUGH_HITS / (count or 1)), 10)
            run.draws = min(run.draws * growth, MOST_DRAWS)

    def run_of(self, x: Variable, draws: int, tol: float | None = None) -> Simulation:
        """Draws of x where the condition holds, and of 0 elsewhere."""
        masked = where(self.weight > 0, x, 0.0)
        return Simulation(masked, self.settings._replace(draws=draws, tol=tol))

    def mean(self, terms: Variable, tol: float | None = None, is_square: bool = False) -> Estimate:
        """A rough value from a few hits, plus the mean deviation from it where the condition holds.

        That is a plain mean over its probability, so heavy tails, chains and rare values get their
        usual care. With `is_square`, the tolerance is for the root of the mean.
        """
        few = math.ceil(self.draws * min(ENOUGH_HITS / np.min(self.hits), 1))
        pair = self.run_of(stack([terms * self.weight, self.weight]), few)
        totals, weights = pair.moments().centres.reshape(2, *terms.shape)
        guess = np.nan_to_num(totals / weights, posinf=0.0, neginf=0.0)
        if is_square and tol and np.any(guess > 0):
            tol *= 2 * math.sqrt(np.min(guess, where=guess > 0, initial=np.inf))
        deviations = (terms - guess) * (self.weight / self.chance)
        mean = moment(self.run_of(deviations, self.draws, tol), "mean")
        if tol and mean.evaluations > self.draws:  # the chance must be as precise
            longer = Sampling.of(self.weight, self.settings._replace(draws=mean.evaluations))
            mean *= self.chance / longer.chance
        return replace(mean, value=mean.value + guess)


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
            excess = moment_inflation(sampling.run_of(sides, run.draws), "mean")[0].max() - 1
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
        longer = self.sampling._replace(draws=self.whole.grown(errors, tol, False).draws)
        return Hits(self.quantity, longer, self.settings)


class Condition:
    """An event to condition on. The questions that are given it share what is found about it."""

    def __init__(self, event: Variable, chosen: Settings) -> None:
        self.event, self.settings, self._entries = event, chosen, dict[int, Condition]()

    def entry(self, place: int) -> Condition:
        """That of one event in a batch."""
        own = Condition(Indexed(self.event, np.array(place)), self.settings)
        return self._entries.setdefault(place, own)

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
    def least_share(self) -> float:
        """The share of a pilot run's draws in which the rarest entry of the event holds."""
        few = Settings(10 * ENOUGH_HITS, self.settings.rng, self.settings.workers)
        return float(Simulation(self.event, few).moments().centres.min())

    @cached_property
    def _plain(self) -> Sampling:
        return Sampling.of(where(self.event, 1.0, 0.0), self.settings)

    @cached_property
    def _tilted(self) -> tuple[Tilt, Scores, Sampling] | None:
        """Importance sampling, if the event is rare and rests on distributions that can move."""
        if self.least_share >= RARE:
            return None
        weight, none = where(self.event, 1.0, 0.0), np.zeros(1)
        tilt = Tilt(weight, Watch(weight))
        with np.errstate(all="ignore"):
            pilot = next(
                tilt.pilots(none, none, key_from(self.settings.rng), MOST_PILOT_DRAWS), None
            )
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
        if which != "mean":
            with holding_warnings():  # the variance gives them again
                x = (x - np.nan_to_num(sampling.mean(x).value, posinf=0.0, neginf=0.0)) ** 2
        found = sampling.mean(x, tol, is_square=which == "std")
        # An error that is estimated from few hits is itself uncertain, as in Student's t.
        error = found.error * (1 + 2 / sampling.hits)
        if is_event:
            error = np.hypot(error, math.sqrt(UNSEEN_EVENTS) / sampling.hits)
        found = replace(found, error=error).within(*possible(is_event, which))
        return found.square_root() if which == "std" else found
