"""The lognormal distribution."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from .._inputs import FINITE, POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.law import Law
from ..graph.summand import Summand
from .base import Distribution
from .elicitation import normal_through, quantile_labels, two_quantiles
from .family import ScalarFamily, TailsOf
from .form import form_of
from .least_squares import least_squares
from .normal import STANDARD_NORMAL, NormalLaw
from .sample import Rows, Sample


class LogNormalLaw(ScalarFamily):
    mean_log: Numbers
    sd_log: Numbers

    sampler = samplers.lognormal
    log_density = densities.lognormal
    transformed_samplers: ClassVar = {np.log: samplers.normal}
    bounds = (0.0, np.inf)
    is_unimodal = True
    ends_with_scale = True

    @property
    def of_log(self) -> NormalLaw:
        return NormalLaw(self.mean_log, self.sd_log)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.of_log.tail(np.log(np.maximum(x, 0.0)), upper)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.of_log.log_tail(np.log(np.maximum(x, 0.0)), upper)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return np.exp(self.of_log.quantile(q, upper))

    def mean(self) -> Numbers:
        return np.exp(self.mean_log + np.square(self.sd_log) / 2)

    def std(self) -> Numbers:
        variance = np.square(self.sd_log)
        spread = np.where(variance < 1e-30, self.sd_log, np.sqrt(-np.expm1(-variance)))
        return np.exp(self.mean_log + variance) * spread

    def mode(self) -> Numbers:
        return np.exp(self.mean_log - np.square(self.sd_log))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.exp(True, self.of_log.tail_classes(of))

    def unconstrained(self) -> tuple[Law, Chain]:
        return STANDARD_NORMAL, (Affine(self.sd_log, self.mean_log), Curve.EXP)

    def pooled(self, sample: Sample) -> list[Summand]:
        logs = sample.logs()
        return self.of_log.pooled(logs, offset=-logs.total(logs.values))

    def reduced(self, rows: Rows) -> list[Summand] | None:
        return super().reduced(rows) or least_squares(
            self.mean_log, self.sd_log, rows, in_logs=True
        )


class LogNormal(Distribution):
    """The distribution whose log is normal, with mean `mean_log` and standard deviation `sd_log`.

    Examples
    --------
    >>> LogNormal(0, 2).ppf(0.5)
    1.0
    """

    def __init__(self, mean_log: Numeric, sd_log: Numeric) -> None:
        super().__init__(form_of(LogNormalLaw, mean_log=FINITE, sd_log=POSITIVE), mean_log, sd_log)

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, Numeric]) -> Self:
        """The lognormal distribution with two given quantiles.

        Examples
        --------
        >>> round(LogNormal.from_quantiles({0.05: 1, 0.95: 100}).ppf(0.5), 9)
        10.0
        """
        logs = ((p, np.log(x)) for p, x in two_quantiles(quantiles, POSITIVE))
        return cls(*normal_through(*logs)).labelled(quantile_labels(quantiles))
