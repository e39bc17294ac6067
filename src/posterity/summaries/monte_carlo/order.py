"""Quantiles, shortest intervals and highest-density regions of draws."""

import math

import numpy as np
from scipy import special

from ..._inputs import FINITE
from ..._kernels.statistics.order import Rows
from ..._typing import Floats
from ...errors import ComputationError, ignoring_underflow
from .inflation import inflation, terms_of
from .simulation import Failures, Found, Simulation

DECILES = np.arange(1, 10) / 10


@ignoring_underflow
def _tail_inflation(run: Simulation, rows: Rows, cuts: Floats) -> tuple[Floats, Failures]:
    """That of the share of draws below each of the `cuts` (entries, any number), and the median.

    The median comes last. It shows a chain that is too short, which a far tail may not.
    """
    cuts = np.concatenate([cuts, rows.quantiles([0.5], True)[0]], axis=1)
    # No draws lie above the highest value, so there the cut moves just below it.
    is_highest = cuts >= run.kept.max(axis=1, keepdims=True)
    return inflation(run, terms_of(np.where(is_highest, np.nextafter(cuts, -np.inf), cuts)))


@ignoring_underflow
def _with_shifts(factor: Floats, levels: Floats) -> Floats:
    """Each level's inflation, raised to what slow shifts that inflate the median's would give.

    The few draws in a tail show such shifts poorly. Their effect is taken as on a normal.
    """
    share = np.exp(-(special.ndtri(levels) ** 2)) / (4 * levels * (1 - levels))
    excess = factor[:, -1:] - 1
    return np.maximum(factor[:, :-1], np.where(excess > 0, 1 + share * excess, 0.0))


def quantiles(run: Simulation, levels: Floats) -> Found:
    rows = run.rows()
    found = rows.quantiles(levels, run.discrete)
    if run.is_independent:
        return found, {}
    factor, failures = _tail_inflation(run, rows, found[0])
    return rows.quantiles(levels, run.discrete, _with_shifts(factor, levels)), failures


def shortest_interval(run: Simulation, prob: float) -> Found:
    rows = run.rows()
    found = rows.shortest(prob, run.discrete)
    if run.is_independent:
        return found, {}
    factor, failures = _tail_inflation(run, rows, found[0])
    return rows.shortest(prob, run.discrete, factor.max(axis=1)), failures


def densest_region(run: Simulation, prob: float) -> Found:
    rows, factor, is_sorted = run.rows(), 1.0, False
    if not FINITE.holds(run.kept):
        raise ComputationError("some draws are infinite, so they have no density; use po.interval")
    failures: Failures = {}
    if not run.is_independent:
        factors, failures = _tail_inflation(run, rows, rows.quantiles(DECILES, run.discrete)[0])
        is_sorted = any(table.is_sorted for table in run.plan.tables)
        factor = 1.0 if is_sorted else max(float(factors.max()), 1.0)
    found = rows.region(prob, run.discrete, factor)
    if is_sorted:  # such draws still show the region, though not its error
        found[1] = math.inf
    return found[:, np.newaxis], failures
