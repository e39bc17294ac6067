"""Textbook problems, with answers computed independently with mpmath and SciPy."""

import numpy as np
from scipy.special import logit

import posterity as po
from tests.summaries.analytic.references import gamma


def check(estimate, truth, method):
    assert estimate.method == method
    np.testing.assert_allclose(estimate.value, truth, rtol=1e-9)
    assert np.all(estimate.error < 1e-9)


def test_birth_rates():
    theta1 = gamma(2).update(events=217, exposure=111)
    theta2 = gamma(2).update(events=66, exposure=44)
    check(po.prob(theta1 > theta2, tol=1e-10), 0.9725600554003752, "quadrature")
    check(po.prob(theta2 < 1.75), 0.8998285727518659, "exact")
    check(po.mean(theta1 / theta2), 1.3132995735607675, "quadrature")
    check(po.interval(theta1 / theta2), [0.994670666824724, 1.717096612522752], "quadrature")
    check(po.prob(po.Poisson(theta1) > po.Poisson(theta2)), 0.4820894684841182, "quadrature")


def test_survey_log_odds():
    log_odds = logit(po.Beta(1, 1).update(successes=441, trials=860))
    check(po.mean(log_odds), 0.051114471128247685, "exact")
    check(po.std(log_odds), 0.06818206356385641, "exact")
    check(po.interval(log_odds), [-0.0824745743685619, 0.18481593393541834], "exact")
    check(po.std(logit(po.Uniform(0, 1))), 1.8137993642342178, "exact")


def test_two_counties():
    check(po.prob(po.Beta(58, 44) < po.Beta(31, 21)), 0.6314841371405123, "quadrature")


def test_tumour_rates():
    n0 = np.arange(1, 51)
    a, b = gamma(237, 20), gamma(12 * n0 + 113, n0 + 13)
    rates, counts = po.prob(b < a), po.prob(po.Poisson(b) < po.Poisson(a))
    check(
        rates[[0, 9, 49]],
        [0.9953949523911023, 0.9552743721445044, 0.7251381097586237],
        "quadrature",
    )
    check(
        counts[[0, 9, 49]],
        [0.6976093209951219, 0.5999811504806647, 0.5016297969962584],
        "quadrature",
    )


def test_squash_weights():
    scale = np.sqrt(2.5 / 10 * (1 + 1 / 20))
    kinds = [po.StudentT(20, 4.1 * k, scale * k) for k in (1, 2, 3)]
    weight = po.Mixture(kinds, [0.31, 0.46, 0.23])
    check(po.mean(weight), 7.872, "exact")
    check(po.interval(weight, 0.75), [3.972260339189864, 12.134039182577498], "exact")
    region = [
        [3.2268080122831595, 4.988499009769823],
        [6.655350674613734, 10.026062895413835],
        [11.857439716682622, 12.659560046522826],
    ]
    check(po.hdr(weight, 0.75), region, "exact")


def test_children_of_men():
    degree, none = gamma(56, 59), gamma(307, 219)
    check(po.interval(none - degree), [0.14842502798073096, 0.7365204699600727], "quadrature")
    check(po.interval(po.Poisson(none) - po.Poisson(degree)), [-2, 4], "quadrature")
    check(po.mean(po.Poisson(none)), 1.4018264840182648, "exact")


def test_hamburgers():
    theta = po.Beta(1, 1).update(successes=13, trials=16)
    check(po.mean(theta), 0.7777777777777778, "exact")
    check(po.var(theta), 0.009096816114359974, "exact")
    check(po.prob((theta > 0.5) & (theta < 0.9)), 0.9109964624048738, "exact")
    check(po.interval(theta), [0.5656821271557161, 0.9318922595626433], "exact")
    check(po.hdi(theta), [0.5904831494590732, 0.9471535286298124], "exact")
