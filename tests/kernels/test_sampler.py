"""The driver of the samplers: shapes, strides, threads, builds and processes."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from posterity import ComputationError
from posterity._kernels import BUILD, RUNNABLE
from posterity._kernels.random import samplers
from tests.kernels.laws import NAMES, cycled, parameter_sets

SEGMENT = 2**18
SIZES = [0, *(n + step for n in (2, 8, 16, 128, 512, 2048, SEGMENT) for step in (-1, 0, 1))]


def run_python(code, **environment):
    command, root = [sys.executable, "-c", code], os.path.dirname(__file__) + "/../.."
    return subprocess.run(
        command, env=os.environ | environment, cwd=root, stdout=subprocess.PIPE, check=True
    ).stdout


@pytest.mark.parametrize("size", SIZES)
def test_every_draw_gets_its_own_parameters(size):
    place = np.arange(size, dtype=float)
    np.testing.assert_array_equal(samplers.normal.draw(1, (size,), (place, 0.0), 1), place)
    np.testing.assert_array_equal(samplers.binomial.draw(1, (size,), (place, 1.0), 1), place)
    # Rejected candidates are drawn again, and means on either side of the cutoff are drawn apart.
    scale = 1e20 ** (place % 5)
    gammas = samplers.gamma.draw(1, (size,), (1.0 + 1e9 * (place % 2), 1 / scale), 1) / scale
    assert ((gammas > 1e-12) & (gammas < 50))[::2].all()
    np.testing.assert_allclose(gammas[1::2], 1e9, rtol=1e-3)
    rates = np.array([0, 300, 3000])[np.arange(size) % 3]
    assert (abs(samplers.poisson.draw(1, (size,), (rates,), 1) - rates) <= 7 * rates**0.5).all()


@pytest.mark.parametrize("size", SIZES)
def test_a_table_fills_exactly_its_run(size):
    trials = np.array([[1.0], [30.0], [2.0]])
    assert (samplers.binomial.draw(1, (3, size), (trials, 1 - 1e-15), 1) == trials).all()


@pytest.mark.parametrize(
    "shape", [(), (1,), (700, 3), (3, 700), (5, 127), (4, 1, 129), (2, 3, 5, 40), (3, 200_001)]
)
def test_parameters_broadcast_from_any_layout(shape):
    rng = np.random.default_rng(1)

    def layout():
        own = [n if rng.random() < 0.6 else 1 for n in shape][rng.integers(len(shape) + 1) :]
        steps = rng.choice([1, 1, -1, 2], len(own))
        whole = np.asarray(rng.random(np.abs(steps) * own), order=rng.choice(["C", "F"]))
        view = whole[(*(slice(None, None, step) for step in steps), ...)]
        return np.broadcast_to(view, shape) if rng.random() < 0.2 else view

    for _ in range(20):
        mean, sd = layout(), layout()
        draws = samplers.normal.draw(2, shape, (mean, sd), 2)
        assert draws.shape == shape
        assert draws.flags.c_contiguous
        standard = samplers.normal.draw(2, shape, (0 * mean, 1 + 0 * sd), 1)
        if all(each.ndim == 0 or 0 not in each.strides for each in (mean, sd)):
            np.testing.assert_allclose(draws, mean + sd * standard, rtol=0, atol=1e-14)
        exact = samplers.normal.draw(2, shape, (mean, 0 * sd), 2)
        np.testing.assert_array_equal(exact, np.broadcast_to(mean, shape))


@pytest.mark.parametrize(
    ("shape", "parameters", "workers", "error", "message"),
    [
        ((4,), (np.zeros(3), 1.0), 1, ValueError, "does not broadcast"),
        ((4,), (np.zeros((1, 4)), 1.0), 1, ValueError, "more axes"),
        ((4,), (0.0,), 1, TypeError, "expected 2 parameters"),
        ((-4,), (0.0, 1.0), 1, ValueError, "negative"),
        ((1,) * 65, (0.0, 1.0), 1, ValueError, "65 axes"),
        ((4,), (0.0, 1.0), 0, ValueError, "workers"),
        ((4,), (0.0, 1.0), 1.5, TypeError, "workers"),
    ],
)
def test_a_bad_call_is_refused(shape, parameters, workers, error, message):
    with pytest.raises(error, match=message):
        samplers.normal.draw(1, shape, parameters, workers)


@pytest.mark.parametrize("name", NAMES)
def test_workers_do_not_change_the_draws(name):
    sets, sampler = parameter_sets(name), getattr(samplers, name)
    for shape, parameters in [
        ((2 * SEGMENT + 77,), cycled(name, 2 * SEGMENT + 77)),
        ((len(sets), 600_001 // len(sets)), tuple(sets.T[..., np.newaxis])),
    ]:
        assert np.array_equal(*(sampler.draw(1, shape, parameters, workers) for workers in (1, 3)))


def test_long_jobs_are_cut_differently_but_draw_the_same():
    shape = (17 * SEGMENT + 5,)
    assert np.array_equal(*(samplers.gamma.draw(1, shape, (2.0, 1.0), n) for n in (1, 2)))


def test_only_large_jobs_start_threads(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
    samplers.normal.draw(1, (100_000,), (0.0, 1.0), 4)
    samplers.normal.draw(1, (10**6,), (0.0, 1.0), 1)
    assert not started
    samplers.normal.draw(1, (10**6,), (0.0, 1.0), 2)
    assert started


def test_threads_can_share_a_sampler_and_a_generator():
    def draw(rng):
        return samplers.poisson.draw(rng, (5000,), (40.0,), 1).tobytes()

    serial, shared = np.random.default_rng(1), np.random.default_rng(1)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(draw, [shared] * 200)) == {draw(serial) for _ in range(200)}


def draws_of_every_kind():
    return [
        getattr(samplers, name).draw(1, (size,), parameters, 1)
        for name in NAMES
        for size in (37, 3000)
        for parameters in [cycled(name, size), *map(tuple, parameter_sets(name))]
    ]


@pytest.mark.parametrize("build", [build for build in RUNNABLE if build != BUILD])
def test_builds_agree_up_to_rounding(build):
    code = (
        "import pickle, sys, tests.kernels.test_sampler as here;"
        "pickle.dump(here.draws_of_every_kind(), sys.stdout.buffer)"
    )
    theirs = pickle.loads(run_python(code, POSTERITY_KERNELS=build))
    for ours, other in zip(draws_of_every_kind(), theirs, strict=True):
        near_zero = 1e-13 * np.median(abs(ours))
        np.testing.assert_allclose(ours, other, rtol=1e-11, atol=near_zero)


FORKING = """
import multiprocessing
from posterity._kernels.random import samplers

def chain(seed):
    return samplers.gamma.draw(seed, (10**6,), (2.0, 1.0), 2)[-20:].tobytes()

serial = [chain(seed) for seed in range(4)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    forked = pool.map_async(chain, [0, 1, 2, 3, None, None, None, None]).get(60)
print(forked[:4] == serial, len(set(forked)))
"""


def test_forked_chains_differ_and_match_the_serial_ones():
    assert run_python(FORKING).split() == [b"True", b"8"]


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_ends_a_long_job(workers):
    # The very last draw would raise ComputationError, so KeyboardInterrupt shows an early end.
    trials = np.r_[np.full(10**5, 80.0), np.nan][:, np.newaxis]
    timer = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        samplers.beta_binomial.draw(1, (len(trials), 1000), (trials, 0.5, 0.5), workers)
    assert not isinstance(caught.value.__context__, ComputationError)
