"""The negative binomial distribution."""

import numpy as np

from .._inputs import MEAN_COUNT, POSITIVE
from .._kernels.distributions import densities, tails
from .._kernels.random import samplers
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from .base import Distribution
from .counts import CountFamily
from .family import TailsOf
from .form import form_of

# Past this many times the mean, a larger shape changes nothing, and mean / shape could underflow.
POISSON_FROM = 1e40


class NegativeBinomialLaw(CountFamily):
    mu: Numbers
    r: Numbers

    sampler = samplers.negative_binomial
    log_density = densities.negative_binomial

    def interior_tail(self, k: Numbers, upper: bool, log: bool) -> Numbers:
        # The beta tail is taken at the smaller of p and 1 - p, which does not round to 1.
        mu, r = self.mu, np.minimum(self.r, POISSON_FROM * (1 + self.mu))
        flipped = mu <= r
        a, b = np.where(flipped, k + 1, r), np.where(flipped, r, k + 1)
        side = np.where(flipped, 1.0 - upper, 1.0 * upper)
        return tails.beta(np.minimum(mu, r) / (mu + r), a, b, side, 1.0 * log)

    def mode(self) -> Numbers:
        return np.floor(self.mu * np.maximum(self.r - 1, 0.0) / self.r)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        rate = algebra.multiply(True, of(self.mu / self.r), algebra.standard_gamma(of(self.r)))
        return algebra.like_size(False, rate)

    def mean(self) -> Numbers:
        return self.mu

    def var(self) -> Numbers:
        return self.mu * (1 + np.divide(self.mu, self.r))

    def skew_scale(self) -> Numbers:
        return 1 + 2 * np.divide(self.mu, self.r)


class NegativeBinomial(Distribution):
    """A Poisson count whose rate is gamma with this `mean` and `shape`.

    Its variance is mean + mean**2 / shape.

    Examples
    --------
    >>> NegativeBinomial(mean=4, shape=2).var()
    12.0
    """

    def __init__(self, *, mean: Numeric, shape: Numeric) -> None:
        super().__init__(form_of(NegativeBinomialLaw, mean=MEAN_COUNT, shape=POSITIVE), mean, shape)
