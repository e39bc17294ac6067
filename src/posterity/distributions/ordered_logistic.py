"""The ordered logistic distribution."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from .._inputs import FINITE, first_entry, shape_of
from .._typing import Floats, Numbers, Numeric, Shape
from ..graph.variable import Variable
from .base import Distribution
from .discrete import DiscreteLaw
from .form import Form, Parameter


class OrderedLogisticLaw(DiscreteLaw):
    def __init__(self, location: Any, cutpoints: Any) -> None:
        self.parameters = self.location, self.cutpoints = location, cutpoints
        self.values, self.discrete = np.arange(cutpoints.shape[-1] + 1.0), True

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return np.broadcast_shapes(shape_of(self.location), self.cutpoints.shape[:-1])

    @cached_property  # type: ignore[misc]
    def weights(self) -> Any:  # type: ignore[override]
        masses = [np.exp(self.logpdf(k)) for k in self.values]
        return np.stack(masses, axis=-1)

    def logpdf(self, x: Any) -> Numbers:
        """Uses expit(a) - expit(b) = expit(a) expit(-b) (1 - exp(b - a)), which cannot cancel."""
        if isinstance(x, Variable) or self.cutpoints.ndim > 1:
            terms = [np.where(x == k, self._log_mass(k), 0.0) for k in range(len(self.values))]
            return np.where(sum(1.0 * (x == k) for k in self.values) > 0, sum(terms), -np.inf)
        known = self.is_atom(x)
        return self._log_mass(np.where(known, x, 0).astype(int)) + np.log(1.0 * known)

    def _log_mass(self, k: Any) -> Any:
        last = len(self.values) - 1
        above, below = (self.cutpoints[..., np.clip(each, 0, last - 1)] for each in (k, k - 1))
        result = special.log_expit(above - self.location) * (k < last)
        result = result + special.log_expit(self.location - below) * (k > 0)
        if last == 1:
            return result
        # Only inner categories have the third factor; a gap of inf makes it 1 for the others.
        gap = np.maximum(above - below, 0.0) + np.where((k > 0) & (k < last), 0.0, np.inf)
        return result + np.log(-np.expm1(-gap))


def _check_order(location: Numbers, cutpoints: Floats) -> None:
    if not cutpoints.shape[-1]:
        raise ValueError("cutpoints is empty; two categories need one")
    if (bad := np.diff(cutpoints, prepend=-np.inf) < 0).any():
        raise ValueError(f"{first_entry('cutpoints', cutpoints, bad)} is below the one before it")


FORM = Form(
    OrderedLogisticLaw,
    (Parameter("location", FINITE), Parameter("cutpoints", FINITE, rank=1)),
    _check_order,
)


class OrderedLogistic(Distribution):
    """One of the categories 0 to k, for k increasing `cutpoints` on the last axis.

    P(y <= j) is expit(cutpoints[j] - location).

    Examples
    --------
    >>> round(OrderedLogistic(1, [-1, 1, 2]).cdf(1), 9)
    0.5
    """

    def __init__(self, location: Numeric, cutpoints: Numeric) -> None:
        super().__init__(FORM, location, cutpoints)
