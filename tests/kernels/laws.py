"""Each sampler's law in SciPy's terms, with parameters on both sides of every cutoff."""

import numpy as np
from scipy import stats

BELOW_1, BELOW_10 = np.nextafter([1.0, 10.0], 0)

# name: (law, parameter sets)
FAMILIES = {
    "uniform": (lambda low, high: stats.uniform(low, high - low), [(0, 1), (-3e200, 1e200)]),
    "normal": (stats.norm, [(0, 1), (-5, 1e-3)]),
    "box_muller": (stats.norm, [(0, 1), (-5, 1e-3)]),
    "half_normal": (lambda scale: stats.halfnorm(0, scale), [(1,), (1e-200,)]),
    "lognormal": (lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)), [(0, 1), (-3, 20)]),
    "student_t": (stats.t, [(0.3, 0, 1), (1, 2, 3), (4.5, 0, 1), (1e12, 0, 2), (np.inf, 1, 1)]),
    "exponential": (lambda rate: stats.expon(scale=1 / rate), [(1,), (1e-200,)]),
    "pareto": (lambda a, scale: stats.pareto(a, scale=scale), [(0.1, 2), (40, 1e9)]),
    "weibull": (lambda shape, scale: stats.weibull_min(shape, scale=scale), [(0.1, 2), (40, 1e9)]),
    "gamma": (
        lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        [(0.05, 1), (0.3, 7), (BELOW_1, 1), (1, 1), (2, 1e-100), (68, 45), (1e5, 1)],
    ),
    "inverse_gamma": (
        lambda shape, scale: stats.invgamma(shape, scale=scale),
        [(0.2, 3), (1, 1), (30, 1e50)],
    ),
    "beta": (
        stats.beta,
        [(0.5, 0.5), (0.05, 3), (2, 0.7), (1, 1), (442, 420), (3, 1e7), (0.25, 1.25), (0.8, 0.71)],
    ),
    "poisson": (
        stats.poisson,
        [(x,) for x in (1e-3, 1.4, BELOW_10, 10, 12, 32, 77.7, 5e3, 5.05e4, 5.15e4, 3e5)],
    ),
    "binomial": (
        stats.binom,
        [
            *[(1, 0.3), (5, 0.5), (20, 0.97), (19, 0.5), (20, 0.5), (21, 0.51), (860, 0.51)],
            *[(999, 0.01), (1000, 0.01), (400, 0.9), (2e5, 0.5), (2.1e5, 0.5), (1e12, 2e-11)],
        ],
    ),
    "negative_binomial": (
        lambda mean, shape: stats.nbinom(shape, shape / (shape + mean)),
        [(3, 0.2), (30, 5), (1e4, 1), (2, 1e6)],
    ),
    "beta_binomial": (stats.betabinom, [(10, 0.3, 0.4), (100, 5, 2), (300, 40, 0.5)]),
}

# name: (the plain sampler, the transform)
TRANSFORMED = {
    "log_gamma": ("gamma", np.log),
    "log_inverse_gamma": ("inverse_gamma", np.log),
    "log_weibull": ("weibull", np.log),
    "logit_beta": ("beta", lambda x: np.log(x) - np.log1p(-x)),
}
NAMES = [*FAMILIES, *TRANSFORMED]


def parameter_sets(name):
    """One row a set."""
    plain = TRANSFORMED[name][0] if name in TRANSFORMED else name
    return np.array(FAMILIES[plain][1], dtype=float)


def cycled(name, size):
    """Parameters that go through the family's sets, one set a draw."""
    sets = parameter_sets(name)
    return tuple(sets[np.arange(size) % len(sets)].T)
