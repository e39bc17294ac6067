"""Discrete parameters, against sums of closed forms."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import posterity as po

COUNTS = np.array([5, 4, 6, 3, 5, 1, 2, 0, 1, 1, 0, 2])
YEARS = np.arange(12)


def assert_within(estimate, right, slack=1e-9):
    assert np.all(np.abs(estimate.value - right) <= 5 * estimate.error + slack), (estimate, right)


def change_point():
    rate = po.Exponential(rate=1)
    priors = {"k": po.Discrete(YEARS[1:]), "a": rate, "b": rate}
    model = po.Model(priors, lambda k, a, b: po.Poisson(np.where(k > YEARS, a, b)), COUNTS)
    k, before = YEARS[1:], COUNTS.cumsum()[:-1]
    sides = (1 + before, 1 + k), (1 + COUNTS.sum() - before, 13 - k)
    logs = sum(special.gammaln(shape) - shape * np.log(rate) for shape, rate in sides)
    evidence = special.logsumexp(logs) - np.log(11) - special.gammaln(COUNTS + 1).sum()
    return model, special.softmax(logs), (1 + before) / (1 + k), evidence


@pytest.mark.parametrize("method", ["quadrature", "importance", "mcmc"])
def test_a_change_point(method):
    model, masses, means, evidence = change_point()
    fit = getattr(po, method)(model, **({} if method == "quadrature" else {"rng": 1}))
    fit = pickle.loads(pickle.dumps(fit))
    assert fit.summary(rng=1).names == ("k", "a", "b")
    assert_within(fit.log_evidence, evidence)
    assert_within(po.mean(fit["k"]), masses @ YEARS[1:])
    assert_within(po.prob(fit["k"] == 5), masses[4])
    assert_within(po.mean(fit["k"] * fit["a"], rng=1), masses @ (YEARS[1:] * means))


def test_the_density_its_gradient_and_its_mode():
    model, *_ = change_point()
    right = stats.poisson.logpmf(COUNTS, np.where(YEARS < 4, 3, 2)).sum() - 5 - np.log(11)
    assert model.log_density(k=[4, 4.5], a=3, b=2) == pytest.approx([right, -np.inf])
    target, points = model.problem().target, np.random.default_rng(0).normal(size=(2, 300))
    steps = np.eye(2)[..., None] * 1e-6
    slopes = [(target(points + step) - target(points - step)) / 2e-6 for step in steps]
    assert target.exact_gradient
    np.testing.assert_allclose(target.with_gradient(points)[1], slopes, atol=1e-5)
    assert po.map_estimate(model)["k"] == 5
    assert po.quantile(po.laplace(model)["k"], 0.5, rng=1).value == 5


def test_a_laplace_fit_averages_the_masses_without_drawing_the_values(monkeypatch):
    # Given m, the log odds of z are m - 1/2, and the fit takes m to be normal.
    priors = {"z": po.Bernoulli(0.5), "m": po.Normal(0, 1)}
    fit = po.laplace(po.Model(priors, lambda z, m: po.Normal(m - z, 1), 0.0))
    normal = stats.norm(fit.mode[0], np.sqrt(fit.cov[0, 0]))
    right = normal.expect(lambda m: special.expit(m - 0.5))
    monkeypatch.delattr("posterity.model.discrete.Chosen.pick")
    assert fit.summary()["mean"].value[0] == pytest.approx(right, abs=0.01)


@pytest.mark.parametrize("method", [po.fit, po.laplace, po.importance, po.mcmc, po.quadrature])
def test_only_discrete_parameters_give_an_exact_fit(method):
    n, table = po.Discrete([2, 3]), np.array([[0.1, 0.2, 0.4, 0.7], [0.3, 0.3, 0.5, 0.9]])
    priors = {"n": n, "i": po.Binomial(n, 0.5)}
    fit = method(po.Model(priors, lambda i, p: po.Bernoulli(p[:, i]), [1, 0], {"p": table}))
    joint = stats.binom.pmf(range(4), [[2], [3]], 0.5) / 2 * table[0] * (1 - table[1])
    assert fit.method == "exact"
    assert_within(fit.log_evidence, np.log(joint.sum()))
    assert_within(po.mean(fit["i"]), joint.sum(axis=0) @ np.arange(4) / joint.sum())


def test_priors_that_depend_on_one_another():
    z = po.Bernoulli(p := po.Beta(1, 3))
    priors = {"p": p, "z": z, "m": po.Normal(2 * z, 1)}
    fit = po.fit(po.Model(priors, lambda m: po.Normal(m, 1), 1.5))
    weights = stats.norm.pdf(1.5, [0, 2], np.sqrt(2)) * [0.75, 0.25]
    assert_within(po.mean(fit["z"]), weights[1] / weights.sum())


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (po.Poisson(3), "truncate"),
        (po.Bernoulli(0.5).iid(4), "po.Mixture"),
        (po.Discrete(range(100_001)), "100,000 combinations"),
    ],
)
def test_refusals(prior, message):
    with pytest.raises(ValueError, match=message):
        po.Model({"k": prior}, lambda k: po.Normal(k, 1), [1.0] * 4)


@pytest.mark.parametrize("method", [po.fit, po.importance, po.mcmc])
@pytest.mark.parametrize("sd", [0.1, 0.002])
def test_each_value_may_centre_a_narrow_prior(method, sd):
    centres = np.array([0, 37, 50, 200])
    z = po.Discrete(centres)
    model = po.Model({"z": z, "x": po.Normal(z, sd)}, lambda x: po.Normal(x, 100), [90])
    masses = stats.norm.pdf(90, centres, np.hypot(100, sd))
    found = po.prob(method(model, rng=1)["z"] == 200)
    assert 0 < found.error < 0.02
    assert abs(found.value - masses[-1] / masses.sum()) < 4.5 * found.error


@pytest.mark.parametrize("method", [po.quadrature, po.laplace])
def test_a_fit_pickles_after_use(method):
    priors = {"z": po.Bernoulli(0.5), "x": po.Normal(0, 1)}
    fit = method(po.Model(priors, lambda z, x: po.Normal(x + z, 1), [0.3]))
    before = po.mean(fit["z"]).value
    assert po.mean(pickle.loads(pickle.dumps(fit))["z"]).value == before
