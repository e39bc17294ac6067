"""What the summaries need in order to answer without draws."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._typing import Array, Shape
from .inversion import invert

# A float or a float64 array. Laws only combine these by ufuncs, which take either.
Values = Any


class Measured(NamedTuple):
    """Values, cautious estimates of their absolute errors, and the nodes that they took."""

    value: Values
    error: Values = 0.0
    evaluations: int = 0


def normal_quantile(q: Values, upper: bool) -> Values:
    return -ndtri(q) if upper else ndtri(q)


class Law(ABC):
    """The marginal distribution of each entry of a Variable, as numeric functions.

    Arguments broadcast against `shape`, may lie outside the support, and are not checked.
    Callers silence NumPy's floating-point warnings. An answer that does not exist is NaN.
    """

    shape: Shape
    discrete = False  # if so, its values are whole numbers and logpdf is the log mass
    method = "exact"  # or "quadrature": the route that an answer from this law counts as
    evaluations = 0
    # The error of the points where two densities agree, at most, over that of quantiles there.
    density_error_factor = 1e3

    @property
    def has_atoms(self) -> bool:
        """Whether any single value has positive probability."""
        return self.discrete

    @abstractmethod
    def support(self) -> tuple[Values, Values]: ...

    @abstractmethod
    def logpdf(self, x: Values) -> Values: ...

    @abstractmethod
    def tail(self, x: Values, upper: bool) -> Values:
        """P(X > x) if `upper`, otherwise P(X <= x); each is accurate where it is small."""

    @abstractmethod
    def take(self, positions: Array) -> "Law":
        """The law of the entries at these flat positions, in the shape of `positions`."""

    def pdf(self, x: Values) -> Values:
        return np.exp(self.logpdf(x))

    def log_tail(self, x: Values, upper: bool) -> Values:
        return np.log(self.tail(x, upper))

    def quantile(self, q: Values, upper: bool) -> Values:
        """The inverse of `tail`; for a discrete law, the least value that reaches `q`."""
        return invert(self, q, upper, self.rough_quantile(q, upper))

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        """Where the search for a quantile starts. Any value works, even NaN."""
        mean, sd = self.mean(), self.std()
        return np.nan if mean is None or sd is None else mean + sd * normal_quantile(q, upper)

    def mean(self) -> Values | None:
        """None where the law has no formula for it; inf where it is known to be infinite."""
        return None

    def var(self) -> Values | None:
        return None

    def std(self) -> Values | None:
        variance = self.var()
        return None if variance is None else np.sqrt(variance)

    def probability_error(self, x: Values) -> Values:
        """A cautious estimate of the absolute error of tail(x)."""
        return 0.0

    def moment_error(self, order: int) -> Values:
        """A cautious estimate of the absolute error of mean() (order 1) or var() (order 2)."""
        return 0.0

    def measure_tail(self, x: Values, upper: bool) -> Measured:
        return Measured(self.tail(x, upper), self.probability_error(x), self.evaluations)

    def measure_quantile(self, q: Values, upper: bool) -> Measured:
        x = self.quantile(q, upper)
        if self.method == "exact" or self.discrete:
            return Measured(x, 0.0, self.evaluations)
        return Measured(x, self.probability_error(x) / self.pdf(x), self.evaluations)
