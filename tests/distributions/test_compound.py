"""Batches of compound sums; tests/summaries/test_conditioning.py has the single ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import posterity as po
from tests.checks import assert_agrees

RATES, SIZES = np.array([0.1, 2, 30]), np.array([[1.0], [5]])


def test_a_batch_of_counts_has_exact_moments():
    totals = po.compound(po.Poisson(pd.Series(RATES, ["a", "b", "c"])), po.Exponential(rate=0.5))
    assert po.var(totals).method == "exact"
    assert_allclose([po.mean(totals).value, po.var(totals).value], [2 * RATES, 8 * RATES])
    assert_agrees(po.mean(totals.loc["b"] ** 2, rng=0), 16 + 4**2)


@pytest.mark.parametrize(
    "term",
    [
        po.Exponential(scale=SIZES),
        SIZES * po.Exponential(rate=1),
        po.Exponential(rate=1).iid(2)[:, np.newaxis] * SIZES,
    ],
    ids=["by its parameters", "by a factor", "indexed"],
)
def test_each_entry_sums_its_own_terms(term):
    totals = po.compound(po.Poisson(RATES), term)
    assert_agrees(po.mean(totals, rng=0), RATES * SIZES)
    assert_agrees(po.var(totals, rng=0), 2 * RATES * SIZES**2)
    # Two entries share only their count.
    assert_agrees(po.corr(totals[0, 2], totals[1, 2], rng=0), 0.5)


def test_entries_share_the_uncertain_parameters():
    centres = po.Normal([0, 3], 1)
    totals = po.compound([4, 9], po.Normal(centres, 2))
    assert_agrees(po.var(totals - np.array([4, 9]) * centres, rng=0), [16, 36])


def test_sums_that_span_several_chunks_lose_no_term():
    counts = np.array([0, 70_000, 0, 0, 1, 61_071, 200_000, 0])
    assert_array_equal(po.compound(counts, po.Discrete([1])).sample(3, rng=0), [counts] * 3)


def test_one_count_sums_whole_vectors():
    assert_allclose(po.compound(3, po.Dirichlet([1, 2])).sample(5, rng=0).sum(axis=-1), 3)
    # With a Poisson count, the covariance of two sums is its mean times E[x y], and E[x**3] is 6.
    claim = po.Exponential(rate=1)
    totals = po.compound(po.Poisson(4), po.stack([claim, claim**2]))
    assert_agrees(po.mean((totals[0] - 4) * (totals[1] - 8), rng=0), 4 * 6)
    shared = po.Normal([0, 3], 1)
    assert_agrees(po.var(po.compound(4, po.Normal(shared, 2)) - 4 * shared, rng=0), [16, 16])


@pytest.mark.parametrize("method", ["auto", "monte-carlo"])
def test_each_copy_of_a_compound_term_has_its_own_count(method):
    inner = po.compound(po.Poisson(3), po.Gamma(3, rate=2))  # of mean 4.5 and variance 9
    found = po.var(po.compound(po.Poisson(2), inner), method=method, rng=1)
    assert_agrees(found, 2 * (9 + 4.5**2))
