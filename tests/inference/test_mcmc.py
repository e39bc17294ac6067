"""Markov chains, against posteriors that are known in another way."""

import math
import pickle
import signal
import threading

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats
from scipy.signal import lfilter

import posterity as po
from posterity._kernels.mcmc.chains import Centred, Ensemble, Team, diagnose
from posterity._kernels.mcmc.proposal import Proposal
from posterity._kernels.random.stream import key_from
from posterity.inference.chain_setup import crossed_levels
from posterity.model.hierarchy import levels_of
from tests.inference.examples import on_reals

N = po.Normal
EFFECTS, ERRORS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]


def assert_close(estimate, right):
    assert np.all(np.abs(estimate.value - right) < 4.5 * estimate.error), (estimate, right)


def schools(errors=ERRORS):
    """The centred model, and the same posterior with the groups integrated out."""
    mu, tau = N(0, 5), po.HalfCauchy(5)
    priors = {"mu": mu, "tau": tau}
    right = po.quadrature(po.models.normal_normal(EFFECTS, errors, priors=priors))
    priors["theta"] = N(mu, tau).iid(8)
    return po.Model(priors, lambda theta: N(theta, errors), EFFECTS), right


@pytest.mark.parametrize("errors", [ERRORS, [0.01] * 8, [0.1] * 2 + [1e3] * 6])
def test_a_centred_hierarchy_with_weak_strong_or_uneven_data(errors):
    model, right = schools(errors)
    fit = po.mcmc(model, rng=1)
    assert fit.method == "mcmc"
    assert fit.r_hat < 1.01
    assert fit.ess >= 1000
    levels = [0.02, 0.5, 0.9]
    assert_close(po.quantile(fit["tau"], levels), po.quantile(right["tau"], levels).value)
    assert_close(po.mean(fit["theta"][0]), po.mean(right.groups()[0]).value)
    assert_close(fit.log_evidence, right.log_evidence.value)
    assert fit.log_evidence.error < 0.05


def test_a_fit_pickles_before_its_evidence_is_known():
    mu, tau = N(0, 5), po.HalfNormal(5)
    priors = {"mu": mu, "tau": tau, "theta": N(mu, tau).iid(8)}
    fit = po.mcmc(po.Model(priors, lambda theta: N(theta, ERRORS), EFFECTS), rng=1)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.log_evidence.value == fit.log_evidence.value
    assert repr(copy) == repr(fit)
    assert "R-hat" in repr(fit)


def mixed_model(groups, rows, seed):
    """Crossed effects with a known sd of 0.3, and the exact posterior of their two scales."""
    rng = np.random.default_rng(seed)
    first, second = (rng.integers(count, size=rows) for count in groups)
    y = rng.normal(
        3 + rng.normal(0, 1, groups[0])[first] + rng.normal(0, 1, groups[1])[second], 0.3
    )
    s, t = po.HalfCauchy(2), po.HalfCauchy(2)
    priors = {"m": N(0, 10), "s": s, "t": t}
    priors |= {"a": N(0, s).iid(groups[0]), "b": N(0, t).iid(groups[1])}
    model = po.Model(priors, lambda m, a, b: N(m + a[first] + b[second], 0.3), y)
    logs = np.linspace(-4, 5, 46)
    scales = np.exp(logs)
    same = [np.equal.outer(index, index) for index in (first, second)]
    cov = 100 + 0.09 * np.eye(rows) + np.multiply.outer(scales**2, same[0])[:, None]
    cov = cov + np.multiply.outer(scales**2, same[1])
    squares = np.linalg.solve(cov, y[:, None])[..., 0] @ y
    prior = stats.halfcauchy.logpdf(scales, scale=2) + logs + np.log(0.2)
    joint = -(np.linalg.slogdet(2 * np.pi * cov)[1] + squares) / 2 + prior + prior[:, None]
    return model, special.softmax(joint).sum(axis=1) @ logs, special.logsumexp(joint)


@pytest.mark.parametrize("groups", [(3, 4), (5, 12)])
def test_crossed_effects_with_few_groups(groups):
    model, mean_log_scale, log_evidence = mixed_model(groups, 40, seed=1)
    fit = po.fit(model, rng=1)
    assert fit.method == "mcmc"
    assert_close(po.mean(np.log(fit["s"])), mean_log_scale)
    assert_close(fit.log_evidence, log_evidence)


def ensemble_of(problem, levels):
    return Ensemble(problem.target, levels, True, 100, key_from(1), Team(False), int, None)


