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
from .counts import PLAIN_UP_TO

HALF_LOG_2PI = math.log(math.tau) / 2
NARROWEST = 1e-307  # a narrower width has no reciprocal among the doubles
SMALL_COUNT = Domain(0, PLAIN_UP_TO, "a count whose plain formula keeps its digits", whole=True)
# Takes a kernel's operands. It gives None where the formula does not apply, and otherwise any
# further operands, which it works out from the data.
Prepare: TypeAlias = Callable[..., tuple[Numbers, ...] | None]

smooth(log1p_square, lambda y, x: 2 * (x / (1 + x * x)))


def _normal(x: Numbers, mean: Numbers, sd: Numbers) -> Numbers:
    return (-HALF_LOG_2PI - np.log(sd)) - 0.5 * np.square((x - mean) / sd)


def _normal_sample(mean: Numbers, sd: Numbers, centre: Numbers, spread: Numbers) -> Numbers:
    return _normal(centre, mean, sd) - 0.5 * np.square(spread / sd)


def _half_normal(x: Numbers, scale: Numbers) -> Numbers:
    return _normal(x, 0.0, scale) + np.where(x >= 0, math.log(2), -np.inf)


def _double_exponential(x: Numbers, loc: Numbers, scale: Numbers) -> Numbers:
    return (-math.log(2) - np.log(scale)) - np.abs(x - loc) / scale


def _lognormal(x: Numbers, mean: Numbers, sd: Numbers, log_x: Numbers) -> Numbers:
    return _normal(log_x, mean, sd) - log_x


def _logs_of_data(x: Value, *_: Value) -> tuple[Numbers] | None:
    return (np.log(x.numbers),) if x.numbers is not None and POSITIVE.holds(x.numbers) else None


def _student_t(x: Numbers, df: Numbers, loc: Numbers, scale: Numbers) -> Numbers:
    width = scale * np.sqrt(df)
    peak = np.where(width < NARROWEST, -np.inf, densities.student_t(0.0, df, 0.0, 1.0))
    logs = log1p_square((x - loc) / np.maximum(width, NARROWEST))
    return (peak - np.log(scale)) - 0.5 * (df + 1) * logs


def _one_df_for_many(x: Value, df: Value, loc: Value, scale: Value) -> tuple[()] | None:
    return () if df.size == 1 < max(x.size, loc.size) and df.numbers != math.inf else None


def _weibull(
    x: Numbers, shape: Numbers, scale: Numbers, oldest: Numbers, lags: Numbers, log_x: Numbers
) -> Numbers:
    log_hazard = shape * (likelihoods.log_ratio(oldest, scale) + lags)
    return (np.log(shape) - log_x) + _poisson_log(log_hazard, 1.0)


def _ages(x: Value, shape: Value, scale: Value) -> tuple[Numbers, ...] | None:
    """Ages are measured from the oldest, so that no row needs a logarithm or loses its digits."""
    if shape.size > 1 or scale.size > 1 or x.numbers is None or not (logs := _logs_of_data(x)):
        return None
    oldest = float(np.maximum.reduce(x.numbers, axis=None))
    return oldest, likelihoods.log_ratio(x.numbers, oldest), *logs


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
    densities.lognormal: (_lognormal, _logs_of_data),
    densities.poisson: (_poisson, _small_counts),
    densities.student_t: (_student_t, _one_df_for_many),
    densities.weibull: (_weibull, _ages),
    likelihoods.normal_sample: (_normal_sample, None),
    likelihoods.poisson_log: (_poisson_log, None),
}
