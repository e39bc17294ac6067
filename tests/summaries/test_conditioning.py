"""`given=`, correlations and compound sums, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, signal, stats

import posterity as po
from tests.checks import assert_agrees

X, Y = po.Normal(0, 1), po.Normal(0, 1)
ROOT_2 = np.sqrt(2)


def test_a_diagnosis():
    sick = po.Bernoulli(po.Beta(2, 98))
    positive = po.Bernoulli(np.where(sick == 1, 0.9, 0.05))
    assert_agrees(po.prob(sick, given=positive, rng=1), 0.018 / 0.067)


@pytest.mark.parametrize("cut", [-1.0, 2.0, 9.0, 45.0])
def test_one_distribution_is_truncated(cut):
    truth = stats.truncnorm(cut, np.inf)
    assert po.mean(X, given=cut < X).method == "quadrature"
    assert po.mean(X, given=cut < X).value == pytest.approx(truth.mean(), rel=1e-8)
    assert po.std(X + Y, given=cut <= X).value == pytest.approx(np.hypot(truth.std(), 1), rel=1e-6)
    assert_agrees(po.interval(X, given=cut < X), truth.interval(0.95))
    assert_agrees(po.prob(cut + 0.1 < X, given=cut < X), truth.sf(cut + 0.1))


def test_counts_keep_strict_and_closed_ends_apart():
    n, law = po.Poisson(2), stats.poisson(2)
    assert_agrees(po.prob(n == 3, given=n > 2), law.pmf(3) / law.sf(2))
    assert_agrees(po.prob(n == 3, given=(n >= 2) & (n < 4)), law.pmf(3) / law.pmf([2, 3]).sum())
    assert_agrees(po.mean(po.Normal(n, 1), given=n == 5, rng=0), 5)


def test_a_ratio_of_probabilities_takes_no_draws():
    found = po.prob(X + Y > 9, given=X + Y > 8)
    assert found.method in ("exact", "quadrature")
    assert_agrees(found, stats.norm.sf(9 / ROOT_2) / stats.norm.sf(8 / ROOT_2))


@pytest.mark.parametrize("z", [0.0, 5.0, pytest.param(8.0, marks=pytest.mark.slow)])
def test_common_and_rare_conditions(z):
    given, total = z * ROOT_2 < X + Y, stats.truncnorm(z, np.inf, scale=ROOT_2)
    options = {"given": given, "rng": 3}
    found = po.mean(X, **options)
    assert found.error < 0.1
    assert_agrees(found, total.mean() / 2)
    assert_agrees(po.var(X, **options), total.var() / 4 + 0.5)
    assert_agrees(po.std(X, **options), np.sqrt(total.var() / 4 + 0.5))
    assert_agrees(po.prob(X > Y, **options), 0.5)
    assert_agrees(po.interval(X + Y, **options), total.interval(0.95))
    assert_agrees(po.hdi(X - Y, **options), stats.norm(0, ROOT_2).interval(0.95))
    assert_agrees(po.corr(X, Y, **options), (total.var() - 2) / (total.var() + 2))


def test_errors_are_calibrated():
    given, total = X + Y > 2 * ROOT_2, stats.truncnorm(2, np.inf, scale=ROOT_2)
    means = [po.mean(X + 100, given=given, draws=60_000, rng=seed) for seed in range(40)]
    scores = [(each.value - 100 - total.mean() / 2) / each.error for each in means]
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.35


def test_a_large_offset_costs_a_batch_no_precision():
    found = po.mean(X + np.array([0, 1e6, -1e9]), given=X > Y + 2, rng=0)
    np.testing.assert_allclose(found.error, found.error[0], rtol=1e-3)
    assert_agrees(found - [0, 1e6, -1e9], [stats.truncnorm(ROOT_2, np.inf).mean() / ROOT_2] * 3)


def test_a_tolerance_is_reached():
    for summary, arguments in ((po.mean, ()), (po.std, ()), (po.quantile, (0.5,))):
        assert summary(X, *arguments, given=X > Y, tol=0.002, rng=0).error <= 0.00201
    found = po.mean(X, given=X > Y, draws=1000, tol=3e-4, rng=0)  # far finer than its pilot
    assert_agrees(found, np.pi**-0.5)
    assert found.error <= 3.001e-4


def test_a_condition_can_tame_a_heavy_tail_or_an_undefined_value():
    heavy = po.Cauchy(0, 1)
    assert_agrees(po.mean(heavy, given=abs(heavy + Y) < 1, rng=0), 0)
    half = integrate.quad(lambda x: 2 * np.sqrt(x) * stats.norm(0, ROOT_2).pdf(x), 0, np.inf)[0]
    assert_agrees(po.mean(np.sqrt(X - Y), given=X > Y, rng=0), half)
    median = np.log(stats.norm(0, ROOT_2).ppf(0.75))
    assert_agrees(po.quantile(np.log(X - Y), 0.5, given=X > Y, rng=0), median)


def test_each_entry_has_its_own_condition():
    cuts = pd.Series({"low": 0.0, "high": 3.0})
    truth = stats.truncnorm(cuts, np.inf)
    assert_agrees(po.mean(X, given=cuts < X), truth.mean())
    assert_agrees(po.interval(X, given=cuts < X), np.transpose(truth.interval(0.95)))
    assert po.summary(x=X, given=cuts < X).names == ("x[low]", "x[high]")
    batch = po.Normal([0, 0], [1, 2])
    assert_agrees(po.mean(batch, given=batch > 0), np.sqrt(2 / np.pi) * np.array([1, 2]))
    assert_agrees(po.mean(batch, given=batch[1] > 0, rng=0), [0, 2 * np.sqrt(2 / np.pi)])
    with pytest.warns(po.ComputationWarning, match=r"NaN at \[1\].*probability 0"):
        assert np.isnan(po.mean(u := po.Uniform(0, 1), given=u > [0.5, 2]).value[1])


def test_a_batch_of_common_conditions_shares_one_run():
    cuts = np.linspace(-1, 2, 50)
    total = stats.truncnorm(cuts, np.inf, scale=ROOT_2)
    found = po.mean(X, given=cuts * ROOT_2 < X + Y, rng=0)
    assert_agrees(found, total.mean() / 2)
    assert found.evaluations == 100_000
    assert_agrees(po.var(X, given=cuts * ROOT_2 < X + Y, rng=0), total.var() / 4 + 0.5)
    values = np.random.default_rng(0).normal(size=(4000, 50))
    stored = po.Draws(values)
    expected = np.mean(values, axis=0, where=values > cuts)
    np.testing.assert_allclose(po.mean(stored, given=stored > cuts).value, expected)


def test_a_chain_keeps_its_wider_error():
    noise = np.random.default_rng(0).normal(size=50_000)
    chain = signal.lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], noise)
    for summary, truth in (
        (po.mean, np.sqrt(2 / np.pi)),
        (lambda x, given: po.quantile(x, 0.5, given=given), stats.norm.ppf(0.75)),
    ):
        found = summary(chain, given=chain > 0)
        assert_agrees(found, truth)
        assert found.error > 2.5 * summary(noise, given=noise > 0).error


def test_fits():
    def model(successes):
        return po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(20, p), successes)

    p, q = po.importance(model(10), draws=4000, rng=0), po.importance(model(10), draws=4000, rng=1)
    median = stats.beta(11, 11).ppf(np.sqrt(0.5))  # of the larger of the two
    found = po.quantile(p["p"], 0.5, given=p["p"] > q["p"], rng=0)
    assert_agrees(found, median)
    assert found.error > 0.001
    fit = po.fit(model(10))
    assert_agrees(po.prob(fit["p"] > 0.7, given=fit["p"] > 0.5), 2 * stats.beta(11, 11).sf(0.7))
    assert fit.summary(given=fit["p"] > 0.5, rng=0)["2.5%"].value > 0.5


@pytest.mark.parametrize(
    "given", [X == 1, po.Uniform(0, 1) > 2, (X > 1) & (X < 0), po.Draws([True, True]) ^ True]
)
@pytest.mark.parametrize("summary", [po.mean, po.interval])
def test_an_impossible_condition_is_refused(summary, given):
    with pytest.raises(po.ComputationError, match=r"probability 0|impossible"):
        summary(X, given=given, rng=0)


def test_a_condition_must_be_an_event():
    with pytest.raises(TypeError, match="given needs an event"):
        po.mean(X, given=Y)


def test_correlations():
    assert po.corr(X, Y).value == 0
    assert_agrees(po.corr(np.exp(X / 2), X, rng=0), 0.5 / np.sqrt(np.expm1(0.25)))
    pair = po.MultivariateNormal([0, 5], [[1, -1.2], [-1.2, 4]])
    assert_agrees(po.corr(pair[:, None], pair, rng=0), [[1, -0.6], [-0.6, 1]])
    x, y = po.sample(*pair, size=10_000, rng=0)
    found = po.corr(x, y)
    assert found.value == pytest.approx(np.corrcoef(x, y)[0, 1])
    assert found.error == pytest.approx((1 - 0.6**2) / 100, rel=0.1)
    for other in (0 * X, po.StudentT(1.5, 0, 1) + X):
        with pytest.raises(po.ComputationError, match="no correlation"):
            po.corr(X, other)


def test_a_compound_sum():
    total = po.compound(po.Poisson(3), po.Exponential(rate=0.5))
    assert_agrees(po.std(total), np.sqrt(24))
    assert_agrees(po.var(total, method="monte-carlo", rng=0), 24)
    assert_agrees(po.prob(total == 0, rng=0), np.exp(-3))
    n = np.arange(1, 60)
    beyond = [stats.poisson(3).pmf(n) * stats.gamma(n + k, scale=2).sf(25) for k in (0, 1)]
    assert_agrees(po.mean(total, given=total > 25, rng=0), 2 * n @ beyond[1] / beyond[0].sum())
    assert_agrees(po.var(po.compound([1, 40], po.Normal(0, [1, 2])), rng=0), [1, 160])


def test_the_terms_of_a_compound_sum_share_their_parameters():
    assert_agrees(po.var(po.compound(10, po.Normal(X, 1) + Y), rng=0), 100 + 10 + 10)
    with pytest.raises(ValueError, match="no distribution to draw"):
        po.compound(3, po.Draws([1.0, 2.0]))
    with pytest.raises(ValueError, match="n must be a count"):
        po.compound(X, Y)
    with pytest.raises(po.ComputationError, match="whole number"):
        po.compound(po.Poisson(1) - 1, Y).sample(100, rng=0)


def test_stored_draws_given_an_event_on_them_are_their_rows_that_meet_it():
    rng = np.random.default_rng(0)
    values, kept, weights = rng.lognormal(size=(4000, 20)), rng.random(4000) < 0.5, rng.random(4000)
    found = po.std(values, given=kept)  # the squares of these would pass for too heavy a tail
    np.testing.assert_allclose(found.value, values[kept].std(axis=0, ddof=1))
    expected = np.average(values[kept], 0, weights[kept])
    np.testing.assert_allclose(po.mean(values, given=po.Draws(kept, weights)).value, expected)
    with pytest.raises(ValueError, match="pair row by row"):
        po.mean(values, given=kept[:100])


def test_simulated_data_that_match_the_observed_give_the_posterior():
    p, rate = po.Beta(1, 1), po.Gamma(2, rate=1)
    matches = (po.Poisson(rate).iid(4) == np.array([3, 5, 2, 4])).min()
    for found, truth in (
        (po.std(p, given=po.Binomial(1000, p) == 300, rng=0), stats.beta(301, 701).std()),
        (po.mean(rate, given=matches, rng=0), 16 / 5),
        (po.mean(abs(X), given=abs(X - Y - 9 * po.Bernoulli(0.5)) < 2e-3, rng=0), np.pi**-0.5),
    ):
        assert_agrees(found, truth)
        assert found.error < 0.05 * truth


def test_a_rare_loss_is_found_under_a_condition():
    loss = X + np.where(po.Uniform(0, 1) < 1e-5, 1e6, 0)
    assert_agrees(found := po.mean(loss, given=X > Y, rng=0), 10 + np.pi**-0.5)
    assert found.error < 0.5


def test_stored_draws_that_are_independent_of_the_quantity_leave_its_formula():
    assert po.var(X, given=np.arange(100) % 2 == 0).method == "exact"


def test_the_draws_that_a_condition_needs_include_those_that_miss_it():
    values = np.random.default_rng(0).normal(size=10_000)
    expected = stats.truncnorm(1, np.inf).var() / stats.norm.sf(1) / 0.001**2
    assert po.draws_needed(values, 0.001, given=values > 1) == pytest.approx(expected, rel=0.2)


def test_a_few_dozen_hits_among_stored_draws_give_a_usable_error():
    stored = po.Draws(np.random.default_rng(0).normal(size=4000))
    truth = stats.truncnorm(3 / ROOT_2, np.inf, scale=ROOT_2).mean() / 2
    found = [po.mean(stored, given=stored + Y > 3, rng=seed) for seed in range(9)]
    assert_agrees(found[0], truth)
    assert np.median([each.error for each in found]) < 0.2  # 68 hits give 0.09
