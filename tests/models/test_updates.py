"""Updates of a fit's population and groups, against dense grids of the model with all the data."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

import posterity as po
from tests.checks import assert_agrees
from tests.models import brute_force
from tests.models.test_groups import PUMPS, SCHOOLS

TRIALS = [23, 12, 19, 9, 39, 6, 9, 10], [107, 44, 51, 39, 139, 20, 78, 35]
ALIKE = list(np.linspace(-0.1, 0.1, 30)), [0.1] * 30


def proportions(successes, trials, _):
    logits, log_precisions = np.linspace(-5, 4, 400), np.linspace(-5, 24, 110)
    return brute_force.beta_binomial(successes, trials, logits, log_precisions)


def counts(events, exposure, earlier):
    log_means, log_shapes = np.linspace(-4, 12, 170), np.linspace(-7, 6, 80)
    return brute_force.gamma_poisson(events, exposure, log_means, log_shapes, earlier)


# The model, its brute force, the keywords of `update`, the earlier data, and some new groups'.
# The last of those conflicts with the population.
KINDS = {
    "beta": (
        *(po.models.beta_binomial, proportions, ("successes", "trials")),
        *(TRIALS, ([20, 0, 3, 995], [30, 0, 12, 1000])),
    ),
    "gamma": (
        *(po.models.gamma_poisson, counts, ("events", "exposure")),
        *(PUMPS, ([0, 7, 400], [30, 2, 1])),
    ),
    "normal": (
        *(po.models.normal_normal, brute_force.normal_normal, ("estimate", "se")),
        *(SCHOOLS, ([30, -2, 400], [5, 40, 20])),
    ),
    "normal, all alike": (
        *(po.models.normal_normal, brute_force.normal_normal, ("estimate", "se")),
        *(ALIKE, ([0.3, 8, 100], [0.1, 1, 5])),
    ),
}


def assert_follows(variable, exact, data):
    mean, sd = exact.mean_and_sd(*data)
    cuts = mean + sd * np.array([-1, 0, 1.5])
    for found, right, slack in (
        (po.prob(variable <= cuts), [exact.cdf(cut, *data) for cut in cuts], 1e-6),
        (po.mean(variable), mean, 1e-6 * sd),
        (po.std(variable), sd, 1e-5 * sd),
    ):
        assert found.method == "quadrature"
        assert np.all(np.abs(found.value - right) <= found.error + slack)
        assert np.all(found.error < 2e3 * slack)


@pytest.mark.parametrize("kind", KINDS)
def test_each_new_group_is_a_separate_update(kind):
    build, brute, keywords, (observed, size), new = KINDS[kind]
    updated = (
        po.fit(build(observed, size)).population().update(**dict(zip(keywords, new, strict=True)))
    )
    for entry, data in enumerate(zip(*new, strict=True)):
        exact = brute([*observed, data[0]], [*size, data[1]], len(size))
        assert_follows(updated[entry], exact, data)
    ends = po.interval(updated, 0.8)
    assert_agrees(po.prob(updated < ends.value[:, 1], method="monte-carlo", rng=1), 0.9)


@pytest.mark.parametrize("method", [po.fit, po.laplace, lambda model: po.importance(model, rng=1)])
def test_any_method_gives_the_posterior_of_the_model(method):
    new = method(po.models.beta_binomial(*TRIALS)).population().update(successes=20, trials=30)
    assert po.prob(new > 0.5).value == pytest.approx(0.7844, abs=1e-4)


def test_replaced_priors_are_kept():
    half_cauchy = po.Density(lambda tau: -np.log1p((tau / 2) ** 2), low=0)
    fit = po.fit(po.models.normal_normal(*SCHOOLS, priors={"tau": half_cauchy}))
    exact = brute_force.normal_normal([*SCHOOLS[0], 40], [*SCHOOLS[1], 6], scale=2)
    assert_follows(fit.population().update(estimate=40, se=6), exact, (40, 6))


@pytest.mark.parametrize(
    ("kind", "first", "second", "both"),
    [
        ("beta", (5, 10), (15, 20), (20, 30)),
        ("gamma", (5, 1.5), (2, 0.5), (7, 2)),
        ("normal", (20, 15), (45, 20), (29, 12)),
    ],
)
def test_repeated_updates_are_of_one_group(kind, first, second, both):
    build, brute, keywords, (observed, size), _ = KINDS[kind]
    group = po.fit(build(observed, size)).population()
    for data in (first, second):
        group = group.update(**dict(zip(keywords, data, strict=True)))
    assert_follows(group, brute([*observed, both[0]], [*size, both[1]], len(size)), both)


def test_the_groups_of_the_model_are_updated_together():
    groups = po.fit(po.models.beta_binomial(*TRIALS)).groups()
    more = np.array([[[30, 0, 0, 0, 0, 0, 0, 1], [0] * 8], [[40, 0, 0, 0, 0, 0, 0, 50], [5] * 8]])
    updated = groups.update(successes=more[0], trials=more[1])
    for row in range(2):
        data = TRIALS + more[:, row]
        exact = proportions(*data, None)
        for group in (0, 3):
            assert_follows(updated[row, group], exact, data[:, group])
    drawn = po.mean(updated, method="monte-carlo", draws=20_000, rng=1)
    assert_agrees(drawn, po.mean(updated).value)


def test_a_prior_is_the_one_that_was_fitted():
    scale = np.array([2.0])
    prior = po.Density(lambda tau: -math.log1p((tau / scale[0]) ** 2), low=0)
    population = po.fit(po.models.normal_normal(*SCHOOLS, priors={"tau": prior})).population()
    scale[0] = 100
    exact = brute_force.normal_normal([*SCHOOLS[0], 40], [*SCHOOLS[1], 6], scale=2)
    assert_follows(population.update(estimate=40, se=6), exact, (40, 6))


def test_an_update_without_data_changes_nothing():
    population = po.fit(po.models.gamma_poisson(*PUMPS)).population()
    same = population.update(events=0, exposure=0)
    assert_agrees(po.prob(same > 1), po.prob(population > 1).value, errors=2)


def test_equal_updates_are_independent():
    fit = po.fit(po.models.normal_normal(*SCHOOLS))
    twins = fit.population().update(estimate=[10, 10], se=50)
    assert stats.spearmanr(twins.sample(5000, rng=1)).pvalue > 1e-3
    assert_agrees(po.compare(twins).prob_best, [0.5, 0.5], errors=1)


def test_updates_pickle_and_may_be_empty():
    population = po.fit(po.models.gamma_poisson(*PUMPS)).population()
    updated = population.update(events=[1, 4], exposure=2)
    stored, expected = pickle.dumps(updated), po.interval(updated).value
    del updated
    assert np.array_equal(po.interval(pickle.loads(stored)).value, expected)
    assert po.interval(population.update(events=[], exposure=2)).shape == (0, 2)
