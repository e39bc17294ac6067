"""The adaptive Gauss panel rule."""

import numpy as np
import pytest

from posterity._kernels.integrate.panels import integrate


def test_each_integral_finds_its_own_feature():
    widths = np.array([1.0, 1e-3, 1e-7])
    (values, errors, _), _ = integrate(
        lambda x, owners: 1 / (widths[owners, None] ** 2 + x * x), [[1, -1, 0.3]] * 3, 1e-12, 0
    )
    truth = 2 * np.arctan(1 / widths) / widths
    assert np.all(np.abs(values[:, 0] - truth) <= errors[:, 0] + 1e-15 * truth)
    assert np.all(errors[:, 0] < 1e-11 * truth)


def test_open_ends_move_out_for_any_output():
    def integrand(x, _):
        return np.array([np.exp(-x * x), x * np.exp(-((x / 20) ** 2))])

    (values, _, sizes), _ = integrate(integrand, [[-1, 0, 1]], 1e-12, 0, outputs=2, limit=700)
    np.testing.assert_allclose(values, [[np.sqrt(np.pi), 0]], atol=1e-10)
    np.testing.assert_allclose(sizes, [[np.sqrt(np.pi), 400]])


def test_a_divergent_integral_has_a_large_error():
    (values, errors, _), _ = integrate(lambda x, _: 1 / x, [[0, 1]], 1e-12, 0)
    assert errors > 1e-3 * values


def test_an_exception_of_the_integrand_passes_through():
    with pytest.raises(ZeroDivisionError):
        integrate(lambda x, _: 1 / 0, [[0, 1]], 1e-12, 0)
