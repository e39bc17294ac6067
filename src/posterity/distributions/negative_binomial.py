"""The negative binomial distribution."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._inputs import MEAN_COUNT, POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numeric
from ..graph.law import Values
from .base import Distribution
from .beta import BetaLaw
from .counts import CountFamily, tail_or_log
from .form import form

# Past this many times the mean, a larger shape changes nothing, and mean / shape could underflow.
POISSON_FROM = 1e40


@dataclass(eq=False)
class NegativeBinomialLaw(CountFamily):
    mu: Values
    r: Values

    sampler = samplers.negative_binomial
    log_density = densities.negative_binomial

    def interior_tail(self, k: Values, upper: bool, log: bool) -> Values:
        # Whichever of p and 1 - p is smaller has all its digits.
        r = np.minimum(self.r, POISSON_FROM * (1 + self.mu))
        if np.all(self.mu <= r):
            return tail_or_log(BetaLaw(k + 1, r), self.mu / (self.mu + r), not upper, log)
        result = tail_or_log(BetaLaw(r, k + 1), r / (self.mu + r), upper, log)
        return self.patch(result, self.mu <= r, k, lambda law, k: law.interior_tail(k, upper, log))

    def mean(self) -> Values:
        return self.mu

    def var(self) -> Values:
        return self.mu * (1 + np.divide(self.mu, self.r))

    def lean(self) -> Values:
        return 1 + 2 * np.divide(self.mu, self.r)


FORM = form(NegativeBinomialLaw, mean=MEAN_COUNT, shape=POSITIVE)


class NegativeBinomial(Distribution):
    """A Poisson count whose rate is gamma with this `mean` and `shape`.

    Its variance is mean + mean**2 / shape.

    Examples
    --------
    >>> NegativeBinomial(mean=4, shape=2).var()
    12.0
    """

    family = NegativeBinomialLaw

    def __init__(self, *, mean: Numeric, shape: Numeric) -> None:
        super().__init__(FORM, mean, shape)
