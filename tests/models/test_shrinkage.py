"""The ready-made models' log posteriors, against mpmath."""

import math
import pickle
from collections import Counter

import mpmath
import numpy as np
import pytest
from mpmath import loggamma, mpf
from scipy import stats

import posterity as po
from tests.inference.examples import AT_RISK, DEATHS, cancer

UNIT, POSITIVE, REAL = (po.Density(lambda x: 0.0, *ends) for ends in [(0, 1), (0,), ()])
EXTREMES = [1e-299, 1e-100, 1e-20, 1e20, 1e100, 1e299]


@pytest.fixture(autouse=True)
def _enough_digits():
    with mpmath.workdps(50):
        yield


def log_rising(x, m):
    with mpmath.workdps(40 + max(0, int(mpmath.log10(x)))):
        return loggamma(x + m) - loggamma(x)


def beta_binomial(successes, trials, eta, K):
    eta, K = mpf(eta), mpf(K)
    return float(
        sum(
            count * (log_rising(eta * K, y) + log_rising((1 - eta) * K, n - y) - log_rising(K, n))
            + count * (loggamma(n + 1) - loggamma(y + 1) - loggamma(n - y + 1))
            for (y, n), count in Counter(
                zip(map(int, successes), map(int, trials), strict=True)
            ).items()
        )
    )


def gamma_poisson(events, exposure, mean, shape):
    shape, total = mpf(shape), 0
    for y, each in zip(map(int, events), exposure, strict=True):
        odds = mpf(mean) * mpf(float(each)) / shape
        if odds:
            total += log_rising(shape, y) - loggamma(y + 1) + y * mpmath.log(odds)
            total -= (shape + y) * mpmath.log1p(odds)
    return float(total)


def test_cancer_mortality():
    found = cancer().log_density(eta=[0.001, 0.3, 0.001, 0.001], K=[2000, 0.001, 1e9, 1e15])
    expected = [-37.167139063889174, -110.50807021451105, -61.47350530839083, -89.10450047478793]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


def test_cancer_mortality_at_every_precision():
    model = po.models.beta_binomial(DEATHS, AT_RISK, priors={"eta": UNIT, "K": POSITIVE})
    for eta in (2e-4, 1e-3, 5e-3):
        for K in np.logspace(-3, 15, 37):
            expected = beta_binomial(DEATHS, AT_RISK, eta, K)
            assert model.log_density(eta=eta, K=K) == pytest.approx(expected, abs=1e-10)
    for eta in (1e-299, 1e-30, 0.3, 1 - 1e-15):
        for K in (*EXTREMES, 1e4):
            expected = beta_binomial(DEATHS, AT_RISK, eta, K)
            assert model.log_density(eta=eta, K=K) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("most", [1, 9, 30, 15_000, 10**8, 10**13])
def test_beta_binomial_groups_of_any_size(most):
    rng = np.random.default_rng(1)
    trials = rng.integers(0, most + 1, 120)
    successes = rng.binomial(trials, rng.beta(30, 70, len(trials)))
    model = po.models.beta_binomial(successes, trials, priors={"eta": UNIT, "K": POSITIVE})
    for K in (0.01, 3, 100, most / 3, 10 * most, 1e20):
        expected = beta_binomial(successes, trials, 0.31, K)
        assert model.log_density(eta=0.31, K=K) == pytest.approx(expected, abs=2e-9, rel=1e-12)


def test_beta_binomial_keeps_its_digits_near_one():
    flipped = po.models.beta_binomial(AT_RISK - DEATHS, AT_RISK, priors={"eta": po.Beta(1, 1)})
    model = po.models.beta_binomial(DEATHS, AT_RISK, priors={"eta": po.Beta(1, 1)})
    assert flipped.problem().target([[200], [5]]) == pytest.approx(
        model.problem().target([[-200], [5]])
    )


@pytest.mark.parametrize("typical", [0.3, 40, 1e4, 1e10])
def test_gamma_poisson(typical):
    rng = np.random.default_rng(1)
    exposure = np.append(rng.lognormal(5, 0.7, 150), 0)
    rate = typical / exposure.mean()
    events = rng.poisson(exposure * rate * rng.gamma(20, 1 / 20, len(exposure)))
    model = po.models.gamma_poisson(events, exposure, priors={"mean": POSITIVE, "shape": POSITIVE})
    points = [(1.02 * rate, shape) for shape in (0.01, 1, 20, typical, 30 * typical, *EXTREMES)]
    points += [(mean, shape) for mean in (1e-299, 1e-9, 1e25, 1e290) for shape in (1e-299, 2, 1e30)]
    for mean, shape in points:
        expected = gamma_poisson(events, exposure, mean, shape)
        found = model.log_density(mean=mean, shape=shape)
        assert found == pytest.approx(expected, abs=2e-9, rel=1e-12), (mean, shape)


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
@pytest.mark.parametrize("groups", [1, 8, 3000])
def test_normal_normal(groups, unit, shift):
    rng = np.random.default_rng(1)
    se = unit * rng.lognormal(0, 2, groups)
    estimates = shift + rng.normal(0, np.hypot(se, 2 * unit))
    model = po.models.normal_normal(estimates, se, priors={"tau": POSITIVE})
    for mu in (shift, shift + 30 * unit):
        for tau in unit * np.array([0, 1e-9, 0.5, 2, 1e9]):
            expected = math.fsum(stats.norm.logpdf(estimates, mu, np.hypot(se, tau)))
            assert model.log_density(mu=mu, tau=tau) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("groups", [20_000, pytest.param(10**6, marks=pytest.mark.slow)])
