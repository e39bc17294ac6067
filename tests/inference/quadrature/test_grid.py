"""A fit answers for the density that it was fitted to, even if that cannot be copied."""

import ctypes

import numpy as np
import pytest
from scipy import LowLevelCallable, stats

import posterity as po
from tests.checks import assert_agrees
from tests.inference.quadrature.known import REAL, model_of


@pytest.mark.parametrize("later", ["3.0", "1.0001", "not a number"])
def test_a_density_that_reads_a_file(tmp_path, later):
    path = tmp_path / "centre"

    def log_density(x, y):
        return stats.norm.logpdf(x, float(path.read_text())) + stats.norm.logpdf(y, 3 * x)

    path.write_text("1.0")
    fit = po.quadrature(model_of(log_density, x=REAL, y=REAL))
    path.write_text(later)
    x, y = fit["x"], fit["y"]
    for found, truth in (
        (po.mean(x * y), 6),
        (po.std(y), np.sqrt(10)),
        (po.mean(np.exp(x)), np.exp(1.5)),
        (po.interval(x), stats.norm.interval(0.95, 1)),
    ):
        assert found.method == "quadrature"
        assert np.all(np.abs(found.value - truth) <= found.error)
        assert np.all(found.error < 1e-4)
    assert_agrees(po.prob(y > 5, rng=1), stats.norm.sf(2 / np.sqrt(10)))
    assert_agrees(po.mean(np.cos(9 * x), rng=1), 0)  # too fine for the nodes that it holds
    means = fit.summary(rng=1)["mean"]
    assert np.all(np.abs(means.value - [1, 3]) <= means.error)


def test_a_compiled_density_whose_user_data_change():
    pointer = ctypes.POINTER(ctypes.c_double)

    @ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, pointer, ctypes.c_void_p)
    def log_density(_, x, data):
        return -((x[0] / ctypes.cast(data, pointer)[0]) ** 2) / 2

    sd = ctypes.c_double(1.0)
    compiled = LowLevelCallable(log_density, ctypes.c_void_p(ctypes.addressof(sd)))
    fit = po.quadrature(po.Model.from_log_density(compiled, {"x": REAL}))
    sd.value = 2.0
    assert_agrees(po.quantile(fit["x"], 0.999), stats.norm.ppf(0.999), errors=1)
    assert_agrees(fit.summary(rng=1)["sd"], 1.0)