def hierarchies():
    s, mu, omega = po.HalfNormal(1).iid(3), N(0, 1).iid(3), po.LKJ(3, 2)
    tau, p, kappa = po.LogNormal(0, 1), po.Beta(3, 3), po.Gamma(8, rate=1)
    school = N(mu[0], tau).iid(3)
    correlated = po.MultivariateNormal(mu, s[:, None] * omega * s).iid(2)
    return {
        "correlated": {"s": s, "mu": mu, "omega": omega, "x": correlated},
        "nested": {"mu": mu, "tau": tau, "s": s, "school": school, "x": N(school, s[0]).iid(2)},
        "heavy": {"mu": mu, "tau": tau, "x": po.StudentT(4, mu, tau).iid(2)},
        "lognormal": {"mu": mu, "tau": tau, "x": po.LogNormal(mu, tau / 4).iid(2)},
        "beta": {"p": p, "k": kappa, "x": po.Beta(p * kappa, (1 - p) * kappa).iid(3).iid(2)},
        "gamma": {"tau": tau, "k": kappa, "x": po.Gamma(kappa, rate=tau).iid(3).iid(2)},
    }


@pytest.mark.parametrize("kind", hierarchies())
def test_the_centring_keeps_the_prior_and_has_exact_gradients(kind):
    priors = hierarchies()[kind]
    fit = po.mcmc(po.Model(priors, lambda x: po.Factor(0 * x)), rng=1)
    assert_close(fit.log_evidence, 0.0)
    median = np.median(priors["x"].sample(200_000, rng=1)[:, 1, 2])
    assert_close(po.prob(fit["x"][1, 2] < median), 0.5)

    problem = po.Model(priors, lambda x: N(x, 0.5), np.full((2, 3), 0.4)).problem()
    levels, d = levels_of(problem), len(problem.coordinates)
    points = np.random.default_rng(1).normal(0, 0.5, (d, 16))
    ensemble_of(problem, levels).settle(points, [1.0] * d)  # which fits the levels
    assert levels[-1].information.min() > 0
    levels, turned = crossed_levels(problem, levels)
    rng = np.random.default_rng(2)
    for level in levels[:turned]:  # any values give a bijection
        level.coupling[:] = rng.normal(0, 0.1, level.coupling.shape)
        level.information[:] = rng.uniform(1, 2, len(level.rows))
        if level.axes is not None:
            level.axes[:] = stats.ortho_group.rvs(len(level.rows), random_state=rng)
    density = Centred(problem.target, levels)
    z, _, gradient = density(points, False)
    for nudge, slopes in zip(1e-6 * np.eye(d)[..., None], gradient, strict=True):
        rises = density(z + nudge, True)[1] - density(z - nudge, True)[1]
        np.testing.assert_allclose(slopes, rises / 2e-6, rtol=1e-5, atol=1e-5)


def test_a_regression_on_an_uncentred_covariate_with_flat_priors():
    x = 1.7e9 + 3600 * np.arange(30.0)
    y = np.random.default_rng(1).normal(5e4 + 0.1 * (x - x[0]), 300)
    priors = {"a": po.Flat(), "b": po.Flat()}
    fit = po.mcmc(po.Model(priors, lambda a, b: N(a + b * x, 300), y), rng=1)
    assert_close(po.mean(fit["b"]), stats.linregress(x, y).slope)
    assert_close(po.std(fit["b"]), 300 / np.sqrt(30 * x.var()))


def test_many_correlated_coefficients_on_unlike_scales():
    rng = np.random.default_rng(1)
    x = (rng.normal(size=(400, 150)) + 3) * 10.0 ** rng.uniform(-2, 2, 150)
    y = rng.normal(x @ rng.normal(size=150), 1)
    fit = po.mcmc(po.Model({"b": N(0, 5).iid(150)}, lambda b: N(x @ b, 1), y), rng=1)
    cov = np.linalg.inv(x.T @ x + np.eye(150) / 25)
    assert_close(po.mean(fit["b"]), cov @ x.T @ y)
    assert_close(po.std(fit["b"]), np.sqrt(cov.diagonal()))


def test_a_change_point_moves_without_gradients():
    t = np.arange(40.0)
    y = np.random.default_rng(2).normal(np.where(t < 25, 0, 1.2), 1)
    priors = {"c": po.Uniform(0, 39), "a": N(0, 3), "b": N(0, 3)}
    fit = po.mcmc(po.Model(priors, lambda c, a, b: N(np.where(t < c, a, b), 1), y), rng=1)

    def evidence(part):
        return stats.multivariate_normal(cov=9 + np.eye(len(part))).logpdf(part)

    masses = [evidence(y[:k]) + evidence(y[k:]) for k in range(1, 40)]
    assert_close(po.mean(fit["c"]), special.softmax(masses) @ (t[1:] - 0.5))
    assert_close(fit.log_evidence, special.logsumexp(masses) - np.log(39))


