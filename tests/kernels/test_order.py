"""Sorting and selection, against NumPy and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from posterity._kernels.statistics.order import Rows

KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "every magnitude": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-323, 308, n),
    "a spike at 0": lambda rng, n: rng.gamma(0.002, size=n),
    "counts": lambda rng, n: rng.poisson(3, n).astype(float),
    "neighbouring doubles": lambda rng, n: 1 + rng.integers(0, 50, n) * 2.0**-52,
    "subnormals": lambda rng, n: rng.integers(-50, 50, n) * 5e-324,
    "both zeros and infinities": lambda rng, n: rng.choice([-np.inf, -0.0, 0.0, 1, np.inf], n),
    "constant": lambda rng, n: np.full(n, 2.5),
    "falling": lambda rng, n: -np.arange(float(n)),
    "a period that defeats the survey": lambda rng, n: np.arange(n) % round(n ** (1 / 3)) + 0.5,
}
SIZES = [1, 2, 20, 21, 999, 1000, 1025, 2049, 70_001]


@pytest.fixture(params=KINDS)
def samples(request):
    rng = np.random.default_rng(0)
    return [KINDS[request.param](rng, size) for size in SIZES]


def test_weights_are_sorted_with_their_draws(samples):
    for values in samples:
        weights = np.random.default_rng(1).dirichlet(np.ones(len(values)))
        order = np.argsort(values, kind="stable")
        assert_array_equal(Rows(values[None], weights).sorted(0), [values[order], weights[order]])
        assert_array_equal(Rows(values[None], None).sorted(0)[0], values[order])


@given(arrays(float, st.integers(1, 300), elements=st.floats(allow_nan=False)))
def test_any_doubles_are_sorted(values):
    assert_array_equal(Rows(values[None], None).sorted(0)[0], np.sort(values))


@pytest.mark.parametrize("levels", [[0.001, 0.5, 0.975], np.arange(1, 16) / 16])
def test_selection_in_each_row_matches_a_full_sort(samples, levels):
    for values in samples:
        rows = np.array([values, -values])
        expected = np.quantile(rows, levels, axis=1, method="inverted_cdf").T
        assert_array_equal(Rows(rows, None).quantiles(levels, True)[0], expected)


@pytest.mark.parametrize("size", SIZES)
def test_continuous_quantiles_are_numpys_with_or_without_equal_weights(size):
    rows, levels = np.random.default_rng(2).gamma(2, size=(3, size)), [0.01, 0.3, 0.9]
    for weights in None, np.full(size, 1 / size):
        found = Rows(rows, weights).quantiles(levels, False)[0]
        assert_allclose(found, np.quantile(rows, levels, axis=1).T, rtol=1e-8)


@pytest.mark.parametrize("unevenness", [0, 0.5, 2, 6])
@pytest.mark.parametrize("size", [10_000, 50_001])
def test_weighted_quantiles_by_selection(size, unevenness):
    rng, levels = np.random.default_rng(size), [0, 1e-4, 0.025, 0.5, 0.9, 1]
    x = rng.standard_cauchy(size)
    for row in x, np.sort(x), np.maximum(x, -1):
        weights = rng.lognormal(0, unevenness, size) * (1 + np.tanh(row) / 2)
        weights /= weights.sum()
        order = np.argsort(row, kind="stable")
        places = np.cumsum(weights[order]) - weights[order] / 2
        right = np.interp(levels, (places - places[0]) / np.ptp(places), row[order])
        rows, inflation = Rows(row[None], weights), np.full((1, len(levels)), 3.0)
        selected = [rows.quantiles([q], False, inflation) for q in levels[2:5]]
        selected = np.concatenate(selected, axis=2)
        rows.sorted(0)
        whole = rows.quantiles(levels, False, inflation)
        np.testing.assert_allclose(whole[0, 0], right, rtol=1e-6)
        np.testing.assert_allclose(selected, whole[..., 2:5], rtol=1e-6)


@pytest.mark.parametrize("prob", [0.01, 0.5, 0.93])
def test_the_shortest_interval_of_weighted_counts_is_that_of_a_full_search(prob):
    rng = np.random.default_rng(3)
    rows, weights = rng.poisson([[0.2], [6], [40]], (3, 500)), rng.dirichlet(np.ones(500))
    for row, found in zip(rows, Rows(rows, weights).shortest(prob, True)[0], strict=True):
        _, _, *expected = min(
            (high - low, -held, low, high)
            for low in np.unique(row)
            for high in np.unique(row)
            if (held := weights[(low <= row) & (row <= high)].sum()) >= prob
        )
        assert_array_equal(found, expected)
