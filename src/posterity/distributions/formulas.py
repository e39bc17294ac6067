"""Log density kernels as formulas, for a model's tape to fold.

A kernel does all its work for each row. From its formula the tape works out once what the rows
share, reduces sums of squares and of linear terms, and takes the gradient. It may regroup the terms
and the factors, it takes every divisor for a scale, and its products are 0 if either factor is.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._inputs import POSITIVE, Domain
from .._kernels.distributions import densities, likelihoods
from .._kernels.special.functions import lgamma
from .._kernels.tape.code import Value, log1p_square
from .._typing import Numbers
from ..graph.operations import Function, smooth

HALF_LOG_2PI = math.log(math.tau) / 2
NARROWEST = 1e-307  # a narrower width has no reciprocal among the doubles
PLAIN_UP_TO = 1000  # up to this count, the textbook log masses round by less than 1e-12
SMALL_COUNT = Domain(0, PLAIN_UP_TO, "a count whose plain formula keeps its digits", whole=True)
SMALL_SHAPE = 50  # up to which the textbook gamma density rounds by under 1e-13
# Takes a kernel's operands. It gives None where the formula does not apply, and otherwise any
# further operands, which it works out from the data.
Prepare: TypeAlias = Callable[..., tuple[Numbers, ...] | None]

smooth(log1p_square, lambda y, x: 2 * (x / (1 + x * x)))


def _normal(x: Numbers, mean: Numbers, sd: Numbers) -> Numbers:
    return (-HALF_LOG_2PI - np.log(sd)) - 0.5 * np.square((x - mean) / sd)


def normal_sample(mean: Numbers, sd: Numbers, centre: Numbers, spread: Numbers) -> Numbers:
    """The average log density of a sample with this mean and rms deviation. It has no kernel."""
    return _normal(centre, mean, sd) - 0.5 * np.square(spread / sd)


def _half_normal(x: Numbers, scale: Numbers) -> Numbers:
    return _normal(x, 0.0, scale) + np.where(x >= 0, math.log(2), -np.inf)


def _double_exponential(x: Numbers, loc: Numbers, scale: Numbers) -> Numbers:
    return (-math.log(2) - np.log(scale)) - np.abs(x - loc) / scale


def _lognormal(x: Numbers, mean: Numbers, sd: Numbers) -> Numbers:
    log_x = np.log(x)
    return _normal(log_x, mean, sd) - log_x


def _is_positive(x: Value, *_: Value) -> tuple[()] | None:
    known = x.log is not None or (x.numbers is not None and POSITIVE.holds(x.numbers))
    return () if known else None


def _gamma(x: Numbers, shape: Numbers, rate: Numbers, log_gamma: Numbers) -> Numbers:
    return (shape * np.log(rate) - log_gamma) + ((shape - 1) * np.log(x) - rate * x)


def _small_shape(x: Value, shape: Value, rate: Value) -> tuple[Numbers] | None:
    applies = x.log is not None and shape.size == 1 and (shape.numbers or math.inf) <= SMALL_SHAPE
    return (lgamma(shape.numbers),) if applies else None


def _student_t(x: Numbers, df: Numbers, loc: Numbers, scale: Numbers) -> Numbers:
    width = scale * np.sqrt(df)
    peak = np.where(width < NARROWEST, -np.inf, densities.student_t(0.0, df, 0.0, 1.0))
    logs = log1p_square((x - loc) / np.maximum(width, NARROWEST))
    return (peak - np.log(scale)) - 0.5 * (df + 1) * logs


def _one_df_for_many(x: Value, df: Value, loc: Value, scale: Value) -> tuple[()] | None:
    return () if df.size == 1 < max(x.size, loc.size) and df.numbers != math.inf else None


def _weibull(x: Numbers, shape: Numbers, scale: Numbers, oldest: Numbers) -> Numbers:
    """Ages are measured from the oldest, so that no row needs a logarithm or loses its digits."""
    log_hazard = shape * (likelihoods.log_ratio(oldest, scale) + likelihoods.log_ratio(x, oldest))
    return (np.log(shape) - np.log(x)) + _poisson_log(log_hazard, 1.0)


def _oldest(x: Value, shape: Value, scale: Value) -> tuple[float] | None:
    if shape.size > 1 or scale.size > 1 or x.numbers is None or not POSITIVE.holds(x.numbers):
        return None
    return (float(np.maximum.reduce(x.numbers, axis=None)),)


def _poisson_log(log_rate: Numbers, count: Numbers) -> Numbers:
    return count * log_rate - np.exp(log_rate)


def _poisson(count: Numbers, rate: Numbers, log_factorial: Numbers) -> Numbers:
    return (count * np.log(rate) - rate) - log_factorial


def _small_counts(count: Value, rate: Value) -> tuple[Numbers] | None:
    if count.size > 1 and count.numbers is not None and SMALL_COUNT.holds(count.numbers):
        return (lgamma(count.numbers + 1),)
    return None


FORMULAS: dict[Function, tuple[Function, Prepare | None]] = {
    densities.normal: (_normal, None),
    densities.half_normal: (_half_normal, None),
    densities.double_exponential: (_double_exponential, None),
    densities.lognormal: (_lognormal, _is_positive),
    densities.gamma: (_gamma, _small_shape),
    densities.poisson: (_poisson, _small_counts),
    densities.student_t: (_student_t, _one_df_for_many),
    densities.weibull: (_weibull, _oldest),
    normal_sample: (normal_sample, None),
    likelihoods.poisson_log: (_poisson_log, None),
}