def test_many_groups(groups):
    rng = np.random.default_rng(1)
    trials = rng.integers(1, 15_001, groups)
    successes = rng.binomial(trials, rng.beta(80, 240, groups))
    model = po.models.beta_binomial(successes, trials, priors={"eta": UNIT, "K": POSITIVE})
    for K in (1, 320, 5000, 1e7):
        expected = math.fsum(po.BetaBinomial(trials, mean=0.25, precision=K).logpmf(successes))
        assert model.log_density(eta=0.25, K=K) == pytest.approx(expected, abs=1e-11 * groups)
    fit = po.laplace(model)
    assert np.all(np.abs(fit.mode - np.log([1 / 3, 320])) < 4 * np.sqrt(np.diag(fit.cov)))


def test_the_documented_default_priors():
    events, exposure = [5, 1, 14], [90.0, 15.0, 100.0]
    expected = gamma_poisson(events, exposure, 0.2, 3) - 2 * math.log(4)
    expected += stats.lognorm.logpdf(0.2, 2.5, scale=20.5 / 205)
    found = po.models.gamma_poisson(events, exposure).log_density(mean=0.2, shape=3)
    assert found == pytest.approx(expected, rel=1e-13)
    expected = stats.norm.logpdf([1, 7], 2, 5).sum() + stats.halfcauchy.logpdf(4, scale=6)
    assert po.models.normal_normal([1, 7], 3).log_density(mu=2, tau=4) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        po.models.beta_binomial([3], [10]),
        po.models.beta_binomial([0, 10, 0], [10, 10, 0]),
        po.models.beta_binomial(np.full(500, 300), 1000),
        po.models.beta_binomial([0, 0], [10, 20], priors={"eta": po.Beta(1, 1)}),
        po.models.beta_binomial(DEATHS, AT_RISK, priors={"eta": po.Uniform(0, 0.001)}),
        po.models.gamma_poisson([0, 0, 0], [1, 2, 0]),
        po.models.gamma_poisson([7], [1e-9]),
        po.models.normal_normal([3], [2]),
        po.models.normal_normal(np.ones(50), 0.1),
    ],
)
def test_awkward_data_have_proper_posteriors(model):
    model = pickle.loads(pickle.dumps(model))
    exact, sampled = po.quadrature(model), po.importance(model, draws=10_000, rng=1)
    gap = exact.log_evidence.value - sampled.log_evidence.value
    assert abs(gap) < 4.5 * sampled.log_evidence.error
    assert exact.predictive().sample(rng=1).shape == model.data.shape


def test_only_stated_priors_allow_a_bayes_factor():
    stated = po.laplace(po.models.gamma_poisson([3, 9], 1, priors={"mean": po.Gamma(2, rate=1)}))
    assert po.bayes_factor(stated, stated).value == 1
    with pytest.raises(ValueError, match="normalized"):
        po.bayes_factor(stated, po.laplace(po.models.gamma_poisson([3, 9], 1)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: po.models.beta_binomial([3, 12], [5, 10]), r"successes\[1\] = 12 exceeds"),
        (lambda: po.models.beta_binomial([], []), "one entry for each group"),
        (lambda: po.models.beta_binomial([[1]], [[2]]), "one entry for each group"),
        (lambda: po.models.beta_binomial([0], [0]), "values of trials are all 0"),
        (lambda: po.models.beta_binomial(1, 2, priors={"k": POSITIVE}), "names are among"),
        (lambda: po.models.beta_binomial(1, 2, priors={"K": REAL}), "must lie within 0 to inf"),
        (lambda: po.models.gamma_poisson([1, 2], [1, 0]), r"events\[1\] = 2 is impossible"),
        (lambda: po.models.normal_normal([1, 2], [1, 0]), r"se\[1\] = 0 must be positive"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(("successes", "end"), [([0, 0], 0), ([4, 9], 1)])
def test_one_outcome_alone_is_improper_under_the_default_prior(successes, end):
    with pytest.raises(po.ComputationError, match=f"improper.*eta approaches {end}"):
        po.fit(po.models.beta_binomial(successes, [4, 9]))


@pytest.mark.parametrize(
    ("build", "priors"),
    [
        (po.models.beta_binomial, {"eta": po.Beta(1, 1)}),
        (po.models.gamma_poisson, {"mean": po.Exponential(rate=1)}),
        (po.models.normal_normal, {"mu": po.Normal(0, 5), "tau": po.Exponential(rate=1)}),
    ],
)
def test_bayes_factors_need_the_same_sizes(build, priors):
    first, same, other = (po.fit(build([1, 2, 3], size, priors=priors)) for size in (10, 10, 100))
    assert po.bayes_factor(first, same).value == 1
    with pytest.raises(ValueError, match="different data"):
        po.bayes_factor(first, other)