def test_a_function_of_ones_own_with_a_wall():
    def half_normal(x, y):
        return np.where(x > y, -(x * x + y * y) / 2, -np.inf)

    fit = po.mcmc(on_reals(half_normal, 2), rng=1)
    assert_close(po.mean(fit["x0"]), 1 / np.sqrt(np.pi))
    assert_close(fit.log_evidence, np.log(np.pi))


def test_separated_modes_get_their_weights():
    prior = po.Mixture([N(-20, 0.1), N(30, 3)], [0.3, 0.7])
    fit = po.mcmc(po.Model({"m": prior, "b": N(0, 1).iid(4)}, lambda b: N(b, 1), [0] * 4), rng=1)
    assert_close(po.prob(fit["m"] < 0), 0.3)
    assert_close(fit.log_evidence, 4 * stats.norm.logpdf(0, 0, 2**0.5))


def two_signs(groups):
    """The data fix m^2, so only its prior tells the sign: the odds are exp(2 * 5 * 0.9 / 9)."""
    tau = po.HalfNormal(1)
    priors = {"m": N(0.9, 3), "tau": tau, "a": N(0, tau).iid(groups)}
    return po.Model(priors, lambda m, a: N(m * m + a, 0.1), 25 + np.linspace(-0.5, 0.5, groups))


def test_separated_modes_of_a_hierarchy_get_their_weights_or_a_refusal():
    assert_close(po.prob(po.mcmc(two_signs(5), rng=1)["m"] > 0), special.expit(1))
    model = two_signs(30)
    with pytest.raises(po.ComputationError, match=r"disagree about m after .* firmer priors"):
        po.mcmc(model, rng=1)


def test_an_improper_posterior_is_refused():
    priors = {"a": po.Flat(), "b": po.Flat()}
    with pytest.raises(po.ComputationError, match="improper"):
        po.mcmc(po.Model(priors, lambda a, b: N(a + b, 1), [0, 1]), rng=1)


def test_a_funnel_that_it_cannot_see_into_is_refused():
    def funnel(v, x):
        return po.Factor(N(0, np.exp(v)).logpdf(x))

    with pytest.raises(po.ComputationError, match=r"write a group's prior with its parents"):
        po.mcmc(po.Model({"v": N(0, 4), "x": po.Flat().iid(8)}, funnel), rng=1)


def test_a_nan_beside_the_mass_is_an_error():
    model = po.Model({"a": N(1, 1)}, lambda a: po.Factor(0 * np.sqrt(a)))
    with pytest.raises(po.ComputationError, match="NaN at a = -"):
        po.mcmc(model, rng=1)


