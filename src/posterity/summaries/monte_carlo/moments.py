"""Means, variances and probabilities, streamed through small accumulators."""

import math
from contextlib import suppress
from functools import partial

import numpy as np

from ..._kernels.statistics.reductions import Moments
from ..._typing import Array
from ...distributions import Distribution
from ...distributions.conditional import Conditional
from ...errors import ComputationError, holding_warnings, ignoring_underflow
from ...estimate import ANYTHING, Estimate
from ...graph import Kind, Variable
from ...graph.analysis import tails_of
from ...graph.expressions import Constant
from .inflation import moment_inflation
from .review import Review, needs_review
from .simulation import FEW_ROWS, Found, Settings, Simulation


def possible(is_event: bool, which: str) -> tuple[float, float]:
    """The range of a "mean", "var" or "std"."""
    return (0.0, 1.0) if is_event else ANYTHING if which == "mean" else (0.0, math.inf)


def _moment(run: Simulation, which: str) -> Found:
    moments, is_event = run.moments(), run.x.kind is Kind.EVENT
    factor, failures = (None, {}) if run.is_independent else moment_inflation(run, which)
    found = moments.estimates(which, is_event, factor)
    if is_event or not needs_review(run, which):
        return found, failures
    with np.errstate(all="ignore"):
        review = Review(run, which, found, factor)
        review.mend()
    return _moment(run, which) if review.adds_draws() else (found, review.failures | failures)


def moment(run: Simulation, which: str) -> Estimate:
    """The "mean", "var" or "std" of each entry."""
    return run.answer(_moment, which, possible(run.x.kind is Kind.EVENT, which))


def by_conditioning(x: Variable, which: str, chosen: Settings) -> Estimate | None:
    """A moment of a distribution whose parameters are stored draws, without drawing from it.

    It averages the moments given each row, by the laws of total expectation and total variance.
    None if they have no formula, or any is not finite.
    """
    if not isinstance(x, Distribution) or x.event_shape:
        return None
    means, variances = (
        Conditional(x, each, {}, (), x.shape, ()).expression() for each in ("mean", "var")
    )
    if means is None or variances is None or tails_of(x).infinite_moment(1 + (which != "mean")):
        return None
    parts = [(means, "mean")] if which == "mean" else [(means, "var"), (variances, "mean")]
    found, chosen, tol = (
        Estimate(np.zeros(x.shape), 0.0, "exact"),
        chosen._replace(tol=None),
        chosen.tol,
    )
    with holding_warnings() as held, suppress(ComputationError):
        for part, own in parts:
            if isinstance(part, Constant):
                found += part.value * (own == "mean")
            elif (
                run := Simulation(part, chosen)
            ).is_only_stored and run.effective_rows >= FEW_ROWS:
                found += moment(run, own)
            else:
                return None
        found = found.within(*possible(False, which))
        found = found.square_root() if which == "std" else found
        if found.evaluations and not (held or np.any(found.error > (tol or math.inf))):
            return found
    return None


@ignoring_underflow
def _widen_trace(run: Simulation, errors: Array, counts: Array) -> None:
    """Allows for the order of stored draws, in the errors after these numbers of draws."""
    factor, failures = moment_inflation(run, "mean")
    last = run.moments().estimates("mean", run.x.kind is Kind.EVENT, factor)[1]
    if run.resamples:  # the tables' own part of the variance does not fall with the picks
        np.hypot(errors, (last * np.sqrt(1 - 1 / factor))[:, np.newaxis], out=errors)
    else:  # the start of a chain does not show its spread, so the whole run's is used
        errors[:] = np.outer(last, np.sqrt(run.draws / counts))
    for failed in failures.values():
        errors[failed] = math.inf


def _running_mean(run: Simulation, counts: Array) -> Found:
    moments = Moments(run.x.size)
    moments.extend(run.map(partial(Moments, run.x.size, checkpoints=counts)))
    if moments.suspects() and not np.isfinite(moments.centres).all():
        raise ComputationError("some draws are infinite, so there is no running mean")
    found = moments.running_means(run.x.kind is Kind.EVENT)
    if not run.is_independent:
        _widen_trace(run, found[1], counts)
    return found, {}


def running_mean(run: Simulation, counts: Array) -> Estimate:
    """The mean after each of these rising numbers of draws, on the last axis."""
    return run.answer(_running_mean, counts, possible(run.x.kind is Kind.EVENT, "mean"))
