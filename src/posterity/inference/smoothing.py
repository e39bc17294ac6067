"""Pareto-smoothed importance weights (Vehtari, Simpson, Gelman, Yao and Gabry, 2024)."""

import math

import numpy as np
from scipy import special

from .._kernels.statistics.pareto import fit_pareto
from .._typing import Floats

PRIOR_DRAWS = 10  # the weight of a prior that pulls k towards a half


def pareto_smooth(
    log_ratios: Floats, resolution: float = 0.0, least_k: float = -math.inf
) -> tuple[Floats, float]:
    """The ratios over the largest, with their tail smoothed, and that tail's shape k.

    A tail that spans less than `resolution` in the logs is no tail at all, and k is then 0. One
    whose k is below `least_k` is left as it is.
    """
    count = len(log_ratios)
    length = math.floor(min(count / 5, 3 * math.sqrt(count)))
    top = log_ratios.max()
    if top == -math.inf:
        return np.zeros(count), math.inf
    weights: Floats = log_ratios - top
    np.exp(weights, out=weights)
    cutoff = np.partition(weights, count - length - 1)[count - length - 1]
    tail = np.flatnonzero(weights > cutoff)
    if cutoff >= 1 - resolution or len(tail) < 5:
        return weights, 0.0 if cutoff > 0.5 else math.inf
    tail = tail[np.argsort(weights[tail])]
    with np.errstate(all="ignore"):
        shape, scale = fit_pareto(weights[tail] - cutoff)
        if not math.isfinite(shape):  # the excesses span more than doubles can
            return weights, math.inf
        k = (len(tail) * shape + PRIOR_DRAWS / 2) / (len(tail) + PRIOR_DRAWS)
        if k < least_k:
            return weights, k
        hazards = -np.log1p(-(np.arange(len(tail)) + 0.5) / len(tail))
        weights[tail] = np.minimum(cutoff + scale * hazards * special.exprel(k * hazards), 1.0)
    return weights, k
