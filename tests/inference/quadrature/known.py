"""A seeded generator of posteriors whose evidence, means and one marginal are known."""

from typing import NamedTuple

import mpmath
import numpy as np
from scipy import special, stats

import posterity as po

REAL, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)


class Known(NamedTuple):
    model: po.Model
    log_evidence: float
    means: dict  # by name
    marginal: tuple  # a name, and the SciPy distribution or other holder of its cdf


def decades(rng, low, high, size=None):
    return 10 ** rng.uniform(low, high, size)


def model_of(log_density, **bounds):
    return po.Model.from_log_density(log_density, bounds, vectorized=True)


def log_gamma(x):
    return mpmath.loggamma(mpmath.mpf(x))


@mpmath.workdps(40)
def binomial(rng):
    trials = round(decades(rng, 0, 9))
    successes = rng.binomial(trials, rng.beta(0.3, 0.3))
    a, b = decades(rng, -1, 1, 2) + np.array([successes, trials - successes])
    return Known(
        model_of(lambda p: (a - 1) * np.log(p) + (b - 1) * np.log1p(-p), p=UNIT),
        float(log_gamma(a) + log_gamma(b) - log_gamma(mpmath.mpf(a) + b)),
        {"p": a / (a + b)},
        ("p", stats.beta(a, b)),
    )


@mpmath.workdps(40)
def poisson(rng):
    exposure = decades(rng, 0, 9)
    shape = decades(rng, -1.5, 1) + rng.poisson(exposure * decades(rng, -6, 1))
    return Known(
        model_of(lambda rate: (shape - 1) * np.log(rate) - exposure * rate, rate=POSITIVE),
        float(log_gamma(shape) - shape * mpmath.log(exposure)),
        {"rate": shape / exposure},
        ("rate", stats.gamma(shape, scale=1 / exposure)),
    )


@mpmath.workdps(40)
def regression(rng):
    """One or two coefficients and a variance, under the conjugate prior."""
    count, n = rng.integers(1, 3), round(decades(rng, 0, 9))
    shape = 2 + n / 2
    scale = shape * decades(rng, -4, 4)
    centre = rng.normal(size=count) * decades(rng, -1, 2)
    root = np.sqrt(n + 1) * (np.eye(count) + np.tri(count, k=-1) * rng.normal() * 10)

    def log_density(*parameters):
        *coefficients, variance = parameters
        squares = ((root @ (np.array(coefficients) - centre[:, None])) ** 2).sum(axis=0)
        return -(shape + 1 + count / 2) * np.log(variance) - (scale + squares / 2) / variance

    names = "ab"[:count]
    volume = count * np.log(2 * np.pi) / 2 - np.log(root.diagonal()).sum()
    sd = np.sqrt(scale / shape) * np.linalg.norm(np.linalg.inv(root)[-1])
    marginals = [
        ("variance", stats.invgamma(shape, scale=scale)),
        (names[-1], stats.t(2 * shape, centre[-1], sd)),
    ]
    return Known(
        model_of(log_density, **dict.fromkeys(names, REAL), variance=POSITIVE),
        float(log_gamma(shape) - shape * mpmath.log(scale) + volume),
        dict(zip(names, centre, strict=True)) | {"variance": scale / (shape - 1)},
        marginals[rng.integers(2)],
    )


