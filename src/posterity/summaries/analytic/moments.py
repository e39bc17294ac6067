"""Means, variances and standard deviations: by formula where there is one, else on nodes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ...estimate import Estimate
from ...graph import bijectors
from ...graph.bijectors import Affine, every
from ...graph.dependence import ancestry
from ...graph.expressions import UnaryMap
from ...graph.law import Measured
from ...graph.rewrite import peel, push_indices
from ...graph.variable import Variable
from .expectation import integrated_moments
from .formulas import Moments, affine_moment, closed_moments
from .poles import poles
from .reading import operands, single_law
from .results import allowed, beyond, to_estimate
from .smooth import NoRouteError, is_smooth, smooth_function

TOO_HEAVY = "the tails are too heavy for this moment to exist or be computed; use po.quantile"
POLE = "the moment does not exist, since a denominator can come close to 0; use po.quantile"
ROUNDING = 2e-14


def single_moments(x: Variable, order: int) -> Moments | None:
    """Those of a monotone map of one distribution, or failing that, of any smooth function."""
    law = single_law(x)
    closed = law and closed_moments(law)
    if closed and (order == 1 or every(closed.sd_error < np.inf)):
        return closed
    found = integrated_moments(x, order) or _of_fit(x, order)
    if not (closed and found):
        return found
    known = closed.sd_error < np.inf
    sd, sd_error = np.where(known, closed.sd, found.sd), np.where(known, 0.0, found.sd_error)
    return closed._replace(sd=sd, sd_error=sd_error, evaluations=found.evaluations)


def _as_affine(maps: list[UnaryMap]) -> Affine | None:
    chain: bijectors.Chain = ()
    for each in maps:
        added = each.steps()
        if added is None or not all(isinstance(step, Affine) for step in added):
            return None
        chain = bijectors.extend(chain, added)
    return bijectors.split_affine(chain)[1]


def _of_pair(x: Variable, order: int) -> Moments | None:
    """Of arithmetic on two independent quantities, from the moments of each."""
    inner, maps = peel(x)
    outer, pair = _as_affine(maps), operands(inner)
    if outer is None or pair is None:
        return None
    function, (first, second) = pair[0], inner.parents
    if function is np.divide:
        if pair[2].discrete:
            return None
        second = 1 / second
    a, b = single_moments(first, order), single_moments(second, order)
    if a is None or b is None:
        return None
    a_error, b_error = (each.mean_error + ROUNDING * np.abs(each.mean) for each in (a, b))
    if function in (np.add, np.subtract):
        mean, mean_error = function(a.mean, b.mean), a_error + b_error
        sd, sd_error = np.hypot(a.sd, b.sd), a.sd_error + b.sd_error
    else:
        mean, mean_error = a.mean * b.mean, a_error * np.abs(b.mean) + b_error * np.abs(a.mean)
        for law, other in ((pair[1], b), (pair[2], a)):  # an infinite mean needs a definite sign
            low, high = law.support()
            mean = np.where(np.isinf(other.mean) & (low < 0) & (high > 0), np.nan, mean)
        a_size, b_size = np.hypot(a.mean, a.sd), np.hypot(b.mean, b.sd)
        sd = np.hypot(a.sd * b_size, b.sd * a.mean)
        sd_error = a.sd_error * b_size + b.sd_error * a_size + a_error * b.sd + b_error * a.sd
    sd, size = np.where(np.isnan(mean), np.nan, sd), np.abs(outer.scale)
    return Moments(
        outer(mean),
        size * sd,
        np.where(np.isfinite(mean), size * mean_error + ROUNDING * np.abs(outer(mean)), 0.0),
        np.where(np.isfinite(sd), size * (sd_error + 1e-11 * sd), 0.0),
        a.evaluations + b.evaluations,
    )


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


def _of_fit(x: Variable, order: int) -> Moments | None:
    mean = _on_own_nodes(x, "mean", None)
    sd = mean if mean is None or order == 1 else _on_own_nodes(x, "std", None)
    if mean is None or sd is None:
        return None
    return Moments(mean.value, sd.value, mean.error, sd.error, sd.evaluations)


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
        missing = (measured.value != measured.value) & (measured.error != np.inf)
        refusals = None if every(np.logical_not(missing)) else {cause: missing}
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
        if every(poles(rewritten)):
            return answer(Measured(np.nan), "quadrature", POLE)
        if (own := _on_own_nodes(rewritten, which, tol)) is not None:
            too_large = {} if tol is None else {beyond(tol): own.error > tol}
            return own.refusing(too_large)
        moments = _of_pair(rewritten, order) or single_moments(rewritten, order)
        return moments and answer(_measured(moments, which), "quadrature")
