import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import fsolve

import posterity as po
from posterity.graph.passes import ancestry
from posterity.graph.rewrite import narrowed
from tests.checks import assert_agrees
from tests.models import brute_force

CITIES = po.datasets.cancer_mortality()
SCHOOLS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
PUMPS = (
    [5, 1, 5, 14, 3, 19, 1, 1, 4, 22],
    [94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5],
)
LEVELS = [0.001, 0.025, 0.5, 0.975]


def proportions(successes, trials, logits, log_precisions):
    exact = brute_force.beta_binomial(
        successes, trials, np.linspace(*logits), np.linspace(*log_precisions)
    )
    return po.models.beta_binomial(successes, trials), exact, (successes, trials), (0, 0)


def counts(events, exposure, log_means, log_shapes):
    exact = brute_force.gamma_poisson(
        events, exposure, np.linspace(*log_means), np.linspace(*log_shapes)
    )
    return po.models.gamma_poisson(events, exposure), exact, (events, exposure), (0, 0)


def effects(estimates, se):
    exact = brute_force.normal_normal(estimates, se)
    return po.models.normal_normal(estimates, se), exact, (estimates, se), (0, np.inf)


def simulated_proportions(groups, precision, sizes):
    rng = np.random.default_rng(groups)
    trials = rng.choice(sizes, groups)
    return rng.binomial(trials, rng.beta(0.2 * precision, 0.8 * precision, groups)), trials


def simulated_effects(groups, tau):
    rng = np.random.default_rng(groups)
    se = rng.uniform(0.5, 3, groups)
    return rng.normal(1000, np.hypot(tau, se)), se


CASES = {
    "cancer": lambda: proportions(CITIES["deaths"], CITIES["at_risk"], (-10, 2, 900), (-3, 27, 60)),
    "equal proportions": lambda: proportions([5] * 12, [20] * 12, (-4, 2, 900), (-3, 23, 55)),
    "no trials": lambda: proportions(
        [0, 0, 3, 9, 0, 1], [0, 12, 10, 11, 4, 1], (-9, 8, 700), (-10, 21, 65)
    ),
    "many proportions": lambda: proportions(
        *simulated_proportions(20_000, 30, [1, 10, 60]), (-1.46, -1.32, 30), (3, 3.8, 30)
    ),
    "many equal proportions": lambda: proportions(
        *simulated_proportions(2000, 1e9, [3, 20]), (-1.55, -1.25, 400), (3, 25, 70)
    ),
    "pumps": lambda: counts(*PUMPS, (-4, 9, 150), (-6, 5, 70)),
    "equal rates": lambda: counts([4] * 9, [2] * 9, (-2, 6, 1200), (-5, 21, 55)),
    "schools": lambda: effects(*SCHOOLS),
    "three effects": lambda: effects([1, 2, 30], [1, 5, 2]),
    "three close effects": lambda: effects([5.4, 4.7, 4.9], [0.16, 1, 0.5]),
    "one far more precise effect": lambda: effects([1000, 1001, 1005], [1, 1e-4, 10]),
    "many effects": lambda: effects(*simulated_effects(300, 2)),
    "many equal effects": lambda: effects(*simulated_effects(300, 0)),
}


@pytest.mark.parametrize("case", CASES)
def test_against_brute_force(case):
    model, exact, (observed, size), no_data = CASES[case]()
    fit = po.quadrature(model)
    groups = fit.groups()
    chosen = np.unique([np.argmin(size), np.argmax(size), np.argmax(observed)])
    means, sds, quantiles = po.mean(groups), po.std(groups), po.quantile(groups, LEVELS)
    assert {means.method, sds.method, quantiles.method} == {"quadrature"}
    slack = 1e-6  # the brute force's own error

    def check_probabilities(variable, cuts, data):
        found = po.prob(variable <= cuts)
        expected = [exact.cdf(cut, *data) for cut in cuts]
        assert np.all(np.abs(found.value - expected) <= found.error + slack)
        assert np.all(np.abs(found.value - LEVELS) <= 1e-9)
        assert np.all(found.error < 1e-3)

    for group in chosen:
        data = observed[group], size[group]
        check_probabilities(groups[group], quantiles.value[group], data)
        mean, sd = exact.mean_and_sd(*data)
        assert abs(means.value[group] - mean) <= means.error[group] + slack * sd
        assert abs(sds.value[group] - sd) <= sds.error[group] + 10 * slack * sd
    new = fit.population()
    check_probabilities(new, po.quantile(new, LEVELS).value, no_data)


@pytest.mark.parametrize("prob", [0.1, 0.95])
@pytest.mark.parametrize("case", ["schools", "pumps", "three effects"])
def test_shortest_intervals_against_brute_force(case, prob):
    model, exact, (observed, size), _ = CASES[case]()
    found = po.hdi(po.quadrature(model).groups()[0], prob)
    given = exact.given(observed[0], size[0])

    def conditions(ends):
        masses, densities = (each(ends[:, None]) @ exact.weights for each in (given.cdf, given.pdf))
        return masses[1] - masses[0] - prob, np.log(densities[1] / densities[0])

    assert_agrees(found, fsolve(conditions, found.value), errors=1)
    assert np.all(found.error < 0.01 * np.ptp(found.value))


