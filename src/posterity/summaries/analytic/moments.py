"""Means, variances and standard deviations: by formula, by quadrature, or from their parts."""

from dataclasses import replace

import numpy as np

from ...estimate import Estimate
from ...graph.bijectors import every
from ...graph.law import Measured
from ...graph.rewrite import push_indices
from ...graph.variable import Variable
from .formulas import Moments, affine_moment, closed_moments
from .propagation import ROUNDING, Propagation
from .reading import allowed, single_law
from .results import beyond, to_estimate
from .smooth import has_own_nodes, on_own_nodes

MISSING = (
    "the moment does not exist or cannot be computed, since the tails are too heavy or a "
    "denominator can come close to 0; use po.quantile"
)


def _measured(moments: Moments, which: str) -> Measured:
    mean, sd, mean_error, sd_error, evaluations = moments
    if which == "mean":
        return Measured(mean, mean_error, evaluations)
    if which == "std":
        return Measured(sd, sd_error, evaluations)
    settled = np.isfinite(sd * sd) & (sd_error < np.inf)
    error = np.where(settled, sd_error * (2 * sd + sd_error), sd_error)
    return Measured(sd * sd, error, evaluations)


def moment(x: Variable, which: str, method: str, tol: float | None) -> Estimate | None:
    def answer(measured: Measured, route: str) -> Estimate | None:
        missing = np.isnan(measured.value)
        refusals = {MISSING: missing & (measured.error != np.inf)} if missing.any() else None
        return to_estimate(measured, route, x.shape, method, tol, refusals=refusals)

    rewritten, order = push_indices(x), 1 if which == "mean" else 2
    with np.errstate(all="ignore"):
        # A fit's marginal law is costly to build, and has no formula for its moments.
        on_nodes = has_own_nodes(rewritten)
        if not (on_nodes and x.parents) and (law := allowed(single_law(rewritten), method)):
            if measured := affine_moment(law, which):
                return answer(measured, law.method)
            closed = closed_moments(law, order)
            if closed and every(_measured(closed, which).error < np.inf):
                return answer(_measured(closed, which), law.method)
        if method == "exact":
            return None
        if on_nodes and (own := on_own_nodes(rewritten, which, tol)) is not None:
            own = replace(own, value=np.broadcast_to(own.value, x.shape))  # entries may be one
            too_large = {} if tol is None else {beyond(tol): own.error > tol}
            return own.refusing(too_large)
        propagation = Propagation(rewritten)
        if (moments := propagation.moments(rewritten, order)) is None:
            return None
        value, error, _ = _measured(moments, which)
        value = np.where(np.isnan(moments.mean), np.nan, value)
        error = np.where(np.isfinite(value), error + ROUNDING * np.abs(value), 0.0)
        return answer(Measured(value, error, propagation.evaluations), "quadrature")
