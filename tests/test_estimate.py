import numpy as np
import pandas as pd
import pytest

import posterity as po


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.9725600554003752, 3e-9, "0.9725600554 ± 3.0e-09"),
        (1234.567, 25, "1235 ± 25"),
        (123456.7, 2500, "123500 ± 2500"),
        (7.005538e-17, 2.1e-20, "7.0055e-17 ± 2.1e-20"),
        (-0.0001, 0.3, "0.00 ± 0.30"),
        (0.9725600554003752, 2.6e-14, "0.972560055400375 ± 2.6e-14"),
        (1 / 3, 0, "0.333333333333"),
        (np.inf, 0, "inf"),
    ],
)
def test_only_supported_digits_are_printed(value, error, text):
    assert repr(po.Estimate(value, error, "quadrature")) == f"{text} (quadrature)"


def test_an_approximation_says_so():
    assert repr(po.Estimate(7.03028, np.nan, "laplace")) == "7.03028 (Laplace approximation)"


def test_conversions():
    ends = po.Estimate([1.0, 3.0], [0.1, 0.2], "monte-carlo", 100)
    low, high = ends
    assert (float(low), high.error, f"{high:.1f}", low < 2) == (1, 0.2, "3.0", True)
    assert np.asarray(ends).tolist() == [1, 3]
    assert ((ends == 1).tolist(), (ends != 1).tolist()) == ([True, False], [False, True])
    np.testing.assert_allclose(low.confidence_interval(0.6826894921370859), [0.9, 1.1])
    with pytest.raises(TypeError, match="index it"):
        float(ends)


def test_arithmetic_carries_the_errors():
    p, q = po.Estimate(0.2, 0.01, "monte-carlo"), po.Estimate([2, -4], 0.1, "quadrature")
    for found, value, error in (
        (100 * (1 - p), 80, 1),
        (np.float64(2) / p, 10, 0.5),
        (np.array([1, -2]) * p, [0.2, -0.4], [0.01, 0.02]),
        (q - p, [1.8, -4.2], 0.11),
        (abs(-q * p), [0.4, 0.8], [0.04, 0.06]),
        (p**2, 0.04, 0.004),
        (pd.Series([1, -2]) * p, [0.2, -0.4], [0.01, 0.02]),
        ((p - 0.2) ** 2, 0, 1e-4),
        ((p - 0.2) * (p - 0.2), 0, 1e-4),
        (p / q, [0.1, -0.05], [0.01, 0.00375]),
    ):
        np.testing.assert_allclose(found.value, value)
        np.testing.assert_allclose(found.error, error)
        assert found.method == "monte-carlo"
    assert isinstance(p * po.Normal(0, 1), po.Variable)
    assert po.prob(p < po.Uniform(0, 1)).value == pytest.approx(0.8)
    assert (round(p * 11), round(p / 3, 2), f"{p:.0%}", f"{q:.1f}") == (
        2,
        0.07,
        "20%",
        "[2.0, -4.0]",
    )
