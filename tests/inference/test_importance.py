"""Importance sampling, the choice of a method, and Bayes factors."""

import math

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import posterity as po
from posterity._kernels.integrate.continuation import ContinuedDensity
from posterity._kernels.mcmc.importance import Sampler
from posterity._kernels.mcmc.proposal import Proposal
from posterity._kernels.random.stream import key_from
from posterity.inference.importance import MOST_GROWTH, WALKERS, grow, weigh
from posterity.inference.smoothing import pareto_smooth
from tests.checks import assert_agrees
from tests.inference import examples
from tests.inference.examples import gaussian, hamburgers, on_reals, rats, two_normals


@pytest.mark.parametrize("heaviness", [-0.5, 0.1, 0.3, 0.6])
@pytest.mark.parametrize("size", [100, 4000, 100_000])
def test_smoothing_matches_arviz(size, heaviness):
    log_ratios = heaviness * np.random.default_rng(1).standard_normal(size) ** 2
    weights, k = pareto_smooth(log_ratios)
    log_weights, their_k = array_stats.psislw(-log_ratios)
    assert k == pytest.approx(their_k, abs=1e-6)
    np.testing.assert_allclose(weights / weights.sum(), np.exp(log_weights), rtol=1e-6)


def test_hamburgers():
    fit = po.importance(hamburgers(), rng=1)
    assert_agrees(fit.log_evidence, -2.833213344056216)
    assert_agrees(po.mean(fit["p"]), 14 / 18)
    assert_agrees(po.interval(fit["p"]), [0.5656821271557161, 0.9318922595626433])
    assert po.mean(fit["p"]).method == "importance"
    assert fit.pareto_k < 0.5
    assert 50_000 < fit.ess <= 100_000


def test_rat_survival():
    fit = po.importance(rats(), rng=1)
    assert_agrees(fit.log_evidence, -108.77289868927227)
    assert_agrees(po.mean(fit["alpha"] / fit["beta"]), 112.72428393205169)
    assert_agrees(po.std(fit["alpha"]), 1.8749232356306595)


@pytest.mark.parametrize("build", [examples.cancer, examples.cancer_from_function])
def test_cancer_mortality(build):
    fit = po.importance(build(), draws=20_000, rng=1)
    assert_agrees(fit.log_evidence, -35.75096186444622)
    assert_agrees(po.mean(fit["eta"]), 0.0011473966340761464)
    assert_agrees(po.mean(np.log(fit["K"])), 7.9393178235146875)


def log_gammas(*x):
    return sum(0.7 * each - np.exp(each) - special.gammaln(0.7) for each in x)


# Each with its log evidence, and the probability that x0 is below 1.
SHAPES = {
    "ten correlated": (
        gaussian(np.ones(10), 10.0 ** np.arange(-5, 5), 0.9 + 0.1 * np.eye(10)),
        0,
        0.5,
    ),
    "eight skewed": (on_reals(log_gammas, 8), 0, special.gammainc(0.7, math.e)),
    "two modes": (two_normals(-20, 30, 0.3), 0, 0.7),
    "cauchy": (on_reals(lambda x: -np.log1p(x**2)), math.log(math.pi), 0.75),
    "banana": (
        on_reals(lambda x, y: -0.5 * (x - 1) ** 2 - 2 * (y - x * x) ** 2, 2),
        math.log(math.pi),
        0.5,
    ),
    "funnel": (
        on_reals(lambda v, x: -v * v / 18 - 0.5 * x * x * np.exp(-v) - v / 2, 2),
        math.log(6 * math.pi),
        special.ndtr(1 / 3),
    ),
    "heavier than cauchy": (
        on_reals(lambda x: -0.65 * np.log1p(x**2)),
        special.betaln(0.5, 0.15),
        special.stdtr(0.3, 0.3**0.5),
    ),
    "wall": (on_reals(lambda x: np.where(x > 0, -x, -np.inf)), 0, 1 - 1 / math.e),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_proposal_adapts(shape):
    model, log_evidence, below_one = SHAPES[shape]
    fit = po.importance(model, draws=30_000, rng=1)
    assert_agrees(fit.log_evidence, log_evidence)
    assert_agrees(po.prob(fit["x0"] < 1), below_one)


@pytest.mark.parametrize("runs", [300, pytest.param(3000, marks=pytest.mark.slow)])
def test_errors_are_calibrated(runs):
    model, covered = rats(), np.zeros(2)
    for seed in range(runs):
        fit = po.importance(model, draws=2000, rng=seed)
        pairs = (fit.log_evidence, -108.77289868927227), (po.mean(fit["alpha"]), 7.717253313440461)
        covered += [abs(found.value - truth) < 1.96 * found.error for found, truth in pairs]
    np.testing.assert_allclose(covered / runs, 0.95, atol=4 * math.sqrt(0.05 * 0.95 / runs))


def test_what_it_cannot_reach_is_refused():
    with pytest.raises(po.ComputationError, match="is improper"):
        po.importance(on_reals(lambda x: -0.45 * np.log1p(x**2)), draws=5000, rng=1)
    vague = po.Model({"r": po.Gamma(0.001, rate=0.001)}, lambda r: po.Poisson(r), [0, 0])
    with pytest.raises(po.ComputationError, match="cannot reach, as r approaches 0"):
        po.importance(vague, draws=5000, rng=1)
    with pytest.raises(ValueError, match="draws = 10 must be"):
        po.importance(rats(), draws=10)
    with pytest.raises(ValueError, match="GiB"):
        po.importance(rats(), draws=10**12)


@pytest.mark.parametrize(("rows", "columns"), [(40, 5), (150, 49)])
def test_a_regression_with_many_coefficients(rows, columns):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, columns)) + 1
    y = rng.normal(x @ rng.standard_normal(columns), 2)
    priors = {"b": po.Normal(np.zeros(columns), 3), "sd": po.LogNormal(0, 1)}
    fit = po.fit(po.Model(priors, lambda b, sd: po.Normal(x @ b, sd), y), rng=1)
    # Given the sd, the data are normal, with these variances along the eigenvectors of x x'.
    eigenvalues, vectors = np.linalg.eigh(9 * x @ x.T)
    logs, along = np.arange(-2, 3, 0.01), vectors.T @ y
    variances = eigenvalues + np.exp(2 * logs)[:, None]
    joint = stats.norm.logpdf(along, 0, variances**0.5).sum(axis=1) + stats.norm.logpdf(logs)
    weights = special.softmax(joint)
    assert_agrees(fit.log_evidence, special.logsumexp(joint) + math.log(0.01))
    assert_agrees(po.mean(fit["sd"]), weights @ np.exp(logs))
    assert_agrees(po.mean(fit["b"]), 9 * x.T @ vectors @ (weights @ (along / variances)))
    assert fit.ess > 20_000


