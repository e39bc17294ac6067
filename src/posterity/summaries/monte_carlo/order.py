"""Quantiles and shortest intervals of draws."""

from ..._kernels.order import Rows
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
