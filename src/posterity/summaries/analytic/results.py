"""Turns what a route measured into an Estimate, a refusal, or a pass to Monte Carlo."""

from collections.abc import Mapping

import numpy as np

from ..._inputs import LARGEST
from ..._typing import Array, Shape
from ...estimate import Estimate
from ...graph.bijectors import every
from ...graph.law import Measured

UNSETTLED = 'the quadrature did not converge; try method="monte-carlo"'
TOO_EXTREME = "the parameters are too extreme to evaluate in double precision"


def beyond(tol: float) -> str:
    return f"the quadrature cannot reach tol = {tol:g}; allow a larger error"


def to_estimate(
    measured: Measured,
    route: str,
    shape: Shape,
    method: str,
    tol: float | None,
    *,
    refusals: Mapping[str, bool | Array] | None = None,
    trailing: Shape = (),
    possible: tuple[float, float] = (-np.inf, np.inf),
) -> Estimate | None:
    """An infinite error marks a quadrature that did not converge.

    `shape` is the batch's, which `refusals` broadcast to, and `trailing` that of one answer.
    """
    value, error, evaluations = measured
    if getattr(value, "shape", ()) != shape + trailing:
        value = np.broadcast_to(value, shape + trailing)
    estimate = Estimate(value, error, route, int(evaluations), _possible=possible)
    limit = LARGEST if tol is None else tol
    if not refusals and every((estimate.error <= limit) & (estimate.value == estimate.value)):
        return estimate
    error = estimate.error
    failures = {cause: np.broadcast_to(at, shape) for cause, at in (refusals or {}).items()}
    for cause, at in (
        (UNSETTLED, ~np.isfinite(error)),
        (TOO_EXTREME, np.isnan(value)),
        (beyond(limit), np.greater(error, limit)),
    ):
        at = np.reshape(at, (*shape, -1)).any(axis=-1) if trailing else np.asarray(at)
        failures[cause] = at & np.logical_not(sum(failures.values()))
    if method == "auto" and failures[UNSETTLED].any():
        return None
    return estimate.refusing(failures)
