"""Every family's `sample` against NumPy and, where it is installed, Intel MKL."""

import os
import timeit
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

import posterity as po
from posterity._kernels import BUILD

# MKL gets the instructions of the build under test. It reads this when it is first called.
# On an AMD CPU it runs its generic code whatever this says, and the table then names it so.
if BUILD != "avx512":
    os.environ["MKL_ENABLE_INSTRUCTIONS"] = {"avx2": "AVX2", "baseline": "SSE4_2"}[BUILD]

SIZES = [1, 100, 10**4, 10**6, 10**7]
MKL_GENERATORS = ["SFMT19937", "MT19937", "MT2203", "MCG31", "MCG59", "R250", "PHILOX4X32X10"]
NORMAL_METHODS = ["ICDF", "BoxMuller", "BoxMuller2"]
POISSON_METHODS = ["POISNORM", "PTPE"]

ALPHA = np.array([2.0, 5.0, 30.0])
MEAN, COV = np.array([1.0, -2.0, 0.5]), np.array([[2, 0.3, 0.1], [0.3, 1, -0.4], [0.1, -0.4, 3]])
WEIGHTS, CENTRES, WIDTHS = np.array([[0.5, 0.3, 0.2], [0.0, 4.0, 9.0], [1.0, 0.5, 2.0]])


def mixture(rng, n):
    component = np.searchsorted(np.cumsum(WEIGHTS), rng.uniform(size=n))
    return CENTRES[component] + WIDTHS[component] * rng.standard_normal(n)


def normal_inverse_gamma(rng, n):
    variance = 3 / rng.standard_gamma(6, n)
    return np.stack([1 + np.sqrt(variance / 4) * rng.standard_normal(n), variance], -1)


class Row(NamedTuple):
    distribution: object
    rival: object  # (a NumPy Generator or an MKL state, size) -> draws
    numpy_goal: float = 3
    mkl_goal: float = 2
    mkl_methods: list | None = None


ROWS = {
    "uniform": Row(po.Uniform(2, 5), lambda r, n: r.uniform(2, 5, n)),
    "normal": Row(
        po.Normal(0, 1), lambda r, n, **how: r.standard_normal(n, **how), 6, 2, NORMAL_METHODS
    ),
    "lognormal": Row(
        po.LogNormal(1, 0.5),
        lambda r, n, **how: r.lognormal(1, 0.5, n, **how),
        mkl_methods=NORMAL_METHODS[:2],
    ),
    "exponential": Row(po.Exponential(rate=1), lambda r, n: r.standard_exponential(n)),
    "Weibull 2.5": Row(po.Weibull(2.5, scale=1), lambda r, n: r.weibull(2.5, n)),
    "Student t 5": Row(po.StudentT(5), lambda r, n: r.standard_t(5, n)),
    "gamma 68": Row(po.Gamma(68, rate=1), lambda r, n: r.standard_gamma(68, n), 8, 5),
    "gamma 2": Row(po.Gamma(2, rate=1), lambda r, n: r.standard_gamma(2, n), 6),
    "gamma 0.3": Row(po.Gamma(0.3, rate=1), lambda r, n: r.standard_gamma(0.3, n), 5),
    "inverse gamma 6": Row(po.InverseGamma(6, scale=3), lambda r, n: 3 / r.standard_gamma(6, n)),
    "beta(442, 420)": Row(po.Beta(442, 420), lambda r, n: r.beta(442, 420, n), 7, 4),
    "beta(0.5, 0.5)": Row(po.Beta(0.5, 0.5), lambda r, n: r.beta(0.5, 0.5, n), 4),
    "beta(0.6, 0.4)": Row(po.Beta(0.6, 0.4), lambda r, n: r.beta(0.6, 0.4, n), 4),
    "Poisson 12": Row(
        po.Poisson(12), lambda r, n, **how: r.poisson(12, n, **how), 25, 2, POISSON_METHODS
    ),
    "Poisson 5,000": Row(
        po.Poisson(5000), lambda r, n, **how: r.poisson(5000, n, **how), 25, 2, POISSON_METHODS
    ),
    "binomial(860, 0.51)": Row(po.Binomial(860, 0.51), lambda r, n: r.binomial(860, 0.51, n), 15),
    "negative binomial": Row(
        po.NegativeBinomial(mean=30, shape=5), lambda r, n: r.negative_binomial(5, 1 / 7, n)
    ),
    "beta-binomial": Row(po.BetaBinomial(100, 5, 2), lambda r, n: r.binomial(100, r.beta(5, 2, n))),
    "Dirichlet of 3": Row(po.Dirichlet(ALPHA), lambda r, n: r.dirichlet(ALPHA, n)),
    "multivariate normal of 3": Row(
        po.MultivariateNormal(MEAN, COV),
        lambda r, n: r.standard_normal((n, 3)) @ np.linalg.cholesky(COV).T + MEAN,
    ),
    "mixture of 3 normals": Row(
        po.Mixture(list(map(po.Normal, CENTRES, WIDTHS)), WEIGHTS), mixture
    ),
    "normal-inverse-gamma": Row(po.NormalInverseGamma(1, 4, 6, 3), normal_inverse_gamma),
}

