"""Weibull lifetimes, at a cost that does not grow with their number.

They have no sufficient statistics. But a unit's cumulative hazard is the oldest one's times
exp(-shape * lag), where the lag is the log of the ratio of their ages, and a sum of such terms
condenses to a few nodes for every shape at once.
"""

import math
from typing import Any

import numpy as np

from ..._kernels.distributions import likelihoods
from ...graph.summand import Summand, kernel
from .sample import Sample

LEAST_UNITS = 64  # fewer are quicker one by one
LOG_LARGEST = 709.0


def pooled_weibull(shape: Any, scale: Any, ages: Sample, failed: bool) -> list[Summand]:
    """The log likelihood of units that all failed at these ages, or are all still running."""
    oldest = float(ages.values.max())
    lags = likelihoods.log_ratio(oldest, ages.values)
    nodes, weights = likelihoods.condensed(lags, ages.counts)
    log_hazard = kernel(np.multiply, shape, kernel(likelihoods.log_ratio, oldest, scale))
    ties = ages.total(lags == 0)
    # A failure's log density is log(shape H / age) - H for the cumulative hazard H.
    top = kernel(likelihoods.few_events, log_hazard, failed * ages.size / ties)
    summands = [Summand(top, ties)]
    if failed:
        lag = ages.total(lags) / ages.size
        offset = ages.size * (lag - math.log(oldest))
        summands.append(Summand(kernel(np.log, shape) - lag * shape, ages.size, offset))
    if len(nodes):
        # The nodes' terms must stay finite, since their weights differ in sign.
        capped = kernel(np.minimum, log_hazard, LOG_LARGEST - math.log1p(np.abs(weights).sum()))
        hazards = kernel(np.exp, capped - kernel(np.multiply, shape, nodes))
        summands.append(Summand(hazards, -weights))
    return summands
