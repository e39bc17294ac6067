"""The remaining public calls, each against the plain NumPy or SciPy way to the same answer."""

import numpy as np
import pytest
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


@pytest.mark.parametrize("size", SIZES)
def test_joint_sample(race, size):
    rng, rate = np.random.default_rng(0), po.Gamma(7, rate=2)
    count = po.Poisson(rate)

    def numpy():
        rates = rng.gamma(7, 0.5, size)
        return rates, rng.poisson(rates)

    race(
        f"po.sample of a rate and its count, {size:,} draws",
        lambda: po.sample(rate, count, size=size, rng=rng),
        {"NumPy": (numpy, goal(size))},
        lambda ours, theirs: all(map(same_law, ours, theirs)),
    )


@pytest.mark.parametrize("size", SIZES)
def test_stack_and_apply(race, size):
    rng = np.random.default_rng(0)
    x = po.apply(np.cumsum, po.stack([po.Gamma(7, rate=2), po.Beta(3, 9)]), 1)[1]

    def numpy():
        return np.stack([rng.gamma(7, 0.5, size), rng.beta(3, 9, size)], 1).cumsum(1)[:, 1]

    race(
        f"sample through po.stack and po.apply, {size:,} draws",
        lambda: x.sample(size, rng=rng),
        {"NumPy": (numpy, goal(size))},
        same_law,
    )


@pytest.mark.parametrize("size", SIZES)
def test_resampling(race, size):
    rng = np.random.default_rng(0)
    values, weights = rng.gamma(9, size=10**5), rng.dirichlet(np.ones(10**5))
    draws = po.Draws(values, weights)
    race(
        f"sample of weighted Draws, {size:,} draws",
        lambda: draws.sample(size, rng=rng),
        {"NumPy": (lambda: rng.choice(values, size, p=weights), goal(size))},
        same_law,
    )
