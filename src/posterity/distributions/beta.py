"""The beta distribution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from .._inputs import (
    OPEN_PROBABILITY,
    POSITIVE,
    Domain,
)
from .._kernels import densities, samplers
from .._kernels.incomplete_beta import fraction
from .._kernels.stream import Key
from .._typing import Array, Numeric, Shape
from ..variables.law import Law, Values
from .base import Distribution
from .elicitation import SHAPE_RANGE, solve_for_shape, two_quantiles
from .family import ScalarFamily
from .form import form
from .gamma import GammaLaw
from .updates import successes_and_trials

# Outside these bounds SciPy's inverse can stop short or fail, so its answer is only a start.
TRUSTED_SHAPES = Domain(1e-2, 1e7, "moderate")
TRUSTED_LEVELS = Domain(1e-10, 1 - 1e-10, "moderate")
GAMMA_FROM = 1e50  # with b this many times a, the law is a gamma, and SciPy can overflow


@dataclass(eq=False)
class BetaLaw(ScalarFamily):
    a: Values
    b: Values

    sampler = samplers.beta
    log_density = densities.beta
    transformed_samplers: ClassVar = {
        special.logit: samplers.logit_beta,
        np.log: samplers.logit_beta,
    }

    def draw_transformed(self, function: Any, key: Key, batch: Shape, workers: int | None) -> Array:
        logits = super().draw_transformed(function, key, batch, workers)
        return logits if function is special.logit else special.log_expit(logits)

    def support(self) -> tuple[Values, Values]:
        return 0.0, 1.0

    def tail(self, x: Values, upper: bool) -> Values:
        x = np.clip(x, 0.0, 1.0)
        if upper:
            # SciPy's own upper tail is several times slower than the lower one of the mirror image.
            # The density makes up for the rounding of 1 - x, unless that is coarse for this law.
            rounding = (1 - (1 - x)) - x
            tail = special.betainc(self.b, self.a, 1 - x) + self.pdf(x) * rounding
            coarse = ~(np.abs(rounding) * ((self.a + 1) / x + self.b) < 1e-8) | np.isnan(tail)
            tail = self.patch(tail, coarse, x, lambda law, x: special.betaincc(law.a, law.b, x))
        else:
            tail = special.betainc(self.a, self.b, x)
        return self.patch(
            tail,
            self.b > GAMMA_FROM * (1 + self.a),
            x,
            lambda law, x: GammaLaw(law.a, law.b).tail(-np.log1p(-x), upper),
        )

    def log_far_tail(self, x: Values, upper: bool) -> Values:
        a, b, near, far = (self.b, self.a, 1 - x, x) if upper else (self.a, self.b, x, 1 - x)
        result = self.logpdf(x) + np.log(x * (1 - x)) + np.log(fraction(near, far, a, b, 1e-16))
        # A tiny b makes the tail tiny before the fraction converges.
        return np.where(near * (b + 1) < far * (a + 1), result, np.log(self.tail(x, upper)))

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        return (special.betainccinv if upper else special.betaincinv)(self.a, self.b, q)

    def quantile(self, q: Values, upper: bool) -> Values:
        if all(map(TRUSTED_SHAPES.holds, self.parameters)) and TRUSTED_LEVELS.holds(q):
            return self.rough_quantile(q, upper)
        doubtful = TRUSTED_SHAPES.excludes(self.a) | TRUSTED_SHAPES.excludes(self.b)
        doubtful = doubtful | TRUSTED_LEVELS.excludes(q)
        if np.all(doubtful):
            return super().quantile(q, upper)
        return self.patch(
            self.rough_quantile(q, upper), doubtful, q, lambda law, q: Law.quantile(law, q, upper)
        )

    def mean(self) -> Values:
        return np.divide(self.a, self.a + self.b)

    def std(self) -> Values:
        total = self.a + self.b
        return (
            np.sqrt(self.a)
            / np.sqrt(total)
            * (np.sqrt(self.b) / np.sqrt(total))
            / np.sqrt(total + 1)
        )

    def var(self) -> Values:
        total = self.a + self.b
        return self.mean() * np.divide(self.b, total) / (total + 1)


FORM = form(BetaLaw, a=POSITIVE, b=POSITIVE)


class Beta(Distribution):
    """The beta distribution, whose density is proportional to x**(a - 1) (1 - x)**(b - 1).

    Examples
    --------
    >>> Beta(1, 3).mean()
    0.25
    """

    _family = BetaLaw
    _bounded = True

    def __init__(self, a: Numeric, b: Numeric) -> None:
        super().__init__(FORM, a, b)

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, Numeric]) -> Self:
        """The beta distribution with two given quantiles.

        Examples
        --------
        >>> round(Beta.from_quantiles({0.05: 0.1, 0.95: 0.4}).cdf(0.4), 9)
        0.95
        """
        (p_low, low), (p_high, high) = two_quantiles(quantiles, OPEN_PROBABILITY)

        def solve(low: float, high: float) -> tuple[float, float]:
            def b_for(a: Values) -> Values:
                return solve_for_shape(
                    lambda b: p_high - float(special.betainc(a, b, high)), 1e-100, 1e100
                )

            a = solve_for_shape(
                lambda a: float(special.betainc(a, b_for(a), low)) - p_low, *SHAPE_RANGE
            )
            return a, b_for(a)

        with np.errstate(all="ignore"):
            return cls(*np.vectorize(solve, otypes="dd")(low, high))

    def update(self, *, successes: Numeric, trials: Numeric) -> Beta:
        """The posterior of a probability after this many `successes` in this many `trials`.

        Arrays are a batch of separate updates: sum the data to pool them.

        Examples
        --------
        >>> Beta(1, 1).update(successes=441, trials=860)
        Beta(a=442, b=420)
        """
        successes, trials = successes_and_trials(successes, trials, prior=self)
        a, b = self._values
        return Beta(a + successes, b + (trials - successes))

    def _log_evidence(self, successes: Values, trials: Values) -> Values:
        return densities.beta_binomial(successes, trials, *self._values)
