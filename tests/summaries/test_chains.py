"""Stored draws whose order, weights or origin change what they are worth.

The columns of a table are separate chains, so one call makes many runs.
"""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, special, stats

import posterity as po
from tests.checks import assert_agrees

RUNS = 500  # the coverage then has a standard error of 1%
NORMAL = stats.norm


def autoregression(rho, length, runs=RUNS, seed=0):
    """Stationary chains with standard normal marginals."""
    noise = np.random.default_rng(seed).normal(size=(length, runs))
    noise[0] /= np.sqrt(1 - rho**2)
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=0)


def metropolis(length):
    rng, chains = np.random.default_rng(0), np.empty((length, RUNS))
    x = rng.normal(size=RUNS)
    for row in chains:
        proposal = x + 5 * rng.normal(size=RUNS)
        row[:] = x = np.where(np.log(rng.random(RUNS)) < (x**2 - proposal**2) / 2, proposal, x)
    return chains


def weighted(chains):
    return po.Draws(chains, np.random.default_rng(1).exponential(size=len(chains)))


def coverage(estimate, truth):
    return np.mean(np.abs(estimate.value - truth) <= 1.96 * estimate.error)


CHAINS = {
    "weak": lambda: po.Draws(autoregression(0.3, 1000)),
    "strong": lambda: po.Draws(autoregression(0.9, 4000)),
    "antithetic": lambda: po.Draws(autoregression(-0.6, 1000)),
    "only in size": lambda: po.Draws(
        autoregression(0.9, 4000) * np.random.default_rng(1).choice([-1, 1], (4000, RUNS))
    ),
    "metropolis": lambda: po.Draws(metropolis(2000)),
    "weighted": lambda: weighted(autoregression(0.8, 2000)),
    "interleaved": lambda: po.Draws(autoregression(0.8, 250, 16 * RUNS).reshape(4000, RUNS)),
}
QUESTIONS = [
    (po.mean, 0),
    (po.var, 1),
    (po.std, 1),
    (lambda x: po.prob(x > 1), NORMAL.sf(1)),
    (lambda x: po.mean(po.Binomial(5, special.ndtr(x)), rng=0), 2.5),
    (lambda x: po.quantile(x, 0.3), NORMAL.ppf(0.3)),
    (po.interval, NORMAL.interval(0.95)),
]


@pytest.mark.parametrize("kind", CHAINS)
def test_errors_of_chains_cover_and_are_not_wasteful(kind):
    # Interleaved chains show their correlation only in a few long batches, whose spread is unsure.
    x, slack = CHAINS[kind](), 2.0 if kind == "interleaved" else 1.4
    for summary, truth in QUESTIONS:
        found = summary(x)
        assert coverage(found, truth) >= 0.915
        assert np.median(found.error) < slack * np.sqrt(np.mean((found.value - truth) ** 2))
    assert coverage(po.hdi(x, 0.9), NORMAL.interval(0.9)) >= 0.93
    assert coverage(po.prob(x > 3), NORMAL.sf(3)) >= 0.915


def test_the_error_of_a_long_chain_is_that_of_its_autocorrelation():
    chain, truth = autoregression(0.95, 200_000, 1)[:, 0], np.sqrt(1.95 / 0.05 / 200_000)
    running = po.trace(chain)
    assert_allclose([po.mean(chain).error, po.summary(chain)["mean"].error[0]], truth, rtol=0.15)
    assert_allclose(running.error, truth * np.sqrt(200_000 / running.draws), rtol=0.15)
    assert_allclose(po.draws_needed(chain, 0.001), 39 / 0.001**2, rtol=0.3)


def test_regions_of_chains_cover():
    found = [po.hdr(chain, 0.9) for chain in autoregression(0.9, 4000, 40).T]
    assert {each.shape for each in found} == {(1, 2)}
    assert np.mean([coverage(each, NORMAL.interval(0.9)) for each in found]) >= 0.93


def test_a_slow_difference_of_columns_that_look_independent():
    fast, slow = np.random.default_rng(0).normal(size=4000), autoregression(0.95, 4000, 1, 1)[:, 0]
    difference = po.Draws(fast + 0.001 * slow) - po.Draws(fast)
    assert po.mean(difference).error > 0.7 * 0.001 * np.sqrt(39 / 4000)


def test_a_predictive_check_allows_for_the_chain():
    checks = [
        po.predictive_check(po.Normal(po.Draws(chain), 1), np.zeros(30), np.mean, rng=0)
        for chain in autoregression(0.9, 1000, 60).T
    ]
    assert np.mean([coverage(check.p_upper, 0.5) for check in checks]) >= 0.88


def test_chains_that_disagree_a_little_get_the_error_between_them():
    chains = np.random.default_rng(0).normal([[-0.15], [0.15], [0.1], [-0.1]], size=(4, 1000))
    assert po.mean(chains.ravel()).error > stats.sem(chains.mean(axis=1))