@pytest.mark.parametrize(("draws", "kept"), [(1000, 1024), (80_000, 80_000)])
def test_draws_counts_all_the_chains(draws, kept):
    fit = po.mcmc(schools()[0], draws=draws, rng=1)
    assert fit.joint.values.shape == (kept, 10)
    assert fit.sample_stats["diverging"].shape == (fit.chains, kept // fit.chains)
    assert fit.ess > kept / 4


def test_bad_arguments():
    model = schools()[0]
    with pytest.raises(ValueError, match="draws = 10 must be"):
        po.mcmc(model, draws=10)
    with pytest.raises(ValueError, match="GiB"):
        po.mcmc(model, draws=10**12)
    with pytest.raises(ValueError, match="workers = 0"):
        po.mcmc(model, workers=0)
    with pytest.raises(TypeError, match=r"must be a po\.Model"):
        po.mcmc(N(0, 1))


def costly_model(rows):
    rng = np.random.default_rng(1)
    group, x, tau = rng.integers(6, size=rows), rng.normal(size=rows), po.HalfNormal(1)
    priors = {"tau": tau, "a": N(0, tau).iid(6), "b": N(0, 1)}
    y = rng.random(rows) < 0.4
    return po.Model(priors, lambda a, b: po.Bernoulli(special.expit(a[group] + b * x)), y)


def test_one_seed_gives_the_same_draws_on_any_workers(capsys):
    model = costly_model(600)
    one, two = po.mcmc(model, rng=1, workers=1), po.mcmc(model, rng=1, workers=2, progress=True)
    np.testing.assert_array_equal(one.joint.values, two.joint.values)
    assert "iterations" in capsys.readouterr().err
    assert not np.array_equal(one.joint.values[0], po.mcmc(model, rng=2).joint.values[0])


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_run(workers):
    model, timer = costly_model(3000), threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        po.mcmc(model, draws=10**6, rng=1, workers=workers)
    timer.join()


@pytest.mark.parametrize("memory", [-0.3, 0.0, 0.9])
def test_the_diagnostics_match_arviz(memory):
    rng = np.random.default_rng(1)
    draws = lfilter([1], [1, -memory], rng.standard_t(3, (2, 16, 400))).round(1)  # with ties
    draws[1, :3] *= 2
    ess, r_hat = diagnose(draws)
    np.testing.assert_allclose(ess, array_stats.ess(draws, method="bulk"), rtol=0.02)
    np.testing.assert_allclose(r_hat, array_stats.rhat(draws), rtol=1e-4)


def test_retried_trajectories_keep_the_posterior():
    # The step is too long for the banana's arms, where most trajectories need their retry.
    model = po.Model({"x": N(0, 1), "y": po.Flat()}, lambda x, y: po.Factor(-8 * (y - x * x) ** 2))
    ensemble = ensemble_of(model.problem(), [])
    ensemble.start(Proposal([1.0], np.zeros((1, 2)), np.eye(2)[None], 6), -5.0, key_from(2))
    assert ensemble.sample(0.25, 10_000) > 0.1
    x = po.Draws(ensemble.draws[0].ravel())
    assert_close(po.mean(x * x), 1.0)
    assert_close(po.prob(abs(x) > 2), 2 * special.ndtr(-2))


def test_a_hierarchy_beside_a_discrete_parameter():
    tau = po.HalfNormal(1)
    priors = {"k": po.Bernoulli(0.3), "tau": tau, "a": N(0, tau).iid(4)}
    model = po.Model(priors, lambda k, a: {"y": N(a, 1), "w": N(k, 1)}, {"y": [0] * 4, "w": 0.5})
    assert_close(po.mean(po.mcmc(model, rng=1)["k"], rng=1), 0.3)


def separated():
    """Separated data leave the slope with its prior's tail."""
    x = np.array([-2.0, -1.0, -0.5, 0.5, 1.0, 2.0])
    priors = {"a": po.Cauchy(0, 10), "b": po.Cauchy(0, 2.5)}
    model = po.Model(priors, lambda a, b: po.Bernoulli(special.expit(a + b * x)), x > 0)
    # The priors' quantiles make a grid of equal masses.
    a, b = np.multiply.outer([10, 2.5], stats.cauchy.ppf((np.arange(2000) + 0.5) / 2000))
    masses = math.prod(special.expit(np.sign(each) * (a[:, None] + b * each)) for each in x)
    masses = masses.sum(axis=0)
    ends = 2.5 * stats.cauchy.ppf(np.array([0.95, 0.998]))  # which are edges of its cells
    return model, ends, [masses[b > end].sum() / masses.sum() for end in ends]


def one_cauchy_observation():
    """The tail comes from the likelihood, beside other parameters."""
    priors = {"b": po.Flat(), "c": N(0, 1).iid(20)}
    ends = np.array([10.0, 200.0])
    return po.Model(priors, lambda b: po.Cauchy(b, 1), [0.0]), ends, stats.cauchy.sf(ends)


def heavy_ridge():
    """The tail runs along no coordinate."""
    priors = {"a": po.Flat(), "b": po.Cauchy(0, 1)}
    ends = np.array([10.0, 200.0])
    return po.Model(priors, lambda a, b: N(a + b, 0.3), [0.0]), ends, stats.cauchy.sf(ends)


def heavy_effects():
    """The tail is that of a group without data."""
    mu = N(0, 0.001)
    priors = {"mu": mu, "b": po.Cauchy(mu, 1).iid(1), "c": N(0, 1)}
    ends = np.array([10.0, 200.0])
    return po.Model(priors, lambda c: N(c, 1), [0.0]), ends, stats.cauchy.sf(ends)


@pytest.mark.parametrize("case", [separated, one_cauchy_observation, heavy_ridge, heavy_effects])
def test_the_chains_reach_into_a_cauchy_tail(case):
    model, ends, masses = case()
    found = po.prob(po.mcmc(model, rng=1)["b"] > ends)
    assert_close(found, masses)
    assert np.all(found.error < 0.3 * np.array(masses))


def test_the_evidence_of_a_cauchy_tail():
    assert_close(po.mcmc(one_cauchy_observation()[0], rng=1).log_evidence, 0.0)
