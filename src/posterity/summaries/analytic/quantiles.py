"""Quantiles, and the law that they come from."""

import numpy as np

from ..._typing import Floats
from ...estimate import Estimate
from ...graph.law import Law, Measured
from ...graph.rewrite import push_indices
from ...graph.variable import Variable
from .mapped import MappedCount
from .reading import read_law
from .results import allowed, to_estimate

# "auto" leaves a search to Monte Carlo if each of its tails costs more than these, which keeps it
# to a fraction of a second. A search for equal densities takes ten times the tails.
MOST_FOR_QUANTILES, MOST_FOR_DENSITIES = 25_000, 2500
LEAST_PAIR_COST = 100  # the calls for a closed pair take as long as this many terms


def law_for(x: Variable, method: str, most_cost: int) -> Law | None:
    """A law that has quantiles. Its shape broadcasts to that of x."""
    with np.errstate(all="ignore"):
        limit = most_cost if method == "auto" else np.inf
        law = allowed(read_law(push_indices(x), limit / LEAST_PAIR_COST), method)
        return None if law and law.tail_cost > limit else law


def law_of(x: Variable) -> Law | None:
    law = law_for(x, "auto", MOST_FOR_QUANTILES)
    return None if isinstance(law, MappedCount) else law


def quantiles(x: Variable, q: Floats, method: str, tol: float | None) -> Estimate | None:
    law = law_for(x, method, MOST_FOR_QUANTILES)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        value, error, evaluations = law.measure_quantile(q.reshape(-1, *(1,) * x.ndim), False)
    if x.ndim:
        value, error = (np.moveaxis(each, 0, -1) for each in np.broadcast_arrays(value, error))
    measured = Measured(value, error, evaluations)
    return to_estimate(measured, law.method, x.shape, method, tol, trailing=q.shape)
