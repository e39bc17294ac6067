"""Fits as the sources of deterministic summaries."""

import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from tests.summaries.analytic.references import assert_right, beta_exceeds


def proportion(successes, trials):
    return po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(trials, p), data=[successes])


def test_simple_maps_and_smooth_functions_of_a_quadrature_fit():
    p, exact = po.quadrature(proportion(13, 16))["p"], stats.beta(14, 4)
    assert_right(po.mean(p * (1 - p)), 14 * 4 / (18 * 19), rtol=1e-6)
    assert_right(po.std(special.logit(p)), np.sqrt(special.zeta(2, [14, 4]).sum()), rtol=1e-6)
    assert_right(po.prob((p > 0.5) & (p < 0.9)), 0.9109964624048738, rtol=1e-5)
    assert_right(po.interval(np.log(1 - p)), np.log1p(-exact.ppf([0.975, 0.025])), rtol=1e-5)
    assert_right(po.hdi(p), [0.5904831494590732, 0.9471535286298124], rtol=1e-3)
    assert po.mean(abs(p - 0.7), draws=2000, rng=1).method == "monte-carlo"
    with pytest.raises(po.ComputationError, match="does not exist"):
        po.mean(1 / (p - 0.5))
    with pytest.raises(ValueError, match="does not serve"):
        po.mean(p, method="exact")


def test_two_separate_fits_are_independent():
    first, second = (po.quadrature(proportion(*data))["p"] for data in ((57, 100), (30, 50)))
    assert_right(po.prob(first < second), beta_exceeds(31, 21, 58, 44), rtol=1e-5)
    assert_right(po.mean(first / second), 58 / 102 * 51 / 30, rtol=1e-6)


def test_functions_of_a_laplace_fit_take_no_draws():
    model = po.Model(
        {"alpha": po.Gamma(5, rate=1), "beta": po.Gamma(2, rate=1)},
        lambda alpha, beta: po.Gamma(alpha, rate=beta),
        data=po.datasets.rat_survival()["times"],
    )
    fit, contrast = po.laplace(model), np.array([1, -1])
    found = po.mean(fit["alpha"] / fit["beta"], method="quadrature")
    assert found.value == pytest.approx(
        np.exp(contrast @ fit.mode + contrast @ fit.cov @ contrast / 2), 1e-10
    )
