"""The binomial, Bernoulli and beta-binomial distributions."""

import math
from functools import partial

import numpy as np

from .._inputs import COUNT, LARGEST, OPEN_PROBABILITY, POSITIVE, PROBABILITY, shape_of
from .._kernels.distributions import densities, likelihoods, tables
from .._kernels.special.functions import lgamma
from .._typing import Array, Floats, Numbers, Numeric
from ..graph.batches import flatten
from ..graph.bijectors import every
from ..graph.expressions import kernel
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .beta import Beta, BetaLaw
from .counts import CountFamily
from .form import form_of
from .formulas import PLAIN_UP_TO
from .guards import logit_of
from .observations import Rows, Sample, Summand

MAX_SUMMED = 10**7  # a beta-binomial's tails are sums over every count


class BetaBinomialLaw(CountFamily):
    n: Numbers
    a: Numbers
    b: Numbers

    name = "beta_binomial"

    def support(self) -> tuple[Numbers, Numbers]:
        return 0.0, self.n

    def kernels(self) -> None:  # type: ignore[override]
        """Its tails come from a table for each entry, which no ufunc could keep."""

    def _look_up(self, x: Numbers, upper: bool, is_log: bool, inverse: bool) -> Floats:
        if np.max(self.n, initial=0) > MAX_SUMMED:
            raise ValueError(f"a beta-binomial's tails are summed only up to n = {MAX_SUMMED:,}")
        # The axes of the parameters go first, so that each entry's arguments make one row.
        own = [axis - len(self.shape) for axis, length in enumerate(self.shape) if length != 1]
        at, first = np.asarray(x + np.zeros(self.shape)), range(len(own))
        at = np.moveaxis(at, own, first)
        rows = at.ravel().reshape(math.prod(self.shape), math.prod(at.shape[len(own) :]))
        found = tables.beta_binomial(
            rows, flatten(self.shape, *self.parameters), upper, is_log, inverse
        )
        return np.moveaxis(found.reshape(at.shape), first, own)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        if self.is_numeric and not isinstance(x, Variable):
            return self._look_up(x, upper, is_log=False, inverse=False)
        return np.exp(self._summed_tail(x, upper))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        if self.is_numeric and not isinstance(x, Variable):
            return self._look_up(x, upper, is_log=True, inverse=False)
        return self._summed_tail(x, upper)

    def _summed_tail(self, k: Numbers, upper: bool) -> Numbers:
        """The log tail as an expression: a log-sum-exp over a new first axis of counts."""
        rank = max(len(shape_of(k)), len(self.shape))
        counts = np.arange(np.max(self.n) + 1).reshape(-1, *(1,) * rank)
        logs = np.where(counts > k if upper else counts <= k, self.logpdf(counts), -np.inf)
        largest = np.maximum(logs.max(axis=0), -LARGEST)
        return largest + np.log(np.exp(logs - largest).sum(axis=0))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self._look_up(q, upper, is_log=False, inverse=True)

    @property
    def tail_cost(self) -> float:
        return float(np.max(self.n, initial=0)) / 100  # a term of a table is that much quicker

    def marginal(self, positions: Array | None) -> Law | None:
        return super().marginal(positions) if np.all(self.n <= MAX_SUMMED) else None

    def mode(self) -> Numbers:
        has_peak = (self.a > 1) & (self.b > 1)  # otherwise the mode is at an end
        turn = np.floor((self.n + 1) * np.divide(self.a - 1, self.a + self.b - 2))
        return np.where(has_peak, turn, self.n * (self.a > self.b))

    def mean(self) -> Numbers:
        return self.n * BetaLaw(self.a, self.b).mean()

    def var(self) -> Numbers:
        return self.n * BetaLaw(self.a, self.b).var() * (self.a + self.b + self.n)


def _from_mean(n: Numbers, mean: Numbers, precision: Numbers) -> BetaBinomialLaw:
    return BetaBinomialLaw(n, mean * precision, (1 - mean) * precision)


BY_MEAN = form_of(_from_mean, n=COUNT, mean=OPEN_PROBABILITY, precision=POSITIVE)


class BetaBinomial(Distribution):
    """The successes in `n` trials that share one Beta(`a`, `b`) probability.

    Give either `a` and `b`, or that probability's `mean` and its `precision` a + b.

    Examples
    --------
    >>> round(BetaBinomial(4, 1, 1).pmf(3), 9)
    0.2
    """

    def __init__(
        self,
        n: Numeric,
        a: Numeric = None,
        b: Numeric = None,
        *,
        mean: Numeric = None,
        precision: Numeric = None,
    ) -> None:
        given = [each is not None for each in (a, b, mean, precision)]
        if given == [True, True, False, False]:
            super().__init__(form_of(BetaBinomialLaw, n=COUNT, a=POSITIVE, b=POSITIVE), n, a, b)
        elif given == [False, False, True, True]:
            super().__init__(BY_MEAN, n, mean, precision)
        else:
            raise TypeError("BetaBinomial needs either a and b, or mean= and precision=")


class BinomialLaw(CountFamily):
    n: Numbers
    p: Numbers

    name = "binomial"

    def support(self) -> tuple[Numbers, Numbers]:
        return 0.0, self.n

    def mean(self) -> Numbers:
        return self.n * self.p

    def var(self) -> Numbers:
        return self.n * self.p * (1 - self.p)

    def mass_ratio(self) -> tuple[Numbers, Numbers, Numbers]:
        return self.n, -1.0, np.divide(self.p, 1 - self.p)

    def mode(self) -> Numbers:
        return np.minimum(np.floor((self.n + 1) * self.p), self.n)

    def reduced(self, rows: Rows) -> list[Summand] | None:
        if isinstance(self.n, Variable):
            return None
        if not shape_of(self.p):
            return [self._shared_probability(rows.flat(self.n), rows.sample)]
        if (logit := logit_of(self.p)) is not None:
            return [self._regression(logit, rows)]
        if every(self.n == 1):  # the probability of each outcome needs no saddle point
            return [rows.summand(kernel(np.log, (1 - rows.data) + (2 * rows.data - 1) * self.p))]
        return None

    def _regression(self, logit: Variable, rows: Rows) -> Summand:
        """The log likelihood in terms of the logit, so that no probability rounds to 0 or 1."""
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
        return Summand(kernel(densities.binomial, successes, total, self.p), 1.0, offset)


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
