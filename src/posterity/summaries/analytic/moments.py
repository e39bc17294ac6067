"""Means, variances and standard deviations: by formula, by quadrature, or from their parts."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ...estimate import Estimate
from ...graph.analysis import range_of
from ...graph.bijectors import every
from ...graph.dependence import ancestry
from ...graph.law import Measured
from ...graph.rewrite import push_indices
from ...graph.variable import Variable
from .expectation import integrated_moments
from .formulas import Moments, affine_moment, closed_moments
from .propagation import ROUNDING, Propagation
from .reading import single_law
from .results import allowed, beyond, to_estimate
from .smooth import NoRouteError, is_smooth, smooth_function

TOO_HEAVY = "the tails are too heavy for this moment to exist or be computed; use po.quantile"
POLE = "the moment does not exist, since a denominator can come close to 0; use po.quantile"


def _on_own_nodes(x: Variable, which: str, tol: float | None) -> Estimate | None:
    """Of a smooth function of one fit."""
    nodes = ancestry([x])
    sources = [node for node in nodes if node.is_random]
    between = [node for node in nodes if not node.is_random]
    if len(sources) != 1 or not all(map(is_smooth, between)):
        return None
    expectation = partial(sources[0].expectation, steps=between)
    function = smooth_function(x, between, sources)
    try:
        mean = expectation(lambda values: function(values)[0], tol if which == "mean" else None)
        if mean is None or which == "mean":
            return mean
        centre = np.asarray(mean.value)[..., np.newaxis]
        variance = expectation(lambda values: (function(values)[0] - centre) ** 2, None)
    except NoRouteError:
        return None
    if variance is None or which == "var":
        return variance
    sd = np.sqrt(variance.value)
    return replace(variance, value=sd, error=np.fmin(variance.error / sd, np.sqrt(variance.error)))


def _has_own_nodes(x: Variable) -> bool:
    kinds = [type(node) for node in ancestry([x]) if node.is_random]
    return len(kinds) == 1 and kinds[0].expectation is not Variable.expectation


def _of_whole(x: Variable, order: int) -> Moments | None:
    """Of a monotone map of one distribution, or of a smooth function of two or of one fit."""
    if _has_own_nodes(x):
        mean = _on_own_nodes(x, "mean", None)
        sd = mean if mean is None or order == 1 else _on_own_nodes(x, "std", None)
        if mean is None or sd is None:
            return None
        return Moments(mean.value, sd.value, mean.error, sd.error, sd.evaluations)
    law = single_law(x)
    closed = law and closed_moments(law, order)
    if closed and (order == 1 or every(closed.sd_error < np.inf)):
        return closed
    found = integrated_moments(x, order)
    if found and np.isnan(found.mean).any() and range_of(x).is_bounded:
        return None  # its tails cannot be heavy, so the moment underflows
    if not (closed and found):
        return found
    known = closed.sd_error < np.inf
    return closed._replace(
        sd=np.where(known, closed.sd, found.sd),
        sd_error=np.where(known, 0.0, found.sd_error),
        evaluations=found.evaluations,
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
    def answer(measured: Measured, route: str, cause: str = TOO_HEAVY) -> Estimate | None:
        missing = np.isnan(measured.value)
        refusals = {cause: missing & (measured.error != np.inf)} if missing.any() else None
        return to_estimate(measured, route, x.shape, method, tol, refusals=refusals)

    rewritten, order = push_indices(x), 1 if which == "mean" else 2
    with np.errstate(all="ignore"):
        # A fit's marginal law is costly to build, and has no formula for its moments.
        on_nodes = bool(x.parents) and _has_own_nodes(rewritten)
        if not on_nodes and (law := allowed(single_law(rewritten), method)):
            if measured := affine_moment(law, which):
                return answer(measured, law.method)
            closed = closed_moments(law, order)
            if closed and every(_measured(closed, which).error < np.inf):
                return answer(_measured(closed, which), law.method)
        if method == "exact":
            return None
        if (own := _on_own_nodes(rewritten, which, tol)) is not None:
            too_large = {} if tol is None else {beyond(tol): own.error > tol}
            return own.refusing(too_large)
        propagation = Propagation(rewritten, _of_whole)
        if (moments := propagation.moments(rewritten, order)) is None:
            return None
        value, error, _ = _measured(moments, which)
        value = np.where(np.isnan(moments.mean), np.nan, value)
        error = np.where(np.isfinite(value), error + ROUNDING * np.abs(value), 0.0)
        cause = POLE if propagation.found_pole else TOO_HEAVY
        return answer(Measured(value, error, propagation.evaluations), "quadrature", cause)
