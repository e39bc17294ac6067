"""Laws of monotone functions of a variable, among them the map of its support onto the line."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from .._kernels.laws.laws import chain_backward, chain_forward, chain_log_slope
from .._typing import Array, Numbers
from ..graph.bijectors import EXPIT, Affine, Chain, Curve, every
from ..graph.law import Law

if TYPE_CHECKING:
    from .family import ScalarFamily

NEAR_END = 1e-8  # a tail probability that the doubles beside an end of a support still resolve


class Transformed(Law):
    """Tails and quantiles of a monotone function, `forward`, of a variable whose law is `base`."""

    base: ScalarFamily
    rises = True  # whether the function increases

    @property
    def tail_cost(self) -> float:
        return self.base.tail_cost

    @abstractmethod
    def forward(self, z: Numbers, /) -> Numbers: ...

    @abstractmethod
    def backward(self, x: Numbers, /) -> Numbers:
        """The inverse of `forward`. Beyond an end of the support, it stays beyond the base's."""

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.base.tail(self.backward(x), upper == self.rises)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.base.log_tail(self.backward(x), upper == self.rises)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.forward(self.base.quantile(q, upper == self.rises))


class Unconstrained(Transformed):
    """The law of u, where `base` is that of `chain(u)` and the chain increases."""

    def __init__(self, base: ScalarFamily, chain: Chain) -> None:
        self.base, self.chain, self.shape, self.method = base, chain, base.shape, base.method

    def forward(self, z: Numbers) -> Numbers:
        return chain_backward(self.chain, z)

    def backward(self, u: Numbers) -> Numbers:
        return chain_forward(self.chain, u)

    def support(self) -> tuple[Numbers, Numbers]:
        return -np.inf, np.inf

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        """It takes its limits at the ends, which may round inwards or make a formula NaN."""
        (low, high), value = self.base.support(), self.backward(x)
        below, above = (value <= low) | (x == -np.inf), (value >= high) | (x == np.inf)
        return np.where(below | above, below == upper, self.base.tail(value, upper))

    def probability_error(self, x: Numbers) -> Numbers:
        return self.base.probability_error(self.backward(x))

    def logpdf(self, x: Numbers) -> Numbers:
        value = self.backward(x)
        result = self.base.logpdf(self._inside(value)) + chain_log_slope(self.chain, x)
        return np.where(np.isfinite(value) & np.isfinite(x), result, -np.inf)

    def _inside(self, value: Numbers) -> Numbers:
        """A value that has rounded onto an end of the support moves to the double next to it."""
        low, high = self.base.support()
        return np.clip(value, np.nextafter(low, np.inf), np.nextafter(high, -np.inf))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        direct = super().quantile(q, upper)
        if every(np.isfinite(direct) | (q == 0) | (q >= 0.5)):
            return direct
        # The value has rounded onto an end, near which the probability is about linear in it.
        near = self.forward(self._inside(self.base.quantile(NEAR_END, upper)))
        beyond = np.maximum(np.log(np.divide(NEAR_END, q)), 0.0)
        further = near + beyond if upper else near - beyond
        return np.where(np.isfinite(direct) | (q >= 0.5), direct, further)

    def take(self, positions: Array) -> Law:
        # A family's own choice of axis for these entries might not be that of `chain`.
        return unconstrained_by_support(self.base.take(positions))[0]


def unconstrained_by_support(law: ScalarFamily) -> tuple[Law, Chain]:
    """The log of the distance from one end of the support, or a logit for two."""
    low, high = law.support()
    if law.discrete:
        return law, ()
    if every(np.isfinite(high - low)):
        chain: Chain = (*EXPIT, Affine(high - low, low))
    elif every(np.isfinite(low) & np.isinf(high)):
        chain = Curve.EXP, Affine(1.0, low)
    elif every(np.isinf(low) & np.isfinite(high)):
        chain = Affine(-1.0), Curve.EXP, Affine(-1.0, high)
    else:
        return law, ()
    return Unconstrained(law, chain), chain
