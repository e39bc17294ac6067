"""Sufficient statistics, for observations that share their parameters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from ..._inputs import LARGEST
from ..._kernels.distributions import densities, likelihoods
from ..._typing import Numbers
from ...graph import Variable
from ...graph.summand import Summand, argument_of, kernel
from ..beta import BetaLaw
from ..binomial import BinomialLaw
from ..exponential import ExponentialLaw
from ..family import ScalarFamily
from ..gamma import GammaLaw
from ..inverse_gamma import InverseGammaLaw
from ..lognormal import LogNormalLaw
from ..normal import NormalLaw
from ..poisson import PoissonLaw
from .sample import TALLY_FROM, Sample


@np.errstate(over="ignore")
def _spread(sample: Sample, centre: float) -> float:
    """The rms deviation. Squares are in the unit of some deviation, so that they stay in range."""
    for values in (sample.values[:TALLY_FROM], sample.values):  # the first few nearly always do
        if unit := float(np.abs(values - centre).max()):
            squares = sample.average(lambda y: np.square((y - centre) / unit))
            if squares < math.inf:
                return unit * math.sqrt(squares)
    return unit


def _normal(mean: Any, sd: Any, sample: Sample, offset: float = 0.0) -> Summand:
    centre = sample.mean
    spread = _spread(sample, centre)
    return Summand(kernel(likelihoods.normal_sample, mean, sd, centre, spread), sample.size, offset)


def _gamma_statistics(sample: Sample) -> tuple[float, float]:
    shares = None if sample.counts is None else sample.counts / sample.size
    return likelihoods.gamma_statistics(sample.values, shares)


def _gamma(shape: Any, rate: Any, sample: Sample, power: int) -> Summand:
    """For data that are this `power`, 1 or -1, of a sample from the gamma distribution."""
    mean, spread = _gamma_statistics(sample)
    expression = kernel(likelihoods.gamma_sample, shape, rate, mean, spread)
    return Summand(expression, sample.size, power * sample.size * (spread - math.log(mean)))


def _beta(a: Any, b: Any, sample: Sample) -> Summand:
    """The log density at the mean, less what the spreads of x and of 1 - x take from it."""
    rest = Sample(1 - sample.values, sample.counts)
    if sample.mean > 0.5:  # the smaller of the two means has the digits
        a, b, sample, rest = b, a, rest, sample
    mean, spread = _gamma_statistics(sample)
    gaps = (mean - sample.values) / (1 - mean)
    logs = np.where(gaps > -0.5, np.log1p(gaps.clip(-0.5)), np.log(rest.values / (1 - mean)))
    rest_spread = sample.total(gaps - logs) / sample.size
    at_mean = kernel(BetaLaw.log_density, mean, a, b)
    return Summand(at_mean - (a - 1) * spread - (b - 1) * rest_spread, sample.size)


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