@pytest.mark.parametrize("summary", [po.mean, po.std, po.interval, po.hdi, po.hdr])
def test_too_few_effective_rows_are_refused(summary):
    apart = np.random.default_rng(0).normal([[0], [0], [5], [5]], size=(4, 1000))
    for draws in apart.ravel(), autoregression(0.9999, 1000, 1)[:, 0]:
        with pytest.raises(po.ComputationError, match="too short or chains disagree"):
            summary(draws)
    assert np.isinf(po.trace(apart.ravel()).error).all()


def test_sorted_draws_get_an_error_that_covers_any_order():
    draws = np.sort(autoregression(0.99, 1000, 1)[:, 0])
    assert_allclose(po.mean(draws).value, draws.mean())
    assert po.mean(draws).error > np.sqrt(199 / 1000)
    assert np.isinf([po.interval(draws).error, po.hdr(draws).error[0]]).all()


@pytest.mark.parametrize("size", [10, 300, 20_000])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "poisson", "rare"])
def test_independent_draws_keep_their_errors(size, kind):
    rng = np.random.default_rng(0)
    draw = {"rare": lambda size: rng.poisson(0.05, size)}.get(kind) or getattr(rng, kind)
    samples = [draws for draws in draw(size=(100, size)) if draws.std()]
    same = [np.isclose(po.mean(draws).error, stats.sem(draws)) for draws in samples]
    assert np.mean(same) >= 0.95


def test_a_few_weighted_rows():
    rng = np.random.default_rng(0)
    found = [po.mean(po.Draws(x, np.exp(-(x**2) * 4 / 9))) for x in rng.normal(0, 3, (RUNS, 12))]
    assert np.mean([coverage(each, 0) for each in found]) >= 0.93
    p = np.arange(0.05, 1, 0.1)
    with pytest.raises(po.ComputationError, match=r"effective draws.*po\.Discrete"):
        po.mean(po.Binomial(20, po.Draws(p, p**11 * (1 - p) ** 16)))


def importance_draws(rng, size):
    """A fit's weighted draws of a standard normal."""
    x = rng.normal(0.3, 1.5, size)
    return po.Draws.of_fit(x, NORMAL.pdf(x) / NORMAL.pdf(x, 0.3, 1.5), "importance")


@pytest.mark.parametrize("sizes", [(300, 300), (200, 5000), (300,) * 12])
def test_errors_of_independent_tables_cover(sizes):
    rng, found = np.random.default_rng(0), []
    for _ in range(150):
        total = sum(importance_draws(rng, size) for size in sizes) / np.sqrt(len(sizes))
        options = {"draws": 3000, "rng": rng}
        mean, tail = po.mean(total, **options), po.quantile(total, 0.1, **options)
        found.append([(mean.value / mean.error), (tail.value - NORMAL.ppf(0.1)) / tail.error])
    assert_allclose(np.sqrt(np.mean(np.square(found), axis=0)), 0.95, atol=0.2)


def test_fits_are_independent_of_each_other_and_of_stored_draws():
    model = po.Model({"m": po.Normal(0, 10)}, lambda m: po.Normal(m, 1), [0.0, 1])
    a, b, c = (po.importance(model, draws=n, rng=1)["m"] for n in (4000, 4000, 9000))
    mine = np.random.default_rng(0).normal(size=4000)
    assert_agrees(po.var(a - b, rng=0), 2 / 2.01)
    assert_agrees(po.var(a + c + po.Draws(mine) + po.Draws(mine), rng=0), 2 / 2.01 + 4)
    assert_agrees(po.prob(a > c + 1, rng=0), NORMAL.sf(1 / np.sqrt(2 / 2.01)))
    assert po.var(a - pickle.loads(pickle.dumps(a))).value == 0
    one, two = (po.mean(a - b, draws=600_000, rng=0, workers=count) for count in (1, 2))
    assert_array_equal([one.value, one.error], [two.value, two.error])
    with pytest.raises(po.ComputationError, match="4,000 draws"):
        po.mean(a - b, tol=1e-3, rng=0)


def test_a_distribution_on_stored_draws_averages_its_conditional_moments():
    rates = np.exp(autoregression(0.5, 4000, 3))
    counts = po.Poisson(po.Draws(rates))
    assert_allclose(po.mean(counts).value, rates.mean(axis=0))
    assert_allclose(po.var(counts).value, rates.mean(axis=0) + rates.var(axis=0, ddof=1))
    assert_agrees(po.mean(counts, method="monte-carlo", rng=0), np.exp(0.5))
    with pytest.raises(po.ComputationError, match="too heavy a tail"):
        po.mean(po.Cauchy(po.Draws(rates[:, 0]), 1), rng=0)


def test_a_wide_batch_gets_fewer_draws_by_default():
    fit, shifts = importance_draws(np.random.default_rng(0), 40_000), np.arange(4000)
    for x in fit + shifts, po.Normal(0, 1) + shifts:
        found = po.mean(x, method="monte-carlo", rng=0)
        assert_agrees(found, shifts)
        assert 4000 <= found.evaluations < 10_000
    assert po.mean(fit + shifts[:100]).evaluations == 40_000
