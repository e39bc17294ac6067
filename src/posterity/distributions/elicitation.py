"""Parameters from two quantiles, as an expert states a prior."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import ndtri

from .._inputs import OPEN_PROBABILITY, Domain, common_shape, first_entry, numbers, scalar
from .._typing import Numbers, Numeric
from ..errors import ComputationError

Quantile = tuple[float, Numbers]
SHAPE_RANGE = (1e-10, 1e15)


def two_quantiles(quantiles: Mapping[float, Numeric], domain: Domain) -> tuple[Quantile, Quantile]:
    """The (probability, value) pairs, lower first."""
    if not isinstance(quantiles, Mapping):
        raise TypeError("quantiles must be a dict such as {0.05: low, 0.95: high}")
    if len(quantiles) != 2:
        raise ValueError(f"two parameters need exactly two quantiles, not {len(quantiles)}")
    by_level = {scalar("probability", p, OPEN_PROBABILITY): x for p, x in quantiles.items()}
    named = {
        f"quantiles[{p}]": numbers(f"quantiles[{p}]", by_level[p], domain) for p in sorted(by_level)
    }
    common_shape(named)
    (low_name, low), (high_name, high) = named.items()
    disordered = np.asarray(low >= high)
    if disordered.any():
        raise ValueError(
            f"{first_entry(low_name, low, disordered)} must be below "
            f"{first_entry(high_name, high, disordered)}"
        )
    return (min(by_level), low), (max(by_level), high)


@np.errstate(all="ignore")  # an infinite sd is refused by name
def normal_through(lower: Quantile, upper: Quantile) -> tuple[Numbers, Numbers]:
    sd = (upper[1] - lower[1]) / (ndtri(upper[0]) - ndtri(lower[0]))
    return lower[1] - sd * ndtri(lower[0]), sd


def solve_for_shape(excess: Callable[[float], float], low: float, high: float) -> float:
    """The root of a falling function of a shape, searched for outwards from 1."""
    from scipy.optimize import brentq  # slow to import

    def in_logs(log_shape: float) -> float:
        return excess(math.exp(log_shape))

    upwards, reach = in_logs(0.0) > 0, 0.0
    limit = math.log(high if upwards else 1 / low)
    while reach < limit:
        reach = min(2 * reach + 1, limit)
        end = reach if upwards else -reach
        if in_logs(end) <= 0 if upwards else in_logs(end) >= 0:
            return math.exp(brentq(in_logs, 0.0, end, xtol=1e-15))
    raise ComputationError(
        f"no shape from {low:g} to {high:g} gives these quantiles; they are too close together "
        "or too far apart"
    )
