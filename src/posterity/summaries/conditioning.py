"""Summaries of a quantity given that one event holds."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from .._typing import Array, Floats
from ..distributions import Distribution
from ..errors import ComputationError, holding_warnings
from ..estimate import Estimate
from ..graph import Draws, Kind, Variable, stack
from ..graph.analysis import Analysis
from ..graph.arrays import Indexed
from ..graph.batches import last_axis_first
from ..graph.dependence import ancestry, independent
from ..graph.expressions import Constant, where
from ..graph.identity import substitute
from ..graph.rewrite import push_indices, same
from ..graph.tails import bounded
from . import analytic
from .monte_carlo import tilting, unseen
from .monte_carlo.inflation import LEAST_EFFECTIVE, inflation
from .monte_carlo.moments import moment
from .monte_carlo.review import MOST_PILOT_DRAWS, PILOT_STREAM, REACHES
from .monte_carlo.simulation import Batch, Settings, Simulation
from .monte_carlo.sums import UNSEEN_EVENTS

ENOUGH_HITS = 1000  # the draws grow until so many meet the condition...
MOST_DRAWS = 10**7  # ...or until there are this many
RARE = 0.001  # a less likely condition is drawn by importance sampling
MOST_WEIGHT = 100.0  # above any that `tilting` gives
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


def without_condition(x: Variable, given: Variable) -> Variable | None:
    """A quantity distributed as x is given the event, if that takes no draws.

    Raises if the event is known to be impossible.
    """
    if interval := _as_interval(push_indices(given)):
        entry, *ends = interval
        source, place = (
            (entry.parents[0], entry.positions) if isinstance(entry, Indexed) else (entry, 0)
        )
        if isinstance(source, Distribution) and source.law and source.has_independent_entries:
            low, high = np.full(source.shape, -np.inf), np.full(source.shape, np.inf)
            low.flat[place], high.flat[place] = ends
            with suppress(ValueError):  # the interval is empty, or too narrow to truncate to
                return substitute(x, {source: source.truncate(low, high)})
    chance = None
    if not any(node.is_stored for node in ancestry((given,))):
        chance = analytic.probability(given, "auto", None)
    if chance is not None and chance.value == 0:
        raise ComputationError(IMPOSSIBLE)
    return x if chance is not None and independent(x, given) else None


def probability_ratio(event: Variable, given: Variable, chosen: Settings) -> Estimate | None:
    """P(event and given) / P(given), if neither takes draws."""
    both = analytic.probability(event & given, chosen.method, None)
    chance = both and analytic.probability(given, chosen.method, None)
    if both is None or chance is None:
        return None
    ratio = both / chance
    if chosen.tol is not None and np.any(ratio.error > chosen.tol):
        return None
    return ratio.within(0.0, 1.0)


def _enough_draws(weight: Variable, chosen: Settings) -> tuple[Settings, float, float]:
    """Settings under which the condition holds often, its probability, and the effective hits.

    `weight` is 0 where the condition fails, and its mean is that probability.
    """
    chosen = chosen._replace(tol=None)
    while True:
        run = Simulation(weight, chosen._replace(method="monte-carlo"))  # which adds no draws
        chance = moment(run, "mean")
        # For plain draws, this is the number that met the condition.
        hits = chance.value and 1 / ((chance.error / chance.value) ** 2 + 1 / run.draws)
        is_last = chosen.draws >= MOST_DRAWS or (run.stored and not run.resamples)
        # A chain's errors allow for its few visits by themselves, so there each hit counts.
        count = max(hits, chance.value * run.draws * (run.is_serial and is_last))
        if count >= (min(LEAST_EFFECTIVE, run.draws / 2) if is_last else ENOUGH_HITS):
            return chosen, chance.value, hits
        if is_last:
            raise ComputationError(
                f"the condition `given` held in about {count:.0f} of {run.draws:,} draws, "
                "too few for an answer; it is impossible, or needs more draws or a wider event"
            )
        growth = min(math.ceil(1.2 * ENOUGH_HITS / (hits or 1)), 10)
        chosen = chosen._replace(draws=min(chosen.draws * growth, MOST_DRAWS))


def moment_given(x: Variable, given: Variable, which: str, chosen: Settings) -> Estimate:
    """A rough value from a few hits, plus the mean deviation from it where the event holds.

    That is a plain mean over P(given), so heavy tails, chains and rare values get their usual care.
    """
    is_event, weight = x.kind is Kind.EVENT, where(given, 1.0, 0.0)
    # Tilted draws have a bounded reach, which would hide that a moment may not exist.
    if not 0 < Analysis(x).tails(x).tail_index <= (1 if which == "mean" else 2):
        x, weight = _tilted(x, given, chosen)
    plain, chance, hits = _enough_draws(weight, chosen)

    few = Settings(math.ceil(plain.draws * min(ENOUGH_HITS / hits, 1)), plain.rng, plain.workers)

    def average(terms: Variable, tol: float | None) -> Estimate:
        seen = _draws_that_hit(terms, weight, few)[1]
        with np.errstate(all="ignore"):
            guess = (seen[:-1] @ seen[-1] / seen[-1].sum()).reshape(terms.shape)
        guess = np.nan_to_num(guess, posinf=0.0, neginf=0.0)
        if which == "std" and tol and np.any(guess > 0):
            tol *= 2 * math.sqrt(np.min(guess, where=guess > 0, initial=np.inf))
        deviations = where(weight > 0, (terms - guess) * (weight / chance), 0.0)
        mean = moment(Simulation(deviations, plain._replace(tol=tol)), "mean")
        if tol and mean.evaluations > plain.draws:  # P(given) must be as precise
            mean *= chance / _enough_draws(weight, plain._replace(draws=mean.evaluations))[1]
        return replace(mean, value=mean.value + guess)

    if which != "mean":
        with holding_warnings():  # the variance gives them again
            x = (x - np.nan_to_num(average(x, None).value, posinf=0.0, neginf=0.0)) ** 2
    found = average(x, chosen.tol)
    # An error that is estimated from few hits is itself uncertain, as in Student's t.
    error = found.error * (1 + 2 / hits)
    if is_event:
        error = np.hypot(error, math.sqrt(UNSEEN_EVENTS) / hits)
    low = -math.inf if which == "mean" and not is_event else 0.0
    found = replace(found, error=error).within(low, 1.0 if is_event else math.inf)
    return found.square_root() if which == "std" else found


@np.errstate(all="ignore")
def _tilted(x: Variable, given: Variable, chosen: Settings) -> tuple[Variable, Variable]:
    """x and its weight, drawn so that a rare condition holds often. It is 0 where that fails."""
    weight = where(given, 1.0, 0.0)
    pilot = Simulation(given, Settings(10 * ENOUGH_HITS, chosen.rng, chosen.workers))
    analysis, none = Analysis(weight), np.zeros(1)
    tilt = tilting.Tilt(weight, unseen.candidates(analysis))
    for reach in REACHES if tilt.is_possible and pilot.collect().mean() < RARE else ():
        with suppress(tilting.UndefinedError):
            key = pilot.key.child(PILOT_STREAM)
            adapted = tilting.pilot(tilt, none, none, key, MOST_PILOT_DRAWS, reach).weighted
            (scores,) = (node for node in ancestry((adapted,)) if isinstance(node, tilting.Scores))
            new = {node: node for node in analysis.nodes} | tilt.nodes(scores)
            # The weights are bounded, so the weighted draws have every moment that plain ones have.
            for source in tilt.sources:
                new[source].tail_bound = analysis.tails(source).bounds()
            ratio = scores[-1]
            ratio.tail_bound = bounded(0.0, MOST_WEIGHT)
            return substitute(x, new), new[weight] * ratio
    return x, weight


def _hits(batches: Iterable[Batch]) -> Floats:
    """Of draws of x stacked on their weight, those that have any, with it as the last row."""
    kept = []
    for draws, weights, _ in batches:
        weight = draws[-1] if weights is None else draws[-1] * weights
        kept.append(np.vstack([draws[: len(draws) // 2, weight > 0], weight[weight > 0]]))
    return np.hstack(kept)


def _draws_that_hit(x: Variable, weight: Variable, chosen: Settings) -> tuple[Simulation, Floats]:
    run = Simulation(stack([where(weight > 0, x, 0.0), weight]), chosen)
    return run, np.hstack(list(run.run(_hits, 0, run.draws)))


def _sides_of_median(median: Floats, draws: Array) -> Array:
    x, weight = np.split(draws, 2)
    return np.asarray(np.tile(np.sign(x - median) * weight, (2, 1)))


def draws_given(x: Variable, given: Variable, chosen: Settings) -> Draws:
    """The draws of x in which the event held, in their order and with their weights."""
    x, weight = _tilted(x, given, chosen)
    run, found = _draws_that_hit(x, weight, _enough_draws(weight, chosen)[0])
    if run.resamples:  # Rows of a fit recur, so only as many are kept as pass for independent.
        sides = partial(_sides_of_median, np.median(found[:-1], axis=1, keepdims=True))
        excess = inflation(run, sides, 1).factor.max() - 1
        found = found[:, : math.ceil(found.shape[1] / (1 + 4 * excess))]
    values, weights = last_axis_first(found[:-1].reshape(*x.shape, -1)), found[-1]
    draws = Draws.of_fit(
        values.astype(bool) if x.kind is Kind.EVENT else values,
        weights if np.ptp(weights) else None,
        run.method,
        is_chain=run.is_serial and not run.resamples,
    )
    draws.kind = x.kind
    return draws
