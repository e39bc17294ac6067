"""Moments by linearity, independence and conditioning."""

import numpy as np
import pytest
from scipy import stats

import posterity as po
from tests.summaries.analytic.references import assert_right, gamma


def test_sums_and_products_of_many():
    logs = [po.LogNormal(0, 1) for _ in range(3)]
    assert_right(po.std(logs[0] * logs[1] * logs[2]), np.sqrt(np.exp(3) * np.expm1(3)))
    skewed = po.LogNormal(0, 2.3) * po.Beta(5, 5) * po.Uniform(0, 2)
    assert_right(po.mean(skewed), np.exp(2.3**2 / 2) / 2)
    total = 3 - gamma([1, 2]) / 2 + po.Poisson(4) * po.Normal(1, 2) - np.cos(po.Normal(0, 1))
    assert_right(po.mean(total), 7 - np.array([0.5, 1]) - np.exp(-0.5))
    assert_right(po.var(total), np.array([0.25, 0.5]) + 84 + (1 + np.exp(-2)) / 2 - np.exp(-1))


def test_dependent_terms_add_their_means_but_not_their_variances():
    x, y, z = gamma(2), gamma(3), gamma(4)
    assert_right(po.mean(x * y + y * z - z * x), 10)
    assert po.var(x * y + y * z, draws=1000, rng=1).method == "monte-carlo"
    assert po.mean((x + y) * (y + z), draws=1000, rng=1).method == "monte-carlo"


def test_infinite_and_missing_moments_pass_through():
    noise = po.Normal(0, 1) + po.Normal(0, 1)
    assert po.var(po.StudentT(2, 0, 0.1) + noise).value == np.inf
    assert po.mean(noise - gamma(2) / gamma(0.5)).value == -np.inf
    for undefined in (noise / gamma(0.5), noise + 1 / gamma(0.5) - 1 / gamma(0.5)):
        with pytest.raises(po.ComputationError, match="too heavy"):
            po.mean(undefined)
    assert po.mean(noise + np.array([0, 1]) * (1 / gamma(0.5))).value.tolist() == [0, np.inf]


@pytest.mark.parametrize("p", [0.3, 1e-5, 1e-12])
def test_a_rare_loss(p):
    hit, loss = po.Uniform(0, 1) < p, gamma(4, 4e-6)
    variance = 100 + p * 1.25e12 - (p * 1e6) ** 2
    for cost in (np.where(hit, loss, 0), np.where(~hit, 0, loss), hit * loss):
        assert_right(po.mean(po.Normal(100, 10) + cost), 100 + p * 1e6)
        assert_right(po.var(po.Normal(100, 10) + cost), variance, rtol=1e-6)


def test_a_choice_that_depends_on_its_event_takes_draws():
    x = po.Normal(0, 1)
    assert po.mean(np.where(x > 0, x, 0), draws=1000, rng=1).method == "monte-carlo"


def test_linear_maps_of_a_batch():
    shapes, matrix = np.array([1.0, 2, 5]), np.array([[1, -2, 0], [0.5, 0, 3]])
    x = gamma(shapes)
    for f in (np.sum, np.mean, np.cumsum, lambda v: matrix @ v, lambda v: (v @ matrix.T)[1]):
        weights = np.array([f(row) for row in np.eye(3)]).T
        assert_right(po.mean(f(x)), weights @ shapes)
        assert_right(po.var(f(x)), weights**2 @ shapes)
    assert_right(po.std(po.stack([x[0], 2, x[0] + x[2]]))[::2], np.sqrt([1, 6]))
    shared = (x + po.Normal(1, 1)).sum()
    assert_right(po.mean(shared), 11)
    assert po.var(shared, draws=1000, rng=1).method == "monte-carlo"


def test_uncertain_parameters():
    rate = po.LogNormal([0, 1], 0.5)
    moments = stats.lognorm(0.5, scale=np.exp([0, 1]))
    assert_right(po.mean(po.Poisson(rate)), moments.mean())
    assert_right(po.var(po.Poisson(rate)[1]), (moments.mean() + moments.var())[1])
    assert_right(po.var(po.Binomial(po.Poisson(8), 0.25)), 2)
    assert_right(po.var(po.Normal(po.Normal(gamma(2), 3), gamma(3))), 2 + 9 + 12)
    with pytest.raises(ValueError, match="rate must be"):
        po.mean(po.Poisson(po.Normal(1, 1)), rng=1)


def test_long_chains_go_to_monte_carlo():
    walk = po.Normal(0, 1)
    for _ in range(1000):
        walk = po.Normal(walk, 1)
    assert po.mean(walk, draws=100, rng=1).method == "monte-carlo"


@pytest.mark.parametrize("summary", [po.mean, po.std])
def test_a_parameter_outside_its_domain_is_refused_though_the_moment_ignores_it(summary):
    x, y = po.Normal(0, 1), po.Normal(0, 1)
    stored = po.Draws(np.random.default_rng(0).normal(size=(5000, 2)))
    for z in po.Normal(0, y), po.Normal(x * y + x, y), po.Normal(stored[0], stored[1]):
        with pytest.raises(ValueError, match="sd must be positive"):
            summary(z, rng=1)
