"""The map between a parameter's own range and the whole real line."""

import math
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from .._inputs import ANY, scalar
from .._kernels.tape.target import log_jacobian, to_free, to_natural
from .._typing import Numeric
from ..graph import Variable
from .transforms import constrain

LOG_LIMIT = 700.0  # exp stays between 1e-305 and 1e305
FAR_LOG_LIMIT = 1e5  # terms of this size round by about 1e-11
LIMIT = 1e305


class Reach(Enum):
    """How far towards a bound a density stays right."""

    ROUNDING = auto()  # until x rounds onto it
    DOUBLES = auto()  # until the distance from it leaves the doubles
    LOGS = auto()  # until u itself rounds too much, since the density reads only that


class Coordinate(NamedTuple):
    """A parameter x as a function of an unconstrained u.

    u is x without bounds, the log of the distance from a single bound, and a logit between two.
    So x falls as u rises only if it has just an upper bound.
    """

    name: str
    low: float = -math.inf
    high: float = math.inf
    reach: Reach = Reach.ROUNDING

    @property
    def bounded(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    @property
    def ends(self) -> tuple[float, float]:
        """The limits of x as u goes to -inf and to inf."""
        if self.low == -math.inf and self.high < math.inf:
            return self.high, self.low
        return self.low, self.high

    @property
    def trusted(self) -> tuple[float, float]:
        """The range of u in which the density can be evaluated."""
        return _trusted_range(self.low, self.high, self.reach)

    def constrain(self, u: Any) -> Any:
        """x, for numbers or a Variable."""
        if isinstance(u, Variable):
            return constrain(u, self.low, self.high)
        return to_natural(u, self.low, self.high)

    def unconstrain(self, x: Any) -> Any:
        """u, for numbers; it is infinite on a bound."""
        return to_free(x, self.low, self.high)

    def log_jacobian(self, u: Any) -> Any:
        """log |dx / du|, for numbers."""
        return log_jacobian(u, self.low, self.high)

    def guess(self, x: float, spread: float) -> tuple[float, float]:
        """Roughly the centre and the spread of u, given those of x."""
        if not self.bounded:
            return x, spread
        below, above = x - self.low, self.high - x
        if not (below > 0 and above > 0):
            return 0.0, 1.0
        u = math.log(min(below, above)) if below + above == math.inf else math.log(below / above)
        least, most = self.trusted
        return min(max(u, least), most), min(spread / below + spread / above, 2.0)

    def approaching(self, upwards: bool) -> str:
        """In words, what x does as u goes to one end."""
        return f"{self.name} approaches {self.ends[upwards]:g}"


@lru_cache(maxsize=64)  # most coordinates have one of a few ranges
def _trusted_range(low: float, high: float, reach: Reach) -> tuple[float, float]:
    if low == -math.inf and high == math.inf:
        return -LIMIT, LIMIT
    if reach is Reach.LOGS:
        return -FAR_LOG_LIMIT, FAR_LOG_LIMIT
    log_width = math.log(high - low) if high - low < math.inf else 0.0
    below, above = (
        LOG_LIMIT
        if reach is Reach.DOUBLES or math.isinf(end)
        else min(LOG_LIMIT, log_width - math.log(math.ulp(end)))
        for end in Coordinate("", low, high).ends
    )
    return -below, above


def checked_bounds(label: str, low: Numeric, high: Numeric) -> tuple[float, float]:
    low = -math.inf if low is None else scalar(f"low of {label}", low, ANY)
    high = math.inf if high is None else scalar(f"high of {label}", high, ANY)
    if not math.nextafter(low, math.inf) < high:
        raise ValueError(f"{label}: low = {low:g} must be below high = {high:g}")
    if math.isfinite(low) and math.isfinite(high) and high - low == math.inf:
        raise ValueError(f"{label}: high - low overflows; use infinite bounds")
    return low, high
