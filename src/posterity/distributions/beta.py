"""The beta distribution, and that of its logit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from .._inputs import COUNT, MEAN_COUNT, OPEN_PROBABILITY, POSITIVE
from .._kernels.distributions import densities, quantiles
from .._kernels.special.functions import log_rising_factorial
from .._typing import Array, Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import EXPIT, Chain, Curve, every, split_affine
from ..graph.expressions import call, kernel
from ..graph.law import Law
from .family import CompiledTails, Draw, TailsOf
from .form import form_of
from .guards import logit_of
from .observations import Sample, Summand
from .priors import ConjugatePrior, Elicited, Quantile, successes_and_trials


def log_gamma_ratio(a: Numbers, p: Numbers | Array) -> Numbers:
    """lgamma(a + p) - lgamma(a), or inf where the moment that it stands for diverges."""
    size = log_rising_factorial(np.minimum(a, a + p), np.abs(p))
    return np.where(a + p > 0, np.sign(p) * size, np.inf)


class LogitBeta(CompiledTails):
    """The logit of a beta variable, which neither underflows nor has a singular end."""

    a: Numbers
    b: Numbers

    name = "logit_beta"
    is_log_concave = True

    def mean(self) -> Numbers:
        return special.digamma(self.a) - special.digamma(self.b)

    def var(self) -> Numbers:
        return special.zeta(2, self.a) + special.zeta(2, self.b)

    def peak(self) -> tuple[Numbers, Numbers]:
        a, b = np.maximum(self.a, 1.0), np.maximum(self.b, 1.0)
        return np.log(a) - np.log(b), np.sqrt(1 / a + 1 / b)

    def mode(self) -> Numbers:
        return np.log(self.a / self.b)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        lower, upper = (algebra.Decay(0, 1, 1 / of(x).range.low, True) for x in self.parameters)
        return algebra.Tails(upper=upper, lower=lower, inverse=algebra.power_law(1.0))

    def standard_form(self) -> tuple[str, Numbers, Numbers]:
        return "logit_beta", self.a, self.b

    def log_mgf_terms(self, inner: Chain) -> Callable[[Numbers], list[Numbers]] | None:
        """Known for the logit u itself, and for log expit(u) and log expit(-u)."""
        a, b = self.a, self.b
        if not inner:
            return lambda p: [log_gamma_ratio(a, p), log_gamma_ratio(b, -p)]
        curves, (sign, shift) = split_affine(inner[:-1])
        if inner[-1] is not Curve.LOG_EXPIT or curves or not every((abs(sign) == 1) & (shift == 0)):
            return None
        own = np.where(sign < 0, b, a)
        return lambda p: [log_gamma_ratio(own, p), -log_gamma_ratio(a + b, p * (own + p > 0))]


class BetaLaw(CompiledTails):
    a: Numbers
    b: Numbers

    name, bounds = "beta", (0.0, 1.0)
    resolves_bounds = True

    def draw_of(self, function: object) -> Draw | None:
        logits = LogitBeta(self.a, self.b).draw
        if function is np.log:
            return lambda *settings: special.log_expit(logits(*settings))
        return logits if function is special.logit else None

    def mean(self) -> Numbers:
        return np.divide(self.a, self.a + self.b)

    def std(self) -> Numbers:
        total = self.a + self.b
        return np.sqrt(self.a) * np.sqrt(self.b) / total / np.sqrt(total + 1)

    def var(self) -> Numbers:
        total = self.a + self.b
        return self.mean() * np.divide(self.b, total) / (total + 1)

    def updated(self, successes: Numbers, trials: Numbers) -> BetaLaw:
        return BetaLaw(self.a + successes, self.b + (trials - successes))

    def log_evidence(self, successes: Numbers, trials: Numbers) -> Numbers:
        """The beta-binomial's log mass; for fractional counts, without its coefficient."""
        a, b = self.a, self.b
        if COUNT.holds(successes) and COUNT.holds(trials):
            return densities.beta_binomial(successes, trials, a, b)
        own = log_rising_factorial(a, successes) + log_rising_factorial(b, trials - successes)
        return own - log_rising_factorial(a + b, trials)

    def mode(self) -> Numbers:
        rise, fall = np.maximum(self.a - 1, 0.0), np.maximum(self.b - 1, 0.0)
        at_end = np.where((self.a == 1) == (self.b == 1), np.nan, 1.0 * (self.a == 1))
        return np.where(rise + fall > 0, rise / (rise + fall), at_end)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        low, high = of(self.a).range
        return algebra.bounded(0.0, 1.0, algebra.power_law(low, low == high))

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogitBeta(self.a, self.b), EXPIT

    def log_prior(self, x: Numbers) -> Numbers:
        if (logit := logit_of(x)) is None:
            return self.logpdf(x)
        return call(densities.beta_at_logit, logit, self.a, self.b)

    def pooled(self, sample: Sample) -> list[Summand]:
        """The log density at the mean, less what the spreads of x and of 1 - x take from it."""
        a, b, rest = self.a, self.b, Sample(1 - sample.values, sample.counts)
        if sample.mean > 0.5:  # the smaller of the two means is the more precise
            a, b, sample, rest = b, a, rest, sample
        mean, spread = sample.gamma_statistics()
        gaps = (mean - sample.values) / (1 - mean)
        logs = np.where(gaps > -0.5, np.log1p(gaps.clip(-0.5)), np.log(rest.values / (1 - mean)))
        rest_spread = sample.total(gaps - logs) / sample.size
        at_mean = kernel(densities.beta, mean, a, b)
        return [Summand(at_mean - (a - 1) * spread - (b - 1) * rest_spread, sample.size)]


class Beta(ConjugatePrior, Elicited):
    """The beta distribution, whose density is proportional to x**(a - 1) (1 - x)**(b - 1).

    Examples
    --------
    >>> Beta(1, 3).mean()
    0.25
    """

    form, domain = form_of(BetaLaw, a=POSITIVE, b=POSITIVE), OPEN_PROBABILITY
    marginal_likelihood = "po.BetaBinomial(trials, a, b), data=successes"

    def __init__(self, a: Numeric, b: Numeric) -> None:
        super().__init__(self.form, a, b)

    @staticmethod
    def through(lower: Quantile, upper: Quantile) -> dict[str, Numbers]:
        top = special.logit(upper[1])
        a = quantiles.beta_first_shape(top - special.logit(lower[1]), lower[0], upper[0], top)
        return {"a": a, "b": quantiles.beta_second_shape(a, upper[0], top)}

    def update(self, *, successes: Numeric, trials: Numeric) -> Beta:
        """The posterior of a probability after this many `successes` in this many `trials`.

        Arrays are a batch of separate updates: sum the data to pool them. Counts may be
        fractional, as when earlier data are discounted.

        Examples
        --------
        >>> Beta(1, 1).update(successes=441, trials=860)
        Beta(a=442, b=420)
        """
        read = partial(successes_and_trials, counts=MEAN_COUNT)
        return self._update(read, successes=successes, trials=trials)
