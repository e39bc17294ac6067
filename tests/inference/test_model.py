"""A Model's log density against SciPy and mpmath, and what it refuses."""

import math
import pickle

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from tests.inference.examples import TIMES, cancer_from_parts, hamburgers, rats
from tests.model.test_tape import differences

FLAT, FLAT_POSITIVE = po.Density(lambda x: 0.0), po.Density(lambda x: 0.0, low=0)
A, B = np.array([0.3, 1.7, 2.5]), np.array([0.8, 4.0, 0.1])

# For positive a and b, where c is 1 or a covariate: our family and SciPy's.
FAMILIES = {
    "normal": (lambda a, b, c: po.Normal(a * c, b), lambda a, b, c: stats.norm(a * c, b)),
    "lognormal": (
        lambda a, b, c: po.LogNormal(a * c, b),
        lambda a, b, c: stats.lognorm(b, scale=np.exp(a * c)),
    ),
    "gamma": (
        lambda a, b, c: po.Gamma(a, rate=b * c),
        lambda a, b, c: stats.gamma(a, scale=1 / (b * c)),
    ),
    "gamma by scale": (
        lambda a, b, c: po.Gamma(a * c, scale=b),
        lambda a, b, c: stats.gamma(a * c, scale=b),
    ),
    "exponential": (
        lambda a, b, c: po.Exponential(scale=a + b * c),
        lambda a, b, c: stats.expon(scale=a + b * c),
    ),
    "weibull": (
        lambda a, b, c: po.Weibull(a, scale=b * c),
        lambda a, b, c: stats.weibull_min(a, scale=b * c),
    ),
    "inverse gamma": (
        lambda a, b, c: po.InverseGamma(a, scale=b * c),
        lambda a, b, c: stats.invgamma(a, scale=b * c),
    ),
    "beta": (lambda a, b, c: po.Beta(a * c, b), lambda a, b, c: stats.beta(a * c, b)),
    "t": (lambda a, b, c: po.StudentT(a, c, b), lambda a, b, c: stats.t(a, c, b)),
    "uniform": (
        lambda a, b, c: po.Uniform(-2 - a, 9 + b * c),
        lambda a, b, c: stats.uniform(-2 - a, 11 + a + b * c),
    ),
    "poisson": (lambda a, b, c: po.Poisson(a + b * c), lambda a, b, c: stats.poisson(a + b * c)),
    "poisson with exposure": (
        lambda a, b, c: po.Poisson(c * (a + b)),
        lambda a, b, c: stats.poisson(c * (a + b)),
    ),
    "log link": (
        lambda a, b, c: po.Poisson(c * np.exp(a - b * c)),
        lambda a, b, c: stats.poisson(c * np.exp(a - b * c)),
    ),
    "log link, many events": (
        lambda a, b, c: po.Poisson(1e4 * np.exp(a - b * c)),
        lambda a, b, c: stats.poisson(1e4 * np.exp(a - b * c)),
    ),
    "binomial": (
        lambda a, b, c: po.Binomial(7, a / (a + b * c)),
        lambda a, b, c: stats.binom(7, a / (a + b * c)),
    ),
    "logit link": (
        lambda a, b, c: po.Binomial(np.round(9 * c), special.expit(a - b * c)),
        lambda a, b, c: stats.binom(np.round(9 * c).astype(int), special.expit(a - b * c)),
    ),
    "logit link, many trials": (
        lambda a, b, c: po.Binomial(5000, special.expit(a - b * c)),
        lambda a, b, c: stats.binom(5000, special.expit(a - b * c)),
    ),
    "negative binomial": (
        lambda a, b, c: po.NegativeBinomial(mean=a * c, shape=b),
        lambda a, b, c: stats.nbinom(b, b / (b + a * c)),
    ),
    "beta-binomial": (
        lambda a, b, c: po.BetaBinomial(12, a * c, b),
        lambda a, b, c: stats.betabinom(12, a * c, b),
    ),
    "np.where": (
        lambda a, b, c: po.Normal(np.where(a > c, a, -a), b),
        lambda a, b, c: stats.norm(np.where(a > c, a, -a), b),
    ),
}


def positive_model(likelihood, data):
    return po.Model({"a": FLAT_POSITIVE, "b": FLAT_POSITIVE}, likelihood, data)


def log_mass(law, data):
    return (law.logpdf if hasattr(law, "logpdf") else law.logpmf)(data)


