"""What the largest draws show of their tail, where the structure of an expression does not."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from ..._kernels.statistics.order import Rows
from ..._kernels.statistics.pareto import fit_pareto
from ..._typing import Array, Floats
from .simulation import Batch, Simulation

# A tail with Pareto shape k has moments of order below 1 / k. A mean's standard error needs the
# second; a variance's needs the fourth, and its limit has room for the lognormal's slow approach.
MEAN_LIMIT, VARIANCE_LIMIT = 0.5, 0.3
MOST_EXTREMES = 20_000
FEWEST_EXTREMES = 20
HILL_EXTREMES = 30
DRAWS_FOR_CENTRE = 1000
LEAST_MARGIN = 0.25  # below a shape of 1, since weights and ties bias the fit beyond its noise
HEAVIEST_SHAPE = 0.9  # that an error allows for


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
    """Whether the Pareto shape is clearly above the limit."""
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


def judge(
    simulation: Simulation, chosen: Array, exists: Array, squares: bool
) -> tuple[Array, Floats]:
    """For each chosen entry, whether its moment seems not to exist, and what to add to its error.

    The runs that fall short are those with no large draw, so the addition extrapolates a Pareto
    tail from the lower extremes. It is 0 for tails light enough for the standard error to hold.
    """
    draws, order = simulation.draws, 1 + squares
    count = max(min(draws // 4, 6 * math.isqrt(draws), MOST_EXTREMES), 2)
    extremes = _largest(simulation, chosen, squares, count)
    top = extremes[:, -HILL_EXTREMES:]
    hill = np.where(top[:, 0] > 0, np.log(top[:, 1:] / top[:, :1]).mean(axis=1), 0.0)
    is_unknown = ~exists & (count >= FEWEST_EXTREMES)  # fewer extremes show nothing
    is_widened, is_hopeless = exists | (is_unknown & (order * hill > 1)), np.zeros_like(exists)
    limit = VARIANCE_LIMIT if squares else MEAN_LIMIT
    # A bend in a light tail can deceive the Pareto fit, but not Hill's estimate.
    for row in np.flatnonzero(is_unknown & (hill >= 0.9 * limit)):
        if _is_heavy(extremes[row], limit):
            # No more stored draws can be had, so they answer if both estimates show a moment.
            shape, noise = _shape(extremes[row])
            most = max(shape + max(3 * (1 + shape) * noise, LEAST_MARGIN / order), 1.1 * hill[row])
            is_widened[row] = simulation.stored and order * most < 1
            is_hopeless[row] = not is_widened[row]
    count = top.shape[1]
    shape = np.minimum(order * hill * (1 + count**-0.5), HEAVIEST_SHAPE)  # plus its own error
    beyond = top[:, 0] ** order * count**shape / (1 - shape) * np.clip(4 * shape - 1, 0.0, 1.0)
    if simulation.weights is None:
        beyond /= draws
    return is_hopeless, np.where(is_widened, beyond, 0.0)
