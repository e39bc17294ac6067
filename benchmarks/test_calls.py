"""The remaining public calls, each against the plain NumPy or SciPy way to the same answer."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import posterity as po

SIZES = [1, 100, 10**4, 10**7]


def goal(size):
    return 1 if size >= 100 else 0


def same_law(ours, theirs):
    return ours.shape == theirs.shape and (
        ours.size == 1
        or stats.ks_2samp(ours[: 10**5], theirs[: 10**5], method="asymp").pvalue > 1e-6
    )


@pytest.mark.parametrize("size", SIZES)
def test_update(race, size):
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 10**5, size)
    successes = rng.binomial(trials, 0.1)
    race(
        f"Beta.update and mean, {size:,} posteriors",
        lambda: po.Beta(2, 3).update(successes=successes, trials=trials).mean(),
        {
            "scipy.stats": (
                lambda: stats.beta.mean(2 + successes, 3 + trials - successes),
                goal(size),
            )
        },
        np.allclose,
    )


@pytest.mark.parametrize("size", SIZES)
def test_sample_of_a_hierarchy(race, size):
    rng, rate = np.random.default_rng(0), po.Gamma(7, rate=2)
    x = po.Normal(np.log(rate), 0.5) + po.Poisson(rate)

    def numpy():
        rates = rng.gamma(7, 0.5, size)
        return rng.normal(np.log(rates), 0.5) + rng.poisson(rates)

    race(
        f"sample of a hierarchy, {size:,} draws",
        lambda: x.sample(size, rng=rng),
        {"NumPy": (numpy, goal(size))},
        same_law,
    )


@pytest.mark.parametrize("size", SIZES[1:])
def test_weighted_variance(race, size):
    rng = np.random.default_rng(0)
    values, weights = rng.gamma(9, size=size), rng.uniform(size=size)
    draws = po.Draws(values, weights)

    def numpy():
        shares = weights / weights.sum()
        squares = np.square(values - shares @ values)
        variance, unbiased = shares @ squares, 1 / (1 - shares @ shares)
        return variance * unbiased, np.linalg.norm(shares * (squares - variance)) * unbiased

    race(
        f"variance of {size:,} weighted draws, with its error",
        lambda: po.var(draws),
        {"NumPy": (numpy, 1)},
        lambda ours, theirs: np.allclose([ours.value, ours.error], theirs, rtol=0.03),
    )


@pytest.mark.parametrize("size", SIZES[1:])
def test_trace(race, size):
    values = np.random.default_rng(0).gamma(9, size=size)
    counts = po.trace(values).draws

    def numpy():
        means = np.cumsum(values)[counts - 1] / counts
        return means, np.sqrt((np.cumsum(values**2)[counts - 1] / counts - means**2) / (counts - 1))

    race(
        f"trace of {size:,} draws",
        lambda: po.trace(values),
        {"NumPy": (numpy, 1)},
        lambda ours, theirs: np.allclose([ours.value, ours.error], theirs),
    )


@pytest.mark.parametrize("size", [10**4, 10**6])
def test_region(race, size):
    values = po.Mixture([po.Normal(-5, 1), po.Gamma(9, rate=2)], [0.4, 0.6]).sample(size, rng=0)
    race(
        f"highest-density region of {size:,} draws",
        lambda: po.hdr(values, 0.9),
        {
            "arviz-stats": (
                lambda: array_stats.hdi(values, 0.9, method="multimodal", max_modes=2),
                1,
            )
        },
        lambda ours, theirs: np.allclose(ours.value, np.sort(theirs, axis=0), atol=0.3),
    )
