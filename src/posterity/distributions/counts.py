"""The Poisson and negative binomial distributions."""

import math

import numpy as np

from .._inputs import MEAN_COUNT, POSITIVE, first_entry, shape_of
from .._kernels.distributions import densities, likelihoods
from .._kernels.special.functions import lgamma, log
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.expressions import argument_of, kernel, known_factor
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .family import CompiledTails, TailsOf
from .form import form_of
from .formulas import PLAIN_UP_TO
from .gamma import Gamma, GammaLaw
from .guards import log_of, split_known_factor, unguarded
from .observations import Rows, Sample, Summand


class CountFamily(CompiledTails):
    """A family of whole numbers from 0."""

    discrete = closed_support = True
    bounds = (0.0, np.inf)


class PoissonLaw(CountFamily):
    rate: Numbers

    name = "poisson"

    def mean(self) -> Numbers:
        return self.rate

    var = mean

    def mass_ratio(self) -> tuple[Numbers, Numbers, Numbers]:
        return 1.0, 0.0, self.rate

    def mode(self) -> Numbers:
        return np.floor(self.rate)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.poisson(of(self.rate))

    def reduced(self, rows: Rows) -> list[Summand] | None:
        exposure, rate = split_known_factor(self.rate)
        if (unexposed := np.equal(exposure, 0)).any():
            impossible = unexposed & (rows.data > 0) & (rows.chosen is None or rows.chosen)
            if impossible.any():
                entry = first_entry("data", rows.data, impossible)
                raise ValueError(f"{entry} is impossible, as its Poisson rate is 0")
        if not shape_of(rate):
            return [_shared_rate(rows.flat(exposure), rate, rows.sample)]
        log_rate = argument_of(np.exp, unguarded(rate))
        return None if log_rate is None else [_regression(exposure, log_rate, rows)]


def _regression(exposure: Numbers, log_rate: Variable, rows: Rows) -> Summand:
    """The log likelihood in terms of the log rate, so that no rate underflows."""
    events = rows.data
    if np.any(exposure != 1):
        log_rate = kernel(np.add, log_rate, log(exposure))
    if events.max() <= PLAIN_UP_TO:
        function, constants = likelihoods.poisson_log, -lgamma(events + 1)
    else:
        function, constants = likelihoods.poisson_log_ratio, densities.poisson(events, events)
    return rows.summand(kernel(function, log_rate, events), constants, concave_in=log_rate)


def _shared_rate(exposure: Numbers, rate: Variable, sample: Sample) -> Summand:
    """The likelihood ratio of the total count, plus the maximum of the log likelihood."""
    if isinstance(exposure, float):
        sample = sample.distinct(whole=True)
    events, total = sample.total(sample.values), sample.total(exposure)
    maximum = sample.total(densities.poisson(sample.values, events * (exposure / (total or 1.0))))
    if events and total < 1:  # the product could underflow
        log_mean = kernel(np.add, log_of(rate), math.log(total))
        return Summand(kernel(likelihoods.poisson_log_ratio, log_mean, events), 1.0, maximum)
    expression = kernel(densities.poisson, events, kernel(np.multiply, total, rate))
    return Summand(expression, 1.0, maximum - densities.poisson(events, events))


class Poisson(Distribution):
    """The Poisson distribution with mean `rate`.

    Examples
    --------
    >>> round(Poisson(2).pmf(0), 4)
    0.1353
    """

    def __init__(self, rate: Numeric) -> None:
        super().__init__(form_of(PoissonLaw, rate=MEAN_COUNT), rate)

    def compound_law(self) -> Law | None:
        exposure, rate = known_factor(self.arguments[0])
        if isinstance(rate, Gamma) and isinstance(rate.law, GammaLaw):
            return NegativeBinomialLaw(exposure * rate.law.mean(), rate.law.a)
        return None


class NegativeBinomialLaw(CountFamily):
    mu: Numbers
    r: Numbers

    name = "negative_binomial"

    def mode(self) -> Numbers:
        return np.floor(self.mu * np.maximum(self.r - 1, 0.0) / self.r)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        rate = algebra.multiply(True, of(self.mu / self.r), algebra.standard_gamma(of(self.r)))
        return algebra.poisson(rate)

    def mean(self) -> Numbers:
        return self.mu

    def var(self) -> Numbers:
        return self.mu * (1 + np.divide(self.mu, self.r))

    def mass_ratio(self) -> tuple[Numbers, Numbers, Numbers]:
        return self.r, 1.0, self.mu / (self.mu + self.r)


class NegativeBinomial(Distribution):
    """A Poisson count whose rate is gamma with this `mean` and `shape`.

    Its variance is mean + mean**2 / shape.

    Examples
    --------
    >>> NegativeBinomial(mean=4, shape=2).var()
    12.0
    """

    def __init__(self, *, mean: Numeric, shape: Numeric) -> None:
        super().__init__(form_of(NegativeBinomialLaw, mean=MEAN_COUNT, shape=POSITIVE), mean, shape)
