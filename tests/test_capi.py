"""The compiled interface, called directly and from a downstream package, Numba and SciPy."""

import ctypes
import importlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import LowLevelCallable, integrate, stats

import posterity as po
from posterity import capi
from posterity._kernels.random import samplers
from tests.compiled_api import compiled
from tests.kernels.goodness import ALPHA, independence
from tests.kernels.laws import cycled, parameter_sets

EXAMPLES = Path(__file__).parents[1] / "examples"
FILLS = [name for name in capi.__pyx_capi__ if name.startswith("fill_")]
SENTINEL = 12345


def fill(name, dtype, count, parameters, block=0):
    out = np.full(count + 16, SENTINEL, dtype)
    stream = compiled("new_stream")(*capi.key(1), block)
    status = compiled(name)(stream, out, count, *parameters)
    compiled("free_stream")(stream)
    assert (out[count:] == SENTINEL).all()
    return status, out[:count]


@pytest.mark.parametrize("count", [0, 1, 17, 512, 5001])
@pytest.mark.parametrize("name", FILLS)
def test_fills_give_the_librarys_own_draws(name, count):
    family = name.removeprefix("fill_").removesuffix("_each")
    each = [values.copy() for values in cycled(family, count)]
    parameters = tuple(each if name.endswith("_each") else parameter_sets(family)[1])
    expected = getattr(samplers, family).draw(1, (count,), parameters, 1)
    status, draws = fill(name, expected.dtype, count, parameters)
    assert not status
    np.testing.assert_array_equal(draws, expected)


def test_blocks_are_independent_streams():
    first, second = (fill("fill_normal", float, 50_000, (0, 1), block)[1] for block in (0, 1))
    assert independence(first, second) > ALPHA


def test_a_count_that_cannot_be_drawn_is_reported():
    status, draws = fill("fill_poisson_each", np.int64, 4, [np.array([0, 1e19, np.nan, -1])])
    assert status == -1
    assert draws.tolist() == [0, -1, -1, -1]


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("lgamma", mpmath.loggamma),
        ("lbeta", lambda a, b: mpmath.log(mpmath.beta(a, b))),
        ("log_rising_factorial", lambda x, n: mpmath.log(mpmath.rf(x, n))),
    ],
)
def test_special_functions(name, exact):
    arguments = 10 ** np.random.default_rng(1).uniform(-5, 15, (1 if name == "lgamma" else 2, 37))
    with mpmath.workdps(50):
        expected = [float(exact(*map(mpmath.mpf, point))) for point in arguments.T]
    arguments[-1, 5], expected[5] = -0.5, np.nan
    out = np.full(38, float(SENTINEL))
    compiled(f"{name}_array")(*arguments, 37, out)
    singles = [compiled(name)(*point) for point in arguments.T]
    np.testing.assert_allclose(out, [*expected, SENTINEL], rtol=1e-13, atol=1e-13)
    np.testing.assert_allclose(singles, expected, rtol=1e-13, atol=1e-13)


def test_log_likelihood_sums():
    rng, out = np.random.default_rng(2), np.empty(11)
    first, second = rng.uniform(0.05, 0.95, 11), rng.uniform(1, 300, 11)
    trials = rng.integers(1, 500, 20).astype(float)
    successes = np.floor(trials * rng.random(20))
    assert compiled("beta_binomial_sum")(successes, trials, 20, first, second, 11, out) == 0
    law = stats.betabinom(trials[:, None], first * second, (1 - first) * second)
    np.testing.assert_allclose(out, law.logpmf(successes[:, None]).sum(axis=0), rtol=1e-11)
    compiled("gamma_sum")(trials, 20, second, first, 11, out)
    law = stats.gamma(second, scale=1 / first)
    np.testing.assert_allclose(out, law.logpdf(trials[:, None]).sum(axis=0), rtol=1e-11)


@pytest.fixture(scope="module")
def reliability(tmp_path_factory):
    """The downstream example, compiled as C against whichever posterity these tests import."""
    copy = tmp_path_factory.mktemp("downstream")
    shutil.copytree(EXAMPLES / "downstream", copy, dirs_exist_ok=True)
    environment = os.environ | {"CFLAGS": "-O0", "PYTHONPATH": str(Path(po.__file__).parents[1])}
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=copy, env=environment, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(copy / "src")
        return importlib.import_module("reliability")


def test_the_downstream_gibbs_sampler(reliability):
    events, exposure, shape = np.array([5, 1, 14, 22]), np.array([94.3, 15.7, 126, 10.5]), 1.8
    draws = reliability.gibbs_rates(events, exposure, shape, 40_000, rng=1)

    def weighted(beta):  # its marginal posterior, times 1 and times each rate's mean given it
        masses = stats.nbinom.pmf(events, shape, beta / (beta + exposure))
        return np.exp(-beta) * masses.prod() * np.r_[1, (events + shape) / (exposure + beta)]

    integrals = integrate.quad_vec(weighted, 0, 40)[0]
    batches = draws.reshape(100, -1, 4).mean(axis=1)
    assert (abs(batches.mean(axis=0) - integrals[1:] / integrals[0]) < 5 * stats.sem(batches)).all()


def test_the_downstream_log_posterior(reliability):
    times = po.datasets.rat_survival()["times"]
    data = np.r_[len(times), times].astype(float)
    function = LowLevelCallable.from_cython(
        reliability.kernels, "lifetime_log_posterior", ctypes.c_void_p(data.ctypes.data)
    )
    model = po.Model.from_log_density(function, {"shape": (0, np.inf), "rate": (0, np.inf)})
    mode = po.map_estimate(model)
    assert (mode["shape"], mode["rate"]) == pytest.approx((7.0303, 0.06238), rel=1e-4)


def test_the_numba_example():
    results = runpy.run_path(str(EXAMPLES / "capi_from_numba.py"))
    chance = 14 * 15 * 16 * 17 / (19 * 20 * 21 * 22)
    assert results["exact"] == pytest.approx(chance, rel=1e-12)
    assert results["simulated"] == pytest.approx(
        chance, abs=5 * np.sqrt(chance * (1 - chance) / 1e6)
    )


def test_the_scipy_example():
    results = runpy.run_path(str(EXAMPLES / "capi_from_scipy.py"))
    assert results["integral"] == pytest.approx(np.log(2 * np.pi) / 2, rel=1e-12)