def test_a_nan_is_an_error_only_beside_the_mass():
    def undefined_beyond(edge):
        return on_reals(lambda x: np.where(x < edge, -x * x / 2, np.nan))

    assert_agrees(po.importance(undefined_beyond(5.8), rng=1).log_evidence, math.log(math.tau) / 2)
    with pytest.raises(po.ComputationError, match="NaN at x0"):
        po.importance(undefined_beyond(3.5), rng=1)


def test_variables_of_two_fits_are_independent():
    a, b = (
        po.importance(po.Model({"m": po.Normal(0, 10)}, lambda m: po.Normal(m, 1), y), rng=1)["m"]
        for y in ([0, 1], [0.5, 1.5])
    )
    assert_agrees(po.prob(a > b, rng=1), special.ndtr(-1 / math.sqrt(2 * 2.01)))


def test_a_seed_fixes_the_fit():
    first, second, other = (po.importance(rats(), draws=2000, rng=seed) for seed in (1, 1, 2))
    assert first.log_evidence.value == second.log_evidence.value != other.log_evidence.value


def test_fit_picks_the_method():
    assert po.fit(gaussian(np.zeros(3), np.ones(3), np.eye(3))).method == "quadrature"
    assert po.fit(gaussian(np.zeros(4), np.ones(4), np.eye(4)), rng=1).method == "importance"
    assert (
        po.fit(
            po.Model({"b": po.Normal(0, 1).iid(60)}, lambda b: po.Normal(b, 1), np.ones(60)), rng=1
        ).method
        == "mcmc"
    )
    with pytest.raises(TypeError, match=r"must be a po\.Model"):
        po.fit(po.Normal(0, 1))


def test_bayes_factors():
    uniform = po.fit(hamburgers())
    rising = po.Density(lambda p: np.log(2 * p), 0, 1, normalized=True)
    model = po.Model({"p": rising}, lambda p: po.Binomial(16, p), 13)
    for fit in (po.fit(model), po.importance(model, rng=1), po.mcmc(model, rng=1)):
        factor = po.bayes_factor(fit, uniform)
        assert_agrees(factor, 14 / 9)
        assert factor.method == fit.method
    assert math.isnan(po.bayes_factor(uniform, po.laplace(model)).error)
    with pytest.raises(ValueError, match="fit_b has a prior that is not known to be normalized"):
        po.bayes_factor(uniform, po.laplace(examples.cancer()))
    with pytest.raises(ValueError, match="different data"):
        po.bayes_factor(uniform, po.fit(po.Model({"p": rising}, lambda p: po.Binomial(16, p), 12)))
    with pytest.raises(ValueError, match="different trials"):
        po.bayes_factor(uniform, po.fit(hamburgers(13, 160)))
    with pytest.raises(TypeError, match="fit_a must be a fit"):
        po.bayes_factor(model, uniform)


