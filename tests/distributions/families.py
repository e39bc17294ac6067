"""One row for each scalar family: how to build it, its parameter sets, and its mathematics."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
from scipy import stats

import posterity as po


class Row(NamedTuple):
    build: Callable
    scipy: Callable
    log_density: Callable  # in mpmath
    ordinary: list  # where SciPy is a sound reference
    extreme: list


def lbeta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def log_choose(n, k):
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - mp.log(sd * mp.sqrt(2 * mp.pi))


def gamma(x, shape, rate):
    return shape * mp.log(rate * x) - rate * x - mp.log(x) - mp.loggamma(shape)


def student_t(x, df, loc, scale):
    base = 1 + ((x - loc) / scale) ** 2 / df
    return -(df + 1) / 2 * mp.log(base) - lbeta(df / 2, mp.mpf(0.5)) - mp.log(mp.sqrt(df) * scale)


def negative_binomial(k, mean, shape):
    total = mean + shape
    return log_choose(shape + k - 1, k) + shape * mp.log(shape / total) + k * mp.log(mean / total)


def beta(x, a, b):
    return (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - lbeta(a, b)


def gev(x, loc, scale, shape):
    z = (x - loc) / scale
    log_t = -mp.log1p(shape * z) / shape if shape else -z
    return (shape + 1) * log_t - mp.exp(log_t) - mp.log(scale)


CUTPOINTS = [-1, 0.25, 2]


def ordered_mass(k, location):
    below = [0, *(1 / (1 + mp.exp(location - cut)) for cut in CUTPOINTS), 1]
    return below[k + 1] - below[k]


def vector(*entries):
    """Numbers, arrays or Variables along a new last axis."""
    return sum(
        (entry + np.zeros(()))[..., None] * unit
        for entry, unit in zip(entries, np.eye(len(entries)), strict=True)
    )


def pert_shapes(low, mode, high):
    return 1 + 4 * (mode - low) / (high - low), 1 + 4 * (high - mode) / (high - low)


FAMILIES = {
    "Normal": Row(po.Normal, stats.norm, normal, [(1.5, 2)], [(1e300, 1e295), (0, 1e-300)]),
    "Uniform": Row(
        po.Uniform,
        lambda low, high: stats.uniform(low, high - low),
        lambda x, low, high: -mp.log(high - low),
        [(-1, 3)],
        [(-1e300, 1e300), (0, 1e-300)],
    ),
    "Gamma": Row(
        lambda shape, rate: po.Gamma(shape, rate=rate),
        lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        gamma,
        [(0.3, 2), (1, 0.5), (9.5, 1), (50, 3), (50.00000000000001, 3), (219, 112)],
        [(1e15, 3e7), (1e8, 1e-290), (0.02, 1e-300), (1e5, 1e300)],
    ),
    "Gamma by scale": Row(
        lambda shape, scale: po.Gamma(shape, scale=scale),
        lambda shape, scale: stats.gamma(shape, scale=scale),
        lambda x, shape, scale: gamma(x, shape, 1 / scale),
        [(3, 4)],
        [(3, 1e300)],
    ),
    "Exponential": Row(
        lambda rate: po.Exponential(rate=rate),
        lambda rate: stats.expon(scale=1 / rate),
        lambda x, rate: mp.log(rate) - rate * x,
        [(0.25,)],
        [(1e-300,), (1e290,)],
    ),
    "InverseGamma": Row(
        lambda shape, scale: po.InverseGamma(shape, scale=scale),
        lambda shape, scale: stats.invgamma(shape, scale=scale),
        lambda x, shape, scale: gamma(1 / x, shape, scale) - 2 * mp.log(x),
        [(10, 2.5), (0.7, 1)],
        [(1e9, 1e300), (5, 1e-300)],
    ),
    "Beta": Row(
        po.Beta,
        stats.beta,
        beta,
        [(0.5, 0.5), (1, 2), (14, 4), (442, 420)],
        [(1e12, 3e12), (0.3, 1e15), (1e9, 2.5), (2, 1e200)],
    ),
    "LogNormal": Row(
        po.LogNormal,
        lambda mean, sd: stats.lognorm(sd, scale=float(mp.exp(mean))),
        lambda x, mean, sd: normal(mp.log(x), mean, sd) - mp.log(x),
        [(0.5, 0.8)],
        [(600, 10), (-600, 3), (0, 1e-9)],
    ),
    "StudentT": Row(
        po.StudentT,
        stats.t,
        student_t,
        [(4.5, 1, 2), (1.5, 0, 1), (30, -2, 0.1)],
        [(1e15, 0, 1), (1e300, 0, 1e-300), (0.1, 0, 1e-100)],
    ),
    "Weibull": Row(
        lambda shape, scale: po.Weibull(shape, scale=scale),
        lambda shape, scale: stats.weibull_min(shape, scale=scale),
        lambda x, k, scale: mp.log(k / x) + k * mp.log(x / scale) - (x / scale) ** k,
        [(0.6, 3), (1, 2), (19, 100), (21, 1)],
        [(0.05, 1e100), (1e4, 1e-300)],
    ),
    "HalfNormal": Row(
        po.HalfNormal,
        lambda scale: stats.halfnorm(0, scale),
        lambda x, scale: normal(x, 0, scale) + mp.log(2),
        [(2.5,)],
        [(1e-200,), (1e200,)],
    ),
    "HalfCauchy": Row(
        po.HalfCauchy,
        lambda scale: stats.halfcauchy(0, scale),
        lambda x, scale: student_t(x, mp.mpf(1), 0, scale) + mp.log(2),
        [(5,)],
        [(1e-100,)],
    ),
    "Cauchy": Row(
        po.Cauchy,
        stats.cauchy,
        lambda x, loc, scale: student_t(x, mp.mpf(1), loc, scale),
        [(1, 2)],
        [(0, 1e-100)],
    ),
    "Logistic": Row(
        po.Logistic,
        stats.logistic,
        lambda x, loc, scale: -mp.log(4 * scale * mp.cosh((x - loc) / scale / 2) ** 2),
        [(1, 2)],
        [(0, 1e-200), (1e200, 1e195)],
    ),
    "DoubleExponential": Row(
        po.DoubleExponential,
        stats.laplace,
        lambda x, loc, scale: -abs(x - loc) / scale - mp.log(2 * scale),
        [(1, 2)],
        [(0, 1e-200), (1e200, 1e195)],
    ),
    "Pareto": Row(
        lambda shape, scale: po.Pareto(shape, scale=scale),
        lambda shape, scale: stats.pareto(shape, scale=scale),
        lambda x, shape, scale: mp.log(shape / x) + shape * mp.log(scale / x),
        [(4.5, 0.5), (1.5, 2)],
        [(1e3, 1e-200), (2, 1e100)],
    ),
    "GEV": Row(
        po.GEV,
        lambda loc, scale, shape: stats.genextreme(-shape, loc, scale),
        gev,
        [(1, 2, 0.2), (1, 2, -0.3), (0, 1, 0), (-3, 0.5, 0.04)],
        [(0, 1, 1e-9), (0, 1e-200, -1e-5)],
    ),
    "Triangular": Row(
        po.Triangular,
        lambda low, mode, high: stats.triang((mode - low) / (high - low), low, high - low),
        lambda x, low, mode, high: mp.log(
            2
            / (high - low)
            * ((x - low) / (mode - low) if x < mode else (high - x) / (high - mode))
        ),
        [(-1, 0.5, 3), (0.5, 0.5, 4), (-2, 2, 2)],
        [(0, 1e-200, 3e-200)],
    ),
    "PERT": Row(
        po.PERT,
        lambda low, mode, high: stats.beta(*pert_shapes(low, mode, high), low, high - low),
        lambda x, low, mode, high: (
            beta((x - low) / (high - low), *pert_shapes(low, mode, high)) - mp.log(high - low)
        ),
        [(0, 1, 4), (0, 0, 2)],
        [(0, 2.0**-700, 2.0**-697)],
    ),
    "Bernoulli": Row(
        po.Bernoulli,
        stats.bernoulli,
        lambda k, p: mp.log(p if k else 1 - p),
        [(0.3,)],
        [(1e-300,)],
    ),
    "Poisson": Row(
        po.Poisson,
        stats.poisson,
        lambda k, rate: k * mp.log(rate) - rate - mp.loggamma(k + 1),
        [(0.2,), (12,), (900,)],
        [(5e15,), (1e-300,), (3e8,)],
    ),
    "Binomial": Row(
        po.Binomial,
        stats.binom,
        lambda k, n, p: log_choose(n, k) + k * mp.log(p) + (n - k) * mp.log1p(-p),
        [(1, 0.3), (16, 0.9), (860, 0.51)],
        [(1e12, 0.3), (1e15, 1e-14), (1e15, 1 - 1e-14), (5, 1e-300)],
    ),
    "NegativeBinomial": Row(
        lambda mean, shape: po.NegativeBinomial(mean=mean, shape=shape),
        lambda mean, shape: stats.nbinom(shape, shape / (shape + mean)),
        negative_binomial,
        [(4, 0.5), (2, 56)],
        [(54.598150033144236, 6e16), (1e12, 0.5), (3, 1e300), (1e-300, 1e-5)],
    ),
    "BetaBinomial": Row(
        po.BetaBinomial,
        lambda n, a, b: stats.betabinom(int(n), a, b),
        lambda k, n, a, b: log_choose(n, k) + lbeta(a + k, b + n - k) - lbeta(a, b),
        [(20, 0.5, 0.7), (300, 14, 4)],
        [(1000, 5e18, 5e18), (1000, 5e12, 5e12), (50, 1e-300, 1e-290), (9, 1e300, 3e300)],
    ),
}

# These rows' numbers are not the distribution's own finite parameters, so only the battery takes
# them.
INDIRECT = {
    "bounded Flat": FAMILIES["Uniform"]._replace(build=po.Flat),
    "Categorical": Row(
        lambda a, b: po.Categorical(vector(a, b, 1 - a - b)),
        lambda a, b: stats.rv_discrete(values=([0, 1, 2], [a, b, 1 - a - b]))(),
        lambda k, a, b: mp.log([a, b, 1 - a - b][int(k)]),
        [(0.25, 0.375)],
        [(1e-200, 0.5)],
    ),
    "Discrete": Row(
        lambda a, b: po.Discrete([-2, 1, 4], vector(a, b, 1 + 0 * a)),
        lambda a, b: stats.rv_discrete(values=([-2, 1, 4], np.array([a, b, 1]) / (a + b + 1)))(),
        lambda k, a, b: mp.log({-2: a, 1: b, 4: 1}[int(k)] / (a + b + 1)),
        [(2, 4)],
        [(1e100, 3e100)],
    ),
    "OrderedLogistic": Row(
        lambda location: po.OrderedLogistic(location, CUTPOINTS),
        lambda location: stats.rv_discrete(
            values=(range(4), [float(ordered_mass(k, location)) for k in range(4)])
        )(),
        lambda k, location: mp.log(ordered_mass(int(k), location)),
        [(0.5,)],
        [(40,), (-300,)],
    ),
    "truncated Normal": Row(
        lambda mean, sd: po.Normal(mean, sd).truncate(-1, 4),
        lambda mean, sd: stats.truncnorm((-1 - mean) / sd, (4 - mean) / sd, mean, sd),
        lambda x, mean, sd: (
            normal(x, mean, sd) - mp.log(mp.ncdf(4, mean, sd) - mp.ncdf(-1, mean, sd))
        ),
        [(1.5, 2)],
        [(30, 1)],
    ),
}