@pytest.mark.parametrize("shape", [(1,), (3,), (5, 4), (700,)])
@pytest.mark.parametrize("covariate", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_log_likelihood_matches_scipy(family, covariate, shape):
    ours, theirs = FAMILIES[family]
    rng = np.random.default_rng(1)
    c = rng.uniform(0.5, 2, shape[-1]) if covariate else 1.0
    data = theirs(1.2, 1.1, c).rvs(shape, random_state=rng)
    model = positive_model(lambda a, b: ours(a, b, c), data)
    expected = [log_mass(theirs(a, b, c), data).sum() for a, b in zip(A, B, strict=True)]
    np.testing.assert_allclose(model.log_density(a=A, b=B), expected, rtol=1e-11)
    many = model.log_density(a=np.tile(A, 200), b=np.tile(B, 200))
    np.testing.assert_allclose(many, np.tile(expected, 200), rtol=1e-11)
    lows = np.array([[each.low] for each in model.problem().coordinates])  # data may raise them
    logs = special.xlogy(1, np.maximum([A, B] - lows, 0))
    in_logs = model.problem().target(logs)
    np.testing.assert_allclose(in_logs, expected + logs.sum(axis=0), rtol=1e-11)
    assert not model.problem().calls_foreign_code


@pytest.mark.parametrize("rows", [3, 150])
@pytest.mark.parametrize("covariate", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_gradients_match_differences(family, covariate, rows):
    ours, theirs = FAMILIES[family]
    rng = np.random.default_rng(1)
    c = rng.uniform(0.5, 2, rows) if covariate else 1.0
    data = theirs(1.2, 1.1, c).rvs(rows, random_state=rng)
    target = positive_model(lambda a, b: ours(a, b, c), data).problem().target
    points = np.log([[1.3, 2.5], [4.0, 1.2]])
    values, slopes = target(points), differences(target, points)
    assert target.exact_gradient
    for count in (1, 8, 50):
        chosen = np.arange(count) % 2
        found = target.with_gradient(points[:, chosen])
        np.testing.assert_allclose(found[0], values[chosen], rtol=1e-12)
        np.testing.assert_allclose(found[1], slopes[:, chosen], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("covariate", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_far_tails_have_a_value(family, covariate):
    ours, theirs = FAMILIES[family]
    c = np.array([0.5, 1.0, 2.0]) if covariate else 1.0
    model = positive_model(lambda a, b: ours(a, b, c), theirs(1.2, 1.1, c).rvs(3, random_state=1))
    logs = [-800, -699, -300, -40, 0, 40, 300, 699, 800]
    heights = model.problem().target(np.reshape(np.meshgrid(logs, logs), (2, -1)))
    assert np.all(heights < 3000)


def test_mixtures_groups_and_vectors():
    y, group = np.array([0.2, -1.0, 3.0, 2.5]), np.array([0, 0, 1, 1])
    mixed = positive_model(
        lambda a, b: po.Mixture([po.Normal(0, 1), po.Normal(a, 2)], [b / (1 + b), 1 / (1 + b)]), y
    )
    expected = np.log(0.75 * stats.norm.pdf(y) + 0.25 * stats.norm.pdf(y, 2, 2)).sum()
    assert mixed.log_density(a=2, b=3) == pytest.approx(expected, rel=1e-13)
    grouped = positive_model(lambda a, b: po.Normal(po.stack([a, b])[group], 1), y)
    expected = stats.norm.logpdf(y, [2, 2, 3, 3]).sum()
    assert grouped.log_density(a=2, b=3) == pytest.approx(expected, rel=1e-13)
    applied = positive_model(lambda a, b: po.Normal(po.apply(np.maximum, a, b), 1), y)
    assert applied.log_density(a=2, b=3) == pytest.approx(stats.norm.logpdf(y, 3).sum(), rel=1e-13)
    rows, cov = np.tile(y.reshape(2, 2), (40, 1)), [[2, 1], [1, 3]]
    vectors = positive_model(lambda a, b: po.MultivariateNormal([a, b], cov), rows)
    expected = stats.multivariate_normal.logpdf(rows, [2, 3], cov).sum()
    assert vectors.log_density(a=2, b=3) == pytest.approx(expected, rel=1e-13)
    shares = positive_model(lambda a, b: po.Dirichlet([a, b, 1]), [[0.2, 0.3, 0.5]])
    expected = stats.dirichlet.logpdf([0.2, 0.3, 0.5], [2, 3, 1])
    assert shares.log_density(a=2, b=3) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (po.Normal(1, 2), stats.norm(1, 2).logpdf),
        (po.StudentT(1, 3, 2), stats.cauchy(3, 2).logpdf),
        (po.Beta(0.5, 3), stats.beta(0.5, 3).logpdf),
        (po.Uniform(-3, 5), stats.uniform(-3, 8).logpdf),
        (po.Gamma(0.001, rate=3), stats.gamma(0.001, scale=1 / 3).logpdf),
        (po.InverseGamma(0.001, scale=0.001), stats.invgamma(0.001, scale=0.001).logpdf),
        (po.Mixture([po.Beta(2, 1), po.Beta(1, 2)], [0.5, 0.5]), stats.uniform.logpdf),
        (po.Density(lambda x: -np.log1p(x**2), low=0), lambda x: -np.log1p(x**2)),
        (po.Density(stats.laplace.logpdf), stats.laplace.logpdf),
        (po.Density(lambda x: -math.sqrt(2 - x), high=2), lambda x: -np.sqrt(2 - x)),
    ],
)
def test_priors(prior, reference):
    x = np.array([0.01, 0.4, 0.93])
    model = po.Model({"x": prior}, lambda x: po.Normal(x, 1), 0.5)
    expected = reference(x) + stats.norm.logpdf(0.5, x)
    np.testing.assert_allclose(model.log_density(x=x), expected, rtol=1e-13)


def test_one_prior_object_gives_independent_parameters():
    prior = po.Normal(0, 1)
    fit = po.laplace(po.Model({"a": prior, "b": prior}, lambda a, b: po.Normal(a, 1), 2.0))
    np.testing.assert_allclose(fit.cov, [[0.5, 0], [0, 1]], atol=1e-8)


def test_bounds_and_broadcasting():
    model = hamburgers(0, 2)
    found = model.log_density(p=[[-0.1, 0], [0.5, 1]])
    np.testing.assert_allclose(found, [[-np.inf, 0], [2 * np.log(0.5), -np.inf]], atol=1e-14)
    assert rats().log_density(alpha=[0, np.inf], beta=1).tolist() == [-np.inf, -np.inf]
    assert rats().log_density(alpha=np.ones((3, 1)), beta=np.ones(0)).shape == (3, 0)
    with pytest.raises(TypeError, match=r"needs \['p'\]"):
        model.log_density(q=0.5)
    with pytest.raises(ValueError, match=r"p\[1\] is missing"):
        model.log_density(p=[0.5, np.nan])


def test_links_stay_in_log_space():
    x = np.array([-1.0, 1.0])
    for n in (1, 10**6):
        model = po.Model({"b": FLAT}, lambda b, n=n: po.Binomial(n, special.expit(b * x)), [n, 0])
        assert model.log_density(b=5000) == pytest.approx(-10_000 * n, rel=1e-14)
        model = po.Model({"b": FLAT}, lambda b: po.Poisson(np.exp(b * x**2)), [n, 0])
        assert model.log_density(b=-5000) == pytest.approx(-5000 * n - math.lgamma(n + 1))
    near_one = po.Model({"p": po.Beta(1, 0.01)}, lambda p: po.Binomial(3, p), 3).problem().target
    assert near_one([[600.0]])[0] == pytest.approx(math.log(0.01) - 6, rel=1e-12)


@mpmath.workdps(50)
def test_a_billion_counts_do_not_cancel():
    trials, successes = [3 * 10**9, 10**9], [1_200_001_234, 399_987_654]
    model = po.Model({"p": po.Uniform(0, 1)}, lambda p: po.Binomial(trials, p), successes)
    p, rate = mpmath.mpf(0.40001), mpmath.mpf(0.40001)
    expected = sum(
        mpmath.log(mpmath.binomial(n, y) * p**y * (1 - p) ** (n - y))
        for n, y in zip(trials, successes, strict=True)
    )
    assert model.log_density(p=float(p)) == pytest.approx(float(expected), abs=1e-10)
    model = po.Model({"r": FLAT_POSITIVE}, lambda r: po.Poisson(r * np.array(trials)), successes)
    expected = sum(
        y * mpmath.log(rate * n) - rate * n - mpmath.loggamma(y + 1)
        for n, y in zip(trials, successes, strict=True)
    )
    assert model.log_density(r=float(rate)) == pytest.approx(float(expected), abs=1e-10)


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_sufficient_statistics_keep_their_digits(unit):
    y = unit * (1e6 + np.random.default_rng(1).standard_normal(70_000))
    normal = positive_model(lambda a, b: po.Normal(a, b), y).log_density(a=1e6 * unit, b=unit)
    assert normal == pytest.approx(math.fsum(stats.norm.logpdf(y, 1e6 * unit, unit)), abs=1e-6)
    gamma = positive_model(lambda a, b: po.Gamma(a, rate=b), y).log_density(a=1e12, b=1e6 / unit)
    assert gamma == pytest.approx(math.fsum(po.Gamma(1e12, rate=1e6 / unit).logpdf(y)), abs=1e-6)


def test_data_are_copied():
    times = TIMES.copy()
    model = positive_model(lambda a, b: po.Weibull(a, scale=b), times)
    before = model.log_density(a=2, b=100)
    times[:] = 1
    assert model.log_density(a=2, b=100) == before
    assert np.array_equal(model.data, TIMES)


@pytest.mark.parametrize(
    ("likelihood", "data", "message"),
    [
        (lambda a: po.Gamma(a, rate=1), [1, -2], r"data\[1\] = -2 is outside the support of a Gam"),
        (lambda a: po.LogNormal(a, 1), [1, 0], r"data\[1\] = 0 is outside"),
        (lambda a: po.Beta(a, 1), [0.5, 1], r"data\[1\] = 1 is outside"),
        (lambda a: po.Poisson(a), [1, 2.5], r"data\[1\] = 2.5 must be a whole number"),
        (lambda a: po.Poisson(a * np.array([1, 0])), [1, 2], r"data\[1\] = 2 is impossible"),
        (lambda a: po.Binomial([5, 3], a / (1 + a)), [4, 4], r"data\[1\] = 4 is outside"),
        (lambda a: po.Dirichlet([a, 1]), [[0.5, 0.5], [0.5, 0.6]], r"data\[1, 0\].*sum to 1"),
        (lambda a: po.Normal(a, 1), [1, np.nan], r"data\[1\] is missing"),
        (lambda a: po.Normal(a, 1), [], "data is empty"),
        (lambda a: po.Normal(a, [1, 2, 3]), [1, 2], "does not broadcast"),
        (lambda a: po.Normal(a, [[1], [2]]), [1, 2], "does not broadcast"),
        (lambda a: po.Binomial(a, 0.5), [1], "n is a whole number"),
        (lambda a: po.Normal(0, 1), [1], "depends on none"),
        (lambda a: po.Poisson(po.Gamma(a, rate=1)), [1], "random but not a parameter"),
        (lambda b: po.Normal(b, 1), [1], r"must take the priors' names, \['a'\]"),
        (lambda a: a + 1, [1], "must return a distribution"),
        (lambda a: po.Normal(po.mean(a).value, 1), [1], "until the model is fitted"),
        (po.Normal(0, 1), [1], "must be a function"),
    ],
)
def test_bad_likelihoods_and_data(likelihood, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        po.Model({"a": po.Gamma(2, rate=1)}, likelihood, data)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({}, "at least one parameter"),
        ([po.Normal(0, 1)], "must be a dict"),
        ({"a": 3}, r"priors\['a'\] must be a distribution"),
        ({"a": po.Poisson(3)}, "is discrete"),
        ({"a": po.Normal(po.Normal(0, 1), 1)}, "which is not listed"),
        ({"a": po.Normal(0, 1).iid(2001)}, "at most 2,000 parameters"),
    ],
)
def test_bad_priors(priors, message):
    with pytest.raises((ValueError, TypeError), match=message):
        po.Model(priors, lambda **named: po.Normal(sum(named.values()), 1), [1])


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda a: po.Normal(0, a),
        lambda a: po.Poisson(a),
        lambda a: po.Poisson(a + np.array([0, 1])),
        lambda a: po.Binomial(3, a),
        lambda a: po.Gamma(2, rate=a),
        lambda a: po.Weibull(2, scale=a),
        lambda a: po.Exponential(rate=a),
        lambda a: po.StudentT(a),
        lambda a: po.NegativeBinomial(mean=a, shape=2),
        lambda a: po.BetaBinomial(3, mean=a, precision=2),
        lambda a: po.Mixture([po.Normal(0, a), po.Normal(1, 1)], [0.5, 0.5]),
    ],
)
def test_a_parameter_outside_its_domain_is_named(likelihood):
    model = po.Model({"a": po.Normal(0, 1)}, likelihood, [1, 2])
    with pytest.raises(po.ComputationError, match=r"at a = -0\.5"):
        model.log_density(a=[0.5, -0.5])


@pytest.mark.parametrize("build", [rats, cancer_from_parts])
def test_models_and_fits_pickle_although_they_were_built_with_lambdas(build):
    model = build()
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(po.laplace(copy).mode, po.laplace(model).mode)
    for fit in (po.laplace(model), po.importance(model, draws=2000, rng=1), po.quadrature(model)):
        name = fit.names[0]
        restored, parameter = pickle.loads(pickle.dumps((fit, fit[name])))
        assert not (restored[name] - parameter).sample(5, rng=1).any()
        assert np.array_equal(restored.predictive().sample(rng=1), fit.predictive().sample(rng=1))