# work: (family, the range of its parameter, the rival's method, the goal against NumPy)
PER_DRAW = {
    "gamma, a shape per draw": (partial(po.Gamma, rate=1), (0.5, 50), "standard_gamma", 5),
    "Poisson, a rate per draw": (po.Poisson, (1, 25), "poisson", 7),
    "Poisson, a large rate per draw": (po.Poisson, (50, 5000), "poisson", 3),
}


def same_law(ours, theirs):
    if ours.shape != theirs.shape:
        return False
    first, second = (draws[:100_000].reshape(-1, ours[0].size)[:, 0] for draws in (ours, theirs))
    return len(first) == 1 or stats.ks_2samp(first, second, method="asymp").pvalue > 1e-6


def rivals_of(row, size):
    """NumPy's call, and MKL's with whichever generator and method is quickest here."""
    numpy_call = partial(row.rival, np.random.default_rng(2), size)
    rivals = {"NumPy": (numpy_call, row.numpy_goal if size >= 10**6 else int(size > 1))}
    if find_spec("mkl_random"):
        from mkl_random import MKLRandomState

        options = [{"method": name} for name in row.mkl_methods] if row.mkl_methods else [{}]
        calls = [
            partial(row.rival, MKLRandomState(3, brng=generator), **how)
            for generator in MKL_GENERATORS
            for how in options
        ]
        trial = min(size, 20_000)
        best = min(calls, key=lambda call: min(timeit.repeat(partial(call, trial), number=1)))
        maps = Path("/proc/self/maps")
        name = "generic MKL" if maps.exists() and "libmkl_vml_def" in maps.read_text() else "MKL"
        rivals[name] = partial(best, size), row.mkl_goal if size >= 10**6 else 2 * (size > 1)
    return rivals


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("work", ROWS)
def test_one_parameter_set(race, work, size):
    row, rng = ROWS[work], np.random.default_rng(1)
    race(
        f"{work}, {size:,} draws",
        lambda: row.distribution.sample(size, rng=rng, workers=1),
        rivals_of(row, size),
        same_law,
    )


@pytest.mark.parametrize("size", SIZES[1:4])
@pytest.mark.parametrize("work", PER_DRAW)
def test_a_parameter_per_draw(race, work, size):
    family, limits, method, goal = PER_DRAW[work]
    rng = np.random.default_rng(1)
    values = rng.uniform(*limits, size)
    row = Row(
        family(values),
        lambda r, n, **how: getattr(r, method)(values[:n], **how),
        goal,
        mkl_methods=POISSON_METHODS if method == "poisson" else None,
    )
    race(
        f"{work}, {size:,} draws",
        lambda: row.distribution.sample(rng=rng, workers=1),
        rivals_of(row, size),
        same_law,
    )


@pytest.mark.parametrize("work", ["normal", "gamma 2"])
def test_two_threads(race, work):
    sample = partial(ROWS[work].distribution.sample, 3 * 10**7, rng=1)
    race(
        f"{work}, 30,000,000 draws on two threads",
        partial(sample, workers=2),
        {"one thread": (partial(sample, workers=1), 1.7)},
        np.array_equal,
    )
