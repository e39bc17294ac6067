import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import posterity as po
from tests.checks import assert_agrees


def poisson_predictive(counts):
    return po.Poisson(po.Gamma(2, rate=1).update(events=counts.sum(), exposure=len(counts)))


def zeros_and_ones(y, axis):
    return np.sum(y == 0, axis=axis), np.sum(y == 1, axis=axis)


def test_children_of_men():
    children = po.datasets.children_of_men()["no_degree"]
    check = po.predictive_check(
        poisson_predictive(children), children, zeros_and_ones, draws=50_000, rng=0
    )
    assert check.observed.tolist() == [74, 49]
    assert check.replicated.shape == (50_000, 2)
    assert_agrees(check.p_upper[0], 0.006904819382253028)
    assert_agrees(check.p_lower[1], 0.00012906022740815382)


@pytest.mark.parametrize(
    ("strain", "truth", "its_error"), [("a", 0.3259, 0.00023), ("b", 0.006, 4e-5)]
)
def test_tumour_counts(strain, truth, its_error):
    def signal_to_noise(y, axis):
        return y.mean(axis=axis) / y.std(axis=axis, ddof=1)

    counts = po.datasets.tumour_counts()[strain]
    found = po.predictive_check(
        poisson_predictive(counts), counts, signal_to_noise, draws=100_000, rng=0
    ).p_upper
    assert abs(found.value - truth) < 4.5 * np.hypot(found.error, its_error)


def test_a_replicate_shares_its_parameters_and_ties_count_on_both_sides():
    # With one p for all ten flips, their total is uniform on 0..10; otherwise it is binomial.
    flips = [1, 1, 1, 0, 0, 0, 0, 0, 0, 0]
    check = po.predictive_check(
        po.Binomial(1, po.Beta(1, 1)), flips, lambda y: np.sum(y * 0.1 + 0.7), rng=0
    )
    assert_agrees(check.p_lower, 4 / 11)
    assert_agrees(check.p_upper, 8 / 11)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda y: [min(y.ravel()), np.max(y)],
        lambda y, axis: np.stack([y.min(axis), y.max(axis)], axis=-1),
        lambda y, axis=None: np.quantile(y, [0, 1], axis=axis),
    ],
)
@pytest.mark.parametrize("data", [[-1, 2], [[-1, 0], [1, 2]]])
def test_every_way_to_write_a_statistic_gives_the_same_replicates(statistic, data):
    def check(function):
        return po.predictive_check(po.Normal(0, 1), data, function, draws=3000, rng=0)

    assert_array_equal(check(statistic).replicated[:, 1], check(np.max).replicated)
    assert_agrees(check(statistic).p_lower[1], stats.norm.cdf(2) ** np.size(data))


def test_weighted_parameters_give_weighted_replicates():
    means = np.random.default_rng(0).normal(0, 3, 40_000)
    posterior = po.Draws(means, stats.norm.pdf(means, 1, 1) / stats.norm.pdf(means, 0, 3))
    check = po.predictive_check(po.Normal(posterior, 2), [2, 2, 3, 3], np.mean, rng=0)
    assert_agrees(check.p_upper, stats.norm.sf(2.5, 1, np.sqrt(2)))


@pytest.mark.parametrize(
    ("predictive", "data", "statistic", "error", "message"),
    [
        (po.Normal(0, 1) + 1, [1], np.max, TypeError, "must be a distribution"),
        (po.Poisson(1), [], np.max, ValueError, "data is empty"),
        (po.Poisson(1), [1, 2.5], np.max, ValueError, r"data\[1\] = 2.5"),
        (po.Poisson([1, 2, 3]), [1, 2], np.max, ValueError, "does not broadcast"),
        (po.Poisson(1), [1, 2], lambda y, axis: y.max(), ValueError, "along `axis` alone"),
        (po.Poisson(0.1), [1, 2], lambda y: y.std() / y.mean(), po.ComputationError, "NaN"),
    ],
)
def test_bad_input_names_its_cause(predictive, data, statistic, error, message):
    with pytest.raises(error, match=message):
        po.predictive_check(predictive, data, statistic, rng=0)
