"""The kernels of the families as operations of the graph, with their partial derivatives."""

import numpy as np
from scipy import special

from .._kernels.distributions import densities, likelihoods, partials, tails
from .._kernels.special import functions
from .._typing import Numbers
from ..graph.operations import Function, Operation, define, smooth, zero
from ..graph.summand import call


def _compiled(function: np.ufunc, partial: np.ufunc, *places: int) -> None:
    """Defines a kernel by its partials in these operands; the others are data."""

    def by(place: int) -> Function:
        return lambda y, *operands: call(partial, *operands, float(place))

    smooth(function, *(by(place) if place in places else zero for place in range(function.nin)))


_compiled(densities.normal, partials.normal, 0, 1, 2)
_compiled(densities.lognormal, partials.lognormal, 0, 1, 2)
_compiled(densities.student_t, partials.student_t, 0, 1, 2, 3)
_compiled(densities.weibull, partials.weibull, 0, 1, 2)
_compiled(densities.gamma, partials.gamma, 0, 1, 2)
_compiled(densities.inverse_gamma, partials.inverse_gamma, 0, 1, 2)
_compiled(densities.log_gamma, partials.log_gamma, 0, 1)
_compiled(densities.beta, partials.beta, 0, 1, 2)
_compiled(densities.logit_beta, partials.logit_beta, 0, 1, 2)
_compiled(densities.beta_at_logit, partials.beta_at_logit, 0, 1, 2)
_compiled(densities.poisson, partials.poisson, 1)
_compiled(densities.binomial, partials.binomial, 2)
_compiled(densities.negative_binomial, partials.negative_binomial, 1, 2)
_compiled(densities.beta_binomial, partials.beta_binomial, 2, 3)
smooth(densities.exponential, lambda y, x, rate: -rate, lambda y, x, rate: 1 / rate - x)
define(
    Operation(
        densities.uniform, (zero, lambda y, x, a, b: 1 / (b - a), lambda y, x, a, b: 1 / (a - b))
    )
)

_compiled(likelihoods.binomial_logit, partials.binomial_logit, 0)
_compiled(likelihoods.binomial_logit_ratio, partials.binomial_logit, 0)
_compiled(likelihoods.normal_sample, partials.normal_sample, 0, 1)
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

_tail(
    tails.normal,
    densities.normal,
    lambda slope, *_: -slope,
    lambda slope, x, mean, sd, *_: _times((mean - x) / sd, slope),
)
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
