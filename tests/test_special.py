"""The public special functions; tests/kernels/test_special.py has their accuracy."""

import numpy as np
import pytest
from scipy import special

import posterity as po


def test_they_broadcast_and_agree_with_scipy():
    x, n = np.array([[0.3], [12.5]]), [1, 2.5, 40]
    np.testing.assert_allclose(po.special.lgamma(x), special.gammaln(x))
    np.testing.assert_allclose(po.special.lbeta(x, n), special.betaln(x, n))
    np.testing.assert_allclose(po.special.log_rising_factorial(x, n), np.log(special.poch(x, n)))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"x\[1\] = -2 must be positive"):
        po.special.lgamma([1, -2])
    with pytest.raises(ValueError, match="do not broadcast"):
        po.special.lbeta([1, 2], [1, 2, 3])
