"""Threads, forks, Ctrl-C and long runs."""

import gc
import multiprocessing
import pickle
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import posterity as po

THETA = po.Gamma([219, 68], rate=[112, 45])
CANCER = po.models.beta_binomial(*po.datasets.cancer_mortality().values())
HELD = {}  # what a forked child inherits


def rats():
    priors = {"alpha": po.Gamma(5, rate=1), "beta": po.Gamma(2, rate=1)}
    times = po.datasets.rat_survival()["times"]
    return po.Model(priors, lambda alpha, beta: po.Gamma(alpha, rate=beta), times)


def schools():
    mu, tau = po.Normal(0, 5), po.HalfCauchy(5)
    priors = {"mu": mu, "tau": tau, "theta": po.Normal(mu, tau).iid(4)}
    return po.Model(priors, lambda theta: po.Normal(theta, [15, 10, 16, 11]), [28, 8, -3, 7])


def change_point():
    year, rate = np.arange(8), po.Exponential(rate=0.5)
    return po.Model(
        {"early": rate, "late": rate, "change": po.Discrete(year[1:])},
        lambda change, early, late: po.Poisson(np.where(year < change, early, late)),
        [5, 4, 6, 3, 1, 0, 2, 0],
    )


def regression(rows, columns):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    return po.Model({"b": po.Normal(0, 1).iid(columns)}, lambda b: po.StudentT(4, x @ b), y)


def ask(fit):
    x, y = map(fit.__getitem__, fit.names[:2])
    return [
        *po.interval(x, rng=0).value,
        po.mean(np.log(y), rng=0).value,
        *(x * y).sample(3, rng=0),
    ]


def test_threads_that_share_a_generator_get_the_draws_of_a_serial_run_in_some_order():
    def estimate(generator):
        return po.mean(THETA[0], method="monte-carlo", draws=2000, rng=generator).value

    shared, serial = np.random.default_rng(0), np.random.default_rng(0)
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(estimate, [shared] * 400))
    assert sorted(found) == sorted(map(estimate, [serial] * 400))


METHODS = {
    "quadrature": po.quadrature,
    "laplace": po.laplace,
    "importance": lambda model: po.importance(model, draws=5000, rng=0),
    "mcmc": lambda model: po.mcmc(model, rng=0, workers=2),
}
MODELS = {"cancer": CANCER, "rats": rats(), "schools": schools(), "change": change_point()}
FITS = [(model, method) for model in ("cancer", "rats") for method in METHODS]
FITS += [("schools", "mcmc"), ("change", "quadrature"), ("change", "mcmc")]


@pytest.mark.parametrize(("model", "method"), FITS)
def test_threads_may_share_a_model_and_a_fresh_fit(model, method):
    model, method = MODELS[model], METHODS[method]
    expected = ask(method(model))
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(ask, [method(model)] * 8)), [expected] * 8)
        assert_array_equal([ask(fit) for fit in pool.map(method, [model] * 8)], [expected] * 8)


def fit_and_ask(model, method):
    return ask(METHODS[method](MODELS[model]))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")  # the test runner has threads
def test_every_method_runs_again_after_a_fork():
    expected = [fit_and_ask(*each) for each in FITS]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.starmap_async(fit_and_ask, FITS).get(120), expected)


def threaded_mean(seed):
    return po.mean(THETA[0], method="monte-carlo", draws=10**6, rng=seed, workers=2).value


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forks_after_a_threaded_call():
    serial = list(map(threaded_mean, range(4)))
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map_async(threaded_mean, range(4)).get(60) == serial
        assert len(set(pool.map_async(threaded_mean, [None] * 4).get(60))) == 4


def shifted(amount):
    return HELD["x"] + amount


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "make", [lambda: po.Normal(0, 1), lambda: np.exp(THETA.independent_copy())]
)
def test_a_variable_is_the_same_quantity_after_a_fork(make, monkeypatch):
    monkeypatch.setitem(HELD, "x", make())
    with multiprocessing.get_context("fork").Pool(2) as pool:
        first, second = pool.map_async(shifted, [1, 2], chunksize=1).get(60)
    assert np.all((first > HELD["x"]).sample(100))
    assert np.all((second > first).sample(100))


def test_a_fit_answers_the_same_in_another_process():
    fits = [po.quadrature(CANCER), po.laplace(rats()), po.importance(rats(), draws=5000, rng=0)]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        intervals = pool.map(po.interval, [fit[fit.names[0]] for fit in fits])
        assert pool.map(repr, fits) == list(map(repr, fits))
    assert_array_equal(intervals, [ask(fit)[:2] for fit in fits])
    returned = pickle.loads(pickle.dumps(fits[0]))
    assert not (returned["K"] - fits[0]["K"]).sample(9).any()


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_a_job_of_hours(workers):
    script = f"""
import signal, numpy as np, posterity as po
signal.signal(signal.SIGINT, signal.default_int_handler)
calls = []
def announce(draws):
    calls.append(None)
    if len(calls) == 50:
        print("running", flush=True)
    return draws
try:
    po.mean(po.apply(announce, po.Gamma(2, rate=1)), draws=10**11, workers={workers})
except KeyboardInterrupt:
    print("stopped")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as job:
        try:
            assert job.stdout.readline() == "running\n"
            job.send_signal(signal.SIGINT)
            assert job.communicate(timeout=60)[0] == "stopped\n"
        finally:
            job.kill()


CALLS = {
    "sample": lambda: po.Poisson(po.Gamma([2, 3], rate=1)).sample(100, rng=0),
    "logpdf": lambda: po.Beta(2, 3).logpdf([0.1, 0.2]),
    "monte-carlo": lambda: po.interval(THETA[0] * THETA[0] + 1, draws=100, rng=0),
    "quadrature route": lambda: po.prob(po.Gamma(219, rate=112) > po.Gamma(68, rate=45)),
    "compare": lambda: po.compare(po.Beta([3, 4], 9)),
    "laplace": lambda: po.laplace(rats()),
    "quadrature": lambda: po.quadrature(CANCER, rtol=1e-3),
    "pair": lambda: po.interval(THETA[0] - po.Weibull(2, scale=1)),
    "given": lambda: po.mean(THETA[0], given=THETA[0] > THETA[1], draws=100, rng=0),
    "discrete": lambda: po.map_estimate(change_point()),
    "gradient": lambda: po.laplace(regression(30, 6)),
    "segments": lambda: po.fit(rats(), by=np.arange(20) % 2),
    "mcmc": lambda: po.mcmc(schools(), rng=0),
}
MILLISECONDS = ("pair", "given", "segments", "mcmc")


@pytest.mark.parametrize("name", CALLS)
def test_repeated_calls_keep_no_objects(name):
    def held_after(calls):
        for _ in range(calls):
            CALLS[name]()
        gc.collect()
        # The cache of types holds on to the names of attributes.
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        settled = held_after(100)
        assert held_after(100) - settled < 100 * 32  # less than the smallest object a call
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_the_process_does_not_grow_over_many_calls(name):
    script = f"""
import resource
from tests.test_processes import CALLS, MILLISECONDS
for calls in (2000, 20_000 if {name!r} in MILLISECONDS else 100_000):
    for _ in range(calls):
        CALLS[{name!r}]()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert after - before < 2000  # kilobytes


def test_groups_are_one_quantity_wherever_they_are_first_asked_for():
    fit = po.fit(po.models.beta_binomial([1, 5, 3], 10))
    elsewhere = pickle.loads(pickle.dumps(fit)).groups()
    assert not (elsewhere - fit.groups()).sample(5, rng=1).any()
