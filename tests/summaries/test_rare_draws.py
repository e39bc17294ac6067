"""Moments that rest on heavy tails, rare events or narrow features."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import posterity as po
from tests.checks import assert_agrees

MONTE_CARLO = {"method": "monte-carlo", "rng": 0}
N, U = po.Normal, po.Uniform


def cost_with(event, loss=1e6):
    return N(100, 10) + np.where(event, loss, 0)


RESOLVED = {
    "a rare loss": (po.mean, cost_with(U(0, 1) < 1e-5), 110),
    "its spread": (po.var, cost_with(U(0, 1) < 1e-7), 100 + 1e5 * (1 - 1e-7)),
    "an unseen payoff": (po.mean, 1e9 * np.maximum(N(0, 1) - 6, 0), 0.15635697959709),
    "a rare count": (po.mean, N(0, 1) + 1e8 * po.Poisson(po.Gamma(2, rate=1e7)), 20),
    "a rare component": (po.mean, N(0, 1) + po.Mixture([N(0, 1), N(1e7, 1)], [1 - 1e-6, 1e-6]), 10),
    "a joint event": (po.mean, cost_with((U(np.zeros(3), 1) < 0.01).min(), 1e8), 200),
    "two rare factors": (po.mean, N(9, 1) + 1e12 * (U(0, 1) < 1e-6) * (U(0, 1) < 1e-6), 10),
    "a batch": (po.mean, cost_with(U(0, 1) < np.array([1e-7, 1e-5, 0.1])), [100.1, 110, 100_100]),
    "a lognormal": (po.std, po.LogNormal(0, 2) * po.LogNormal(0, 1), (np.e**10 - np.e**5) ** 0.5),
    "no variance": (po.mean, po.InverseGamma(1.2, scale=1) * U(0, 2), 5),
    "a far cap": (po.mean, np.minimum(1 / U(0, 1), 1e9), 1 + np.log(1e9)),
    "an opaque tail": (po.mean, po.apply(np.exp, N(0, 3)), np.exp(4.5)),
}  # fmt: skip


@pytest.mark.parametrize("name", RESOLVED)
def test_rare_draws_are_resolved(name):
    summary, x, truth = RESOLVED[name]
    for seed in range(3):
        found = summary(x, method="monte-carlo", rng=seed)
        assert_agrees(found, truth)
        assert np.all(found.error < 0.05 * np.abs(truth))


STORED = po.Draws(np.random.default_rng(0).normal(size=4000))
Z = N(0, 10)
SHOWN = {
    "a narrow event": (cost_with(abs(U(0, 1) - 0.5) < 2e-6), 104, 20),
    "an event in stored draws": (cost_with(STORED > 4), 100 + 1e6 * stats.norm.sf(4), 500),
    "a kink in stored draws": (1e6 * np.maximum(STORED - 4, 0), 7.1452584324, 500),
    "equal stored draws": (po.Draws(np.full(100, 0.5)), 0.51, 0.02),
    "a narrow density": (N(Z, 1e-5).pdf(1.3), stats.norm.pdf(1.3, 0, 10), 4),
    "a narrow window": (1e6 * (special.ndtr(1e6 * Z + 20) - special.ndtr(1e6 * Z)), 0.797885, 40),
}


@pytest.mark.parametrize("name", SHOWN)
def test_what_is_not_resolved_shows_in_the_error(name):
    x, truth, most = SHOWN[name]
    found = po.mean(x, **MONTE_CARLO)
    assert abs(found.value - truth) < 2 * found.error < 2 * most


def test_a_narrow_feature_in_many_quantities_gets_more_draws():
    z = N(0, 100) + N(0, 50) + N(0, 50)
    for seed in range(4):
        found = po.mean(np.exp(-abs(z - 3) / 1e-2), rng=seed)
        assert_agrees(found, 2e-2 * stats.norm.pdf(3, 0, 15_000**0.5))
        assert found.error < 0.1 * found.value


def test_a_density_that_underflows_in_every_draw_still_has_an_error():
    density = N(N(0, 100) + N(0, 50) + N(0, 50), 1e-4).pdf(1.3)
    assert_agrees(po.mean(density, **MONTE_CARLO), stats.norm.pdf(1.3, 0, 15_000**0.5))


def test_a_cap_that_is_out_of_reach_adds_no_error():
    for x, truth in (
        (np.maximum(po.GEV(0, 1, 0.6), -1e3), (special.gamma(0.4) - 1) / 0.6),
        (np.minimum(N(100, 10) + 1e7 * po.Bernoulli(1e-6), 1e9), 110),
    ):
        assert_agrees(found := po.mean(x, **MONTE_CARLO), truth)
        assert found.error < 0.02 * truth


def test_stored_draws_with_a_mean_but_no_variance_get_errors_that_cover():
    found = po.mean(np.random.default_rng(0).pareto(1.9, (20_000, 100)))
    assert np.mean(np.abs(found.value - 1 / 0.9) < 1.96 * found.error) >= 0.93
    assert np.median(found.error) < 0.1


@pytest.mark.parametrize("sd", [1.6, 2.5])
def test_stored_draws_of_a_wide_lognormal_get_errors_that_cover(sd):
    draws, truth = np.random.default_rng(0).lognormal(0, sd, (1000, 300)), stats.lognorm(sd)
    for found, expected in (po.mean(draws), truth.mean()), (po.var(draws), truth.var()):
        assert np.mean(np.abs(found.value - expected) < 1.96 * found.error) >= 0.88


def test_a_power_tail_does_not_pass_for_a_lognormal():
    rng = np.random.default_rng(0)
    spliced = rng.lognormal(size=50_000)
    spliced[spliced > 20] = 20 / rng.random(np.sum(spliced > 20)) ** 1.2
    for draws in rng.pareto(1.5, 1000), abs(rng.standard_cauchy(1000)), spliced:
        with pytest.raises(po.ComputationError, match="too heavy a tail"):
            po.var(draws)


def test_an_event_of_no_practical_chance_adds_no_error():
    for event in N(0, 1) > 9, N(0, 1) > 50, abs(U(0, 1) - 0.5) < 1e-14:
        assert po.mean(cost_with(event), **MONTE_CARLO).error < 0.04


def test_structure_decides_that_a_moment_does_not_exist():
    x = N(0, 1) + N(0, 1) + 1e-9 * po.InverseGamma(0.9, scale=1) * U(1, 2)
    with pytest.raises(po.ComputationError, match="does not exist"):
        po.mean(x, **MONTE_CARLO)
    assert po.mean(np.maximum(x, 0), rng=0).value == np.inf
    assert po.var(N(0, 1) + N(0, 1) + po.StudentT(2, 0, 1e-6), rng=0).value == np.inf
    with pytest.raises(po.ComputationError, match="does not exist"):
        po.var(N(0, 1) + po.StudentT(2, 0, 1e-6), draws=1000, **MONTE_CARLO)


def test_an_opaque_function_with_no_mean_is_refused():
    for x in po.apply(np.tan, U(0, np.pi)), po.apply(np.abs, po.StudentT(0.9)):
        with pytest.raises(po.ComputationError, match="too heavy a tail"):
            po.mean(x, rng=0)


def test_an_existing_mean_at_a_pole_gets_an_error_that_covers():
    x = abs(U(-np.ones(200), 1)) ** -0.7  # no score reaches the pole, which lies at the median
    found = po.mean(x, draws=2000, **MONTE_CARLO)
    assert np.mean(np.abs(found.value - 1 / 0.3) < 1.96 * found.error) >= 0.92


def test_an_expression_that_fails_only_far_out_keeps_its_plain_draws():
    x = np.log(N(6.5, 1)) * (U(0, 1) < 0.5)
    assert_agrees(po.mean(x, **MONTE_CARLO), stats.norm(6.5).expect(np.log, lb=0.1, ub=15) / 2)


def test_tilted_draws_reach_a_tolerance_with_the_same_bits_for_any_workers():
    x = cost_with(U(0, 1) < 1e-5)
    one, two = (po.mean(x, tol=0.1, workers=count, **MONTE_CARLO) for count in (1, 2))
    assert_array_equal([one.value, one.error], [two.value, two.error])
    assert_agrees(one, 110)
    assert one.error <= 0.1


def test_a_nan_in_a_branch_not_taken_is_harmless():
    k, z = po.Poisson(3), N(np.zeros(2), 1)
    share, some = po.Binomial(k, 0.3) / k, 1 - np.exp(-3)
    assert_agrees(po.mean(np.where(k > 0, share, 0), **MONTE_CARLO), 0.3 * some)
    assert_agrees(po.mean(np.where(k == 0, 0, po.Binomial(10, share)), **MONTE_CARLO), 3 * some)
    assert_agrees(po.prob((k > 0) & (share >= 0), **MONTE_CARLO), some)
    roots = np.where(z[0] > 0, np.sqrt(z)[0] ** 2, 0)
    assert_allclose(*po.sample(roots, np.maximum(z[0], 0), size=100, rng=0))
    for x in np.where(k > 1, 0, share), np.where(share > 0.5, 1, 0), np.fmax(share, 0):
        with pytest.raises(po.ComputationError, match="divide gave NaN"):
            po.mean(x, **MONTE_CARLO)


def test_a_difference_that_rounds_to_zero_is_a_tie():
    with pytest.raises(po.ComputationError, match="round to one value"):
        po.prob(1 - po.Beta(2, 0.05) > 1e-20 * U(1, 2) * U(1, 2), **MONTE_CARLO)


def test_only_the_entries_that_are_read_are_drawn():
    rates = po.Beta(N(np.arange(10.0, 10**6), 0.1), 10)  # drawing them all would take minutes
    assert_agrees(po.prob(rates[0] + N(0, 1) > rates[0], **MONTE_CARLO), 0.5)


def test_plain_draws_stand_where_tilting_many_sources_would_do_worse():
    claims = sum(po.LogNormal(0, 1) * (U(0, 1) < 0.1) for _ in range(40))
    assert_agrees(found := po.std(claims, **MONTE_CARLO), (4 * np.e**2 - 0.4 * np.e) ** 0.5)
    assert found.error < 0.1


def test_a_narrow_component_of_a_density_shows_in_the_error():
    z = N(0, 100) + N(0, 50) + N(0, 50)
    truth = stats.norm.pdf(1.3, 0, np.sqrt([15_000, 15_100])) @ [0.9, 0.1]
    density = po.Mixture([N(z, 1e-4), N(z, 10)], [0.9, 0.1]).pdf(1.3)
    assert_agrees(po.mean(density, **MONTE_CARLO), truth)


def test_weighted_draws_of_a_tail_with_no_mean_are_refused():
    for seed in range(10):
        x = np.random.default_rng(seed).pareto(0.85, 100_000) + 1  # weighted to the index 1
        with pytest.raises(po.ComputationError, match="too heavy a tail"):
            po.mean(po.Draws(x, x**-0.15))


@pytest.mark.parametrize(
    "law", [stats.t(3), stats.lognorm(1), stats.weibull_min(0.5)], ids=["t", "lognormal", "Weibull"]
)
def test_the_sd_of_stored_draws_allows_for_large_ones_that_were_not_drawn(law):
    with warnings.catch_warnings(action="ignore", category=po.ComputationWarning):
        found = po.std(law.rvs((2000, 600), random_state=0))
    is_refused = np.isnan(found.value)
    gaps = np.abs(found.value - law.std())[~is_refused]
    assert is_refused.mean() < 0.05
    assert np.mean(gaps < 1.96 * found.error[~is_refused]) >= 0.88
    assert np.nanmedian(found.error) < 3 * np.quantile(gaps, 0.68)


@pytest.mark.parametrize("law", [stats.gamma(0.05), stats.beta(0.05, 5)], ids=["gamma", "beta"])
def test_a_tiny_shape_does_not_pass_for_a_power_tail(law):
    draws = law.rvs((1000, 300), random_state=0)
    for summary, truth in (po.mean, law.mean()), (po.std, law.std()):
        with warnings.catch_warnings(action="ignore", category=po.ComputationWarning):
            found = summary(draws)
        assert np.mean(np.abs(found.value - truth) < 1.96 * found.error) >= 0.93


@pytest.mark.parametrize("spread", [0, 500])
def test_stored_draws_of_a_rare_bounded_loss_are_no_heavy_tail(spread):
    rng, shape = np.random.default_rng(0), (4000, 200)
    sizes = 1000 + spread * rng.uniform(-1, 1, shape)
    draws = rng.normal(size=shape) + sizes * (rng.random(shape) < 0.005)
    sd = np.sqrt(1 + 0.005 * (1000**2 + spread**2 / 3) - 5**2)
    for found, truth in ((po.mean(draws), 5), (po.std(draws), sd)):
        assert np.mean(np.abs(found.value - truth) < 1.96 * found.error) > 0.9


def test_stored_draws_of_rare_lognormal_losses_on_top_of_a_cost():
    rng, shape = np.random.default_rng(0), (4000, 200)
    losses = rng.lognormal(9, 1, shape) * (rng.random(shape) < 0.02)
    found = po.mean(rng.normal(100, 10, shape) + losses)
    assert np.mean(np.abs(found.value - 100 - 0.02 * np.exp(9.5)) < 1.96 * found.error) > 0.88
