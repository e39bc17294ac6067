"""The inverse gamma distribution."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._inputs import POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numeric
from ..graph.law import Values
from .base import Distribution
from .family import ScalarFamily
from .form import form
from .gamma import GammaLaw


def _reciprocal(x: Values) -> Values:
    """inf for all that is not positive, -0.0 included."""
    return 1 / np.abs(np.maximum(x, 0.0))


@dataclass(eq=False)
class InverseGammaLaw(ScalarFamily):
    a: Values
    scale: Values

    sampler = samplers.inverse_gamma
    log_density = densities.inverse_gamma
    transformed_samplers: ClassVar = {np.log: samplers.log_inverse_gamma}

    @property
    def of_reciprocal(self) -> GammaLaw:
        return GammaLaw(self.a, self.scale)

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def tail(self, x: Values, upper: bool) -> Values:
        return self.of_reciprocal.tail(_reciprocal(x), not upper)

    def log_tail(self, x: Values, upper: bool) -> Values:
        return self.of_reciprocal.log_tail(_reciprocal(x), not upper)

    def quantile(self, q: Values, upper: bool) -> Values:
        return np.reciprocal(self.of_reciprocal.quantile(q, not upper))

    def mean(self) -> Values:
        return self.scale / np.maximum(self.a - 1, 0.0)

    def std(self) -> Values:
        return self.mean() / np.sqrt(np.maximum(self.a - 2, 0.0))

    def var(self) -> Values:
        return np.square(self.std())


FORM = form(InverseGammaLaw, shape=POSITIVE, scale=POSITIVE)


class InverseGamma(Distribution):
    """The distribution of `scale` divided by a gamma variable with this `shape` and rate 1.

    Examples
    --------
    >>> InverseGamma(3, scale=4).mean()
    2.0
    """

    family = InverseGammaLaw

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(FORM, shape, scale)
