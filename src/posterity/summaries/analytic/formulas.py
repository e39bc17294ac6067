"""Closed forms for the moments of simple maps."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._kernels.special.functions import log_rising_factorial
from ...distributions.cores import STANDARD_NORMAL, LogGamma, LogitBeta
from ...distributions.student_t import StudentTLaw
from ...graph.bijectors import NEGATE, Affine, Chain, Curve, every, split_affine
from ...graph.law import Law, Measured, Values
from .grids import Moments
from .mapped import Blend, parts

# A variance is a difference of logs, which must be this large beside them to keep eleven digits.
CLEAR_OF_ROUNDING = 1e-4


def affine_moment(law: Law, which: str) -> Measured | None:
    """The law's own formula, through a change of scale and origin."""
    base, chain = parts(law)
    curves, (scale, shift) = split_affine(chain)
    value = None if curves or isinstance(base, Blend) else getattr(base, which)()
    if value is None:
        return None
    error = base.moment_error(1 if which == "mean" else 2)
    if which == "mean":
        return Measured(value * scale + shift, error * abs(scale), base.evaluations)
    if which == "var":
        return Measured(value * scale * scale, error * scale * scale, base.evaluations)
    error = error if every(error == 0) else np.fmin(error / value, np.sqrt(error))
    return Measured(value * abs(scale), error * abs(scale), base.evaluations)


def _log_gamma_ratio(a: Values, p: Values) -> Values:
    """lgamma(a + p) - lgamma(a), or inf where the integral that it stands for diverges."""
    size = log_rising_factorial(np.minimum(a, a + p), np.abs(p))
    return np.where(a + p > 0, np.sign(p) * size, np.inf)


def _cumulant_terms(core: Law, inner: Chain) -> Callable[[Values], list[Values]] | None:
    """Terms that add up to the log of the mean of exp(p inner(core)), as a function of p."""
    if isinstance(core, LogitBeta):
        a, b = core.a, core.b
        if not inner:
            return lambda p: [_log_gamma_ratio(a, p), _log_gamma_ratio(b, -p)]
        flipped, (sign, shift) = split_affine(inner[:-1])
        if (
            inner[-1] is not Curve.LOG_EXPIT
            or flipped
            or not every((abs(sign) == 1) & (shift == 0))
        ):
            return None
        own = np.where(sign == NEGATE.scale, b, a)
        return lambda p: [_log_gamma_ratio(own, p), -_log_gamma_ratio(a + b, p * (own + p > 0))]
    if inner:
        return None
    if isinstance(core, LogGamma):
        return lambda p: [_log_gamma_ratio(core.a, p)]
    if isinstance(core, StudentTLaw):
        return lambda p: [np.where(core.df == np.inf, p * p / 2, np.inf)]
    return (lambda p: [p * p / 2]) if core is STANDARD_NORMAL else None


def _power_moments(law: Law, order: int) -> Moments | None:
    """Of powers of gammas, betas and their kin. Rounding can leave `sd` with an infinite error."""
    core, chain = parts(law)
    chain, outer = split_affine(chain)
    if not chain or chain[-1] is not Curve.EXP:
        return None
    inner, (p, log_scale) = split_affine(chain[:-1])
    terms = _cumulant_terms(core, inner)
    if terms is None:
        return None
    once = terms(p)
    log_size = sum(once) + log_scale + np.log(np.abs(outer.scale))
    mean = Affine(np.sign(outer.scale), outer.shift)(np.exp(log_size))
    if order == 1:
        return Moments(mean, np.nan, 0.0, np.inf)
    twice = terms(2 * p)
    spread = np.where(np.isinf(log_size), np.inf, sum(twice) - 2 * sum(once))
    sd = np.exp(log_size + (spread + np.log(-np.expm1(-spread))) / 2)
    clear = spread >= CLEAR_OF_ROUNDING * (1 + sum(map(np.abs, twice)))
    return Moments(mean, sd, 0.0, np.where(clear, 0.0, np.inf))


def _mixed(law: Blend) -> Moments | None:
    pieces = [each for component in law.components if (each := closed_moments(component))]
    if len(pieces) < len(law.components):
        return None
    means, sds, mean_errors, sd_errors, _ = zip(*pieces, strict=True)
    mean = law.average(means)
    variance = law.average([sd**2 + (own - mean) ** 2 for own, sd in zip(means, sds, strict=True)])
    sd = np.where(np.isinf(mean), np.inf, np.sqrt(variance))
    return Moments(mean, sd, sum(mean_errors), sum(sd_errors) + sum(mean_errors))


def closed_moments(law: Law, order: int = 2) -> Moments | None:
    """For `order` 1, the standard deviation may be left out."""
    if isinstance(law, Blend):
        return _mixed(law)
    mean, sd = affine_moment(law, "mean"), affine_moment(law, "std")
    if mean is None or sd is None:
        return _power_moments(law, order)
    return Moments(mean.value, sd.value, mean.error, sd.error, mean.evaluations)
