"""What the largest draws show of their tail, where the structure of an expression does not."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from ..._kernels.statistics.order import Rows
from ..._kernels.statistics.pareto import fit_pareto
from ..._typing import Array, Floats, Numbers
from .simulation import Batch, Simulation

# A tail with Pareto shape k has moments of order below 1 / k. A mean's standard error needs the
# second; a variance's needs the fourth, and its limit has room for the lognormal's slow approach.
MEAN_LIMIT, VARIANCE_LIMIT = 0.5, 0.3
MOST_EXTREMES = 20_000
FEWEST_EXTREMES = 20
HILL_EXTREMES = 30
DRAWS_FOR_CENTRE = 1000
HEAVIEST_SHAPE = 0.9  # that is allowed for where the mean is known to exist


def _medians(chosen: Array, batches: Iterable[Batch]) -> Floats:
    draws = np.concatenate([draws[chosen] for draws, _, _ in batches], axis=1)
    return Rows(draws, None).quantiles([0.5], False)[0, :, 0]


def _extremes(
    chosen: Array, centre: Floats, squares: bool, count: int, batches: Iterable[Batch]
) -> Floats:
    sizes = []
    for draws, weights, _ in batches:
        size = np.abs(draws[chosen] - centre[:, np.newaxis])
        if weights is not None:
            size *= np.sqrt(weights) if squares else weights
        sizes.append(size)
    return Rows(np.concatenate(sizes, axis=1), None).largest(count)


def _shape(extremes: Floats) -> tuple[float, float]:
    """The Pareto shape of sorted extremes, and its standard error over 1 + shape."""
    excesses = extremes[extremes > extremes[0]] - extremes[0]
    if 1 + np.count_nonzero(excesses[1:] != excesses[:-1]) < FEWEST_EXTREMES:
        return -math.inf, 0.0
    return fit_pareto(excesses)[0], 1 / math.sqrt(len(excesses))


def _is_heavy(extremes: Floats, limit: float) -> bool:
    shape, noise = _shape(extremes)
    if shape <= limit + 2 * (1 + limit) * noise:
        return False
    top_shape, top_noise = _shape(extremes[-max(len(extremes) // 20, 2 * FEWEST_EXTREMES) :])
    # A power tail keeps its shape among the very largest draws. A rare, wide component of a
    # mixture looks heavy too, but only from further back.
    keeps_shape = top_shape >= shape - 3.5 * (1 + shape) * top_noise
    return keeps_shape or top_shape > limit + 2 * (1 + limit) * top_noise


def _largest(simulation: Simulation, chosen: Array, squares: bool, count: int) -> Floats:
    """The chosen entries' largest weighted deviations, rising.

    It makes the draws again, which spares light tails the bookkeeping.
    """
    pilot = min(simulation.draws, DRAWS_FOR_CENTRE)
    # Not the mean: under the heaviest tails it lies beyond nearly all of the extremes.
    centre, *_ = simulation.run(partial(_medians, chosen), 0, pilot)
    extremes = np.empty((len(centre), 0))
    gather = partial(_extremes, chosen, centre, squares, count)
    for more in simulation.run(gather, 0, simulation.draws):
        extremes = Rows(np.concatenate([extremes, more], axis=1), None).largest(count)
    return extremes


def _hill(extremes: Floats) -> Floats:
    """Hill's estimate of the Pareto shape, from the very largest draws; NaN if they are too few."""
    logs = np.log(extremes[:, -HILL_EXTREMES:])
    return np.where(logs[:, 0] > -np.inf, logs[:, 1:].mean(axis=1) - logs[:, 0], np.nan)


def too_heavy(simulation: Simulation, chosen: Array, squares: bool) -> Array:
    """For each chosen entry, whether its draws, or their squares, seem to have no variance."""
    count = 1 + min(simulation.draws // 5, int(6 * math.sqrt(simulation.draws)), MOST_EXTREMES)
    if count < FEWEST_EXTREMES:
        return np.zeros(np.count_nonzero(chosen), bool)
    extremes = _largest(simulation, chosen, squares, count)
    limit = VARIANCE_LIMIT if squares else MEAN_LIMIT
    # A bend in a light tail can deceive the Pareto fit, but not Hill's estimate.
    heavy: Array = _hill(extremes) >= 0.9 * limit
    heavy[heavy.copy()] = [_is_heavy(row, limit) for row in extremes[heavy]]
    return heavy


def beyond_the_draws(simulation: Simulation, chosen: Array, squares: bool, unit: Numbers) -> Floats:
    """What the tail beyond the largest draw may add to a mean of deviations, or of their squares.

    The runs that fall short are those with no large draw, so this extrapolates a Pareto tail from
    the lower extremes. It is 0 for tails light enough for the standard error to hold.
    """
    count = min(HILL_EXTREMES, max(simulation.draws // 4, 2))
    extremes = _largest(simulation, chosen, squares, count) / np.reshape(unit, (-1, 1))
    extremes **= 1 + squares
    if simulation.weights is None:
        extremes /= simulation.draws
    shape = np.minimum(_hill(extremes) * (1 + count**-0.5), HEAVIEST_SHAPE)  # plus its own error
    beyond = extremes[:, 0] * count**shape / (1 - shape)
    return np.where(shape > 0.25, beyond * np.minimum(4 * shape - 1, 1.0), 0.0)
