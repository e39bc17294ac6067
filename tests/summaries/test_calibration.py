"""Over many independent runs, 95% intervals hold the truth about 95% of the time.

The entries of a batch have separate draws, so one call makes many runs.
"""

import numpy as np
import pytest
from scipy import optimize, stats

import posterity as po
from tests.checks import assert_agrees

RUNS = 2000  # the coverage then has a standard error of 0.5%
MONTE_CARLO = {"method": "monte-carlo", "rng": 0}


def coverage(estimate, truth):
    low, high = np.moveaxis(estimate.confidence_interval(), -1, 0)
    assert np.isfinite(estimate.error).all()
    return np.mean((low <= truth) & (truth <= high), axis=0)


def assert_calibrated(estimate, truth):
    assert np.all(np.abs(coverage(estimate, truth) - 0.95) <= 0.02), coverage(estimate, truth)


def shortest(reference, prob):
    def width(tail):
        return reference.ppf(tail + prob) - reference.ppf(tail)

    tail = optimize.minimize_scalar(width, bounds=(0, 1 - prob), options={"xatol": 1e-12}).x
    return reference.ppf([tail, tail + prob])


GAMMA = po.Gamma(np.full(RUNS, 3.0), rate=1)


@pytest.mark.parametrize(
    ("summary", "x", "truth"),
    [
        (po.mean, GAMMA, 3),
        (po.var, GAMMA, 3),
        (po.std, GAMMA, np.sqrt(3)),
        (po.prob, GAMMA > 4, stats.gamma(3).sf(4)),
        (po.interval, GAMMA, stats.gamma(3).interval(0.95)),
        (lambda x, **options: po.quantile(x, 0.5, **options), GAMMA, stats.gamma(3).median()),
    ],
)
def test_means_probabilities_and_quantiles(summary, x, truth):
    assert_calibrated(summary(x, draws=10_000, **MONTE_CARLO), truth)


def test_rare_events():
    truth = np.geomspace(0.05, 40, 25) / 500
    events = po.Uniform(np.zeros((RUNS, 1)), 1) < truth
    assert coverage(po.prob(events, draws=500, **MONTE_CARLO), truth).min() >= 0.93


def test_discrete_quantiles():
    levels = stats.poisson(6).cdf(4) + np.array([-0.03, -0.01, -1e-9, 0.002, 0.01, 0.5])
    found = po.quantile(po.Poisson(np.full(RUNS, 6.0)), levels, draws=2000, **MONTE_CARLO)
    assert coverage(found, stats.poisson(6).ppf(levels)).min() >= 0.93


@pytest.mark.parametrize("prob", [0.5, 0.95])
@pytest.mark.parametrize("draws", [1000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("x", "reference"),
    [
        (GAMMA, stats.gamma(3)),
        (po.StudentT(np.full(RUNS, 3.0)), stats.t(3)),
        (po.Exponential(rate=np.ones(RUNS)), stats.expon()),
    ],
)
def test_ends_of_shortest_intervals(x, reference, draws, prob):
    found, truth = po.hdi(x, prob, draws=draws, **MONTE_CARLO), shortest(reference, prob)
    assert coverage(found, truth).min() >= 0.93
    scatter = np.sqrt(np.mean((found.value - truth) ** 2, axis=0))
    assert np.all(np.median(found.error, axis=0) < 3 * scatter)


def test_weighted_draws():
    found = {"mean": [], "var": [], "prob": [], "quantile": [], "hdi": []}
    for values in np.random.default_rng(0).normal(0.5, 1.6, (RUNS // 2, 2000)):
        x = po.Draws(values, np.exp(((values - 0.5) / 1.6) ** 2 / 2 - values**2 / 2))
        answers = po.mean(x), po.var(x), po.prob(x > 1), po.quantile(x, 0.1), po.hdi(x, 0.8)
        for answer, those in zip(answers, found.values(), strict=True):
            those.append((answer.value, answer.error))
    found = {
        name: po.Estimate(*np.swapaxes(pairs, 0, 1), "monte-carlo") for name, pairs in found.items()
    }
    truths = {"mean": 0, "var": 1, "prob": stats.norm.sf(1), "quantile": stats.norm.ppf(0.1)}
    for name, truth in truths.items():
        assert_calibrated(found[name], truth)
    assert coverage(found["hdi"], stats.norm.interval(0.8)).min() >= 0.93


def test_ends_of_highest_density_regions():
    twins = po.Mixture([po.Normal(-5, 1), po.Normal(5, 1)], [0.5, 0.5])
    for prob in (0.5, 0.95):
        truth = np.array([[-5], [5]]) + stats.norm.interval(prob)
        runs = [
            po.hdr(twins, prob, method="monte-carlo", draws=10_000, rng=run) for run in range(200)
        ]
        found = po.Estimate([run.value for run in runs], [run.error for run in runs], "monte-carlo")
        assert coverage(found, truth).min() >= 0.93
        assert np.median(found.error) < 3 * np.sqrt(np.mean((found.value - truth) ** 2))


def test_a_region_of_many_draws_is_that_of_their_sorted_cells():
    twins = po.Mixture([po.Normal(-5, 1), po.Normal(5, 1)], [0.5, 0.5])
    values = twins.sample(200_000, rng=0)
    binned, in_order = po.hdr(values, 0.9), po.hdr(po.Draws(values, np.ones(len(values))), 0.9)
    assert np.all(np.abs(binned.value - in_order.value) < 0.2 * in_order.error)
    assert_agrees(binned, np.array([[-5], [5]]) + stats.norm.interval(0.9))


def test_the_shortest_interval_of_a_wide_count():
    truth = stats.poisson.interval(0.95, 1e7)  # symmetric, to within a few counts
    x = po.Poisson(1e7)
    found = [po.hdi(x, method="monte-carlo", draws=5000, rng=seed) for seed in range(100)]
    assert np.mean([np.abs(each.value - truth) <= 1.96 * each.error for each in found]) >= 0.93


@pytest.mark.parametrize(("rate", "draws"), [(10_000, 100), (300, 100), (300, 1000), (6, 100)])
def test_regions_of_few_counts(rate, draws):
    counts = np.arange(2 * rate + 30)
    masses = stats.poisson.pmf(counts, rate)
    order = np.argsort(-masses)
    inside = order[: np.searchsorted(np.cumsum(masses[order]), 0.9) + 1]
    found = [po.hdr(each, 0.9) for each in np.random.default_rng(0).poisson(rate, (300, draws))]
    ends = inside.min(), inside.max()
    assert np.mean([np.abs(each.value - ends) <= 1.96 * each.error for each in found]) >= 0.92


def test_a_region_has_no_gap_within_a_flat_stretch():
    masses = np.array([0.002, 0.02, 0.08, 0.05, 0.3, 0.25, 0.05, 0.1, 0.008, 0.14])
    for seed in range(10):
        rng = np.random.default_rng(seed)
        pieces = po.hdr(rng.choice(10, 50_000, p=masses) + rng.random(50_000), 0.98).value
        assert np.any((pieces[:, 0] < 2.05) & (pieces[:, 1] > 7.95))


def test_the_end_of_a_shortest_interval_beyond_the_lowest_draw():
    # A lognormal's ends have equal densities where their normal scores sum to -2 sd_log.
    z = optimize.brentq(lambda z: stats.norm.cdf(z) - stats.norm.cdf(-4 - z) - 0.95, 0, 9)
    found = po.hdi(po.LogNormal(np.zeros(300), 2), draws=20_000, **MONTE_CARLO)
    assert coverage(found, np.exp([2 * (-4 - z), 2 * z])).min() >= 0.9
