"""Prints the seconds from data to a printed table, as the first work of a new process.

The arguments are "posterity" or "pymc", the clone, and the posterior's name. Importing the
library is not timed.
"""

import sys
import time

import posterity as po
from benchmarks.posteriordb.database import POSTERIORS, read_data


def main(library, clone, name):
    data = read_data(clone, name)
    if library == "pymc":
        import arviz as az
        import pymc as pm

        from benchmarks.posteriordb.pymc_models import pymc_model

        start = time.perf_counter()
        model = pymc_model(name, data, centred=True)
        print(az.summary(pm.sample(model=model, cores=1, random_seed=1, progressbar=False)))
    else:
        start = time.perf_counter()
        print(po.fit(POSTERIORS[name].build(data), rng=1))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
