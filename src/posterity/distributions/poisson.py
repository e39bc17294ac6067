"""The Poisson distribution."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._inputs import (
    MEAN_COUNT,
    NON_NEGATIVE,
)
from .._kernels import densities, samplers
from .._typing import Numeric
from ..variables.expressions import Constant, Elementwise
from ..variables.law import Law, Values
from .base import Distribution
from .counts import CountFamily, tail_or_log
from .form import form
from .gamma import Gamma, GammaLaw
from .negative_binomial import NegativeBinomialLaw


@dataclass(eq=False)
class PoissonLaw(CountFamily):
    rate: Values

    sampler = samplers.poisson
    log_density = densities.poisson

    def interior_tail(self, k: Values, upper: bool, log: bool) -> Values:
        return tail_or_log(GammaLaw(k + 1, 1.0), self.rate, not upper, log)

    def mean(self) -> Values:
        return self.rate

    def var(self) -> Values:
        return self.rate


FORM = form(PoissonLaw, rate=MEAN_COUNT)


class Poisson(Distribution):
    """The Poisson distribution with mean `rate`.

    Examples
    --------
    >>> round(Poisson(2).pmf(0), 4)
    0.1353
    """

    _family = PoissonLaw

    def __init__(self, rate: Numeric) -> None:
        super().__init__(FORM, rate)

    def _marginal(self) -> Law | None:
        (rate,) = self._values
        exposure: Values = 1.0
        if isinstance(rate, Elementwise) and rate.function is np.multiply:
            factor, other = sorted(rate._parents, key=lambda each: not isinstance(each, Constant))
            if isinstance(factor, Constant) and NON_NEGATIVE.holds(factor.value):
                rate, exposure = other, factor.value
        if isinstance(rate, Gamma) and isinstance(rate._law, GammaLaw):
            return NegativeBinomialLaw(exposure * rate._law.mean(), rate._law.a)
        return super()._marginal()
