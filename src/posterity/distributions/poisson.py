"""The Poisson distribution."""

from __future__ import annotations

from dataclasses import dataclass

from .._inputs import MEAN_COUNT
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numeric
from ..graph.expressions import known_factor
from ..graph.law import Law, Values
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

    def lean(self) -> Values:
        return 1.0


FORM = form(PoissonLaw, rate=MEAN_COUNT)


class Poisson(Distribution):
    """The Poisson distribution with mean `rate`.

    Examples
    --------
    >>> round(Poisson(2).pmf(0), 4)
    0.1353
    """

    family = PoissonLaw

    def __init__(self, rate: Numeric) -> None:
        super().__init__(FORM, rate)

    def marginal(self) -> Law | None:
        exposure, rate = known_factor(self.arguments[0])
        if isinstance(rate, Gamma) and isinstance(rate.law, GammaLaw):
            return NegativeBinomialLaw(exposure * rate.law.mean(), rate.law.a)
        return super().marginal()
