"""Streams draws through the power sums that give their mean and variance, with errors."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from ..._kernels.statistics import reductions
from ..._typing import Array, Floats
from ...graph import Kind
from .inflation import Inflation, inflation
from .simulation import Batch, Simulation

# Added to an event's count in its variance. Then one never seen still has an error, and intervals
# of 1.96 errors cover a rare event's probability at least 94% of the time.
UNSEEN_EVENTS = 3.0


def no_sums(entries: int) -> Floats:
    return np.zeros((entries, reductions.SUMS_PER_ENTRY))


def _sums_of(entries: int, batches: Iterable[Batch]) -> Floats:
    sums = no_sums(entries)
    for draws, weights, _ in batches:
        reductions.add_draws(sums, draws, weights)
    return sums


def _deviations(centre: Floats, unit: Floats, order: int, draws: Array) -> Array:
    d = (draws - centre) / unit
    return d if order == 1 else np.stack([d, d * d], axis=1)


def moment_inflation(simulation: Simulation, sums: Floats, which: str) -> Inflation:
    centre, unit = sums[:, [reductions.CENTRE]], sums[:, [reductions.UNIT]]
    order = 1 if which == "mean" else 2  # a chain too short for a mean is so for a variance too
    factor, failures = inflation(simulation, partial(_deviations, centre, unit, order), order)
    return Inflation(factor[:, -1:].copy(), failures)


def statistics(
    simulation: Simulation, sums: Floats, which: str, factor: Floats | None = None
) -> tuple[Floats, list[int]]:
    """Values and errors as (2, entries), and the entries whose tails need a closer look."""
    is_probability = which == "mean" and simulation.x.kind is Kind.EVENT
    # A tail heavy enough to refuse leaves one draw with more than this share of the variance.
    share = max(min(2 / math.sqrt(simulation.draws), 0.3), 0.005)
    return reductions.statistics(sums, which, UNSEEN_EVENTS, is_probability, share, factor)


def power_sums(simulation: Simulation) -> Floats:
    """Those of all its draws. Only the draws that were added since the last call are read."""
    sums, done = simulation.summed or (no_sums(simulation.x.size), 0)
    if done == simulation.draws:
        return sums
    if simulation.hits is not None:
        reductions.add_counts(sums, simulation.hits, simulation.draws)
    elif simulation.kept is not None and not done:
        reductions.add_draws(sums, simulation.kept, simulation.weights)
    else:
        for part in simulation.run(partial(_sums_of, len(sums)), done, simulation.draws):
            reductions.add_sums(sums, part)
    simulation.summed = sums, simulation.draws
    return sums
