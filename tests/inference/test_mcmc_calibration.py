"""Simulation-based calibration of `po.fit`, and the coverage of its Monte Carlo errors."""

import math

import numpy as np
import pytest
from scipy import special, stats

import posterity as po

N = po.Normal
GROUP, ITEM = np.arange(36) // 6, np.arange(36) % 4
X = np.tile(np.linspace(-1, 1, 6), 6)
DOSE = np.repeat([1e-3, 5, 15, 50, 150], 6)


# Each gives the priors, a likelihood, and the name of a scalar parameter to watch.
def funnel():
    mu, tau = N(0, 2), po.LogNormal(0, 1.5)
    return {"mu": mu, "tau": tau, "a": N(mu, tau).iid(8)}, lambda a: N(a, 1), "tau"


def crossed():
    s, t = po.HalfNormal(1), po.HalfNormal(1)
    priors = {"m": N(0, 2), "s": s, "t": t, "a": N(0, s).iid(6), "b": N(0, t).iid(4)}
    return priors, lambda m, a, b: po.Binomial(20, special.expit(m + a[GROUP] + b[ITEM])), "t"


def nested():
    s, t = po.HalfNormal(1), po.HalfNormal(0.5)
    school = N(0, s).iid(4)
    priors = {"s": s, "t": t, "school": school, "room": N(school[np.arange(12) // 3], t)}
    priors["sd"] = po.LogNormal(-1, 0.5)
    return priors, lambda room, sd: N(room[np.arange(36) // 3], sd), "t"


def correlated_slopes():
    mu, s, omega = N(0, 1).iid(2), po.HalfNormal(1).iid(2), po.LKJ(2, 2)
    effects = po.MultivariateNormal(mu, s[:, None] * omega * s).iid(6)
    priors = {"mu": mu, "s": s, "omega": omega, "b": effects, "sd": po.LogNormal(-1, 0.5)}
    return priors, lambda b, sd: N(b[GROUP, 0] + b[GROUP, 1] * X, sd), "s"


def curve():
    priors = {
        "base": N(0, 5),
        "top": N(10, 5),
        "half": po.LogNormal(3, 1),
        "sd": po.LogNormal(0.5, 0.5),
    }
    return priors, lambda base, top, half, sd: N(base + top * DOSE / (half + DOSE), sd), "top"


KINDS = [funnel, crossed, nested, correlated_slopes, curve]


def simulated(kind, seed):
    """A model of data that were drawn from it, the watched name, and its true value."""
    priors, likelihood, name = kind()
    truth = dict(zip(priors, po.sample(*priors.values(), rng=seed), strict=True))
    taken = likelihood.__code__.co_varnames[: likelihood.__code__.co_argcount]
    data = likelihood(*(truth[each] for each in taken)).sample(rng=seed + 10**6)
    return po.Model(priors, likelihood, data), name, np.ravel(truth[name])[-1]


def watched(fit, name):
    return fit[name][-1] if fit[name].shape else fit[name]


@pytest.mark.parametrize("runs", [6, pytest.param(200, marks=pytest.mark.slow)])
def test_the_ranks_of_true_values_are_uniform(runs):
    ranks = np.empty((len(KINDS), runs))
    for row, seed in np.ndindex(ranks.shape):
        model, name, truth = simulated(KINDS[row], row * runs + seed)
        ranks[row, seed] = po.prob(watched(po.fit(model, rng=seed), name) < truth).value
    for some in (*ranks, ranks.ravel()):
        assert stats.kstest(some, "uniform").pvalue > 0.001


def summaries(fit, name):
    x = watched(fit, name)
    found = po.mean(x), po.std(x), po.quantile(x, 0.025), po.quantile(x, 0.975)
    return [(each.value, each.error) for each in found]


@pytest.mark.parametrize(
    ("kinds", "runs"), [(KINDS[:2], 15), pytest.param(KINDS, 200, marks=pytest.mark.slow)]
)
def test_monte_carlo_intervals_cover(kinds, runs):
    covered = []
    for number, kind in enumerate(kinds):
        model, name, _ = simulated(kind, number)
        # Every run shares the error of this one, so that must be small beside their own.
        long_run = po.mcmc(model, draws=200_000 + 3000 * runs, rng=runs)
        right = np.array(summaries(long_run, name)).T
        for seed in range(runs):
            values, errors = np.array(summaries(po.fit(model, rng=seed), name)).T
            covered.append(np.abs(values - right[0]) < 1.96 * np.hypot(errors, right[1]))
    margin = 3 * math.sqrt(0.05 * 0.95 / len(covered))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=margin + 0.005)


@pytest.mark.parametrize("df", [3, 7])
def test_the_long_tail_of_a_group_with_no_successes(df):
    trials, successes, sd = 5, [1, 3, 2, 0], po.HalfNormal(2)
    priors = {"sd": sd, "a": po.StudentT(df, 0, sd).iid(4)}
    model = po.Model(priors, lambda a: po.Binomial(trials, special.expit(a)), successes)

    # The trapezoid rule, in the log of the scale and the arcsinh of each standard effect.
    scales, u = np.exp(np.linspace(-12, 2.6, 200))[:, None], np.linspace(-16, 16, 3001)
    effects, prior = scales * np.sinh(u), np.cosh(u) * stats.t.pdf(np.sinh(u), df)
    p = special.expit(effects)
    *others, last = (prior * p**k * (1 - p) ** (trials - k) for k in successes)
    weights = np.prod(np.sum(others, axis=2, keepdims=True), axis=0) * last
    weights *= scales * stats.halfnorm.pdf(scales, scale=2)
    right = math.sqrt(np.cov(effects.ravel(), aweights=weights.ravel(), ddof=0))

    found = [po.std(po.fit(model, rng=seed)["a"][-1]) for seed in range(60)]
    scores = [(each.value - right) / each.error for each in found]
    assert np.mean(np.square(scores)) < stats.chi2.isf(0.001, 60) / 60