@pytest.mark.parametrize("others", [0, 40])
def test_moments_beside_an_imprecise_outlier(others):
    # The outlier's variance comes from far in the tail of tau. The others are as imprecise.
    estimates = [558.42, 0.14, 0.06, -6.18, 0.54, 0.5, 0.21, 2.7, -2.67, -5.14] + [0] * others
    se = [113.3, 0.42, 0.47, 9.11, 0.68, 0.54, 0.12, 2.29, 2.19, 5.02, *range(900, 900 + others)]
    model, exact, _, _ = effects(estimates, se)
    groups = po.fit(model).groups()
    truth = np.transpose(list(map(exact.mean_and_sd, estimates, se)))
    for found, right in zip((po.mean(groups), po.std(groups)), truth, strict=True):
        assert np.all(np.abs(found.value - right) <= found.error)
    assert_agrees(po.std(groups[0]), truth[1, 0], errors=1)


def test_labels_reach_the_groups():
    events, exposure = pd.Series({"a": 3, "b": 9, "c": 4}), pd.Series({"a": 10, "b": 12, "c": 30})
    for build in (po.models.beta_binomial, po.models.gamma_poisson, po.models.normal_normal):
        groups = po.fit(build(events, exposure)).groups()
        assert po.mean(groups.loc["b"]).value == po.mean(groups[1]).value
        with pytest.raises(ValueError, match="same labels in different orders"):
            build(events, exposure[::-1])
        with pytest.raises(ValueError, match="would pair every entry"):
            build(events.to_numpy()[:, None], exposure.to_numpy())


def test_a_question_about_two_groups_draws_only_those():
    groups = po.fit(po.models.beta_binomial(*simulated_proportions(20_000, 30, [10, 60]))).groups()
    assert max(node.size for node in ancestry((narrowed(groups[9] > groups[14]),))) <= 2
    assert_agrees(
        po.mean(groups[9] - groups[14], method="monte-carlo", draws=2000, rng=1),
        np.subtract(*po.mean(groups[[9, 14]]).value),
    )


def test_data_without_any_event():
    model, exact, _, _ = counts([0] * 5, [1, 2, 3, 4, 5], (-19, 12, 900), (-22, 19, 80))
    rate = po.quadrature(model).groups()[0]
    assert_agrees(po.mean(rate), exact.mean_and_sd(0, 1)[0], errors=1)
    for cut in (1e-4, 0.005, 0.2):
        assert_agrees(po.prob(rate <= cut, rng=1), exact.cdf(cut, 0, 1))
    with pytest.raises(po.ComputationError, match=r"improper.*eta approaches 0"):
        po.quadrature(po.models.beta_binomial([0, 0, 0], [5, 8, 2]))


def test_a_group_without_data_is_a_new_group():
    fit = po.quadrature(po.models.gamma_poisson([0, 3, 9, 4, 20], [0, 2, 3, 1, 4]))
    assert po.mean(fit.groups()[0]).value == po.mean(fit.population()).value
    assert_agrees(po.mean(fit.population()), po.mean(fit["mean"]).value)


def test_a_population_whose_variance_does_not_exist():
    # With one group the posterior of tau is its half-Cauchy prior.
    fit = po.quadrature(po.models.normal_normal([3], [2]))
    assert_agrees(po.interval(fit.groups()[0]), [3 - 3.919927969080108, 3 + 3.919927969080108], 1)
    with pytest.raises(po.ComputationError):
        po.std(fit.population())


def test_groups_are_joint_with_the_fit_and_one_another():
    fit = po.quadrature(po.models.normal_normal(*SCHOOLS))
    groups = fit.groups()
    assert fit.groups() is groups
    # Given tau near 0 every school is mu; independent marginals would lie about 10 apart.
    near = fit["tau"] < 0.5
    for other in (fit["mu"], groups[1], fit.population()):
        assert po.prob(near & (abs(groups[0] - other) > 4), rng=1).value == 0
    assert_agrees(po.prob(groups > 10, method="monte-carlo", rng=1), po.prob(groups > 10).value)


@pytest.mark.parametrize("method", [lambda model: po.importance(model, rng=1), po.laplace])
def test_other_fits_use_draws(method):
    model = po.models.beta_binomial(*simulated_proportions(300, 10, [20, 50]))
    drawn = po.mean(method(model).groups()[:3], rng=1)
    assert drawn.method != "quadrature"
    np.testing.assert_allclose(drawn, po.mean(po.quadrature(model).groups()[:3]), atol=2e-3)


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_units_do_not_matter(unit):
    def intervals(model):
        return po.interval(po.quadrature(model).groups())

    plain = intervals(po.models.normal_normal(*SCHOOLS))
    scaled = intervals(po.models.normal_normal(*np.multiply(SCHOOLS, unit)))
    assert_agrees(plain, scaled.value / unit, errors=2)
    plain = intervals(po.models.gamma_poisson(*PUMPS))
    scaled = intervals(po.models.gamma_poisson(PUMPS[0], np.divide(PUMPS[1], unit)))
    assert_agrees(plain, scaled.value / unit, errors=2)


def test_rates_near_one_mirror_rates_near_zero():
    deaths, at_risk = CITIES["deaths"], CITIES["at_risk"]
    low, high = (
        po.quadrature(po.models.beta_binomial(each, at_risk)).groups()
        for each in (deaths, at_risk - deaths)
    )
    assert_agrees(po.prob(low > 0.001), po.prob(high < 0.999).value, errors=2)
    assert po.prob(low > np.array([[-1], [0], [1], [2]])).value[:, 0].tolist() == pytest.approx(
        [1, 1, 0, 0]
    )


def test_groups_pickle():
    groups = po.quadrature(po.models.gamma_poisson(*PUMPS)).groups()
    expected, stored = po.interval(groups).value, pickle.dumps(groups)
    del groups
    assert np.array_equal(po.interval(pickle.loads(stored)).value, expected)
