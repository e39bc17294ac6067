"""Time and memory of a fit must grow no faster than rows times columns."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy.special import expit

import posterity as po
from benchmarks.report import duration

SHAPES = (10**5, 20), (10**6, 5), (10**6, 20)
GROUPS = 20
SLACK = 2  # the larger data do not fit in the caches


def linear(rng, X):
    y = rng.normal(X[:, 0])
    priors = {"b": po.Normal(0, 5).iid(X.shape[1]), "sigma": po.HalfNormal(5)}
    return lambda: po.fit(po.Model(priors, lambda b, sigma: po.Normal(X @ b, sigma), y), rng=1)


def logistic(rng, X):
    y = rng.binomial(1, expit(X[:, 0]))
    priors = {"b": po.Normal(0, 5).iid(X.shape[1])}
    return lambda: po.laplace(po.Model(priors, lambda b: po.Bernoulli(expit(X @ b)), y))


def poisson_by_group(rng, X):
    y, group = rng.poisson(np.exp(X[:, 0] / 2)), rng.integers(GROUPS, size=len(X))
    priors = {"a": po.Normal(0, 1).iid(GROUPS), "b": po.Normal(0, 1).iid(X.shape[1])}
    return lambda: po.laplace(
        po.Model(priors, lambda a, b: po.Poisson(np.exp(a[group] + X @ b)), y)
    )


def usage():
    """The seconds on the clock, the CPU seconds outside the kernel, and the peak bytes."""
    used = resource.getrusage(resource.RUSAGE_SELF)
    unit = 1 if sys.platform == "darwin" else 1024
    return np.array([time.perf_counter(), used.ru_utime, unit * used.ru_maxrss])


def measure(prepare, shape):
    """How much building and fitting a model adds to `usage`."""
    rng = np.random.default_rng(0)
    prepare(rng, rng.normal(size=(200, 5)))()  # loads the modules
    fit = prepare(rng, rng.normal(size=shape))
    before = usage()
    fit()
    return usage() - before


@pytest.mark.parametrize("prepare", [linear, logistic, poisson_by_group])
def test_growth(capsys, prepare):
    # A child of the fork server starts with a low peak; a spawned process inherits its parent's.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        costs = np.array([pool.submit(measure, prepare, shape).result() for shape in SHAPES])
    with capsys.disabled():
        for (rows, columns), (seconds, cpu, memory) in zip(SHAPES, costs, strict=True):
            print(
                f"\n{prepare.__name__}, {rows:,} rows, {columns} columns: {duration(seconds)}",
                f"({duration(cpu)} of user CPU), {memory / 1e6:.0f} MB",
                f"({memory / (8 * rows * columns):.1f} times X)",
                end="",
            )
    # The clock is left out: what a first touch of memory costs varies widely on virtual machines.
    for_each_cell = costs[:, 1:] / np.prod(SHAPES, axis=1, keepdims=True)
    assert np.all(for_each_cell[-1] <= SLACK * for_each_cell[:-1])
