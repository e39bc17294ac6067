"""Means, variances and probabilities, streamed through small accumulators."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from ..._inputs import FINITE
from ..._kernels.statistics import reductions
from ..._typing import Array, Floats, Numbers
from ...errors import ComputationError, ignoring_underflow
from ...estimate import Estimate
from ...graph import Draws, Kind
from ...graph.bounds import is_bounded
from .inflation import Inflation, inflation
from .simulation import Batch, Simulation, draws_for
from .tails import too_heavy

# Added to an event's count in its variance. Then one never seen still has an error, and intervals
# of 1.96 errors cover a rare event's probability at least 94% of the time.
UNSEEN_EVENTS = 3.0


def _no_sums(entries: int) -> Floats:
    return np.zeros((entries, reductions.SUMS_PER_ENTRY))


def _sums_of(entries: int, batches: Iterable[Batch]) -> Floats:
    sums = _no_sums(entries)
    for draws, weights, _ in batches:
        reductions.add_draws(sums, draws, weights)
    return sums


def _deviations(centre: Floats, unit: Floats, order: int, draws: Array) -> Array:
    d = (draws - centre) / unit
    return d if order == 1 else np.stack([d, d * d], axis=1)


def _inflation(simulation: Simulation, sums: Floats, which: str) -> Inflation:
    centre, unit = sums[:, [reductions.CENTRE]], sums[:, [reductions.UNIT]]
    order = 1 if which == "mean" else 2  # a chain too short for a mean is so for a variance too
    factor, failures = inflation(simulation, partial(_deviations, centre, unit, order), order)
    return Inflation(factor[:, -1:].copy(), failures)


def _statistics(
    simulation: Simulation, sums: Floats, which: str, factor: Floats | None = None
) -> tuple[Floats, list[int]]:
    """Values and errors as (2, entries), and the entries whose tails need a closer look."""
    is_probability = which == "mean" and simulation.x.kind is Kind.EVENT
    # A tail heavy enough to refuse leaves one draw with more than this share of the variance.
    share = max(min(2 / math.sqrt(simulation.draws), 0.3), 0.005)
    return reductions.statistics(sums, which, UNSEEN_EVENTS, is_probability, share, factor)


def draws_for_probability(draws: int, error: Numbers, tol: float) -> float:
    """Solves variance / n + UNSEEN_EVENTS / n**2 = tol**2."""
    if not FINITE.holds(error):
        return draws_for(draws, error, tol)
    variance = max(float(np.max(error)) ** 2 - UNSEEN_EVENTS / draws**2, 0.0) * draws
    half = variance / tol / tol / 2
    return half + math.hypot(half, math.sqrt(UNSEEN_EVENTS) / tol)


def _failures(
    simulation: Simulation, sums: Floats, which: str, suspects: list[int]
) -> dict[str, Array]:
    infinite, heavy = np.zeros((2, len(sums)), bool)
    infinite[suspects] = ~np.isfinite(sums[suspects]).all(axis=1)
    heavy[suspects] = ~infinite[suspects] & (not is_bounded(simulation.x))
    with np.errstate(all="ignore"):
        if heavy.any():
            heavy[heavy.copy()] = too_heavy(simulation, heavy.copy(), which != "mean")
    noun = "mean" if which == "mean" else "variance"
    advice = "use po.quantile or po.interval, or summarise the log"
    causes = {
        f"some draws are infinite, so there is no {noun}; {advice}": infinite,
        f"the draws show too heavy a tail for a {noun} with a standard error; {advice}": heavy,
    }
    return {cause: failed for cause, failed in causes.items() if np.count_nonzero(failed)}


def _possible(is_event: bool, which: str) -> tuple[float, float]:
    return (0.0, 1.0) if is_event else (-math.inf if which == "mean" else 0.0, math.inf)


def moment(simulation: Simulation, which: str) -> Estimate:
    """The "mean", "var" or "std" of each entry."""
    x = simulation.x
    entries, done, is_event = x.size, 0, x.kind is Kind.EVENT
    is_probability = is_event and which == "mean"
    failures: dict[str, Array] = {}
    sums = _no_sums(entries)
    while True:
        if isinstance(x, Draws) and x.hits is not None and x.weights is None:
            reductions.add_counts(sums, x.hits, simulation.draws)
        else:
            for part in simulation.run(partial(_sums_of, entries), done, simulation.draws):
                reductions.add_sums(sums, part)
        done, factor = simulation.draws, None
        if not simulation.is_independent:
            factor, too_short = _inflation(simulation, sums, which)
            failures |= too_short
        found, suspects = _statistics(simulation, sums, which, factor)
        if suspects and not is_event:
            for cause, failed in _failures(simulation, sums, which, suspects).items():
                failures[cause] = failed | failures.get(cause, False)
        for failed in failures.values():
            found[:, failed] = np.nan  # so that no tolerance waits for it
        estimate = simulation.estimate(found, _possible(is_event, which))
        if not simulation.extend(estimate, draws_for_probability if is_probability else draws_for):
            return simulation.refusing(estimate, failures)


@ignoring_underflow
def _widen_trace(
    errors: Floats, shares: Floats, simulation: Simulation, sums: Floats, factor: Floats
) -> None:
    """Allows for the order of stored draws, in errors after these shares of the whole run."""
    last = _statistics(simulation, sums, "mean", factor)[0][1, :, np.newaxis]
    if simulation.resamples:  # the tables' own part of the variance does not fall with the picks
        np.hypot(errors, last * np.sqrt(1 - 1 / factor), out=errors)
    else:  # the start of a chain does not show its spread, so the whole run's is used
        errors[:] = last / np.sqrt(shares)


def running_mean(simulation: Simulation, counts: Array) -> Estimate:
    """The mean after each of these rising numbers of draws, on the last axis."""
    entries, is_event = simulation.x.size, simulation.x.kind is Kind.EVENT

    def history_of(batches: Iterable[Batch]) -> tuple[Floats, list[Floats]]:
        own = _no_sums(entries)
        return own, [reductions.add_draws(own, *batch, counts) for batch in batches]

    sums, history = _no_sums(entries), []
    for more, stages in simulation.run(history_of, 0, simulation.draws):
        for stage in stages:
            reductions.add_sums(stage, sums)
        reductions.add_sums(sums, more)
        history += stages
    if not FINITE.holds(sums):
        raise ComputationError("some draws are infinite, so there is no running mean")
    found, _ = _statistics(simulation, np.concatenate(history), "mean")
    by_entry = found.reshape(2, len(counts), entries).transpose(0, 2, 1)
    if not simulation.is_independent:
        factor, too_short = _inflation(simulation, sums, "mean")
        _widen_trace(by_entry[1], counts / counts[-1], simulation, sums, factor)
        for failed in too_short.values():
            by_entry[1, failed] = math.inf
    return simulation.estimate(by_entry, _possible(is_event, "mean"))
