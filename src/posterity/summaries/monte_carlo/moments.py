"""Means, variances and probabilities, streamed through small accumulators."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ..._inputs import FINITE
from ..._kernels.statistics import reductions
from ..._typing import Array, Floats, Numbers
from ...errors import ComputationError, ignoring_underflow
from ...estimate import Estimate
from ...graph import Kind
from .review import Review, needs_review
from .simulation import Batch, Simulation, draws_for
from .sums import UNSEEN_EVENTS, moment_inflation, no_sums, power_sums, statistics


def draws_for_probability(draws: int, error: Numbers, tol: float) -> float:
    """Solves variance / n + UNSEEN_EVENTS / n**2 = tol**2."""
    if not FINITE.holds(error):
        return draws_for(draws, error, tol)
    variance = max(float(np.max(error)) ** 2 - UNSEEN_EVENTS / draws**2, 0.0) * draws
    half = variance / tol / tol / 2
    return half + math.hypot(half, math.sqrt(UNSEEN_EVENTS) / tol)


def _possible(is_event: bool, which: str) -> tuple[float, float]:
    return (0.0, 1.0) if is_event else (-math.inf if which == "mean" else 0.0, math.inf)


def moment(simulation: Simulation, which: str) -> Estimate:
    """The "mean", "var" or "std" of each entry."""
    is_event = simulation.x.kind is Kind.EVENT
    needs = draws_for_probability if is_event and which == "mean" else draws_for
    while True:
        sums, factor = power_sums(simulation), None
        failures: dict[str, Array] = {}
        if not simulation.is_independent:
            factor, failures = moment_inflation(simulation, sums, which)
        found, suspects = statistics(simulation, sums, which, factor)
        if not is_event and needs_review(simulation, which, suspects):
            with np.errstate(all="ignore"):
                review = Review(simulation, which, found, 1.0 if factor is None else factor)
                review.run(suspects)
            if review.extend():
                continue
            failures = review.failures | failures
        for failed in failures.values():
            found[:, failed] = np.nan  # so that no tolerance waits for it
        estimate = simulation.estimate(found, _possible(is_event, which))
        if not simulation.extend(estimate, needs):
            return simulation.refusing(estimate, failures)


@ignoring_underflow
def _widen_trace(
    errors: Floats, shares: Floats, simulation: Simulation, sums: Floats, factor: Floats
) -> None:
    """Allows for the order of stored draws, in errors after these shares of the whole run."""
    last = statistics(simulation, sums, "mean", factor)[0][1, :, np.newaxis]
    if simulation.resamples:  # the tables' own part of the variance does not fall with the picks
        np.hypot(errors, last * np.sqrt(1 - 1 / factor), out=errors)
    else:  # the start of a chain does not show its spread, so the whole run's is used
        errors[:] = last / np.sqrt(shares)


def running_mean(simulation: Simulation, counts: Array) -> Estimate:
    """The mean after each of these rising numbers of draws, on the last axis."""
    entries, is_event = simulation.x.size, simulation.x.kind is Kind.EVENT

    def history_of(batches: Iterable[Batch]) -> tuple[Floats, list[Floats]]:
        own = no_sums(entries)
        return own, [reductions.add_draws(own, *batch, counts) for batch in batches]

    sums, history = no_sums(entries), []
    for more, stages in simulation.run(history_of, 0, simulation.draws):
        for stage in stages:
            reductions.add_sums(stage, sums)
        reductions.add_sums(sums, more)
        history += stages
    if not FINITE.holds(sums):
        raise ComputationError("some draws are infinite, so there is no running mean")
    found, _ = statistics(simulation, np.concatenate(history), "mean")
    by_entry = found.reshape(2, len(counts), entries).transpose(0, 2, 1)
    if not simulation.is_independent:
        factor, too_short = moment_inflation(simulation, sums, "mean")
        _widen_trace(by_entry[1], counts / counts[-1], simulation, sums, factor)
        for failed in too_short.values():
            by_entry[1, failed] = math.inf
    return simulation.estimate(by_entry, _possible(is_event, "mean"))
