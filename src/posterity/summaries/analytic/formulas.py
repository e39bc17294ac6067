"""Closed forms for the moments of monotone maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import Numbers
from ...graph.bijectors import Affine, Curve, every, split_affine
from ...graph.law import Law, Measured
from .mapped import Blend, parts

# A variance is a difference of logs, which must be this large beside them to keep eleven digits.
CLEAR_OF_ROUNDING = 1e-4


class Moments(NamedTuple):
    """An infinite error marks no convergence; a NaN value, a moment that does not exist.

    `sd` means nothing unless the second order was asked for.
    """

    mean: Numbers
    sd: Numbers
    mean_error: Numbers = 0.0
    sd_error: Numbers = 0.0
    evaluations: int = 0


def sd_error_from(sd: Numbers, variance_error: Numbers) -> Numbers:
    """The error of a standard deviation, from that of its square. It holds near 0 too."""
    return np.fmin(variance_error / sd, np.sqrt(variance_error))


def affine_moment(law: Law, which: str) -> Measured | None:
    """The law's own formula, through a change of scale and origin."""
    base, chain = parts(law)
    curves, (scale, shift) = split_affine(chain)
    value = None if curves or isinstance(base, Blend) else getattr(base, which)()
    if value is None:
        return None
    error = base.moment_error(1 if which == "mean" else 2)
    if which == "mean":
        return Measured(value * scale + shift, error * np.abs(scale), base.evaluations)
    if which == "var":
        return Measured(value * scale * scale, error * scale * scale, base.evaluations)
    error = error if every(error == 0) else sd_error_from(value, error)
    return Measured(value * np.abs(scale), error * np.abs(scale), base.evaluations)


def _power_moments(law: Law, order: int) -> Moments | None:
    """From the moment generating function of the log. Cancellation makes `sd_error` infinite."""
    base, chain = parts(law)
    chain, outer = split_affine(chain)
    if not chain or chain[-1] is not Curve.EXP:
        return None
    inner, (p, log_scale) = split_affine(chain[:-1])
    terms = base.log_mgf_terms(inner)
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


def mixed(weights: Sequence[Numbers], pieces: Sequence[Moments]) -> Moments:
    """Those of a mixture. A piece without weight does not count, even if its own are infinite."""

    def average(values: Sequence[Numbers]) -> Numbers:
        return sum(np.where(w, w * each, 0.0) for w, each in zip(weights, values, strict=True))

    means, sds, mean_errors, sd_errors, evaluations = zip(*pieces, strict=True)
    mean = average(means)
    variance = average([sd**2 + (own - mean) ** 2 for own, sd in zip(means, sds, strict=True)])
    sd = np.where(np.isinf(mean), np.inf, np.sqrt(variance))
    mean_error = average(mean_errors)
    change = average(
        [
            error * (2 * own_sd + error) + 2 * np.abs(own - mean) * own_error
            for own, own_sd, own_error, error, _ in pieces
        ]
    )
    sd_error = np.where(np.isfinite(sd), sd_error_from(sd, change), average(sd_errors))
    return Moments(mean, sd, mean_error, sd_error, sum(evaluations))


def closed_moments(law: Law, order: int = 2) -> Moments | None:
    """For `order` 1, the standard deviation may be left out."""
    if isinstance(law, Blend):
        pieces = [each for component in law.components if (each := closed_moments(component))]
        return mixed(law.weights, pieces) if len(pieces) == len(law.components) else None
    mean, sd = affine_moment(law, "mean"), affine_moment(law, "std")
    if mean is None or sd is None:
        return _power_moments(law, order)
    return Moments(mean.value, sd.value, mean.error, sd.error, mean.evaluations)