class Placed:
    """x = shift + matrix @ y, with scales from 1e-6 to 1e9 and correlations up to 0.9999."""

    def __init__(self, rng, dimension, rotated):
        mixing = np.eye(dimension) + np.tri(dimension, k=-1) * rng.normal(size=(dimension,) * 2)
        if rotated:
            turns = [np.linalg.qr(rng.normal(size=mixing.shape))[0] for _ in range(2)]
            mixing = turns[0] * decades(rng, -2, 0, dimension) @ turns[1]
        self.scales = decades(rng, -6, 9, dimension)
        self.shift = self.scales * rng.normal(size=dimension) * decades(rng, -1, 4)
        self.mixing, self.matrix = mixing, self.scales[:, None] * mixing
        self.order = rng.permutation(dimension)  # of the model's parameters

    def known(self, log_density, mean, first):
        """`log_density` is y's, normalized; `first` is the law of x[0] - shift[0]."""
        names = "xyz"[: len(self.order)]
        unmix = np.linalg.inv(self.mixing)

        def placed(*parameters):
            x = np.array(parameters)[np.argsort(self.order)]
            return log_density(unmix @ ((x - self.shift[:, None]) / self.scales[:, None]))

        model = model_of(placed, **{names[i]: REAL for i in self.order})
        log_volume = np.log(self.scales).sum() + np.linalg.slogdet(self.mixing)[1]
        means = (
            {} if mean is None else dict(zip(names, self.shift + self.matrix @ mean, strict=True))
        )
        return Known(model, log_volume, means, ("x", Blend([first], [1], self.shift[0])))


class Blend(NamedTuple):
    parts: list
    weights: list
    shift: float = 0.0

    def cdf(self, x):
        return np.dot(self.weights, [part.cdf(x - self.shift) for part in self.parts])


def log_normal(y):
    return -(y**2 + np.log(2 * np.pi)).sum(axis=0) / 2


def rotated(rng):
    dimension = rng.integers(1, 4)
    placed = Placed(rng, dimension, True)
    first = stats.norm(0, np.linalg.norm(placed.matrix[0]))
    return placed.known(log_normal, np.zeros(dimension), first)


def skewed(rng):
    """Logarithms of gamma variables."""
    dimension = rng.integers(1, 4)
    shapes, placed = decades(rng, -0.7, 1.5, dimension), Placed(rng, dimension, False)
    return placed.known(
        lambda y: shapes @ y - np.exp(y).sum(axis=0) - special.gammaln(shapes).sum(),
        special.digamma(shapes),
        stats.loggamma(shapes[0], scale=placed.scales[0]),
    )


def heavy_tailed(rng):
    dimension, df = rng.integers(1, 4), decades(rng, 0, 1.3)
    placed = Placed(rng, dimension, True)
    constant = stats.multivariate_t(np.zeros(dimension), df=df).logpdf(np.zeros(dimension))
    return placed.known(
        lambda y: constant - (df + dimension) / 2 * np.log1p((y**2).sum(axis=0) / df),
        np.zeros(dimension) if df > 2 else None,
        stats.t(df, 0, np.linalg.norm(placed.matrix[0])),
    )


def two_moded(rng):
    dimension = rng.integers(1, 4)
    placed = Placed(rng, dimension, True)
    weight, sd = rng.uniform(0.05, 0.95), decades(rng, -0.5, 0)
    apart = rng.normal(size=dimension)
    apart *= decades(rng, 0.3, 1.3) / np.linalg.norm(apart)

    def log_density(y):
        second = log_normal((y - apart[:, None]) / sd) - dimension * np.log(sd)
        return np.logaddexp(np.log1p(-weight) + log_normal(y), np.log(weight) + second)

    width = np.linalg.norm(placed.matrix[0])
    parts = [stats.norm(0, width), stats.norm(placed.matrix[0] @ apart, sd * width)]
    return placed.known(log_density, weight * apart, Blend(parts, [1 - weight, weight]))


def banana(rng):
    dimension, bend = rng.integers(2, 4), decades(rng, -1.5, 0.3)
    placed, along = Placed(rng, dimension, False), np.eye(dimension)[1]
    return placed.known(
        lambda y: log_normal(y - bend * np.outer(along, y[0] ** 2)),
        bend * along,
        stats.norm(0, placed.scales[0]),
    )


KINDS = [binomial, poisson, regression, rotated, skewed, heavy_tailed, two_moded, banana]


def known_posterior(seed):
    return KINDS[seed % len(KINDS)](np.random.default_rng(seed))
