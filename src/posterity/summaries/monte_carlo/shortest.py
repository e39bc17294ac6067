"""The shortest interval of draws.

Its ends converge only like n**(-1/3): many intervals are nearly as short. So the error comes from
how far apart the intervals lie that the draws cannot tell from the shortest.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..._kernels import scans
from ..._typing import Floats
from ...estimate import Estimate
from ...variables import Kind
from .order import Ordered, gap
from .quantiles import ROUNDING, Z
from .simulation import Simulation

RIVAL_SDS = 2.0  # an interval this close to the shortest, in its own noise, is a rival
MANY_VALUES = 200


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


def _continuous(draws: Ordered, prob: float) -> tuple[Sequence[float], Sequence[float]]:
    lows, highs = _candidates(draws, prob)
    inflation = draws.count / draws.effective_count
    # Spacings are about exponential, so half the square of each is an estimate of its variance.
    first, best, last = scans.shortest(lows, highs, RIVAL_SDS**2 / 2 * inflation)
    # Besides, the mass between two fixed ends is itself uncertain, by this many draws.
    reach = Z * math.sqrt(prob * (1 - prob) * draws.count * inflation)
    before, after = max(best - math.ceil(reach), 0), min(best + math.ceil(reach), len(lows) - 1)

    def error(side: Floats, room: int) -> float:
        if before == after:
            return math.inf
        at = side.item
        drift = max(at(best) - at(first), at(last) - at(best))
        # An end at a boundary of the support can move only by a few spacings.
        slack = (at(after) - at(before)) / (after - before) * min(reach, room + 3)
        return math.hypot(drift, slack) / Z if math.isfinite(slack) else math.inf

    return (lows.item(best), highs.item(best)), (
        error(lows, best + 1),
        error(highs, len(lows) - best),
    )


@np.errstate(invalid="ignore")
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
    errors = np.abs(gap(rivals, ends)).max(axis=0) / Z
    if len(values) > MANY_VALUES:  # then noise, more than the steps, decides which is shortest
        errors = np.maximum(errors, _continuous(draws, prob)[1])
    return ends, errors


def shortest_of(draws: Ordered, prob: float, discrete: bool) -> Floats:
    """The two ends, and below them their errors."""
    return np.array((_discrete if discrete else _continuous)(draws, prob))


def shortest_interval(simulation: Simulation, prob: float) -> Estimate:
    discrete, kept = simulation.x._kind is not Kind.REAL, simulation.collect()
    found = np.empty((2, len(kept), 2))
    for entry in range(len(kept)):
        found[:, entry] = shortest_of(Ordered(kept[entry], simulation.weights), prob, discrete)
    return simulation.estimate(found)
