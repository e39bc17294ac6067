"""Quantiles, shortest intervals and tallies of draws."""

import numpy as np
from scipy import special

from ..._kernels.statistics.order import Rows
from ..._typing import Array, Floats
from ...estimate import Estimate
from .inflation import Inflation, inflation
from .simulation import Simulation


@np.errstate(under="ignore")
def tail_inflation(simulation: Simulation, rows: Rows, cuts: Floats) -> Inflation:
    """That of the share of draws below each of the `cuts` (entries, any number), and the median.

    The median comes last. It shows a chain that is too short, which a far tail may not.
    """
    kept = simulation.collect()
    cuts = np.concatenate([cuts, rows.quantiles([0.5], True)[0]], axis=1)[..., np.newaxis]
    # No draws lie above the highest value, so there the cut moves just below it.
    cuts = np.where(cuts >= kept.max(axis=1).reshape(-1, 1, 1), np.nextafter(cuts, -np.inf), cuts)
    return inflation(simulation, lambda draws: draws[:, np.newaxis] <= cuts, cuts.shape[1])


@np.errstate(under="ignore")
def _with_shifts(factor: Floats, levels: Floats) -> Floats:
    """Each level's inflation, raised to what slow shifts that inflate the median's would give.

    The few draws in a tail show such shifts poorly. Their effect is taken as on a normal.
    """
    share = np.exp(-(special.ndtri(levels) ** 2)) / (4 * levels * (1 - levels))
    excess = factor[:, -1:] - 1
    return np.maximum(factor[:, :-1], np.where(excess > 0, 1 + share * excess, 0.0))


def quantiles(simulation: Simulation, levels: Floats) -> Estimate:
    failures: dict[str, Array] = {}
    while True:
        rows = simulation.rows()
        found = rows.quantiles(levels, simulation.discrete)
        if not simulation.is_independent:
            factor, failures = tail_inflation(simulation, rows, found[0])
            found = rows.quantiles(levels, simulation.discrete, _with_shifts(factor, levels))
        estimate = simulation.estimate(found)
        if failures or not simulation.extend(estimate):
            return simulation.refusing(estimate, failures)


def shortest_interval(simulation: Simulation, prob: float) -> Estimate:
    failures: dict[str, Array] = {}
    rows = simulation.rows()
    found = rows.shortest(prob, simulation.discrete)
    if not simulation.is_independent:
        factor, failures = tail_inflation(simulation, rows, found[0])
        found = rows.shortest(prob, simulation.discrete, factor.max(axis=1))
    return simulation.refusing(simulation.estimate(found), failures)


def tallies(values: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """The distinct ones of sorted values, their weights, and their sums of squared weights."""
    bounds = np.concatenate([[True], values[1:] != values[:-1], [True]]).nonzero()[0]
    starts = bounds[:-1]
    if weights is None:
        masses = (bounds[1:] - starts) / len(values)
        return values[starts], masses, masses / len(values)
    return values[starts], np.add.reduceat(weights, starts), np.add.reduceat(weights**2, starts)
