"""The compiled interface, called through ctypes on arrays that exist already."""

import numpy as np
import pytest
from scipy import special, stats

from posterity import capi
from tests.compiled_api import compiled

SIZE = 10**5


@pytest.fixture
def stream():
    handle = compiled("new_stream")(*capi.key(1), 0)
    yield handle
    compiled("free_stream")(handle)


def test_fill_gamma(race, stream):
    fill_gamma, rng = compiled("fill_gamma"), np.random.default_rng(1)
    ours, theirs = np.empty((2, SIZE))
    race(
        f"compiled API: fill_gamma 68, {SIZE:,} draws",
        lambda: fill_gamma(stream, ours, SIZE, 68, 1),
        {"NumPy": (lambda: rng.standard_gamma(68, out=theirs), 8)},
        lambda *_: stats.ks_2samp(ours, theirs).pvalue > 1e-6,
    )


def test_lbeta_array(race):
    lbeta_array = compiled("lbeta_array")
    a, b = np.random.default_rng(1).uniform(0.5, 1000, (2, SIZE))
    ours, theirs = np.empty((2, SIZE))
    race(
        f"compiled API: lbeta_array, {SIZE:,} values",
        lambda: lbeta_array(a, b, SIZE, ours),
        {"SciPy": (lambda: special.betaln(a, b, out=theirs), 2)},
        lambda *_: np.allclose(ours, theirs, rtol=1e-11, atol=1e-11),
    )
