"""Log densities, tails and quantiles against scipy.stats."""

import numpy as np
import pytest
from scipy import stats

import posterity as po
from tests.distributions.families import FAMILIES

SIZES_AND_GOALS = [(1, 0), (100, 1), (10**4, 1), (10**7, 4)]
COV = [[4, -1.8, 0], [-1.8, 1, 0.1], [0, 0.1, 2]]
PAIRS = {
    name: (row.build(*row.ordinary[-1]), row.scipy(*row.ordinary[-1]))
    for name, row in FAMILIES.items()
    if " by " not in name
}


def close(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-8, atol=1e-11)


def race_scipy(race, work, ours, theirs, size, goal):
    race(f"{work}, {size:,} values", ours, {"scipy.stats": (theirs, goal)}, close)


@pytest.mark.parametrize(("size", "goal"), SIZES_AND_GOALS)
@pytest.mark.parametrize("name", PAIRS)
def test_log_density(race, name, size, goal):
    x, reference = PAIRS[name]
    values = x.sample(size, rng=0)
    method = "logpmf" if values.dtype == np.int64 else "logpdf"
    ours, theirs = getattr(x, method), getattr(reference, method)
    race_scipy(race, f"{name} {method}", lambda: ours(values), lambda: theirs(values), size, goal)


@pytest.mark.parametrize(("size", "goal"), SIZES_AND_GOALS)
@pytest.mark.parametrize(
    "name", ["MultivariateNormal", "Dirichlet", "NormalInverseGamma", "Mixture"]
)
def test_log_density_of_vectors_and_mixtures(race, name, size, goal):
    dirichlet, conjugate = (
        stats.dirichlet([0.5, 2, 30]),
        stats.normal_inverse_gamma(4.1, 20, 10, 2.5),
    )
    parts = [stats.Normal(mu=-5, sigma=1), stats.Normal(mu=5, sigma=2)]
    x, theirs = {
        "MultivariateNormal": (
            po.MultivariateNormal([1, 2, 3], COV),
            stats.multivariate_normal([1, 2, 3], COV).logpdf,
        ),
        "Dirichlet": (po.Dirichlet([0.5, 2, 30]), lambda x: dirichlet.logpdf(x.T)),
        "NormalInverseGamma": (
            po.NormalInverseGamma(4.1, 20, 10, 2.5),
            lambda x: conjugate.logpdf(*x.T),
        ),
        "Mixture": (
            po.Mixture([po.Normal(-5, 1), po.Normal(5, 2)], [0.3, 0.7]),
            stats.Mixture(parts, weights=[0.3, 0.7]).logpdf,
        ),
    }[name]
    values = x.sample(size, rng=0)
    race_scipy(race, f"{name} logpdf", lambda: x.logpdf(values), lambda: theirs(values), size, goal)


def sizes_for_tails(name, method):
    """A large size is added where SciPy takes under a second for it."""
    if name == "BetaBinomial":  # SciPy loops in Python
        return 1, 100
    if method != "logsf" and name in ("Normal", "Uniform", "Exponential", "LogNormal", "Weibull"):
        return 1, 100, 10**4, 10**7
    if method == "cdf" or (method == "ppf" and name in ("Gamma", "Beta", "StudentT")):
        return 1, 100, 10**4, 10**6
    return 1, 100, 10**4


@pytest.mark.parametrize(
    ("name", "method", "size"),
    [
        (name, method, size)
        for name in PAIRS
        for method in ("cdf", "logsf", "ppf")
        for size in sizes_for_tails(name, method)
    ],
)
def test_tails_and_quantiles(race, name, method, size):
    x, reference = PAIRS[name]
    values = (po.Uniform(0, 1) if method == "ppf" else x).sample(size, rng=0)
    ours, theirs = getattr(x, method), getattr(reference, method)
    goal = {1: 0, 100: 1}.get(size, 2)
    race_scipy(race, f"{name} {method}", lambda: ours(values), lambda: theirs(values), size, goal)
