"""The generalized Pareto fit, which tells how heavy a tail is."""

import math

import numpy as np

from ._typing import Floats


def fit_pareto(excesses: Floats) -> tuple[float, float]:
    """The shape k and the scale for sorted positive `excesses` (Zhang and Stephens, 2009)."""
    count = len(excesses)
    points = 30 + math.isqrt(count)
    quartile = excesses[max(int(count / 4 + 0.5) - 1, 0)]
    scaled = excesses / quartile
    # Candidates for -k / scale, at quantiles of the method's prior.
    theta = 1 / scaled[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    shapes = np.log1p(-theta[:, np.newaxis] * scaled).mean(axis=1)
    log_likelihood = count * (np.log(-theta / shapes) - shapes - 1)
    weights = np.exp(log_likelihood - log_likelihood.max())
    best = weights @ theta / weights.sum()
    shape = np.log1p(-best * scaled).mean()
    return float(shape), float(-shape / best * quartile)
