"""Means, variances and probabilities, streamed through small accumulators."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ..._kernels import reductions
from ..._typing import Array, Floats
from ...errors import ComputationError
from ...estimate import Estimate
from ...variables import Kind, Variable
from ...variables.bounds import is_bounded
from .simulation import Batch, Simulation
from .tails import too_heavy

# Added to an event's count in its variance. Then one never seen still has an error, and intervals
# of 1.96 errors cover a rare event's probability at least 94% of the time.
UNSEEN_EVENTS = 3.0


def _no_sums(entries: int) -> Floats:
    return np.zeros((entries, reductions.SUMS_PER_ENTRY))


def _sums_of(entries: int, batches: Iterable[Batch]) -> Floats:
    sums = _no_sums(entries)
    for draws, weights, _ in batches:
        if weights is None and draws.dtype.kind == "b":
            reductions.add_events(sums, draws)
        else:
            reductions.add_draws(sums, draws, weights)
    return sums


def _statistics(simulation: Simulation, sums: Floats, which: str) -> tuple[Floats, list[int]]:
    kind = simulation.x._kind
    # Draws of np.maximum(x - y, 0) can all be 0 too, though its mean is not.
    unseen = 0.0 if kind is Kind.REAL and simulation.stored else UNSEEN_EVENTS
    # A tail heavy enough to refuse leaves one draw with more than this share of the variance.
    share = max(min(2 / math.sqrt(simulation.draws), 0.3), 0.005)
    if simulation.weights is not None:  # the furthest draw may also be the heaviest
        share /= simulation.weights.max() ** 2
    return reductions.statistics(sums, which, unseen, kind is Kind.EVENT and which == "mean", share)


def _draws_for_probability(draws: int, error: Any, tol: float) -> float:
    """Solves variance / n + UNSEEN_EVENTS / n**2 = tol**2."""
    variance = max(float(np.max(error)) ** 2 - UNSEEN_EVENTS / draws**2, 0.0) * draws
    half = variance / tol / tol / 2
    return float(half + np.hypot(half, np.sqrt(UNSEEN_EVENTS) / tol))


def draws_for(simulation: Simulation, which: str, error: Any, tol: float) -> float:
    if simulation.x._kind is Kind.EVENT and which == "mean" and np.isfinite(error).all():
        return _draws_for_probability(simulation.draws, error, tol)
    return simulation.draws_for(error, tol)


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
    return {
        f"some draws are infinite, so there is no {noun}; {advice}": infinite,
        f"the draws show too heavy a tail for a {noun} with a standard error; {advice}": heavy,
    }


def _possible(x: Variable, which: str) -> tuple[float, float]:
    return (
        (0.0, 1.0) if x._kind is Kind.EVENT else (-math.inf if which == "mean" else 0.0, math.inf)
    )


def moment(simulation: Simulation, which: str) -> Estimate:
    """The "mean", "var" or "std" of each entry."""
    x = simulation.x
    weights = simulation.weights
    if which != "mean" and (
        simulation.draws < 2 or (weights is not None and weights.max() > 1 - 1e-12)
    ):
        raise ComputationError("a variance needs at least two draws that carry weight")
    entries, done = x.size, 0
    sums, failures = _no_sums(entries), dict[str, Array]()
    while True:
        for part in simulation.run(partial(_sums_of, entries), range(done, simulation.draws)):
            reductions.add_sums(sums, part)
        done = simulation.draws
        found, suspects = _statistics(simulation, sums, which)
        if suspects and x._kind is not Kind.EVENT:
            for cause, failed in _failures(simulation, sums, which, suspects).items():
                failures[cause] = failed | failures.get(cause, False)
        for failed in failures.values():
            found[:, failed] = np.nan  # so that no tolerance waits for it
        estimate = simulation.estimate(found, _possible(x, which))
        if not simulation.extend(estimate, partial(draws_for, simulation, which)):
            break
    if failures:
        return estimate._refusing({cause: at.reshape(x.shape) for cause, at in failures.items()})
    return estimate


def running_mean(simulation: Simulation, counts: Array) -> Estimate:
    """The mean after each of these rising numbers of draws, on the last axis."""
    entries = simulation.x.size

    def history_of(batches: Iterable[Batch]) -> tuple[Floats, Floats]:
        own, parts = _no_sums(entries), []
        for draws, weights, rows in batches:
            stops = counts[slice(*counts.searchsorted([rows.start, rows.stop], "right"))]
            parts.append(reductions.add_draws(own, draws, weights, stops - rows.start))
        return own, np.concatenate(parts, axis=1)

    sums, history = _no_sums(entries), []
    for more, stages in simulation.run(history_of, range(simulation.draws)):
        by_entry = stages.reshape(-1, reductions.SUMS_PER_ENTRY)
        reductions.add_sums(by_entry, sums.repeat(stages.shape[1], axis=0))
        reductions.add_sums(sums, more)
        history.append(stages)
    by_entry = np.concatenate(history, axis=1).reshape(-1, reductions.SUMS_PER_ENTRY)
    if not np.isfinite(sums).all():
        raise ComputationError("some draws are infinite, so there is no running mean")
    found, _ = _statistics(simulation, by_entry, "mean")
    return simulation.estimate(
        found.reshape(2, entries, len(counts)), _possible(simulation.x, "mean")
    )
