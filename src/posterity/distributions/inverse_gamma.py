"""The inverse gamma distribution."""

from typing import Any, ClassVar

import numpy as np

from .._inputs import LARGEST, POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import NEGATE, Affine, Chain, Curve
from ..graph.law import Law
from ..graph.summand import Summand
from .base import Distribution
from .family import ScalarFamily, TailsOf
from .form import form_of
from .gamma import GammaLaw, LogGamma
from .sample import Sample


def _reciprocal(x: Numbers) -> Numbers:
    """inf for all that is not positive, -0.0 included."""
    return 1 / np.abs(np.maximum(x, 0.0))


class InverseGammaLaw(ScalarFamily):
    a: Numbers
    scale: Numbers

    sampler = samplers.inverse_gamma
    log_density = densities.inverse_gamma
    transformed_samplers: ClassVar = {np.log: samplers.log_inverse_gamma}
    bounds = (0.0, np.inf)
    is_unimodal = True

    @property
    def of_reciprocal(self) -> GammaLaw:
        return GammaLaw(self.a, self.scale)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.of_reciprocal.tail(_reciprocal(x), not upper)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.of_reciprocal.log_tail(_reciprocal(x), not upper)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return np.reciprocal(self.of_reciprocal.quantile(q, not upper))

    def mean(self) -> Numbers:
        return self.scale / np.maximum(self.a - 1, 0.0)

    def std(self) -> Numbers:
        return self.mean() / np.sqrt(np.maximum(self.a - 2, 0.0))

    def mode(self) -> Numbers:
        return self.scale / (self.a + 1)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.divide(True, of(self.scale), algebra.standard_gamma(of(self.a)))

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(self.a), (NEGATE, Curve.EXP, Affine(self.scale))

    def log_prior(self, x: Any) -> Any:
        return self.of_reciprocal.log_prior(x, power=-1)

    def pooled(self, sample: Sample) -> list[Summand] | None:
        if sample.values.min() <= 1 / LARGEST:
            return None
        return self.of_reciprocal.pooled(Sample(1 / sample.values, sample.counts), power=-1)


class InverseGamma(Distribution):
    """The distribution of `scale` divided by a gamma variable with this `shape` and rate 1.

    Examples
    --------
    >>> InverseGamma(3, scale=4).mean()
    2.0
    """

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(form_of(InverseGammaLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)
