"""Means, variances and probabilities, streamed through small accumulators."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._kernels import reductions
from ..._typing import Array, Floats
from ...estimate import Estimate
from ...variables import Kind
from .simulation import Batch, Simulation
from .tails import too_heavy

# Added to an event's count in its variance. Then one never seen still has an error, and intervals
# of 1.96 errors cover a rare event's probability at least 94% of the time.
UNSEEN_EVENTS = 3.0
# The tail is examined only if a single draw could carry this much of the squared error.
SUSPICIOUS_SHARE = 0.01


class PowerSums:
    """Sums of powers of each entry's draws about their mean; see `reductions.pyx`."""

    def __init__(self, entries: int) -> None:
        self.table = np.zeros((entries, reductions.SUMS_PER_ENTRY))

    @classmethod
    def of(cls, entries: int, batches: Iterator[Batch]) -> PowerSums:
        sums = cls(entries)
        hits: Any = 0
        seen = 0
        for draws, weights, _ in batches:
            if draws.dtype == np.bool_ and weights is None:  # counting is far quicker
                hits += np.count_nonzero(draws, axis=1 if entries > 1 else None)
                seen += draws.shape[1]
            else:
                reductions.add_draws(sums.table, draws, weights)
        if seen:
            p = hits / seen
            powers = [hits * (1 - p) ** k + (seen - hits) * (-p) ** k for k in range(5)]
            sums.table.T[:] = np.reshape(
                np.broadcast_arrays(p, 1.0, *powers[:3], *powers), (10, -1)
            )
        return sums

    def add(self, more: PowerSums) -> None:
        reductions.add_sums(self.table, more.table)

    def statistic(self, which: str, kind: Kind) -> tuple[Floats, Floats, Floats]:
        """Each entry's value, its standard error, and the most of that one draw could carry."""
        centre, unit, weight, first, second, *squared = self.table.T
        offset, effective = first / weight, weight * weight / squared[0]
        unbiased = effective / (effective - 1)
        variance = np.maximum(second / weight - offset * offset, 0.0)
        if which == "mean":
            value, spread = centre + unit * offset, squared[2]
            error = unit * np.sqrt(spread * unbiased) / weight
        else:
            spread = np.maximum(
                squared[4] - 2 * variance * squared[2] + variance**2 * squared[0], 0
            )
            # The second term is all there is for a fair coin, whose squared deviations are equal.
            error = unbiased * np.sqrt(spread / weight**2 + 2 * (variance / effective) ** 2)
            value = variance * unbiased
            if which == "std":
                value = np.sqrt(value)
                value, error = unit * value, unit * np.where(error > 0, error / (2 * value), 0.0)
            else:
                value, error = unit * (unit * value), unit * (unit * error)
        unseen = np.sqrt(UNSEEN_EVENTS) / effective
        unseen = np.sqrt(unseen) if which == "std" else unseen
        if kind is Kind.EVENT and which == "mean":
            error = np.hypot(error, unseen)
        elif kind is not Kind.REAL:
            error = np.where(variance == 0, unseen, error)
        return value, np.where(effective > 1, error, np.inf), np.where(spread > 0, 1 / spread, 0.0)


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
    simulation: Simulation, sums: PowerSums, which: str, share: Floats
) -> dict[str, Array]:
    centre = sums.table[:, 0]
    infinite = ~np.isfinite(sums.table).all(axis=1)
    heavy = np.zeros_like(infinite)
    if simulation.x._kind is not Kind.EVENT:
        # Under weights, the sums do not show what one draw carries.
        suspects = ~infinite & ((share > SUSPICIOUS_SHARE) | (simulation.plan.weights is not None))
        if suspects.any():
            heavy[suspects] = too_heavy(simulation, suspects, centre[suspects], which != "mean")
    noun = "mean" if which == "mean" else "variance"
    advice = "use po.quantile or po.interval, or summarise the log"
    return {
        f"some draws are infinite, so there is no {noun}; {advice}": infinite,
        f"the draws show too heavy a tail for a {noun} with a standard error; {advice}": heavy,
    }


def moment(simulation: Simulation, which: str) -> Estimate:
    """The "mean", "var" or "std" of each entry."""
    x = simulation.x
    sums, done = PowerSums(x.size), 0
    possible = (
        (0.0, 1.0) if x._kind is Kind.EVENT else (-np.inf if which == "mean" else 0.0, np.inf)
    )
    failures: dict[str, Array] = {}
    while True:
        for part in simulation.run(partial(PowerSums.of, x.size), range(done, simulation.draws)):
            sums.add(part)
        done = simulation.draws
        with np.errstate(all="ignore"):
            value, error, share = sums.statistic(which, x._kind)
            for cause, failed in _failures(simulation, sums, which, share).items():
                failures[cause] = failed = failed | failures.get(cause, False)
                error[failed] = np.nan  # so that no tolerance waits for it
        estimate = simulation.estimate(value, error, _possible=possible)
        if not simulation.extend(estimate, partial(draws_for, simulation, which)):
            return estimate._refusing(
                {cause: at.reshape(x.shape) for cause, at in failures.items()}
            )


def running_mean(simulation: Simulation, counts: Array) -> Estimate:
    """The mean after each of these rising numbers of draws, on the last axis."""
    x = simulation.x

    def split_at_counts(batches: Iterator[Batch]) -> list[tuple[int, PowerSums]]:
        parts = []
        for draws, weights, rows in batches:
            ends = [*counts[(rows.start < counts) & (counts < rows.stop)], rows.stop]
            for start, stop in zip([rows.start, *ends], ends, strict=False):
                part = slice(start - rows.start, stop - rows.start)
                batch = Batch(draws[:, part], None if weights is None else weights[part], rows)
                parts.append((stop, PowerSums.of(x.size, iter([batch]))))
        return parts

    sums, wanted, tables = PowerSums(x.size), set(counts.tolist()), []
    for parts in simulation.run(split_at_counts, range(simulation.draws)):
        for stop, part in parts:
            sums.add(part)
            if stop in wanted:
                tables.append(sums.table.copy())
    sums.table = np.stack(tables, axis=1).reshape(-1, reductions.SUMS_PER_ENTRY)
    with np.errstate(all="ignore"):
        value, error, _ = sums.statistic("mean", x._kind)
    possible = (0.0, 1.0) if x._kind is Kind.EVENT else (-np.inf, np.inf)
    return simulation.estimate(
        value.reshape(x.size, -1), error.reshape(x.size, -1), _possible=possible
    )
