"""Moments, marginals and draws of a quadrature fit."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from tests.checks import assert_agrees
from tests.inference import examples
from tests.inference.quadrature.known import POSITIVE, REAL, UNIT, model_of


def assert_within_error(estimate, truth):
    assert estimate.method == "quadrature"
    assert np.all(np.abs(estimate.value - truth) <= estimate.error)


@pytest.fixture(scope="module")
def fit():
    """y is gamma with the shape 3, and x is normal about it."""
    return po.quadrature(
        model_of(lambda x, y: -((x - y) ** 2) / 2 + 2 * np.log(y) - y, x=REAL, y=POSITIVE)
    )


def test_the_grid_adapts_to_the_function(fit):
    x, y = fit["x"], fit["y"]
    for variable, truth in (
        (x * y, 12),
        (y**12, special.poch(3, 12)),  # much of which lies beyond the posterior's own nodes
        (np.exp(y / 2), 8),
        (y**-2.5, special.gamma(0.5) / 2),
        (np.cos(9 * y), ((1 - 9j) ** -3).real),  # which the posterior's own step would alias
    ):
        mean = po.mean(variable)
        assert_within_error(mean, truth)
        assert mean.error < 2e-8 * max(truth, 1)
    tight = po.mean(x, tol=1e-11)
    assert abs(tight.value - 3) <= tight.error <= 1e-11


def test_moments_that_do_not_exist(fit):
    y = fit["y"]
    for variable in (y**-3, np.exp(y)):
        with pytest.raises(po.ComputationError, match="too heavy"):
            po.mean(variable)
    with pytest.warns(po.ComputationWarning, match=r"NaN at \[1\].*too heavy"):
        means = po.mean(y ** np.array([-1.0, -4.0]))
    assert np.isnan(means.value[1])
    assert_within_error(means[0], 0.5)


@pytest.mark.parametrize("df", [1, 2, 3])
def test_power_tails(df):
    x = po.quadrature(model_of(lambda x: stats.t.logpdf(x, df), x=REAL))["x"]
    assert_within_error(po.interval(x), stats.t.interval(0.95, df))
    if df == 3:
        assert_within_error(po.var(x), 3)
    else:
        with pytest.raises(po.ComputationError, match="too heavy"):
            po.mean(x**df)


def test_a_later_parameter_has_its_density_and_both_tails(fit):
    cuts, exact = np.array([1e-3, 0.1, 1, 3, 10, 20, 100]), stats.gamma(3)
    assert_within_error(po.prob(fit["y"] < cuts), exact.cdf(cuts))
    assert_within_error(po.prob(fit["y"] > cuts), exact.sf(cuts))
    np.testing.assert_allclose(po.prob(fit["y"] > 20).value, exact.sf(20), rtol=1e-5)
    density = fit.joint[1].marginal().pdf(np.log(cuts[:-1])) / cuts[:-1]
    np.testing.assert_allclose(density, exact.pdf(cuts[:-1]), rtol=1e-5)
    levels = [1e-6, 0.3, 0.999]
    assert_within_error(po.quantile(fit["y"], levels), exact.ppf(levels))


def test_the_shortest_interval_at_a_bound():
    p = po.quadrature(model_of(lambda p: np.log1p(-p), p=UNIT))["p"]
    np.testing.assert_allclose(po.hdi(p, 0.99).value, [0, 0.9], atol=1e-7)


def test_a_marginal_with_a_gap_between_its_modes():
    x = po.quadrature(examples.two_normals(-20, 20, share=0.25))["x0"]
    assert_within_error(po.prob(x > np.array([-20, 0, 21])), [0.625, 0.25, stats.norm.sf(1) / 4])
    assert_within_error(po.quantile(x, [0.375, 0.875]), [-20, 20])


def test_draws_are_continuous_and_follow_the_joint_law(fit):
    x, y = po.sample(fit["x"], fit["y"], size=10**6, rng=1)
    assert len(np.unique(y)) == len(y)
    # These are independent uniforms. Their bins narrow towards the tails.
    tail = 10.0 ** np.arange(-4, 0)
    edges = np.concatenate([[0], tail, np.arange(0.15, 0.89, 0.025), 1 - tail[::-1], [1]])
    uniforms = special.ndtr(x - y), special.gammainc(3, y)
    for each in uniforms:
        assert stats.chisquare(np.histogram(each, edges)[0], np.diff(edges) * len(y)).pvalue > 1e-4
    assert stats.chisquare(np.histogram2d(*uniforms, 20)[0].ravel()).pvalue > 1e-4


def test_draws_from_three_parameters_and_from_two_modes():
    correlation = np.array([[1, 0.9, -0.5], [0.9, 1, -0.3], [-0.5, -0.3, 1]])
    fit = po.quadrature(examples.gaussian([1, 2, 3], [1, 1, 1], correlation))
    event = fit["x0"] - fit["x1"] + fit["x2"] > 3
    sd = np.sqrt([1, -1, 1] @ correlation @ [1, -1, 1])
    assert_agrees(po.prob(event, method="monte-carlo", rng=1), stats.norm.sf(1 / sd))
    x = po.quadrature(examples.two_normals(-9, 9, 0.3, 0.2))["x0"].sample(10**5, rng=1)
    uniforms = 0.7 * stats.norm.cdf(x, -9) + 0.3 * stats.norm.cdf(x, 9, 0.2)
    assert stats.kstest(uniforms, "uniform").pvalue > 1e-4


def answers(fit):
    return [
        po.mean(fit["alpha"] / fit["beta"]).value,
        *po.interval(fit["beta"]).value,
        *fit["alpha"].sample(3, rng=1),
    ]


def test_threads_share_a_fit_and_pickles_keep_it():
    expected = answers(po.quadrature(examples.rats()))
    shared = po.quadrature(examples.rats())
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answers, [shared] * 16)) == [expected] * 16
    stored = pickle.dumps(shared)
    del shared, pool
    assert answers(pickle.loads(stored)) == expected


LEVELS = np.array([0.025, 0.5, 0.975])


def assert_table(fit, *laws):
    values, errors, _ = fit.table(LEVELS)
    truth = np.transpose([[law.mean(), law.std(), *law.ppf(LEVELS)] for law in laws])
    assert np.all(np.abs(values - truth) <= errors)
    assert np.all(errors <= 1e-6 * truth[1])


@pytest.mark.parametrize("correlation", [0, 0.5, 0.99])
def test_the_table_of_every_kind_of_bounds(correlation):
    laws = stats.beta(3, 5, loc=-1, scale=4), stats.weibull_max(4, loc=2), stats.lognorm(0.3)

    def log_density(x, y, z):
        """The first is independent; the others have a normal copula."""
        a, b = special.ndtri_exp(laws[1].logcdf(y)), np.log(z) / 0.3
        given = stats.norm.logpdf(b, correlation * a, np.sqrt(1 - correlation**2)) - np.log(0.3 * z)
        return laws[0].logpdf(x) + laws[1].logpdf(y) + given

    if correlation:
        pair = model_of(lambda y, z: log_density(0.0, y, z), y=(-np.inf, 2), z=POSITIVE)
        assert_table(po.quadrature(pair), *laws[1:])
    else:
        assert_table(
            po.quadrature(model_of(log_density, x=(-1, 3), y=(-np.inf, 2), z=POSITIVE)), *laws
        )


def test_there_is_no_table_without_a_variance():
    assert po.quadrature(model_of(lambda x: stats.t.logpdf(x, 2), x=REAL)).table(LEVELS) is None


def test_underflow_is_harmless():
    with np.errstate(all="raise"):
        fit = po.quadrature(model_of(lambda x: -x * x / 2, x=REAL))
        assert_within_error(po.mean(np.exp(-20 * fit["x"] ** 2)), 41**-0.5)


def test_a_vector_parameter_has_a_row_for_each_entry():
    model = po.Model({"b": po.Normal([0, 1], 1)}, lambda b: po.Normal(b, 1), [2.0, 5.0])
    fit = po.quadrature(model)
    table = fit.summary()
    assert_within_error(po.prob(fit["b"][::-1] > np.array([[3], [1]]))[1, 1], 0.5)
    assert_within_error(po.hdi(fit["b"]), stats.norm.ppf([0.025, 0.975], [[1], [3]], 0.5**0.5))
    assert table.names == ("b[0]", "b[1]")
    assert_within_error(table["mean"], [1, 3])
    assert_within_error(table["97.5%"], stats.norm.ppf(0.975, [1, 3], np.sqrt(0.5)))
