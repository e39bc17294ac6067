"""Quantiles, and the law that they come from."""

import numpy as np

from ..._typing import Floats
from ...estimate import Estimate
from ...variables.base import Variable
from ...variables.law import Law, Measured
from .mapped import MappedCount
from .reading import indices_inside, read_law
from .verdict import allowed, verdict


def law_for(x: Variable, method: str) -> Law | None:
    """A law that has quantiles. Its shape broadcasts to that of x."""
    with np.errstate(all="ignore"):
        return allowed(read_law(indices_inside(x)), method)


def law_of(x: Variable) -> Law | None:
    law = law_for(x, "auto")
    return None if isinstance(law, MappedCount) else law


def quantiles(x: Variable, q: Floats, method: str, tol: float | None) -> Estimate | None:
    law = law_for(x, method)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        value, error, evaluations = law.measure_quantile(q.reshape(-1, *(1,) * x.ndim), False)
    if x.ndim:
        value, error = (np.moveaxis(each, 0, -1) for each in np.broadcast_arrays(value, error))
    measured = Measured(value, error, evaluations)
    return verdict(measured, law.method, x.shape, method, tol, trailing=q.shape)
