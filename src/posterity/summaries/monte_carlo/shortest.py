"""The shortest interval of draws.

Its ends converge only like n**(-1/3): many intervals are nearly as short. So the error comes from
how far apart the intervals lie that the draws cannot tell from the shortest.
"""

import math

import numpy as np

from ..._typing import Floats
from ...estimate import Estimate
from ...variables import Kind
from .order import Ordered, gap
from .quantiles import ROUNDING, Z
from .simulation import Simulation

RIVAL_SDS = 2.0  # an interval this close to the shortest, in its own noise, is a rival


def _candidates(draws: Ordered, prob: float) -> tuple[Floats, Floats]:
    """The ends of each interval that just holds `prob`, from left to right."""
    if not draws.weighted:
        span = min(math.floor(prob * draws.count * (1 + ROUNDING)), draws.count - 1)
        return draws.between(0, draws.count - span), draws.between(span, draws.count)
    reached = draws.cumulative - draws.weights + prob * (1 + ROUNDING)
    ends = np.searchsorted(
        draws.cumulative, reached[: max(1, np.searchsorted(reached, 1.0))], "right"
    )
    return draws.values[: len(ends)], draws.values[np.minimum(ends, draws.count - 1)]


def _continuous(draws: Ordered, prob: float) -> tuple[Floats, Floats]:
    lows, highs = _candidates(draws, prob)
    widths = highs - lows
    best = int(np.argmin(widths))
    ends = np.array([lows[best], highs[best]])
    if len(widths) < 2 or not 0 < widths[best] < np.inf:
        return ends, np.full(2, 0.0 if widths[best] == 0 and len(widths) > 1 else np.inf)
    # Spacings are about exponential, so half the square of each is an estimate of its variance.
    steps = np.square(np.diff(lows) / widths[best]) + np.square(np.diff(highs) / widths[best])
    steps *= RIVAL_SDS**2 / 2 * draws.count / draws.effective_count
    excess = np.square(widths / widths[best] - 1)
    first = best - _furthest_rival(excess[:best][::-1], steps[:best][::-1])
    last = best + _furthest_rival(excess[best + 1 :], steps[best:])
    drift = [max(side[best] - side[first], side[last] - side[best]) for side in (lows, highs)]
    # Besides, the mass between two fixed ends is itself uncertain.
    reach = Z * math.sqrt(prob * (1 - prob) / draws.effective_count) * draws.count
    around = slice(max(best - math.ceil(reach), 0), best + math.ceil(reach) + 1)
    slack = [np.ptp(side[around]) / (len(side[around]) - 1) * reach for side in (lows, highs)]
    return ends, np.hypot(drift, slack) / Z


def _furthest_rival(squared_excess: Floats, steps: Floats) -> int:
    """How many places from the shortest interval, on one side, its furthest rival lies."""
    # The longest step does not count as noise, or a leap to an outlier would excuse itself.
    noise = np.cumsum(steps) - np.maximum.accumulate(steps)
    rivals = np.flatnonzero(squared_excess <= noise)
    return int(rivals[-1]) + 1 if len(rivals) else 0


def _discrete(draws: Ordered, prob: float) -> tuple[Floats, Floats]:
    values, masses, _ = draws.tallies()
    cumulative = np.concatenate([[0.0], np.cumsum(masses)])
    noise = math.sqrt(prob * (1 - prob) / draws.effective_count)

    def shortest(level: float, mass_slack: float) -> Floats:
        """Of the shortest intervals that hold `level`, those that hold about the most."""
        stops = np.searchsorted(cumulative, cumulative[:-1] + min(level, 1) * (1 - ROUNDING))
        starts = np.flatnonzero(stops < len(cumulative))
        stops = np.maximum(stops[starts], starts + 1)
        widths = gap(values[stops - 1], values[starts])
        held = np.where(
            widths <= widths.min() * (1 + ROUNDING), cumulative[stops] - cumulative[starts], -np.inf
        )
        chosen = held >= held.max() - mass_slack
        return np.stack([values[starts[chosen]], values[stops[chosen] - 1]], axis=1)

    ends = shortest(prob, 0.0)[0]
    slack = RIVAL_SDS * noise
    rivals = np.concatenate([shortest(prob + shift, slack) for shift in (-slack, 0.0, slack)])
    return ends, np.abs(gap(rivals, ends)).max(axis=0) / Z


def shortest_of(draws: Ordered, prob: float, discrete: bool) -> tuple[Floats, Floats]:
    """The two ends, and their errors."""
    with np.errstate(all="ignore"):
        return (_discrete if discrete else _continuous)(draws, prob)


def shortest_interval(simulation: Simulation, prob: float) -> Estimate:
    discrete, weights = simulation.x._kind is not Kind.REAL, simulation.plan.weights
    found = np.reshape(
        [shortest_of(Ordered(row, weights), prob, discrete) for row in simulation.collect()],
        (-1, 2, 2),
    )
    return simulation.estimate(found[:, 0], found[:, 1])
