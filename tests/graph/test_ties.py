"""Arithmetic on counts compares as on paper. The right answers come from exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import posterity as po

N = 40
EVENTS = [
    lambda j, k, c: j / 100 - k / 100 > c("0.05"),
    lambda j, k, c: j / 100 - k / 100 >= c("0.05"),
    lambda j, k, c: j / 100 - k / 100 - c("0.03") < 0,
    lambda j, k, c: c("0.07") <= j / 100 - k / 100,
    lambda j, k, c: j / 100 <= k / 100 + c("0.01"),
    lambda j, k, c: j / 100 - k / 100 == c("0.02"),
    lambda j, k, c: j * c("0.1") != k * c("0.3") - 3,
    lambda j, k, c: j * c("0.9") > k * c("1.1") - c("2.2"),
    lambda j, k, c: j * c("0.1") > c("1.9"),
    lambda j, k, c: j * c("0.1") == c("2.3"),
    lambda j, k, c: abs(j / 30 - k / 30) > c("0.1"),
    lambda j, k, c: ((j + 1) / 70) / ((k + 1) / 70) - 1 > c("0.2"),
    lambda j, k, c: j / (j + k + 1) - k / (j + k + 1) >= c("0.1"),
    lambda j, k, c: np.maximum(j / 100 - k / 100 - c("0.05"), 0) > 0,
    lambda j, k, c: abs(j * c("0.1") - k * c("0.1") - c("0.3")) <= 0,
    lambda j, k, c: np.sum(np.stack([j, k]) * c("0.1")) > c("3.8"),
    lambda j, k, c: (j * c("0.1")) // c("0.3") > 6,
    lambda j, k, c: (j * c("0.1")) % c("0.2") == 0,
    lambda j, k, c: (j * c("0.1") + k) % c("0.7") >= c("0.3"),
    lambda j, k, c: (j * c("0.1")) * (k * c("0.1")) >= (j + 340) * c("0.01"),
    lambda j, k, c: np.minimum(j * c("0.1"), 10**15) > c("1.9"),
    lambda j, k, c: j * c("0.01") + 10**9 > c("1000000000.19"),
    lambda j, k, c: ((j + 10**8) - 10**8) * ((k + 10**8) - 10**8) * c("0.5") > 180,
    lambda j, k, c: np.where(j > k, c("1700000000.5"), c("1700000005.5")) > 1700000003,
    lambda j, k, c: j * c("1999.9") - k * c("1999.9") >= c("5999.7"),
    lambda j, k, c: (j - 20) * c("0.1") < c("1e-12"),
    lambda j, k, c: np.stack([j, k]) @ np.array([c("0.1"), c("0.2")]) > c("5.6"),
]


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("method", ["auto", "monte-carlo"])
def test_ties_fall_as_on_paper(event, method):
    counts = [Fraction(k) for k in range(N + 1)]
    holds = np.array([[event(j, k, Fraction) for k in counts] for j in counts])
    right = stats.binom.pmf(range(N + 1), N, 0.5) @ holds @ stats.binom.pmf(range(N + 1), N, 0.45)
    found = po.prob(event(po.Binomial(N, 0.5), po.Binomial(N, 0.45), float), method=method, rng=1)
    assert abs(found.value - right) <= 4 * found.error + 1e-13


@pytest.mark.parametrize(
    ("ufunc", "on_paper"),
    [
        (np.floor, math.floor),
        (np.ceil, math.ceil),
        (np.trunc, math.trunc),
        (np.rint, round),
        (np.sign, np.sign),
    ],
)
@pytest.mark.parametrize(
    "x",
    [
        lambda j, k, c: j * c("0.29"),
        lambda j, k, c: (j - k) * c("0.07") * 50,
        lambda j, k, c: j * c("0.1") - k * c("0.1") - c("0.3"),
        lambda j, k, c: j / (k + 1) * 100,
    ],
)
def test_counts_round_as_on_paper(ufunc, on_paper, x):
    j, k = po.Poisson([100, 57]), po.Poisson(100)
    js, ks, found = po.sample(j, k, ufunc(x(j, k, float)), size=1000, rng=1)
    pairs = zip(js.ravel().tolist(), ks.repeat(2).tolist(), strict=True)
    assert found.ravel().tolist() == [on_paper(x(*map(Fraction, p), Fraction)) for p in pairs]


def test_small_values_of_a_curved_map_are_still_told_apart():
    found = po.prob(np.exp(-po.Poisson(30.0)) > 1e-14)
    assert found.value == pytest.approx(stats.poisson.cdf(32, 30), rel=1e-12)


@pytest.mark.parametrize("f", [np.log, np.log1p, np.exp])
def test_a_function_keeps_a_point_mass_on_its_threshold(f):
    caps = np.arange(1.0, 200.0)
    capped = np.minimum(po.Uniform(200, 300), caps)
    mixed = po.Mixture([po.Discrete([3.0]), 3.5], [1, 0]) + (caps - 3)
    for x in (capped, mixed):
        assert (f(x) == f(caps)).sample(20, rng=1).all()


def test_a_count_serves_as_the_condition_of_where():
    assert po.mean(np.where(po.Bernoulli(0.3), 2, -1)).value == pytest.approx(-0.1)
