"""Timing nutpie, and counting effective draws in one way for every sampler."""

import time
from typing import NamedTuple

import numpy as np
import nutpie
import pytest
from arviz_stats.base import array_stats

# One long chain pays for one warm-up, so it gives more draws a second than nutpie's default four.
DRAWS = 4000
# The likelier winner runs first, so that a slow loser is stopped early.
LOW_RANK_FIRST_UP_TO = 50  # parameters
PEERS_MAY_WARN = pytest.mark.filterwarnings(
    "ignore:::(pymc|pytensor|nutpie|numba)", "ignore::numba.NumbaWarning"
)


class Run(NamedTuple):
    seconds: float
    ess: float  # the least over the parameters
    draws: dict  # by name, each with axes for the chain and the draw first
    settings: str = ""

    @property
    def cost(self):
        """The seconds for 1,000 effective draws."""
        return 1000 * self.seconds / self.ess


def least_ess(draws):
    """The least rank-normalized bulk ESS of Vehtari et al. (2021)."""
    return min(np.min(array_stats.ess(x, chain_axis=0, draw_axis=1)) for x in draws.values())


def run_nutpie(compiled, names, adaptation, timeout):
    """A Run, or None if it takes too long. The raw trace leaves xarray out of the time."""
    start = time.perf_counter()
    sampler = nutpie.sample(
        compiled,
        draws=DRAWS,
        chains=1,
        cores=1,
        seed=1,
        adaptation=adaptation,
        save_warmup=False,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,
    )
    try:
        trace = sampler.wait(timeout=timeout)
    except TimeoutError:
        sampler.cancel()
        return None
    seconds = time.perf_counter() - start
    (table,), _ = trace.get_arrow_trace()
    columns = {name: np.array(table.column(name).to_pylist()[-DRAWS:]) for name in names}
    draws = {name: x[np.newaxis] for name, x in columns.items()}
    return Run(seconds, least_ess(draws), draws, adaptation)


def best_of_nutpie(forms, names):
    """The best Run over the adaptations and over `forms`, a dict of PyMC models.

    Compilation is not timed. A run with divergences counts like any other, which favours nutpie.
    """
    best = None
    for form, model in forms.items():
        compiled = nutpie.compile_pymc_model(model, var_names=names)
        is_small = compiled.n_dim <= LOW_RANK_FIRST_UP_TO
        for adaptation in ("low_rank", "diag") if is_small else ("diag", "low_rank"):
            # After this long, a run would lose even with two effective draws for each draw.
            timeout = best and 2 * DRAWS * best.seconds / best.ess
            run = run_nutpie(compiled, names, adaptation, timeout)
            if run and (best is None or run.cost < best.cost):
                best = run._replace(settings=f"{form}, {adaptation}" if form else adaptation)
    return best


def same_medians(ours, theirs):
    """Whether two sets of draws by name agree to half an interquartile range in every entry."""
    for name, x in theirs.items():
        low, median, high = np.quantile(x, [0.25, 0.5, 0.75], axis=(0, 1)).reshape(3, -1)
        if np.any(abs(np.median(ours[name], axis=(0, 1)).ravel() - median) > (high - low) / 2):
            return False
    return True