@pytest.mark.parametrize("method", [po.quadrature, lambda model: po.importance(model, rng=1)])
def test_predictive_shares_the_fits_parameters(method):
    fit = method(hamburgers())
    new = fit.predictive()
    assert new.parameters["p"] is fit["p"]
    assert_agrees(po.prob(new == 16, rng=1), po.BetaBinomial(16, 14, 4).pmf(16))
    check = po.predictive_check(new, fit.model.data, np.sum, rng=1)
    assert_agrees(check.p_upper, po.BetaBinomial(16, 14, 4).sf(12))


def test_fits_print_as_tables():
    lines = repr(po.importance(examples.cancer(), draws=20_000, rng=1)).splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["mean", "eta", "K"]
    assert "Pareto k" in lines[3]
    assert "mean of K" in lines[4]
    odd = po.laplace(po.Model.from_log_density(lambda x: -x * x, {"<b>": (-9, 9)}))
    assert "&lt;b&gt;" in odd._repr_html_()
    with pytest.raises(TypeError, match="no likelihood"):
        odd.predictive()
    with pytest.raises(TypeError, match="groups"):
        odd.groups()


def test_a_bounded_parameter_always_has_a_mean():
    # Its draws fall off by a power law for as far as they reach.
    for seed in range(12):
        eta = po.importance(examples.cancer(), draws=20_000, rng=seed)["eta"]
        assert_agrees(po.mean(1000 * eta), 1.1473966340761464)


def test_markov_moves_show_what_the_weights_cannot():
    # The ridge turns sharply at x = 2, and 2% of the mass lies past the turn.
    model = on_reals(lambda x, y: -x * x / 2 - (y - 12 * np.maximum(x - 2, 0)) ** 2 / 2, 2)
    sampler = Sampler(ContinuedDensity(model.problem().target, False, []), np.zeros(2), 0.0)
    straight = Proposal([1.0], np.zeros((1, 2)), np.eye(2)[None], 1000.0)
    keys = [key_from(seed) for seed in range(20)]
    samples = [weigh(sampler, straight, key.child(0), 20_000) for key in keys]
    growths = [
        grow(sampler, straight, key.child(1), sample, WALKERS, closely=False)[0]
        for key, sample in zip(keys, samples, strict=True)
    ]
    assert np.quantile(growths, 0.2) > MOST_GROWTH
    assert_agrees(po.prob(po.fit(model, rng=1)["x0"] > 2.5), special.ndtr(-2.5))


def test_a_proposal_is_the_mixture_that_it_says():
    rng = np.random.default_rng(1)
    centres, scales = rng.normal(0, 3, (3, 5)), rng.normal(size=(3, 5, 5))
    shares, points = [0.2, 0.5, 0.3], rng.normal(0, 3, (5, 301))
    proposal = Proposal(shares, centres, scales, 9.0)
    parts = [stats.multivariate_t(c, s @ s.T, 9) for c, s in zip(centres, scales, strict=True)]
    density = np.dot(shares, [part.pdf(points.T) for part in parts])
    np.testing.assert_allclose(proposal.log_density(points), np.log(density), rtol=1e-9)
    flat = ContinuedDensity(on_reals(lambda *x: 0 * x[0], 5).problem().target, False, [])
    drawn = Sampler(flat, np.zeros(5), 0.0).weigh(proposal, key_from(1), 40_001, False)[0]
    for row, centre, sd in zip(drawn, centres.T, np.hypot.reduce(scales, 2).T, strict=True):
        uniform = stats.t.cdf(row[:, None], 9, centre, sd) @ shares
        assert stats.kstest(uniform, "uniform").pvalue > 1e-4


def test_fit_takes_fewer_draws_of_a_costly_likelihood():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2000, 4)), rng.random(2000) < 0.5
    model = po.Model({"b": po.Normal(0, 1).iid(4)}, lambda b: po.Bernoulli(special.expit(x @ b)), y)
    fit = po.fit(model, rng=1)
    assert fit.method == "importance"
    assert 5000 < fit.ess < 30_000


def test_the_thin_arm_of_an_emax_curve_is_not_missed():
    # About a thousandth of the mass has a plateau above 35, which is over six sds out.
    dose = np.repeat([0, 5, 15, 50, 150.0], 8)
    y = 10 * dose / (20 + dose) + np.random.default_rng(0).normal(0, 3, 40)
    priors = {"e0": po.Normal(0, 10), "top": po.Normal(0, 20), "half": po.LogNormal(3, 1.5)}
    priors |= {"h": po.LogNormal(0, 0.7), "s": po.Exponential(scale=5)}

    def likelihood(e0, top, half, h, s):
        return po.Normal(e0 + top * dose**h / (half**h + dose**h), s)

    for seed in range(4):
        # The right value has e0 and top integrated by hand, and the rest on a grid.
        assert_agrees(po.std(po.fit(po.Model(priors, likelihood, y), rng=seed)["top"]), 3.799)
