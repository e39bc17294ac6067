"""The kernels of the families as operations of the graph, with their partial derivatives."""

import numpy as np
from scipy import special

from .._inputs import MAX_COUNT
from .._kernels.distributions import densities, likelihoods, partials, tails
from .._kernels.special import functions
from .._typing import Numbers
from ..graph.expressions import call
from ..graph.operations import Function, Operation, define, smooth, zero


def _compiled(function: np.ufunc, partial: np.ufunc, *places: int) -> None:
    """Defines a kernel by its partials in these operands; the others are data."""

    def by(place: int) -> Function:
        return lambda y, *operands: call(partial, *operands, float(place))

    smooth(function, *(by(place) if place in places else zero for place in range(function.nin)))


# A log density has the partials of its own name. This many of its first operands are counts.
_COUNTS = {"poisson": 1, "binomial": 2, "negative_binomial": 1, "beta_binomial": 2}
for _name, _density in vars(densities).items():
    if isinstance(_density, np.ufunc) and hasattr(partials, _name):
        _compiled(_density, getattr(partials, _name), *range(_COUNTS.get(_name, 0), _density.nin))

smooth(densities.half_normal)  # the tape differentiates the formulas of these two
smooth(densities.double_exponential)
smooth(
    densities.half_cauchy,
    lambda y, x, scale: partials.student_t(x, 1.0, 0.0, scale, 0.0),
    lambda y, x, scale: partials.student_t(x, 1.0, 0.0, scale, 3.0),
)
smooth(
    densities.pareto,
    lambda y, x, a, scale: -(a + 1) / np.maximum(x, scale),
    lambda y, x, a, scale: 1 / a - likelihoods.log_ratio(np.maximum(x, scale), scale),
    lambda y, x, a, scale: a / scale,
)
smooth(densities.exponential, lambda y, x, rate: -rate, lambda y, x, rate: 1 / rate - x)
define(
    Operation(
        densities.uniform, (zero, lambda y, x, a, b: 1 / (b - a), lambda y, x, a, b: 1 / (a - b))
    )
)

_compiled(likelihoods.binomial_logit, partials.binomial_logit, 0)
_compiled(likelihoods.binomial_logit_ratio, partials.binomial_logit, 0)
_compiled(likelihoods.log1p_over, partials.log1p_over, 0, 1)
_compiled(likelihoods.gamma_sample, partials.gamma_sample, 0, 1)
_compiled(likelihoods.log_between, partials.log_between, 0, 1, 2, 3)
smooth(likelihoods.poisson_log, lambda y, u, count: count - np.exp(u), zero)
smooth(likelihoods.poisson_log_ratio, lambda y, u, count: count - np.exp(u), zero)
smooth(likelihoods.log_hazard_cdf, lambda y, u: partials.tail_slope(u - np.exp(u), y, 0.0, 1.0))
smooth(likelihoods.log_ratio, lambda y, a, b: 1 / a, lambda y, a, b: -1 / b)
smooth(likelihoods.log_quotient, lambda y, x, *_: 1 / x, zero, lambda *_: -1.0)
smooth(likelihoods.clipped_product, lambda y, a, b: b, lambda y, a, b: a)
smooth(likelihoods.guard, lambda y, x, *_: 1.0 * (y == x), zero, zero)
smooth(functions.lgamma, lambda y, x: special.digamma(x))
smooth(
    functions.log_rising_factorial,
    lambda y, x, n: special.digamma(x + n) - special.digamma(x),
    lambda y, x, n: special.digamma(x + n),
)


def _tail(tail: np.ufunc, density: np.ufunc, *by_parameters: Function) -> None:
    """Defines a tail. Each of `by_parameters` takes (its slope in x, x, *parameters, *flags).

    The flags are the tail's value, `upper` and `log`.
    """

    def by_x(y: Numbers, *operands: Numbers) -> Numbers:
        return partials.tail_slope(density(*operands[:-2]), y, *operands[-2:])

    def by(rule: Function) -> Function:
        return lambda y, *operands: rule(by_x(y, *operands), *operands[:-2], y, *operands[-2:])

    smooth(tail, by_x, *map(by, by_parameters), zero, zero)


_times = likelihoods.clipped_product  # 0 where the slope is, even at an infinite x
_by_location_and_scale = (
    lambda slope, *_: -slope,
    lambda slope, x, loc, scale, *_: _times((loc - x) / scale, slope),
)

_tail(tails.normal, densities.normal, *_by_location_and_scale)
_tail(tails.double_exponential, densities.double_exponential, *_by_location_and_scale)
_tail(tails.half_normal, densities.half_normal, lambda slope, x, s, *_: _times(-x / s, slope))
_tail(tails.half_cauchy, densities.half_cauchy, lambda slope, x, s, *_: _times(-x / s, slope))
_tail(
    tails.student_t,
    densities.student_t,
    lambda slope, x, df, loc, scale, *flags: (
        partials.student_t_tail((x - loc) / scale, df, *flags) + _times((loc - x) / (2 * df), slope)
    ),
    lambda slope, *_: -slope,
    lambda slope, x, df, loc, scale, *_: _times((loc - x) / scale, slope),
)
_tail(
    tails.gamma,
    densities.gamma,
    lambda _, x, a, rate, *flags: partials.log_gamma_tail(np.log(x * rate), a, *flags),
    lambda slope, x, a, rate, *_: _times(x / rate, slope),
)
_tail(tails.log_gamma, densities.log_gamma, lambda _, *rest: partials.log_gamma_tail(*rest))
_tail(
    tails.beta,
    densities.beta,
    lambda _, x, *rest: partials.logit_beta_tail(special.logit(x), *rest, 1.0),
    lambda _, x, *rest: partials.logit_beta_tail(special.logit(x), *rest, 2.0),
)
_tail(
    tails.logit_beta,
    densities.logit_beta,
    lambda _, *rest: partials.logit_beta_tail(*rest, 1.0),
    lambda _, *rest: partials.logit_beta_tail(*rest, 2.0),
)


def _count_tail(tail: np.ufunc, log_slope: Function, *others: Function) -> None:
    """Defines the tail of a count by the log of the rate at which its cdf falls with the mean.

    That is a function of (k, *parameters). Any `others` are the partials in later parameters.
    """

    def by_mean(y: Numbers, x: Numbers, *rest: Numbers) -> Numbers:
        return -partials.tail_slope(log_slope(np.floor(x), *rest[:-2]), y, *rest[-2:])

    smooth(tail, *[zero] * (tail.nin - 3 - len(others)), by_mean, *others, zero, zero)


def _by_shape(y: Numbers, x: Numbers, mean: Numbers, r: Numbers, *flags: Numbers) -> Numbers:
    """A negative binomial's cdf at k is that of LogitBeta(r, k + 1) at log(r / mean)."""
    logit, following = np.log(r / mean), np.clip(np.floor(x) + 1, 1.0, MAX_COUNT)
    by_logit = partials.tail_slope(densities.logit_beta(logit, r, following), y, *flags)
    slope = partials.logit_beta_tail(logit, r, following, y, *flags, 1.0) + by_logit / r
    return np.where((x >= 0) & (x < np.inf), slope, 0.0)


_count_tail(tails.poisson, densities.poisson)
_count_tail(tails.binomial, lambda k, n, p: np.log(n) + densities.binomial(k, n - 1, p))
_count_tail(
    tails.negative_binomial,
    lambda k, mean, r: densities.negative_binomial(k, mean, r) + np.log((r + k) / (r + mean)),
    _by_shape,
)
