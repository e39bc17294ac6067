"""Means, variances and standard deviations."""

import numpy as np

from ...estimate import Estimate
from ...variables.base import Variable
from ...variables.law import Measured
from .mapped import parts
from .quantiles import law_for
from .steps import split_affine
from .verdict import verdict

NO_MOMENT = "the moment does not exist: the tails are too heavy"


def moment(x: Variable, which: str, method: str, tol: float | None) -> Estimate | None:
    law = law_for(x, method)
    if law is None:
        return None
    base, chain = parts(law)
    curves, (scale, shift) = split_affine(chain)
    if curves or type(base).__name__ == "Blend":
        return None
    with np.errstate(all="ignore"):
        value = getattr(base, which)()
        if value is None:
            return None
        error = base.moment_error(1 if which == "mean" else 2)
        factor = {"mean": scale, "std": abs(scale), "var": scale * scale}[which]
        error = abs(factor) * (error / value if which == "std" and np.any(error) else error)
        value = value * factor + (shift if which == "mean" else 0.0)
    measured = Measured(value, error, base.evaluations)
    return verdict(
        measured, law.method, x.shape, method, tol, refusals={NO_MOMENT: np.isnan(value)}
    )
