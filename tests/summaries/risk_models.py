"""Random risk models whose means and variances are known without the library.

A model is a sum of independent terms, each a product of independent factors. A factor is a skewed
input, perhaps capped or floored, or the indicator of a rare event. Its first two moments come from
closed forms in SciPy's special functions, and independence gives those of the whole.
"""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

import posterity as po


class Known(NamedTuple):
    x: po.Variable
    mean: float
    square: float  # the mean of the square

    @property
    def sd(self):
        return np.sqrt(self.square - self.mean**2)


def _lognormal(rng):
    mu, s = rng.normal(), rng.uniform(0.2, 2.0)

    def below(k, cut):
        return np.exp(k * mu + (k * s) ** 2 / 2) * special.ndtr((np.log(cut) - mu) / s - k * s)

    return po.LogNormal(mu, s), stats.lognorm(s, scale=np.exp(mu)), below


def _gamma(rng):
    a, scale = 10 ** rng.uniform(-1, 1), 10 ** rng.uniform(-1, 1)

    def below(k, cut):
        return scale**k * special.poch(a, k) * special.gammainc(a + k, cut / scale)

    return po.Gamma(a, scale=scale), stats.gamma(a, scale=scale), below


def _inverse_gamma(rng):
    a = rng.uniform(2.2, 6)

    def below(k, cut):
        return special.poch(a, -k) * special.gammaincc(a - k, 1 / cut)

    return po.InverseGamma(a, scale=1), stats.invgamma(a), below


def _weibull(rng):
    shape = rng.uniform(0.4, 2)

    def below(k, cut):
        return special.gamma(1 + k / shape) * special.gammainc(1 + k / shape, cut**shape)

    return po.Weibull(shape, scale=1), stats.weibull_min(shape), below


def _beta(rng):
    a, b = rng.uniform(0.5, 5), rng.uniform(2, 50)

    def below(k, cut):
        return special.poch(a, k) / special.poch(a + b, k) * special.betainc(a + k, b, min(cut, 1))

    return po.Beta(a, b), stats.beta(a, b), below


def skewed_input(rng):
    """`below(k, cut)` is the mean of x**k over x < cut."""
    x, reference, below = rng.choice([_lognormal, _gamma, _inverse_gamma, _weibull, _beta])(rng)
    form, whole = rng.choice(["plain", "plain", "cap", "floor", "excess"]), np.inf
    if form == "plain":
        return Known(x, below(1, whole), below(2, whole))
    tail = 10 ** rng.uniform(-6 if form != "floor" else -2, -0.3)
    cut = reference.isf(tail)
    if form == "cap":
        return Known(np.minimum(x, cut), *(below(k, cut) + cut**k * tail for k in (1, 2)))
    first, second = (below(k, whole) - below(k, cut) for k in (1, 2))
    if form == "floor":
        return Known(np.maximum(x, cut), first + cut * (1 - tail), second + cut**2 * (1 - tail))
    square = second - 2 * cut * first + cut**2 * tail
    return Known(np.maximum(x - cut, 0), first - cut * tail, square)


def rare_event(rng):
    """One in 100 to one in 10 million, scaled to add about 1 to a mean."""
    p, form = 10 ** rng.uniform(-7, -2), rng.integers(6)
    size = 10 ** rng.uniform(-1, 1) / p
    if form == 0:
        return Known(size * po.Poisson(p), size * p, size**2 * (p + p * p))
    if form == 1:
        return Known(size * po.Binomial(1, p), size * p, size**2 * p)
    if form == 2:
        event = po.Uniform(0, 1) < p
    elif form == 3:
        event = po.Normal(0, 1) > stats.norm.isf(p)
    elif form == 4:
        event = (po.Uniform(0, 1) < p**0.5) & (po.Exponential(rate=1) > -np.log(p) / 2)
    else:
        event = sum(po.Normal(0, 0.5) for _ in range(4)) > stats.norm.isf(p)
    return Known(np.where(event, size, 0), size * p, size**2 * p)


def risk_model(seed):
    rng = np.random.default_rng(seed)
    x, mean, variance = 0, 0.0, 0.0
    for _ in range(rng.integers(1, 4)):
        factors = [skewed_input(rng) for _ in range(rng.integers(1, 4))]
        if rng.random() < 0.35:
            factors = [factors[0], rare_event(rng)]
        term, own_mean, own_square = factors[0]
        for factor in factors[1:]:
            term, own_mean, own_square = (
                term * factor.x,
                own_mean * factor.mean,
                own_square * factor.square,
            )
        x, mean, variance = x + term, mean + own_mean, variance + own_square - own_mean**2
    return Known(x, mean, variance + mean**2)
