"""Sufficient statistics, for observations that share their parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from .._inputs import LARGEST
from .._kernels import densities, likelihoods
from .._typing import Floats, Numbers
from ..distributions.beta import BetaLaw
from ..distributions.binomial import BinomialLaw
from ..distributions.exponential import ExponentialLaw
from ..distributions.family import ScalarFamily
from ..distributions.gamma import GammaLaw
from ..distributions.inverse_gamma import InverseGammaLaw
from ..distributions.lognormal import LogNormalLaw
from ..distributions.normal import NormalLaw
from ..distributions.poisson import PoissonLaw
from ..distributions.weibull import WeibullLaw
from ..variables import Variable
from ..variables.plan import BLOCK_VALUES
from .terms import Summand, argument_of, kernel

TALLY_FROM = 64  # fewer values are not worth counting


class Sample:
    """Flat `values`, each seen `counts` times (once, if that is None)."""

    def __init__(self, values: Floats, counts: Floats | None) -> None:
        self.values, self.counts = values, counts
        self.size = float(len(values) if counts is None else counts.sum())

    @property
    def weights(self) -> Numbers:
        return 1.0 if self.counts is None else self.counts

    @property
    def mean(self) -> float:
        return self.total(self.values) / self.size

    def logs(self) -> Sample:
        return Sample(np.log(self.values), self.counts)

    def total(self, values: Any) -> float:
        """The sum over the sample of one number, or of one for each value."""
        if isinstance(values, float):
            return values * self.size
        return float((values if self.counts is None else values * self.counts).sum())

    def average(self, function: Callable[[Floats], Floats]) -> float:
        """The mean of `function(values)`, in pieces that stay in the cache."""
        if self.counts is not None or len(self.values) <= BLOCK_VALUES:
            return self.total(function(self.values)) / self.size
        starts = range(0, len(self.values), BLOCK_VALUES)
        parts = (function(self.values[first : first + BLOCK_VALUES]).sum() for first in starts)
        return math.fsum(parts) / self.size

    def gamma_statistics(self) -> tuple[float, float]:
        """The mean, and the log of its ratio to the geometric mean."""
        shares = None if self.counts is None else self.counts / self.size
        return likelihoods.gamma_statistics(self.values, shares)

    def distinct(self, whole: bool) -> Sample:
        if self.counts is not None or len(self.values) < TALLY_FROM:
            return self
        if whole and self.values.max() < len(self.values):
            counts = np.bincount(self.values.astype(np.intp))
            return Sample(np.flatnonzero(counts).astype(float), counts[counts > 0].astype(float))
        values, counts = np.unique(self.values, return_counts=True)
        return Sample(values, counts.astype(float))


def _normal(mean: Any, sd: Any, sample: Sample, offset: float = 0.0) -> Summand:
    centre = sample.mean
    # Squares are taken in the unit of some deviation, so that they stay in range.
    unit = float(np.abs(sample.values[:TALLY_FROM] - centre).max()) or abs(centre) or 1.0
    spread = unit * math.sqrt(sample.average(lambda y: np.square((y - centre) / unit)))
    return Summand(kernel(likelihoods.normal_sample, mean, sd, centre, spread), sample.size, offset)


def _gamma(shape: Any, rate: Any, sample: Sample, power: int) -> Summand:
    """For data that are this `power`, 1 or -1, of a sample from the gamma distribution."""
    mean, spread = sample.gamma_statistics()
    expression = kernel(likelihoods.gamma_sample, shape, rate, mean, spread)
    return Summand(expression, sample.size, power * sample.size * (spread - math.log(mean)))


def _beta(a: Any, b: Any, sample: Sample) -> Summand:
    """The log density at the mean, less what the spreads of x and of 1 - x take from it."""
    rest = Sample(1 - sample.values, sample.counts)
    if sample.mean > 0.5:  # the smaller of the two means has the digits
        a, b, sample, rest = b, a, rest, sample
    mean, spread = sample.gamma_statistics()
    gaps = (mean - sample.values) / (1 - mean)
    logs = np.where(gaps > -0.5, np.log1p(gaps.clip(-0.5)), np.log(rest.values / (1 - mean)))
    rest_spread = sample.total(gaps - logs) / sample.size
    at_mean = kernel(BetaLaw.log_density, mean, a, b)
    return Summand(at_mean - (a - 1) * spread - (b - 1) * rest_spread, sample.size)


def _weibull(shape: Any, scale: Any, sample: Sample) -> Summand:
    """It has no sufficient statistics, but the logs are taken once, about a typical value."""
    typical = float(sample.values[len(sample.values) // 2])
    logs = likelihoods.log_ratio(sample.values, typical)
    gaps = kernel(np.subtract, logs, kernel(likelihoods.log_ratio, scale, typical))
    # In terms of the cumulative hazard H, the density of log x is shape H exp(-H).
    expression = kernel(likelihoods.few_events, kernel(np.multiply, shape, gaps), 1.0)
    offset = -sample.total(logs) - sample.size * math.log(typical)
    return Summand(expression + np.log(shape), sample.weights, offset)


def pooled(law: ScalarFamily, sample: Sample) -> Summand:
    """The log likelihood of a sample from a law whose parameters are all scalars."""
    if isinstance(law, NormalLaw):
        return _normal(law.loc, law.sd, sample)
    if isinstance(law, LogNormalLaw):
        logs = sample.logs()
        return _normal(law.mean_log, law.sd_log, logs, -logs.total(logs.values))
    if isinstance(law, GammaLaw):
        return _gamma(law.a, law.rate, sample, 1)
    if isinstance(law, InverseGammaLaw) and sample.values.min() > 1 / LARGEST:
        return _gamma(law.a, law.scale, Sample(1 / sample.values, sample.counts), -1)
    if isinstance(law, BetaLaw):
        return _beta(law.a, law.b, sample)
    if isinstance(law, ExponentialLaw):
        return Summand(kernel(law.log_density, sample.mean, law.rate), sample.size)
    sample = sample.distinct(law.discrete)
    if isinstance(law, WeibullLaw):
        return _weibull(law.power, law.scale, sample)
    return Summand(kernel(law.log_density, sample.values, *law.parameters), sample.weights)


def pooled_binomial(trials: Numbers, p: Variable, sample: Sample) -> Summand:
    """The log likelihood of successes that share `p`; `trials` is flat, like them."""
    if isinstance(trials, float):
        sample = sample.distinct(whole=True)
    successes, failures = sample.total(sample.values), sample.total(trials - sample.values)
    total = successes + failures
    # The rarer outcome's proportion has the digits.
    rarer = sample.values if successes <= failures else trials - sample.values
    fewer = min(successes, failures)
    share = fewer / max(total, 1)
    peak = sample.total(densities.binomial(rarer, trials, share))
    if (logit := argument_of(special.expit, p)) is not None:
        return Summand(kernel(likelihoods.logit_binomial, logit, successes, failures), 1.0, peak)
    own_peak = densities.binomial(fewer, total, share)
    return Summand(kernel(BinomialLaw.log_density, successes, total, p), 1.0, peak - own_peak)


def pooled_poisson(exposure: Numbers, rate: Variable, sample: Sample) -> Summand:
    """The log likelihood of counts whose means are `exposure` (flat, like them) times `rate`."""
    if isinstance(exposure, float):
        sample = sample.distinct(whole=True)
    events, total = sample.total(sample.values), sample.total(exposure)
    peak = sample.total(densities.poisson(sample.values, events * (exposure / (total or 1.0))))
    if events and total < 1:  # the product could underflow
        log_mean = kernel(np.add, kernel(np.log, rate), math.log(total))
        return Summand(kernel(likelihoods.log_poisson, log_mean, events), 1.0, peak)
    expression = kernel(PoissonLaw.log_density, events, kernel(np.multiply, total, rate))
    return Summand(expression, 1.0, peak - densities.poisson(events, events))
