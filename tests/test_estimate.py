import numpy as np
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
