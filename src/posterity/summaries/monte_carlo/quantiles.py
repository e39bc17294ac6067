"""Quantiles of draws, with errors from the order statistics on either side."""

import math

import numpy as np

from ..._typing import Floats
from ...estimate import Estimate
from ...variables import Kind
from .order import Ordered
from .simulation import Simulation

# Errors are read off a 95% distribution-free interval. Rounded down, so that the interval that
# an error implies still reaches a discrete end.
Z = 1.9599
ROUNDING = 1e-12  # a cumulative weight this close to q has reached it


def _blend(low: float, high: float, share: float) -> float:
    if share == 0 or low == high:
        return low
    return (
        low + share * (high - low)
        if math.isfinite(high - low)
        else (1 - share) * low + share * high
    )


def _by_rank(draws: Ordered, q: float, discrete: bool) -> tuple[float, float, float]:
    n = draws.count
    reach = Z * math.sqrt(n * q * (1 - q))
    if discrete:
        middle = math.ceil(n * q * (1 - ROUNDING)) - 1.0
        ranks = [math.floor(middle - reach), middle, math.ceil(middle + reach)]
    else:
        ranks = [(n - 1) * q - reach, (n - 1) * q, (n - 1) * q + reach]
    first = max(math.floor(ranks[0]), 0)
    near = draws.between(first, min(math.ceil(ranks[2]) + 1, n))

    def at(rank: float) -> float:
        if not 0 <= rank <= n - 1:
            return math.copysign(math.inf, rank)
        return _blend(near.item(int(rank) - first), near.item(math.ceil(rank) - first), rank % 1)

    return at(ranks[0]), at(ranks[1]), at(ranks[2])


def _by_weight(draws: Ordered, q: float, discrete: bool) -> tuple[float, float, float]:
    values, weights, cumulative = draws.values, draws.weights, draws.cumulative
    split = np.searchsorted(cumulative, q * (1 - ROUNDING)) + 1
    below, above = weights[:split], weights[split:]
    reach = Z * math.sqrt((1 - q) ** 2 * (below @ below) + q**2 * (above @ above))

    def at(level: float) -> float:
        if not weights[0] < level < 1 - weights[-1] and level != q:
            return math.copysign(math.inf, level - q)
        if discrete or len(values) == 1:
            return float(values[np.searchsorted(cumulative, level * (1 - ROUNDING))])
        # Each draw stands at the middle of its weight, which for equal weights is np.quantile.
        rank = float(np.interp(places[0] + level * (places[-1] - places[0]), places, ranks))
        return _blend(float(values[math.floor(rank)]), float(values[math.ceil(rank)]), rank % 1)

    places, ranks = cumulative - weights / 2, np.arange(float(len(values)))
    return at(q - reach), at(q), at(q + reach)


def quantile(draws: Ordered, q: float, discrete: bool) -> tuple[float, float]:
    """The value and its error, which is infinite if too few draws lie beyond it to bound it."""
    low, value, high = (_by_weight if draws.weighted else _by_rank)(draws, q, discrete)
    below, above = (0.0 if end == value else abs(end - value) for end in (low, high))
    # Discrete values move in steps, so the error must reach the further end.
    return value, (max(below, above) if discrete else (below + above) / 2) / Z


def quantiles(simulation: Simulation, levels: Floats) -> Estimate:
    discrete, kept = simulation.x._kind is not Kind.REAL, None
    while True:
        kept = simulation.collect(kept)
        found = np.empty((2, len(kept), len(levels)))
        for entry in range(len(kept)):
            draws = Ordered(kept[entry], simulation.weights)
            for place, q in enumerate(levels.tolist()):
                found[0, entry, place], found[1, entry, place] = quantile(draws, q, discrete)
        estimate = simulation.estimate(found)
        if not simulation.extend(estimate):
            return estimate
