"""The binomial and Bernoulli distributions."""

from functools import partial

import numpy as np

from .._inputs import COUNT, PROBABILITY, shape_of
from .._kernels.distributions import densities, likelihoods
from .._kernels.random import samplers
from .._kernels.special.functions import lgamma
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.law import Law
from ..graph.summand import Summand, kernel
from ..graph.variable import Variable
from .base import Distribution
from .beta import Beta, BetaLaw
from .beta_binomial import BetaBinomialLaw
from .counts import PLAIN_UP_TO, CountFamily, tail_or_log
from .family import TailsOf
from .form import form_of
from .guards import logit_of
from .sample import Rows, Sample


class BinomialLaw(CountFamily):
    n: Numbers
    p: Numbers

    sampler = samplers.binomial
    log_density = densities.binomial

    def support(self) -> tuple[Numbers, Numbers]:
        return 0.0, self.n

    def interior_tail(self, k: Numbers, upper: bool, log: bool) -> Numbers:
        return tail_or_log(BetaLaw(k + 1, self.n - k), self.p, not upper, log)

    def mean(self) -> Numbers:
        return self.n * self.p

    def var(self) -> Numbers:
        return self.n * self.p * (1 - self.p)

    def skew_scale(self) -> Numbers:
        return 1 - 2 * self.p

    def mode(self) -> Numbers:
        return np.minimum(np.floor((self.n + 1) * self.p), self.n)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.like_size(False, of(self.n))

    def reduced(self, rows: Rows) -> list[Summand] | None:
        if isinstance(self.n, Variable):
            return None
        if not shape_of(self.p):
            return [self._shared_probability(rows.flat(self.n), rows.sample)]
        logit = logit_of(self.p)
        return None if logit is None else [self._regression(logit, rows)]

    def _regression(self, logit: Variable, rows: Rows) -> Summand:
        """In the scale of the link, so that no probability rounds to 0 or 1."""
        trials, counts = self.n, (rows.data, self.n - rows.data)
        if np.max(trials) <= PLAIN_UP_TO:
            function = likelihoods.binomial_logit
            constants = 0.0
            if np.max(trials) > 1:
                constants = lgamma(trials + 1) - lgamma(counts[0] + 1) - lgamma(counts[1] + 1)
        else:
            function, rarer = likelihoods.binomial_logit_ratio, np.minimum(*counts)
            constants = densities.binomial(rarer, trials, rarer / np.maximum(trials, 1))
        return rows.summand(kernel(function, logit, *counts), constants, concave_in=logit)

    def _shared_probability(self, trials: Numbers, sample: Sample) -> Summand:
        """The likelihood ratio of the totals, plus the maximum of the log likelihood."""
        if isinstance(trials, float):
            sample = sample.distinct(whole=True)
        successes, failures = sample.total(sample.values), sample.total(trials - sample.values)
        total, fewer = successes + failures, min(successes, failures)
        # The proportion of the rarer outcome does not round to 1.
        rarer = sample.values if successes <= failures else trials - sample.values
        share = fewer / max(total, 1)
        maximum = sample.total(densities.binomial(rarer, trials, share))
        if (logit := logit_of(self.p)) is not None:
            ratio = kernel(likelihoods.binomial_logit_ratio, logit, successes, failures)
            return Summand(ratio, 1.0, maximum, concave_in=logit)
        offset = maximum - densities.binomial(fewer, total, share)
        return Summand(kernel(self.log_density, successes, total, self.p), 1.0, offset)


class Binomial(Distribution):
    """The successes in `n` independent trials that each have probability `p`.

    Examples
    --------
    >>> round(Binomial(4, 0.5).pmf(2), 9)
    0.375
    """

    def __init__(self, n: Numeric, p: Numeric) -> None:
        super().__init__(form_of(BinomialLaw, n=COUNT, p=PROBABILITY), n, p)

    def compound_law(self) -> Law | None:
        n, p = self.family.parameters
        if isinstance(p, Beta) and isinstance(p.law, BetaLaw) and not isinstance(n, Variable):
            return BetaBinomialLaw(n, p.law.a, p.law.b).marginal(None)
        return None


class Bernoulli(Binomial):
    """1 with probability `p`, and otherwise 0.

    Examples
    --------
    >>> Bernoulli(0.25).mean()
    0.25
    """

    def __init__(self, p: Numeric) -> None:
        Distribution.__init__(self, form_of(partial(BinomialLaw, 1.0), p=PROBABILITY), p)
