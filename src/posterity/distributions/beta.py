"""The beta distribution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from .._inputs import OPEN_PROBABILITY, POSITIVE
from .._kernels.distributions import densities, quantiles, tails
from .._kernels.random import samplers
from .._kernels.random.stream import Key
from .._typing import Array, Numeric, Shape
from ..graph.law import Values
from .base import Distribution
from .elicitation import beta_through, two_quantiles
from .family import CompiledTails, ScalarFamily
from .form import form
from .updates import successes_and_trials


@dataclass(eq=False)
class BetaLaw(CompiledTails, ScalarFamily):
    a: Values
    b: Values

    sampler = samplers.beta
    log_density = densities.beta
    tail_kernel, quantile_kernel = tails.beta, quantiles.beta
    transformed_samplers: ClassVar = {
        special.logit: samplers.logit_beta,
        np.log: samplers.logit_beta,
    }

    def draw_transformed(self, function: Any, key: Key, batch: Shape, workers: int | None) -> Array:
        logits = super().draw_transformed(function, key, batch, workers)
        return logits if function is special.logit else special.log_expit(logits)

    def support(self) -> tuple[Values, Values]:
        return 0.0, 1.0

    def quantile(self, q: Values, upper: bool) -> Values:
        if not self.shape and (1 in self.parameters or self.a == self.b == 0.5):
            inverse = special.betainccinv if upper else special.betaincinv  # has their formulas
            return inverse(self.a, self.b, q)
        return super().quantile(q, upper)

    def mean(self) -> Values:
        return np.divide(self.a, self.a + self.b)

    def std(self) -> Values:
        total = self.a + self.b
        return np.sqrt(self.a) * np.sqrt(self.b) / total / np.sqrt(total + 1)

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

    family = BetaLaw
    is_bounded = True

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
        return cls(*beta_through(*two_quantiles(quantiles, OPEN_PROBABILITY)))

    def update(self, *, successes: Numeric, trials: Numeric) -> Beta:
        """The posterior of a probability after this many `successes` in this many `trials`.

        Arrays are a batch of separate updates: sum the data to pool them.

        Examples
        --------
        >>> Beta(1, 1).update(successes=441, trials=860)
        Beta(a=442, b=420)
        """
        successes, trials = successes_and_trials(successes, trials, prior=self)
        a, b = self.arguments
        return Beta(a + successes, b + (trials - successes))

    def _log_evidence(self, successes: Values, trials: Values) -> Values:
        return densities.beta_binomial(successes, trials, *self.arguments)
