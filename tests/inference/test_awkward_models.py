"""Models that people write every day, with a jump, a funnel or a formula that loses its digits."""

import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from tests.inference import examples

REAL, POSITIVE = (-np.inf, np.inf), (0, np.inf)
FLAT, FLAT_IN_LOG = po.Density(lambda x: 0), po.Density(lambda x: -np.log(x), low=0)
CANCER_EVIDENCE = -35.75096186444622


def assert_near(estimate, truth, errors=1):
    assert np.all(np.abs(estimate.value - truth) <= errors * estimate.error)


def cancer_on_reals():
    def log_density(logit, log_K):
        eta, K = special.expit(logit), np.exp(log_K)
        a, b = K * eta, K * (1 - eta)
        y, n = examples.DEATHS[:, None], examples.AT_RISK[:, None]
        terms = special.betaln(a + y, b + n - y) - special.betaln(a, b)
        return terms.sum(axis=0) + log_K - 2 * np.log1p(K)

    return examples.on_reals(log_density, 2)


@pytest.mark.parametrize(
    ("model", "constant"),
    [(examples.cancer_from_function, 0), (cancer_on_reals, 534.9576486636748)],
)
def test_a_formula_that_is_rounding_error_far_out(model, constant):
    evidence = po.quadrature(model()).log_evidence
    assert abs(evidence.value + constant - CANCER_EVIDENCE) <= evidence.error < 1e-8


def test_rounding_error_is_no_mode_and_draws_no_weight():
    model = cancer_on_reals()
    assert po.laplace(model).mode == pytest.approx(examples.CANCER_MODE, abs=1e-6)
    evidence = po.importance(model, draws=20_000, rng=1).log_evidence
    assert abs(evidence.value + 534.9576486636748 - CANCER_EVIDENCE) < 4 * evidence.error < 0.03


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_the_end_of_a_uniform_likelihood_is_pareto(unit):
    data = unit * np.array([3.1, 7.7, 5.2])
    model = po.Model({"top": FLAT_IN_LOG}, lambda top: po.Uniform(0, top), data)
    assert po.map_estimate(model)["top"] == data.max()
    assert model.log_density(top=7 * unit) == -np.inf
    fit = po.quadrature(model)
    assert_near(fit.log_evidence, -math.log(3) - 3 * math.log(data.max()))
    assert_near(po.mean(fit["top"]), 1.5 * data.max())
    assert_near(po.prob(fit.predictive() > data.max(), rng=1), 1 / 4, errors=4)


def test_both_ends_of_a_uniform_likelihood_and_a_beta_prior():
    both = po.Model({"a": FLAT, "b": FLAT}, lambda a, b: po.Uniform(a, b), [1, 2, 3, 5, 4])
    assert_near(po.quadrature(both).log_evidence, -math.log(4 * 3 * 4**3))
    beta = po.Model({"b": po.Beta(3, 0.5)}, lambda b: po.Uniform(0, b), [0.1, 0.36])
    evidence = po.quadrature(pickle.loads(pickle.dumps(beta))).log_evidence
    assert_near(evidence, math.log(2 * 0.8) - special.betaln(3, 0.5))


def test_fit_samples_a_posterior_with_jumps():
    steps = po.Density(lambda p: np.where(p < 0.4, np.log(3), 0.0), 0, 1)
    fit = po.fit(po.Model({"p": steps}, lambda p: po.Binomial(27, p), 11), rng=1)
    below = special.betainc(12, 17, 0.4)
    assert_near(po.prob(fit["p"] < 0.4), 3 * below / (1 + 2 * below), errors=4)


def test_fit_samples_the_funnel_of_a_regression_on_five_years():
    years, y = np.arange(1990, 1995), [42.1, 42.9, 42.4, 43.3, 43.0]
    priors = {"a": FLAT, "b": FLAT, "sd": FLAT_IN_LOG}
    fit = po.fit(po.Model(priors, lambda a, b, sd: po.Normal(a + b * years, sd), y), rng=1)
    line = stats.linregress(years, y)
    assert_near(po.interval(fit["b"]), stats.t.interval(0.95, 3, line.slope, line.stderr), errors=4)


def test_overflow_does_not_end_an_endless_tail():
    def model(power):
        return po.Model.from_log_density(lambda x: -power * np.log1p(x * x), {"x": POSITIVE}, True)

    with pytest.raises(po.ComputationError, match="improper"):
        po.fit(model(0.5), rng=1)
    # A loose tolerance could take the overflow for a wall, though 70% of the mass lies beyond it.
    with pytest.raises(po.ComputationError, match="nearly so"):
        po.quadrature(model(0.5005), rtol=1e-3)
    with pytest.raises(po.ComputationError, match="does not exist"):
        po.mean(po.fit(model(1), rng=1)["x"])


def test_a_steep_singularity_among_coarse_doubles_is_proper():
    model = po.Model.from_log_density(
        lambda x: -0.99 * math.log(x - 1000) - (x - 1000), {"x": (1000, np.inf)}
    )
    assert_near(po.quadrature(model).log_evidence, math.lgamma(0.01))


@pytest.mark.parametrize("others", [1, 2, 4])
@pytest.mark.parametrize("spike", [-2, 0, 1, 2.95])
def test_the_spike_of_a_mixture_prior_is_found(spike, others):
    priors = {"m": po.Mixture([po.Normal(spike, 1e-3), po.Normal(0, 10)], [0.5, 0.5])}
    priors |= {f"z{i}": po.Normal(0, 1) for i in range(others)}
    model = po.Model(priors, lambda m, **z: po.Normal(m + sum(z.values()), 1), 3)
    parts = stats.norm.pdf(3, [spike, 0], np.sqrt(1 + others + np.array([1e-6, 100])))
    evidence = po.fit(model, rng=1).log_evidence
    assert_near(evidence, np.log(parts.mean()), errors=1 if evidence.method == "quadrature" else 4)


def test_a_function_gets_the_parameters_that_it_names():
    bounds = {"a": (None, None), "b": (0, None)}
    model = po.Model.from_log_density(lambda b, a: -((a + 1) ** 2) - (b - 5) ** 2, bounds)
    assert dict(po.map_estimate(model)) == pytest.approx({"a": -1, "b": 5})
