"""Runs nutpie on the posteriors that posteriordb has no reference for, and stores their quantiles.

Quantiles, since with few groups the mean square of a scale is too heavy-tailed to estimate.
"""

import argparse
import json
import re

import numpy as np
import nutpie
from arviz_stats.base import array_stats

from benchmarks.posteriordb.database import LONG_RUNS, read_data
from benchmarks.posteriordb.pymc_models import pymc_model, reported

LEVELS = [0.1, 0.5, 0.9]
ENTRIES = 8  # that are stored of a vector, evenly spaced
CHAINS, TUNE, R_HAT = 4, 600, 1.01
# Whether the form is centred, the adaptation, the target acceptance and the draws of each chain.
SETTINGS = {
    "dogs-dogs_nonhierarchical": (False, "diag", 0.95, 4000),
    "election88-election88_full": (False, "low_rank", 0.97, 7000),
    "GLMM_data-GLMM1_model": (True, "diag", 0.8, 4000),
    "GLMM_Poisson_data-GLMM_Poisson_model": (False, "low_rank", 0.95, 5000),
    "irt_2pl-irt_2pl": (False, "low_rank", 0.9, 2500),
    "loss_curves-losscurve_sislob": (True, "diag", 0.9, 5000),
    "mcycle_splines-accel_splines": (False, "low_rank", 0.99, 8000),
    "Mh_data-Mh_model": (False, "diag", 0.9, 4000),
    "pilots-pilots": (False, "low_rank", 0.99, 10000),
    "radon_all-radon_hierarchical_intercept_centered": (True, "diag", 0.8, 2500),
    "radon_all-radon_variable_intercept_slope_centered": (False, "diag", 0.8, 2000),
    "radon_mn-radon_county_intercept": (True, "diag", 0.8, 5000),
    "radon_mn-radon_hierarchical_intercept_centered": (False, "diag", 0.9, 5000),
    "radon_mn-radon_variable_intercept_slope_centered": (False, "diag", 0.9, 5000),
    "rats_data-rats_model": (True, "diag", 0.9, 5000),
    "sat-hier_2pl": (True, "diag", 0.8, 1500),
    "seeds_data-seeds_model": (False, "diag", 0.95, 10000),
    "surgical_data-surgical_model": (False, "diag", 0.95, 10000),
}


def stored_entries(posterior, names):
    """Each entry's name, counted from 1, and its draws by chain."""
    for name in names:
        draws = posterior[name].values
        places = list(np.ndindex(draws.shape[2:]))
        for pick in np.unique(np.linspace(0, len(places) - 1, ENTRIES).astype(int)):
            place = places[pick]
            label = f"{name}[{','.join(str(i + 1) for i in place)}]" if place else name
            yield label, draws[:, :, *place]


def long_run(clone, name):
    centred, adaptation, acceptance, draws = SETTINGS[name]
    model = pymc_model(name, read_data(clone, name), centred)
    trace = nutpie.sample(
        nutpie.compile_pymc_model(model),
        draws=draws,
        tune=TUNE,
        chains=CHAINS,
        seed=1,
        adaptation=adaptation,
        target_accept=acceptance,
        save_warmup=False,
        progress_bar=False,
    )
    entries = dict(stored_entries(trace.posterior, reported(model)))
    return {
        "nutpie": nutpie.__version__,
        "draws": CHAINS * draws,
        "divergences": int(trace.sample_stats["diverging"].sum()),
        "least_ess": round(min(float(array_stats.ess(x)) for x in entries.values())),
        "worst_r_hat": round(max(float(array_stats.rhat(x)) for x in entries.values()), 4),
        "levels": LEVELS,
        "quantiles": {
            entry: [
                [float(f"{value:.6g}") for value in np.quantile(x, LEVELS)],
                [float(f"{array_stats.mcse(x, method='quantile', prob=p):.2g}") for p in LEVELS],
            ]
            for entry, x in entries.items()
        },
    }


def store(name, run):
    runs = json.loads(LONG_RUNS.read_text()) | {name: run}
    text = json.dumps(dict(sorted(runs.items())), indent=1)
    # An entry's values and errors go on one line.
    LONG_RUNS.write_text(re.sub(r"\[[^\"{}]*\]", lambda m: "".join(m[0].split()), text) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", help="a clone of github.com/stan-dev/posteriordb")
    parser.add_argument("only", nargs="*", help="run the posteriors whose names hold one of these")
    options = parser.parse_args()
    for name in SETTINGS:
        if any(part in name for part in options.only or [""]):
            run = long_run(options.clone, name)
            print(name, {key: run[key] for key in ("divergences", "least_ess", "worst_r_hat")})
            if run["worst_r_hat"] < R_HAT:
                store(name, run)
            else:
                print("not stored, since the chains disagree")


if __name__ == "__main__":
    main()
