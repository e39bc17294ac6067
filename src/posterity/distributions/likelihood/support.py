"""What a likelihood's support demands of the data, and the data of its parameters."""

import math
from typing import Any

import numpy as np

from ..._inputs import first_entry
from ..._typing import Array, Floats
from ...graph import Kind, Variable
from ...model.coordinates import Coordinate
from ...model.terms import Unknowns
from .. import Dirichlet, Distribution, Exponential, Uniform
from ..censored import Censored
from ..dirichlet import SUM_TOLERANCE
from ..family import Family


class Support:
    """Of a distribution with this law. An end that depends on the parameters counts as infinite."""

    def __init__(self, distribution: Distribution, law: Family) -> None:
        self.distribution, self.discrete = distribution, distribution.kind is Kind.DISCRETE
        self.name = f"a {type(distribution).__name__} likelihood"
        low, high = law.support()
        self.low: Any = -math.inf if isinstance(low, Variable) else low
        self.high: Any = math.inf if isinstance(high, Variable) else high

    def require_values(self, name: str, values: Floats, chosen: Array | bool) -> None:
        # At an end of most supports, the density is 0 or infinite as the parameters vary.
        closed = self.discrete or isinstance(self.distribution, Exponential | Uniform)
        low, high, outside = self.low, self.high, "is outside the support of"
        checks = []
        if not isinstance(low, float) or low > -math.inf:
            checks.append((values < low if closed else values <= low, outside))
        if not isinstance(high, float) or high < math.inf:
            checks.append((values > high if closed else values >= high, outside))
        if self.discrete:
            checks.append((np.floor(values) != values, "must be a whole number under"))
        if isinstance(self.distribution, Dirichlet):
            unbalanced = np.abs(values.sum(axis=-1, keepdims=True) - 1) > SUM_TOLERANCE
            checks.append((unbalanced & (values > 0), "is in a row that must sum to 1 under"))
        for bad, problem in checks:
            if bad.any() and (bad := bad & chosen).any():
                raise ValueError(f"{first_entry(name, values, bad)} {problem} {self.name}")

    def lies_above(self, x: Floats) -> Array:
        """Whether all the mass does."""
        return np.asarray(x < self.low if self.discrete else x <= self.low)

    def require_intervals(self, lower: Floats, upper: Floats, chosen: Array) -> None:
        if (bad := chosen & ((lower >= self.high) | self.lies_above(upper))).any():
            raise ValueError(
                f"{first_entry('lower', lower, bad)} to {first_entry('upper', upper, bad)} is "
                f"impossible under {self.name}"
            )


def narrowed_by(data: Any, distribution: Distribution, unknowns: Unknowns) -> list[Coordinate]:
    """The parameters that are ends of a uniform likelihood, with the bounds that the data set.

    The posterior jumps there, which at a bound troubles no method.
    """
    if not isinstance(distribution, Uniform) or isinstance(data, Censored):
        return []
    lower_end, upper_end = distribution.arguments
    narrowed = []
    for old, natural in zip(unknowns.coordinates, unknowns.natural, strict=True):
        low = max(old.low, float(data.max())) if natural is upper_end else old.low
        high = min(old.high, float(data.min())) if natural is lower_end else old.high
        if (low, high) != (old.low, old.high) and low < high:
            narrowed.append(Coordinate(old.name, low, high))
    return narrowed
