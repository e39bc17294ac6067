"""The Weibull distribution."""

import math
from typing import ClassVar

import numpy as np
from scipy import special

from .._inputs import POSITIVE
from .._kernels.distributions import densities, likelihoods
from .._kernels.random import samplers
from .._kernels.special.functions import lgamma
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.law import Law
from ..graph.summand import Summand, kernel
from .base import Distribution
from .family import HazardFamily, TailsOf
from .form import form_of
from .gamma import LogGamma
from .guards import has_log_link, log_of, log_quotient
from .sample import Sample

# Above this shape, the variance comes from a series, as its two log-gamma terms nearly cancel.
SERIES_FROM = 20.0
CONDENSE_FROM = 64  # fewer units are quicker one by one
LOG_LARGEST = 709.0


class WeibullLaw(HazardFamily):
    power: Numbers
    scale: Numbers

    sampler = samplers.weibull
    log_density = densities.weibull
    transformed_samplers: ClassVar = {np.log: samplers.log_weibull}
    bounds = (0.0, np.inf)

    def logpdf(self, x: Numbers) -> Numbers:
        if has_log_link(x, self.scale):
            of_log_hazard = kernel(likelihoods.poisson_log, self.log_hazard(x), 1.0)
            return of_log_hazard + (log_of(self.power) - np.log(x))
        return super().logpdf(x)

    def log_hazard(self, x: Numbers) -> Numbers:
        return self.power * log_quotient(np.maximum(x, 0.0), self.scale)

    def at_hazard(self, hazard: Numbers) -> Numbers:
        root = hazard ** np.divide(0.5, self.power)  # its square alone could leave the doubles
        return self.scale * root * root

    def mean(self) -> Numbers:
        return self.scale * special.gamma(1 + np.divide(1, self.power))

    def std(self) -> Numbers:
        t = np.divide(1, self.power)
        variation = np.sqrt(np.expm1(lgamma(1 + 2 * t) - 2 * lgamma(1 + t)))
        if np.any(self.power > SERIES_FROM):
            variation = np.where(self.power > SERIES_FROM, t * small_variation(t), variation)
        return self.mean() * variation

    def mode(self) -> Numbers:
        return self.at_hazard(np.maximum(1 - 1 / self.power, 0.0))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        standard = algebra.power(True, algebra.standard_gamma(of(1.0)), of(1 / self.power))
        return algebra.multiply(True, of(self.scale), standard)

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(1.0), (Affine(1 / self.power), Curve.EXP, Affine(self.scale))

    def pooled(self, sample: Sample) -> list[Summand] | None:
        return self._condensed(sample, failed=True)

    def pooled_survival(self, sample: Sample) -> list[Summand] | None:
        return self._condensed(sample, failed=False)

    def _condensed(self, ages: Sample, failed: bool) -> list[Summand] | None:
        """The log likelihood of many units that all failed at these ages, or are all running.

        There are no sufficient statistics. But a unit's cumulative hazard is the oldest one's times
        exp(-shape * lag), where the lag is the log of the ratio of their ages, and a sum of such
        terms condenses to a few Chebyshev nodes for every shape at once.
        """
        if len(ages.values) < CONDENSE_FROM:
            return None
        shape, oldest = self.power, float(ages.values.max())
        lags = likelihoods.log_ratio(oldest, ages.values)
        nodes, weights = likelihoods.condensed(lags, ages.counts)
        log_oldest = kernel(likelihoods.log_quotient, oldest, self.scale, log_of(self.scale))
        log_hazard, ties = kernel(np.multiply, shape, log_oldest), ages.total(lags == 0)
        # A failure's log density is log(shape H / age) - H for the cumulative hazard H.
        top = kernel(likelihoods.poisson_log, log_hazard, failed * ages.size / ties)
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


def small_variation(t: Numbers) -> Numbers:
    """The standard deviation over the mean at the shape 1 / t, divided by t."""
    order = np.arange(2.0, 20.0)
    series = np.polyval(((-1) ** order * special.zeta(order) * (2**order - 2) / order)[::-1], t)
    return np.sqrt(series * special.exprel(series * t * t))


class Weibull(Distribution):
    """The Weibull distribution, which outlasts x with probability exp(-(x / scale)**shape).

    Examples
    --------
    >>> round(Weibull(2, scale=10).logsf(30), 9)
    -9.0
    """

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(form_of(WeibullLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)
