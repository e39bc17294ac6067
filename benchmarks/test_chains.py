"""`po.mcmc` on posteriors of posteriordb, beside nutpie and PyMC. POSTERIORDB names a clone."""

import os
import subprocess
import sys
import time
from statistics import geometric_mean, median

import pytest

import posterity as po
from benchmarks.peers import PEERS_MAY_WARN, Run, best_of_nutpie, least_ess, same_medians
from benchmarks.posteriordb.database import POSTERIORS, read_data
from benchmarks.posteriordb.pymc_models import pymc_model, reported
from benchmarks.report import Result

CLONE = os.environ.get("POSTERIORDB")
pytestmark = [
    PEERS_MAY_WARN,
    pytest.mark.skipif(not CLONE, reason="POSTERIORDB is not set to a clone of posteriordb"),
]

SINGLE_LEVEL = {"": True}
CENTRED_FIRST = {"centred": True, "non-centred": False}
NON_CENTRED_FIRST = {"non-centred": False, "centred": True}
# The forms that nutpie tries. The likelier winner is first, so that a slow loser is stopped early.
# The halves are by the number of parameters.
SMALLER = {
    "garch-garch11": SINGLE_LEVEL,
    "kidiq-kidscore_interaction": SINGLE_LEVEL,
    "low_dim_gauss_mix-low_dim_gauss_mix": SINGLE_LEVEL,
    "arK-arK": SINGLE_LEVEL,
    "eight_schools-eight_schools_centered": NON_CENTRED_FIRST,
    "seeds_data-seeds_model": NON_CENTRED_FIRST,
}
LARGER = {
    "diamonds-diamonds": SINGLE_LEVEL,
    "radon_mn-radon_county_intercept": SINGLE_LEVEL,
    "radon_mn-radon_hierarchical_intercept_centered": NON_CENTRED_FIRST,
    "radon_mn-radon_variable_intercept_slope_centered": NON_CENTRED_FIRST,
    "GLMM_data-GLMM1_model": CENTRED_FIRST,
    "irt_2pl-irt_2pl": NON_CENTRED_FIRST,
}
BOTH = SMALLER | LARGER


def run_chains(name, data, seed, workers):
    """The time counts the construction of the model and the warm-up."""
    start = time.perf_counter()
    fit = po.mcmc(POSTERIORS[name].build(data), rng=seed, workers=workers)
    seconds = time.perf_counter() - start
    posterior = po.to_arviz(fit, groups=["posterior"]).posterior
    draws = {name: posterior[name].values for name in fit.names}
    return Run(seconds, least_ess(draws), draws)


@pytest.fixture(scope="module")
def costs():
    """Our cost and nutpie's for each posterior that has been timed."""
    return []


@pytest.mark.parametrize("name", BOTH)
def test_effective_draws(record, costs, name):
    data = read_data(CLONE, name)
    forms = {form: pymc_model(name, data, centred) for form, centred in BOTH[name].items()}
    theirs = best_of_nutpie(forms, reported(next(iter(forms.values()))))
    runs = [run_chains(name, data, seed, workers=1) for seed in (1, 2, 3)]
    assert same_medians(runs[0].draws, theirs.draws)
    ours = median(run.cost for run in runs)
    costs.append((ours, theirs.cost))
    work = f"1,000 effective draws, {name}"
    record(Result(work, None, ours, f"nutpie ({theirs.settings})", theirs.cost, 2))
    if len(costs) == len(BOTH):
        ours, theirs = map(geometric_mean, zip(*costs, strict=True))
        record(Result(f"geometric mean of those {len(costs)}", None, ours, "nutpie", theirs, 10))


@pytest.mark.parametrize("name", SMALLER)
def test_first_run(record, tmp_path, name):
    empty_caches = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}", "NUMBA_CACHE_DIR": tmp_path}

    def seconds(library):
        command = [sys.executable, "-m", "benchmarks.posteriordb.first_run", library, CLONE, name]
        output = subprocess.run(command, env=os.environ | empty_caches, capture_output=True)
        assert output.returncode == 0, output.stderr.decode()
        return float(output.stdout.split()[-1])

    work = f"from data to the printed table, {name}"
    record(Result(work, None, seconds("posterity"), "PyMC's first run", seconds("pymc"), 100))


@pytest.mark.parametrize("name", LARGER)
def test_two_threads(race, name):
    data = read_data(CLONE, name)

    def chains(workers):
        return lambda: po.mcmc(POSTERIORS[name].build(data), rng=1, workers=workers)

    rivals = {"one thread": (chains(1), 1.7)}
    race(f"two threads, {name}", chains(2), rivals, lambda two, one: two.ess == one.ess)
