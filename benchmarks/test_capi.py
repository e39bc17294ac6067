"""The compiled interface, called from Numba on arrays that exist already.

The rivals make one pass over all the calls' values.
"""

import math

import numba
import numpy as np
import pytest
from scipy import special, stats

from posterity import capi
from tests.compiled_api import c_function

SIZES = [1, 100, 10**4, 10**7]
new_stream, free_stream = c_function("new_stream"), c_function("free_stream")
fill_gamma, lbeta_array = c_function("fill_gamma"), c_function("lbeta_array")


def calls_for(size):
    """Enough that the way in from Python does not count."""
    return max(1, 10**4 // size)


@numba.njit
def our_gammas(low, high, out):
    stream = new_stream(low, high, 0)
    for row in range(len(out)):
        fill_gamma(stream, out[row].ctypes.data, out.shape[1], 68.0, 1.0)
    free_stream(stream)
    return out


@numba.njit
def numba_gammas(rng, out):
    for i in range(len(out)):
        out[i] = rng.standard_gamma(68.0)
    return out


@pytest.mark.parametrize("size", SIZES)
def test_fill_gamma(race, size):
    low, high = np.array(capi.key(1), np.uint64)
    rng, (ours, theirs) = np.random.default_rng(1), np.empty((2, calls_for(size), size))
    race(
        f"compiled API: fill_gamma 68, {size:,} draws a call",
        lambda: our_gammas(low, high, ours),
        {
            "Numba": (lambda: numba_gammas(rng, theirs.ravel()), 2 * (size > 1)),
            "NumPy": (
                lambda: rng.standard_gamma(68, out=theirs.ravel()),
                8 if size > 100 else int(size > 1),
            ),
        },
        lambda ours, theirs: stats.ks_2samp(ours.ravel()[: 10**4], theirs[: 10**4]).pvalue > 1e-6,
        calls=calls_for(size),
    )


@numba.njit
def our_lbetas(a, b, out):
    for row in range(len(out)):
        lbeta_array(a[row].ctypes.data, b[row].ctypes.data, out.shape[1], out[row].ctypes.data)
    return out.ravel()


@numba.njit
def numba_lbetas(a, b, out):
    for i in range(len(out)):
        out[i] = math.lgamma(a[i]) + math.lgamma(b[i]) - math.lgamma(a[i] + b[i])
    return out


@pytest.mark.parametrize("size", SIZES)
def test_lbeta_array(race, size):
    a, b, ours, theirs = np.random.default_rng(1).uniform(0.5, 1000, (4, calls_for(size), size))
    race(
        f"compiled API: lbeta_array, {size:,} values a call",
        lambda: our_lbetas(a, b, ours),
        {
            "Numba": (lambda: numba_lbetas(a.ravel(), b.ravel(), theirs.ravel()), 2 * (size > 1)),
            "SciPy": (lambda: special.betaln(a, b, out=theirs).ravel(), 2 * (size > 1)),
        },
        lambda ours, theirs: np.allclose(ours, theirs, rtol=1e-11, atol=1e-11),
        calls=calls_for(size),
    )
