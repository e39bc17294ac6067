"""Means, variances and probabilities, streamed through small accumulators."""

import math
from functools import partial

import numpy as np

from ..._kernels.statistics.reductions import Moments
from ..._typing import Array
from ...errors import ComputationError, ignoring_underflow
from ...estimate import ANYTHING, Estimate
from ...graph import Kind
from .inflation import moment_inflation, plain_moment
from .review import Review, needs_review
from .simulation import MOST_GROWTH, Found, Simulation

MOST_PLAIN_VALUES = 2**25  # of a run that is extended to meet rare values


def possible(is_event: bool, which: str) -> tuple[float, float]:
    """The range of a "mean", "var" or "std"."""
    return (0.0, 1.0) if is_event else ANYTHING if which == "mean" else (0.0, math.inf)


def _moment(run: Simulation, which: str) -> Found:
    moments, is_event = run.moments(), run.x.kind is Kind.EVENT
    factor, failures = moment_inflation(run, which)
    found = moments.estimates(which, is_event, factor)
    if is_event or not needs_review(run, which):
        return found, failures
    with np.errstate(all="ignore"):
        review = Review(run, which, found, factor)
        is_vague = review.correct()
    is_free = run.settings.method == "auto" and not run.is_stored and run.draws == run.first_draws
    if is_vague and is_free:  # more draws would meet the rare values
        most = MOST_PLAIN_VALUES // sum(node.size for node in run.plan.nodes)
        if most > run.draws:
            run.draws = min(MOST_GROWTH * run.draws, most)
            return _moment(run, which)
    return found, review.failures | failures


def moment(run: Simulation, which: str) -> Estimate:
    """The "mean", "var" or "std" of each entry."""
    return run.answer(_moment, which, possible(run.x.kind is Kind.EVENT, which))


@ignoring_underflow
def _widen_trace(run: Simulation, errors: Array, counts: Array) -> None:
    """Allows for the order of stored draws, in the errors after these numbers of draws."""
    (_, last), failures = plain_moment(run, "mean")
    if run.resamples:  # the tables' own part of the variance does not fall with the picks
        own = last**2 - run.moments().estimates("mean", run.x.kind is Kind.EVENT)[1] ** 2
        np.hypot(errors, np.sqrt(np.maximum(own, 0.0))[:, np.newaxis], out=errors)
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
