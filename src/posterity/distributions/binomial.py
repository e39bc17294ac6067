"""The binomial distribution."""

from __future__ import annotations

from dataclasses import dataclass

from .._inputs import COUNT, PROBABILITY
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numeric
from ..graph.law import Law, Values
from ..graph.variable import Variable
from .base import Distribution
from .beta import Beta, BetaLaw
from .beta_binomial import BetaBinomialLaw
from .counts import CountFamily, tail_or_log
from .form import form


@dataclass(eq=False)
class BinomialLaw(CountFamily):
    n: Values
    p: Values

    sampler = samplers.binomial
    log_density = densities.binomial

    def support(self) -> tuple[Values, Values]:
        return 0.0, self.n

    def interior_tail(self, k: Values, upper: bool, log: bool) -> Values:
        return tail_or_log(BetaLaw(k + 1, self.n - k), self.p, not upper, log)

    def mean(self) -> Values:
        return self.n * self.p

    def var(self) -> Values:
        return self.n * self.p * (1 - self.p)

    def lean(self) -> Values:
        return 1 - 2 * self.p


FORM = form(BinomialLaw, n=COUNT, p=PROBABILITY)


class Binomial(Distribution):
    """The successes in `n` independent trials that each have probability `p`.

    Examples
    --------
    >>> round(Binomial(4, 0.5).pmf(2), 9)
    0.375
    """

    family = BinomialLaw

    def __init__(self, n: Numeric, p: Numeric) -> None:
        super().__init__(FORM, n, p)

    def marginal(self) -> Law | None:
        n, p = self.arguments
        if isinstance(p, Beta) and isinstance(p.law, BetaLaw) and not isinstance(n, Variable):
            return BetaBinomialLaw(n, p.law.a, p.law.b).marginal(None)
        return super().marginal()
