"""Conjugate updates, and inputs that would pair wrongly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import posterity as po

AB, BA = pd.Series([1.0, 2.0], ["a", "b"]), pd.Series([4.0, 3.0], ["b", "a"])
COLUMN, ROW = np.array([[1.0], [2.0]]), np.array([3.0, 4.0])


def test_a_normal_whose_mean_is_normal():
    posterior = po.Normal(po.Normal(0, 10), 1).update(estimate=[20, 0], se=1)
    assert_allclose(posterior.mean(), [20 * 101 / 102, 0])
    assert_allclose(posterior.var(), 101 / 102)


@pytest.mark.parametrize(
    "update",
    [
        lambda x: po.Beta(x, 1).update(successes=1, trials=2),
        lambda x: po.Gamma(1, scale=x).update(events=1, exposure=2),
        lambda x: po.Normal(0, x).update(estimate=1, se=2),
        lambda x: po.Normal(x, 1).update(estimate=1, se=2),
        lambda x: po.Normal(po.Normal(0, 1), 1).iid(2).update(estimate=[1, 2], se=2),
        lambda x: po.Dirichlet([x, 1]).update(counts=[1, 2]),
        lambda x: po.NormalInverseGamma(0, 1, x, 1).update(n=2, mean=0, sd=1),
        lambda x: po.Mixture([po.Beta(x, 1), po.Beta(1, 1)], [0.5, 0.5]).update(
            successes=1, trials=2
        ),
    ],
)
def test_other_hierarchies_are_shown_the_model(update):
    with pytest.raises(TypeError, match=r"po\.Model\("):
        update(po.Gamma(2, rate=1))


@pytest.mark.parametrize(
    ("components", "data", "likelihood"),
    [
        (
            [po.Beta(2, 5), po.Beta(6, 1)],
            {"successes": 1.5, "trials": 4.2},
            lambda p: p**1.5 * (1 - p) ** 2.7,
        ),
        (
            [po.Gamma(2, rate=5), po.Gamma(6, scale=2)],
            {"events": 1.5, "exposure": 0.7},
            lambda r: r**1.5 * np.exp(-0.7 * r),
        ),
    ],
)
def test_fractional_counts(components, data, likelihood):
    prior = po.Mixture(components, [0.3, 0.7])
    total = integrate.quad(lambda x: prior.pdf(x) * likelihood(x), *prior.support)[0]
    assert_allclose(prior.update(**data).pdf(0.4), prior.pdf(0.4) * likelihood(0.4) / total)


@pytest.mark.parametrize(
    "call",
    [
        lambda: po.Normal(AB, BA),
        lambda: po.Normal(po.Normal(AB, 1), BA),
        lambda: po.Normal(AB, 1).cdf(BA),
        lambda: po.Normal(0, 1).iid(["a", "b"]).truncate(low=BA),
        lambda: po.Beta(1, 1).update(successes=AB, trials=BA),
        lambda: po.Gamma(AB, rate=1).update(events=BA, exposure=1),
        lambda: po.Normal(0, 1).update(estimate=AB, se=1).update(estimate=BA, se=1),
        lambda: po.Dirichlet(AB).update(counts=BA),
        lambda: po.NormalInverseGamma(AB, 1, 1, 1).update(n=BA, mean=0, sd=1),
        lambda: po.MultivariateNormal(AB, pd.DataFrame(np.eye(2), BA.index, BA.index)),
        lambda: po.Mixture([po.Normal(AB, 1), po.Normal(BA, 1)], [0.5, 0.5]),
        lambda: po.Mixture([po.Normal(AB, 1), 0], pd.DataFrame(0.5, BA.index, ["x", "y"])),
        lambda: po.Mixture([po.Beta(AB, 1)], [1]).update(successes=BA, trials=9),
        lambda: po.Discrete(AB, BA),
        lambda: po.Gamma.from_quantiles({0.1: AB, 0.9: BA}),
        lambda: po.LogNormal.from_quantiles({0.1: AB, 0.9: 9}) + BA,
        lambda: po.Censored(AB, BA),
    ],
)
def test_labels_in_different_orders_are_refused(call):
    with pytest.raises(ValueError, match="different orders"):
        call()


def test_labels_follow_an_update():
    assert po.mean(po.Beta(1, 1).update(successes=AB, trials=2).loc["b"]).value == 0.75
    assert po.mean(po.Dirichlet([1, 0.5]).update(counts=AB).loc["a"]).value == pytest.approx(4 / 9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: po.Censored(COLUMN, ROW),
        lambda: po.Censored(COLUMN, 9, counts=[1, 2, 3]),
        lambda: po.Beta(1, 1).update(successes=COLUMN, trials=ROW),
        lambda: po.Gamma(1, rate=1).update(events=COLUMN, exposure=ROW),
        lambda: po.Normal(0, 1).update(estimate=COLUMN, se=ROW),
        lambda: po.NormalInverseGamma(0, 1, 1, 1).update(n=COLUMN, mean=ROW, sd=1),
        lambda: po.Normal.from_quantiles({0.1: COLUMN, 0.9: ROW}),
        lambda: po.Normal(AB.to_frame(), AB),
        lambda: po.Normal(AB.to_frame(), [1, 2]),
    ],
)
def test_a_column_against_a_row_is_refused(call):
    with pytest.raises(ValueError, match="pair every entry"):
        call()


def test_tables_that_are_meant_still_broadcast():
    assert po.Normal(COLUMN, ROW).shape == (2, 2)
    assert po.Beta(COLUMN, 1).update(successes=ROW, trials=9).shape == (2, 2)
    assert po.Beta(1, 1).update(successes=COLUMN, trials=ROW[np.newaxis]).shape == (2, 2)
