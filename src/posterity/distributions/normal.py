"""The normal distribution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from .._inputs import FINITE, POSITIVE, common_shape, numbers
from .._kernels import BUILD
from .._kernels.distributions import densities, quantiles, tails
from .._kernels.random import samplers
from .._typing import Array, Numeric, Rng, Size
from ..graph.law import Law, Values
from ..graph.variable import Variable
from .base import Distribution
from .elicitation import normal_through, two_quantiles
from .family import CompiledTails, ScalarFamily
from .form import form


@dataclass(eq=False)
class NormalLaw(CompiledTails, ScalarFamily):
    loc: Values
    sd: Values

    sampler = samplers.normal
    log_density = densities.normal
    tail_kernel, quantile_kernel = tails.normal, quantiles.normal

    def support(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    if BUILD == "baseline":  # on two lanes, SciPy's functions are twice as quick as the kernel

        def tail(self, x: Values, upper: bool) -> Values:
            return special.ndtr(np.divide(x - self.loc, -self.sd if upper else self.sd))

        def log_tail(self, x: Values, upper: bool) -> Values:
            return special.log_ndtr(np.divide(x - self.loc, -self.sd if upper else self.sd))

    def mean(self) -> Values:
        return self.loc

    def var(self) -> Values:
        return np.square(self.sd)

    def std(self) -> Values:
        return self.sd


FORM = form(NormalLaw, mean=FINITE, sd=POSITIVE)


class Normal(Distribution):
    """The normal distribution with this `mean` and standard deviation `sd`.

    Examples
    --------
    >>> round(Normal(100, 15).cdf(130), 4)
    0.9772
    """

    family = NormalLaw

    def __init__(self, mean: Numeric, sd: Numeric) -> None:
        super().__init__(FORM, mean, sd)

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, Numeric]) -> Self:
        """The normal distribution with two given quantiles.

        Examples
        --------
        >>> round(Normal.from_quantiles({0.05: 10, 0.95: 20}).mean(), 9)
        15.0
        """
        return cls(*normal_through(*two_quantiles(quantiles, FINITE)))

    def update(self, *, estimate: Numeric, se: Numeric) -> Normal:
        """The posterior after a normal `estimate` with the known standard error `se`.

        Examples
        --------
        >>> Normal(0, 3).update(estimate=5, se=4)
        Normal(mean=1.8, sd=2.4)
        """
        estimate, se = numbers("estimate", estimate), numbers("se", se, POSITIVE)
        common_shape({"estimate": estimate, "se": se, "the prior": self})
        mean, sd = self.arguments
        spread = np.hypot(sd, se)  # no variance is formed, since it could overflow
        narrower, wider = np.minimum(sd, se), np.maximum(sd, se)
        return Normal(
            mean * (se / spread) ** 2 + estimate * (sd / spread) ** 2, narrower * (wider / spread)
        )

    def _log_evidence(self, estimate: Values, se: Values) -> Values:
        mean, sd = self.arguments
        return densities.normal(estimate, mean, np.hypot(sd, se))

    def sample(
        self,
        size: Size = (),
        *,
        rng: Rng = None,
        workers: int | None = None,
        method: str = "auto",
    ) -> Array:
        """Random draws; see `Variable.sample`. `method` is ``"auto"`` or ``"box-muller"``.

        At present both are Box-Muller; only ``"auto"`` may change.
        """
        if method not in ("auto", "box-muller"):
            raise ValueError(f"method = {method!r} must be 'auto' or 'box-muller'")
        return Distribution.sample(self, size, rng=rng, workers=workers)

    def marginal(self) -> Law | None:
        mean, sd = self.arguments
        prior = mean.law if isinstance(mean, Normal) else None
        if isinstance(prior, NormalLaw) and not isinstance(sd, Variable):
            return NormalLaw(prior.loc, np.hypot(prior.sd, sd))
        return super().marginal()
