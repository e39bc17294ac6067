"""Blocks of draws go out to any executor, and the result has the bits of a local run."""

import multiprocessing
import os
import pickle
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import posterity as po

THETA = po.Gamma([219, 68], rate=[112, 45])
OPTIONS = {"method": "monte-carlo", "draws": 3_000_001, "rng": 7}


def assert_same_bits(first, second):
    np.testing.assert_array_equal([first.value, first.error], [second.value, second.error])
    assert first.evaluations == second.evaluations


def assert_matches_local_runs(executor):
    stored = po.Draws(np.arange(600_000.5), np.arange(600_001))
    for summary, x, options in (
        (po.prob, THETA[0] > THETA[1], {}),
        (po.var, po.Poisson(THETA), {}),
        (po.mean, np.log(THETA), {"tol": 5e-5}),
        (po.std, stored + THETA[0], {}),
    ):
        local = summary(x, **OPTIONS, **options)
        assert_same_bits(summary(x, executor=executor, **OPTIONS, **options), local)


def test_the_standard_library_pools():
    with ThreadPoolExecutor(3) as threads:
        assert_matches_local_runs(threads)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert_matches_local_runs(processes)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_dask_cluster_that_loses_a_worker_midway(tmp_path):
    marker, parent = str(tmp_path / "ended"), os.getpid()

    def end_one_worker_midway(draws):
        # A few of the blocks have such a draw; the first worker to meet one ends itself.
        if os.getpid() != parent and draws.max() > 1 - 1e-6:
            try:
                os.mkdir(marker)
            except FileExistsError:
                return draws
            os.kill(os.getpid(), signal.SIGKILL)
        return draws

    x = po.apply(end_one_worker_midway, po.Uniform(0, 1))
    options = OPTIONS | {"draws": 20_000_000}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address=None,
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster) as client,
    ):
        assert_matches_local_runs(client.get_executor())
        assert_same_bits(
            po.mean(x, executor=client.get_executor(), **options), po.mean(x, **options)
        )
    assert os.path.exists(marker)


class CountingExecutor(ThreadPoolExecutor):
    """Runs copies of its tasks, as another process would, and counts their bytes."""

    sent = tasks = 0

    def submit(self, function, /, *arguments):
        packed = pickle.dumps((function, arguments))
        self.sent, self.tasks = self.sent + len(packed), self.tasks + 1
        function, arguments = pickle.loads(packed)
        return super().submit(function, *arguments)


@pytest.mark.parametrize("is_chain", [False, True])
def test_stored_draws_are_sent_once(is_chain):
    values = np.random.default_rng(0).normal(size=(400_000, 8))
    values[1:] += is_chain * values[:-1]
    x = po.Normal(po.Draws(values), 1).sum()
    with CountingExecutor(2) as executor:
        assert_same_bits(po.mean(x, executor=executor, rng=1), po.mean(x, rng=1))
    assert executor.tasks > 2
    assert executor.sent < 1.05 * values.nbytes


def test_independent_fits_give_the_same_bits_on_an_executor():
    model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), data=13)
    p, q = (po.importance(model, draws=2000, rng=seed)["p"] for seed in (0, 1))
    with CountingExecutor(2) as executor:
        assert_same_bits(po.prob(p > q, executor=executor, rng=1), po.prob(p > q, rng=1))
