"""The tail algebra never claims a moment that is infinite, nor denies one that is finite."""

import math

import numpy as np
import pytest

import posterity as po
from posterity.graph.analysis import tails_of

N, U, INF = po.Normal, po.Uniform, math.inf


def pareto(shape):
    return po.Pareto(shape, scale=1)


def gamma(shape):
    return po.Gamma(shape, rate=1)


P, G, Z, C = pareto(0.8), gamma(0.5), N(0, 1), po.Cauchy(0, 1)
SHARES = gamma(np.full(3, 0.2))

# Each with the order from which its moments are infinite, worked out by hand.
SHARP = [
    (N(0, 1) + po.StudentT(2), 2),
    (pareto(1.5) * pareto(3), 1.5),
    (pareto(3) ** 2, 1.5),
    (P * P, 0.4),
    (np.sqrt(abs(C)), 2),
    (1 / (gamma(0.3) + gamma(0.5)), 0.8),
    (N(5, 1) / gamma(2), 2),
    (N(0, 1 / np.sqrt(gamma(1))), 2),
    (np.exp(gamma(2) / 2), 2),
    (np.exp(po.StudentT(30)), 0),
    (np.maximum(C, 0), 1),
    (np.where(U(0, 1) < 1e-9, P, 0), 0.8),
    ((po.Poisson(1) > 0) * P, 0.8),
    (pareto(np.full(4, 1.5)).sum(), 1.5),
    (po.Mixture([N(0, 1), po.StudentT(2)], [0.9, 0.1]), 2),
    (po.LogNormal(0, 3) * po.LogNormal(0, 3), INF),
    (np.log(P), INF),
    (np.clip(C, -1e9, 1e9), INF),
    (N(52, 0.5) / N(50, 0.5), INF),
]
# For these it may know less. A batch comes with the orders of its heaviest and lightest entries.
BOUNDED = [
    (P - P, INF, INF),
    (P / P, INF, INF),
    (C + Z - C, INF, INF),
    (P * (P < 10), INF, INF),
    (np.where(P < 10, P, 10), INF, INF),
    (np.minimum(P, pareto(0.8)), 1.6, 1.6),
    (pareto(np.full(4, 0.5)).min(), 2, 2),
    (G / (G + gamma(0.1)), INF, INF),
    (SHARES / SHARES.sum(), INF, INF),
    (1 / gamma(np.full(5, 0.5)).sum(), 2.5, 2.5),
    (np.exp(G) * np.exp(-G / 2), 2, 2),
    (np.exp(Z * N(0, 0.25)), 4, 4),
    (np.sin(Z) / Z, INF, INF),
    (np.where(abs(Z) > 0.1, 1 / Z, 0), INF, INF),
    (P ** U(0, 0.25), 3.2, 3.2),
    (pareto([0.5, 3]), 0.5, 3),
    (P * [0, 1], 0.8, INF),
    (np.where([True, False], P, 0), 0.8, INF),
    (np.where(U(0, 1) < [0, 0.1], P, 0), 0.8, INF),
    ((U(0, 1) > 2) * P, INF, INF),
    ((po.Poisson(1) < 0) * P, INF, INF),
    ((po.Poisson(1) < 0) * P + Z, INF, INF),
    (np.floor(U(0, 1)) * P, INF, INF),
    (po.stack([P, Z]), 0.8, INF),
    (po.stack([P, -P]).sum(), INF, INF),
    (po.Mixture([Z, C], [1, 0]), INF, INF),
]


@pytest.mark.parametrize(("x", "index"), SHARP)
def test_the_moments_that_exist_are_known(x, index):
    tails = tails_of(x)
    assert tails.tail_index == pytest.approx(index)
    assert [bool(tails.infinite_moment(order)) for order in (1, 2)] == [index <= 1, index <= 2]


@pytest.mark.parametrize(("x", "heaviest", "lightest"), BOUNDED)
def test_claims_hold_for_dependent_operands_and_for_every_entry(x, heaviest, lightest):
    tails = tails_of(x)
    assert tails.tail_index <= heaviest * (1 + 1e-12)
    assert not any(tails.infinite_moment(order) for order in (1, 2) if order < lightest)


def test_an_infinite_mean_has_its_sign():
    means = [tails_of(x).infinite_moment(1) for x in (P + Z, Z - P, P - pareto(0.9), P * Z)]
    np.testing.assert_array_equal(means, [INF, -INF, np.nan, np.nan])


def test_a_count_that_can_be_positive_passes_on_an_infinite_mean():
    heavy = po.Pareto(0.8, scale=1)
    for count in (po.Bernoulli(0.3), po.Binomial(4, po.Beta(2, 2)), po.Discrete([0, 2])):
        assert tails_of(count * heavy + Z).infinite_moment(1) == np.inf
    assert tails_of(po.Bernoulli([0, 0.3]) * heavy).infinite_moment(1) == 0  # one entry is 0


def test_a_multiple_of_a_square_keeps_its_sign():
    x = po.Normal(0, 1)
    for exponent in (-x * x, -200 * x * x, x * np.array([-1, -3]) * x):
        assert tails_of(np.exp(exponent)).tail_index == np.inf
    assert tails_of(np.exp(0.125 * x * x)).tail_index == pytest.approx(4)  # p / 8 < 1 / 2
