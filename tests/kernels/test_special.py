"""The vector math against mpmath, over its whole range and on both sides of every cutoff."""

import mpmath
import numpy as np
import pytest

from posterity._kernels.special import functions as special

RNG = np.random.default_rng(0)
LARGEST, SMALLEST = np.finfo(float).max, 5e-324


def around(*cutoffs):
    cutoffs = np.array(cutoffs, dtype=float)
    return np.concatenate([np.nextafter(cutoffs, -np.inf), cutoffs, np.nextafter(cutoffs, np.inf)])


def spread(low, high, count=400):
    return 10 ** RNG.uniform(low, high, count)


def exact(function, *arguments, digits=50):
    with mpmath.workdps(digits):
        return [function(*map(mpmath.mpf, point)) for point in zip(*arguments, strict=True)]


def errors(computed, expected):
    return np.array(
        [float(abs(e - mpmath.mpf(c))) for c, e in zip(computed, expected, strict=True)]
    )


ROOT2 = np.sqrt(2)
HALF_LOGS = np.log(2) * (np.arange(-6, 6) + 0.5)
SIGNED = np.concatenate([spread(-320, 0), -spread(-320, 0), RNG.uniform(-1, 3, 2000)])
ELEMENTARY = {
    "log": [spread(-323, 308), RNG.uniform(0.5, 2, 2000), around(ROOT2, ROOT2 / 2, 1, 2.0**-1022)],
    "log1p": [SIGNED, spread(0, 308), around(ROOT2 - 1, ROOT2 / 2 - 1, 2.0**53, 2.0**1023)],
    "exp": [SIGNED, RNG.uniform(-745, 709, 2000), around(*HALF_LOGS, -708, 708, 709.78)],
    "expm1": [SIGNED, RNG.uniform(-50, 50, 2000), around(*HALF_LOGS, -40, 40, 709.78)],
}


@pytest.mark.parametrize(("name", "ulps"), [("log", 1.5), ("log1p", 2), ("exp", 1.5), ("expm1", 3)])
def test_elementary_functions_in_ulps(name, ulps):
    x = np.concatenate(ELEMENTARY[name])
    expected = exact(getattr(mpmath, name), x)
    spacing = np.spacing(np.abs(np.array(expected, dtype=float)))
    assert np.max(errors(getattr(special, name)(x), expected) / spacing) <= ulps


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions_at_their_limits(name):
    x = np.array([np.nan, -np.inf, -LARGEST, -800, -2, -1, 0, SMALLEST, 800, LARGEST, np.inf])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    np.testing.assert_allclose(getattr(special, name)(x), expected, rtol=5e-16)


GAMMA_CUTOFFS = around(*np.arange(0.5, 11, 0.5))
PAIRS = np.concatenate(
    [
        [spread(-300, 300), spread(-300, 300)],
        [spread(-3, 4), spread(-3, 4)],
        [spread(-1, 16), spread(-1, 3)],
        np.reshape(np.meshgrid(around(0.5, 1, 9.5, 10), around(0.5, 1, 9.5, 10)), (2, -1)),
    ],
    axis=1,
)


def assert_close_relative_to_one(computed, expected, tolerance):
    scale = np.maximum(1, np.abs(np.array(expected, dtype=float)))
    assert np.max(errors(computed, expected) / scale) <= tolerance


def test_lgamma():
    x = np.concatenate([spread(-323, 305), RNG.uniform(0, 20, 2000), GAMMA_CUTOFFS])
    assert_close_relative_to_one(special.lgamma(x), exact(mpmath.loggamma, x), 1e-15)
    assert special.lgamma([0, 1, 2, np.inf]).tolist() == [np.inf, 0, 0, np.inf]


def test_lbeta():
    lgamma = mpmath.loggamma
    expected = exact(lambda a, b: lgamma(a) + lgamma(b) - lgamma(a + b), *PAIRS, digits=340)
    assert_close_relative_to_one(special.lbeta(*PAIRS), expected, 1e-14)


def test_log_rising_factorial():
    lgamma = mpmath.loggamma
    expected = exact(lambda x, n: lgamma(x + n) - lgamma(x), *PAIRS, digits=340)
    assert_close_relative_to_one(special.log_rising_factorial(*PAIRS), expected, 1e-14)


@pytest.mark.parametrize("size", range(19))
def test_a_value_does_not_depend_on_its_lane_or_stride(size):
    a, b = PAIRS[:, 400 : 400 + 3 * size : 3]
    one_by_one = [special.lbeta(x, y) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(special.lbeta(a, b), one_by_one, rtol=1e-14)
