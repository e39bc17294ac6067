"""What the summaries need in order to answer without draws."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._typing import Array, Shape

# A float or a float64 array. Laws only combine these by ufuncs, which take either.
Values = Any


class Law(ABC):
    """The marginal distribution of each entry of a Variable, as numeric functions.

    Arguments broadcast against `shape`, may lie outside the support, and are not checked.
    Callers silence NumPy's floating-point warnings. An answer that does not exist is NaN.
    """

    shape: Shape
    discrete = False  # if so, logpdf is the log mass
    method = "exact"  # or "quadrature": the route that an answer from this law counts as
    evaluations = 0

    @abstractmethod
    def support(self) -> tuple[Values, Values]: ...

    @abstractmethod
    def logpdf(self, x: Values) -> Values: ...

    @abstractmethod
    def cdf(self, x: Values) -> Values: ...

    @abstractmethod
    def sf(self, x: Values) -> Values: ...

    @abstractmethod
    def ppf(self, q: Values) -> Values: ...

    @abstractmethod
    def isf(self, q: Values) -> Values: ...

    @abstractmethod
    def take(self, positions: Array) -> "Law":
        """The law of the entries at these flat positions, in the shape of `positions`."""

    def pdf(self, x: Values) -> Values:
        return np.exp(self.logpdf(x))

    def logcdf(self, x: Values) -> Values:
        return np.log(self.cdf(x))

    def logsf(self, x: Values) -> Values:
        return np.log(self.sf(x))

    def mean(self) -> Values | None:
        """None where the law has no formula for it; inf where it is known to be infinite."""
        return None

    def var(self) -> Values | None:
        return None

    def std(self) -> Values | None:
        variance = self.var()
        return None if variance is None else np.sqrt(variance)

    def probability_error(self, x: Values) -> Values:
        """A cautious estimate of the absolute error of cdf(x) and sf(x)."""
        return 0.0

    def moment_error(self, order: int) -> Values:
        """A cautious estimate of the absolute error of mean() (order 1) or var() (order 2)."""
        return 0.0
