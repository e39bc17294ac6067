"""The bracketed searches that every quantile rests on."""

import numpy as np
import pytest

from posterity._kernels.optimize.roots import find_roots, find_whole_roots

ROOTS = np.array([1e-200, 1e-3, 0.7, 5e8])


@pytest.mark.parametrize("start", [np.nan, 1.0, 1e300])
@pytest.mark.parametrize("newton", [False, True])
def test_roots_of_any_magnitude_from_any_start(start, newton):
    def excess(x, searches):
        values = np.log(x) - np.log(ROOTS[searches])
        return (values, 1 / x) if newton else values

    with np.errstate(all="ignore"):
        found, _, _ = find_roots(excess, np.full(4, start), 1.0, 0.0, np.inf, 1e-14)
    np.testing.assert_allclose(found, ROOTS, rtol=1e-12)


def test_a_negative_tolerance_finds_a_jump_exactly():
    found, _, _ = find_roots(lambda x, i: (x >= ROOTS[i]) - 0.5, np.ones(4), 1, -1, np.inf, -1)
    assert np.array_equal(found, ROOTS)


def test_nan_and_too_few_steps_give_nan():
    assert np.isnan(find_roots(lambda x, _: x * np.nan, np.ones(1), 1, 0, 9, 1e-12)[0])
    assert np.isnan(find_roots(lambda x, _: x**3 - 2, np.ones(1), 1, 0, 9, 1e-12, 2)[0])


@pytest.mark.parametrize("start", [np.nan, -7.0, 40.2, 1e15])
def test_the_least_whole_number_that_passes(start):
    limits = np.array([-3, 0.5, 41, 1e12 + 0.5, 1e14])
    found = find_whole_roots(lambda x, i: x - limits[i], np.full(5, start), 0, 1e13)
    assert found.tolist() == [0, 1, 41, 1e12 + 1, 1e13]
