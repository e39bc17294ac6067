"""Quantiles, shortest intervals and tallies of draws."""

import numpy as np

from ..._kernels.statistics.order import Rows
from ..._typing import Floats
from ...estimate import Estimate
from .simulation import Simulation


def quantiles(simulation: Simulation, levels: Floats) -> Estimate:
    while True:
        rows = Rows(simulation.collect(), simulation.weights)
        estimate = simulation.estimate(rows.quantiles(levels, simulation.discrete))
        if not simulation.extend(estimate):
            return estimate


def shortest_interval(simulation: Simulation, prob: float) -> Estimate:
    rows = Rows(simulation.collect(), simulation.weights)
    return simulation.estimate(rows.shortest(prob, simulation.discrete))


def tallies(values: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """The distinct ones of sorted values, their weights, and their sums of squared weights."""
    bounds = np.concatenate([[True], values[1:] != values[:-1], [True]]).nonzero()[0]
    starts = bounds[:-1]
    if weights is None:
        masses = (bounds[1:] - starts) / len(values)
        return values[starts], masses, masses / len(values)
    return values[starts], np.add.reduceat(weights, starts), np.add.reduceat(weights**2, starts)
