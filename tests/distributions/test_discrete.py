"""Distributions on a list of values, and point masses in mixtures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import posterity as po
from tests.distributions.test_battery import assert_follows, assert_runs_on_the_tape


def assert_covers(found, expected):
    assert np.all(np.abs(found.value - expected) <= 4 * found.error + 1e-9)


@pytest.mark.parametrize("values", [[7, -2, 7, 1000], [2.5, -0.1, 2.5, 3]])
def test_discrete(values):
    x, ordered, masses = po.Discrete(values, [1, 2, 4, 3]), np.unique(values), [0.2, 0.5, 0.3]
    assert_allclose(x.pmf([*ordered, 0]), [*masses, 0])
    assert_allclose(x.cdf([-np.inf, *ordered, np.inf]), [0, 0.2, 0.7, 1, 1])
    assert_allclose(x.sf([-np.inf, *ordered, np.inf]), [1, 0.8, 0.3, 0, 0])
    assert_array_equal(x.ppf([0, 0.2, 0.21, 0.7, 1]), ordered[[0, 0, 1, 1, 2]])
    assert_array_equal(x.isf([1, 0.8, 0.79, 0.3, 0]), ordered[[0, 0, 1, 1, 2]])
    assert_allclose([x.mean(), x.var()], [masses @ ordered, masses @ (ordered - x.mean()) ** 2])
    assert x.mode() == x.median() == ordered[1]
    assert_follows(
        np.searchsorted(ordered, x.sample(5000, rng=1)),
        stats.rv_discrete(values=(range(3), masses)),
    )


@pytest.mark.parametrize("values", [[-2, 7, 1000], [-0.1, 2.5, 3]])
def test_summaries_of_discrete(values):
    values, masses = np.array(values, float), np.array([0.2, 0.5, 0.3])
    x = po.Discrete(values, masses)
    assert po.mean(x).method == "exact"
    assert_covers(po.prob(x >= values[1], rng=1), 0.8)
    assert_covers(po.prob(x == values[1], rng=1), 0.5)
    assert_covers(po.prob(x > x.independent_copy(), rng=1), 0.31)
    assert_covers(po.mean(np.sin(x), rng=1), masses @ np.sin(values))
    assert_covers(po.prob(x + po.Normal(0, 1) < 2, rng=1), masses @ stats.norm.cdf(2 - values))
    assert_covers(po.quantile(-x, 0.5, rng=1), -values[1])
    assert_covers(po.hdi(x, 0.45, rng=1), values[1])


def test_categorical_batches():
    p = np.array([[0.2, 0.8, 0], [0.5, 0.25, 0.25]])
    x = po.Categorical(p)
    assert_allclose(x.pmf([[0], [1], [2]]), p.T)
    assert_array_equal(x.ppf([[0.3], [1]]), [[1, 0], [1, 2]])
    assert_allclose(po.mean(x[1]).value, 0.75)
    assert_follows(x.sample(5000, rng=1)[:, 1], stats.rv_discrete(values=(range(3), p[1])))
    assert_covers(po.prob(po.Categorical(po.Dirichlet([1, 2, 5])) == 1, rng=1), 0.25)
    with pytest.raises(ValueError, match=r"sum of p = 0\.9"):
        po.Categorical([0.5, 0.4])


def test_ordered_logistic():
    cutpoints, location = np.array([-1, 0.5, 2]), np.array([0.3, -2])
    x, cdf = po.OrderedLogistic(location, cutpoints), special.expit(cutpoints[:, None] - location)
    assert_allclose(x.cdf(np.arange(3)[:, None]), cdf)
    assert_allclose(x.pmf(np.arange(4)[:, None]), np.diff(cdf, axis=0, prepend=0, append=1))
    assert_allclose(po.OrderedLogistic(900, cutpoints).logpmf([0, 3, 4]), [-901, 0, -np.inf])
    assert_covers(po.prob(po.OrderedLogistic(po.Normal(0.5, 2), cutpoints) <= 1, rng=1), 0.5)


def test_multinomial():
    p = [0.2, 0.5, 0.3, 0]
    x, counts = po.Multinomial(12, p), [[3, 6, 3, 0], [12, 0, 0, 0], [1, 1, 1, 0], [3, 6, 2, 1]]
    assert_allclose(x.pmf(counts), stats.multinomial.pmf(counts, 12, p))
    draws = x.sample(5000, rng=1)
    assert_array_equal(draws.sum(axis=1), 12)
    assert_follows(draws[:, 2], stats.binom(12, 0.3))
    assert_allclose(po.prob(x[1] > 7).value, stats.binom.sf(7, 12, 0.5))
    assert_covers(po.mean(po.Multinomial([4, 8], po.Dirichlet([1, 3])), rng=1), [[1, 3], [2, 6]])


@pytest.mark.parametrize("length", [2, 7, 100])
def test_multinomial_draws_of_any_length(length):
    p = np.random.default_rng(0).dirichlet(np.full(length, 5))
    draws = po.Multinomial(900, p).sample(3000, rng=1)
    assert stats.chisquare(draws.sum(axis=0), 900 * 3000 * p).pvalue > 1e-6
    assert_follows(draws[:, 1::2].sum(axis=1), stats.binom(900, p[1::2].sum()))


def test_beta_binomial_tails_of_tables_and_of_long_sums():
    n, a, counts = np.array([[3], [40]]), [0.5, 2, 9], np.arange(3).reshape(3, 1, 1)
    x, reference = po.BetaBinomial(n, a, 2), stats.betabinom(n, a, 2)
    assert_allclose(x.logsf(counts), reference.logsf(counts))
    assert_array_equal(x.ppf(x.cdf(counts)), counts + np.zeros(x.shape))
    assert_allclose(po.BetaBinomial(10**6 - 1, 1, 1).cdf(123_456), 0.123457, rtol=1e-12)


X = np.array([-1, 0.2, 0.7, 1.5])
LIKELIHOODS = {
    "categorical": (
        lambda a, b: po.Categorical([a * b, a * (1 - b), 1 - a]),
        [0, 2, 2, 1],
        lambda a, b: np.log([a * b, 1 - a, 1 - a, a * (1 - b)]),
    ),
    "multinomial": (
        lambda a, b: po.Multinomial([4, 2], [a * b, a * (1 - b), 1 - a]),
        [[1, 0, 3], [0, 1, 1]],
        lambda a, b: stats.multinomial.logpmf(
            [[1, 0, 3], [0, 1, 1]], [4, 2], [a * b, a - a * b, 1 - a]
        ),
    ),
    "dirichlet": (
        lambda a, b: po.Dirichlet([a, b, 2]),
        [[0.2, 0.3, 0.5]],
        lambda a, b: stats.dirichlet.logpdf([0.2, 0.3, 0.5], [a, b, 2]),
    ),
    "ordered": (
        lambda a, b: po.OrderedLogistic(a * X, [-b, b]),
        [0, 2, 1, 2],
        lambda a, b: np.log(
            special.expit([-b, np.inf, b, np.inf] - a * X)
            - special.expit([-np.inf, b, -b, b] - a * X)
        ),
    ),
    "zero-inflated": (
        lambda a, b: po.Mixture([0, po.Poisson(4 * b)], [a, 1 - a]),
        [0, 3, 0, 1],
        lambda a, b: np.log(
            a * np.array([1, 0, 1, 0]) + (1 - a) * stats.poisson.pmf([0, 3, 0, 1], 4 * b)
        ),
    ),
    "hurdle": (
        lambda a, b: po.Mixture([0, po.Gamma(b, rate=1)], [a, 1 - a]),
        [0, 3, 0, 1],
        lambda a, b: np.log([a, a, *(1 - a) * stats.gamma.pdf([3, 1], b)]),
    ),
    "never failing": (
        lambda a, b: po.Mixture([po.Weibull(b, scale=2), np.inf], [a, 1 - a]),
        po.Censored([1, 3], [1, np.inf]),
        lambda a, b: np.log(
            [a * stats.weibull_min.pdf(1, b, 0, 2), 1 - a * stats.weibull_min.cdf(3, b, 0, 2)]
        ),
    ),
    "two normals": (
        lambda a, b: po.Mixture([po.Normal(b, 1), 2 * po.Normal(0, b)], [a, 1 - a]),
        X,
        lambda a, b: np.log(a * stats.norm.pdf(X, b) + (1 - a) * stats.norm.pdf(X, 0, 2 * b)),
    ),
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_likelihoods_run_on_the_tape(name):
    likelihood, data, expected = LIKELIHOODS[name]
    model = po.Model({"a": po.Uniform(0, 1), "b": po.Uniform(0, 1)}, likelihood, data)
    assert_allclose(model.log_density(a=0.3, b=0.6), np.sum(expected(0.3, 0.6)))
    assert_runs_on_the_tape(model, [0.5, -0.2])


def test_summaries_with_a_point_mass():
    x = po.Mixture([0, po.Normal(1, 1)], [0.4, 0.6])
    below = 0.6 * stats.norm.cdf(-1)
    assert_allclose([x.mean(), x.cdf(0), x.cdf(-1e-300)], [0.6, below + 0.4, below])
    assert x.ppf(0.3) == 0
    assert_allclose(x.ppf(0.7), 1)
    assert_covers(po.prob(x == 0, rng=1), 0.4)
    assert_covers(po.prob(x >= 0, rng=1), 1 - below)
    assert_covers(po.mean(np.exp(x), rng=1), 0.4 + 0.6 * np.exp(1.5))
    assert_covers(po.prob(x > x.independent_copy(), rng=1), (1 - 0.16) / 2)
    assert_covers(po.quantile(x, [0.3, 0.7], rng=1), [0, 1])
    assert_covers(po.hdi(x, 0.3, rng=1), 0)
    assert_covers(po.prob(po.Mixture([0, po.Poisson(2)], [0.5, 0.5]) == 0), (1 + np.exp(-2)) / 2)


def test_units_that_never_fail():
    x = po.Mixture([po.Exponential(rate=1), np.inf], [0.6, 0.4])
    assert_allclose(x.sf([1, 1e300]), [0.4 + 0.6 / np.e, 0.4])
    assert_allclose(x.ppf([0.3, 0.7]), [np.log(2), np.inf])
    assert x.mean() == po.mean(x).value == np.inf
    assert_covers(po.prob(x > 1, rng=1), 0.4 + 0.6 / np.e)
    assert abs(np.isinf(x.sample(5000, rng=1)).mean() - 0.4) < 0.03


@pytest.mark.parametrize(
    "likelihood",
    [lambda a, b: po.Mixture([0, po.Poisson(2)], [a, b]), lambda a, b: po.Categorical([a, b, 0.2])],
)
def test_probabilities_that_are_separate_parameters_are_refused(likelihood):
    with pytest.raises(ValueError, match="must sum to 1"):
        po.Model({"a": po.Beta(1, 1), "b": po.Beta(1, 1)}, likelihood, [0, 1])


@pytest.mark.parametrize("distinct", [300, 10**9])
def test_a_batch_of_weights_on_many_values_in_any_order(distinct):
    rng = np.random.default_rng(0)
    values, weights = rng.integers(distinct, size=100_000), rng.random((2, 100_000))
    assert_allclose(po.Discrete(values, weights).mean(), weights @ values / weights.sum(axis=1))


def test_uncertain_weights_follow_their_values():
    weights = po.Dirichlet([1, 1, 1])
    drawn, means = po.sample(weights, po.Discrete([3, 0.5, 1], weights).mean(), size=4, rng=0)
    assert_allclose(means, drawn @ [3, 0.5, 1])


def test_weights_whose_sum_overflows_are_refused():
    with pytest.raises(ValueError, match="the sum of weights"):
        po.Discrete([1, 2], [1e308, 1e308])


@pytest.mark.parametrize(
    ("x", "atoms"),
    [
        (po.Discrete([0.5, 1.5, 2, 7.5, 9], [1, 2, 3, 4, 7]).truncate(1, 8), [1.5, 2, 7.5]),
        (po.Poisson(3.3).truncate(2, 9), range(2, 10)),
        (po.Mixture([0, po.Uniform(2, 3), 5], [0.3, 0.6, 0.1]), [0, 5]),
        (po.Mixture([0, po.Uniform(2, 3)], [0.3, 0.7]).truncate(high=2.7), [0]),
    ],
)
def test_the_top_of_a_jump_is_a_level_of_its_atom(x, atoms):
    assert_array_equal(x.ppf(x.cdf(atoms)), atoms)
    assert_array_equal(x.isf(x.sf(atoms)), atoms)
