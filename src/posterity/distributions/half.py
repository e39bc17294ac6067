"""The half-normal and half-Cauchy distributions."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from .._inputs import POSITIVE
from .._kernels.random.stream import Key
from .._typing import Array, Numbers, Numeric, Rng, Shape
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.law import Law
from .base import Distribution
from .beta import LogitBeta
from .family import ScalarFamily, TailsOf
from .form import form_of
from .gamma import LogGamma
from .guards import log_quotient
from .normal import NormalLaw
from .student_t import StudentTLaw

LOG_2 = math.log(2)


class HalfNormalLaw(ScalarFamily):
    """|X| for a symmetric X. It is scale * exp((u + log_unit) / 2), where u has the law `core`."""

    scale: Numbers

    bounds = (0.0, np.inf)
    closed_support = is_unimodal = True
    core: ClassVar[ScalarFamily] = LogGamma(0.5)
    log_unit = LOG_2

    @property
    def whole(self) -> ScalarFamily:
        return NormalLaw(0.0, self.scale)

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        return np.asarray(np.abs(self.whole.draw(rng, batch, workers)))

    def log_prior(self, x: Any) -> Any:
        return self.whole.logpdf(x) + LOG_2

    def logpdf(self, x: Numbers) -> Numbers:
        return self.whole.logpdf(x) + np.where(x >= 0, LOG_2, -np.inf)

    def _on_core(self, x: Numbers) -> Numbers:
        return 2 * log_quotient(np.maximum(x, 0.0), self.scale) - self.log_unit

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.core.tail(self._on_core(x), upper)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.core.log_tail(self._on_core(x), upper)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.scale * np.exp((self.core.quantile(q, upper) + self.log_unit) / 2)

    def mean(self) -> Numbers:
        return self.scale * math.sqrt(2 / math.pi)

    def std(self) -> Numbers:
        return self.scale * math.sqrt(1 - 2 / math.pi)

    def mode(self) -> Numbers:
        return 0.0

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.absolute(True, self.whole.tail_classes(of))

    def unconstrained(self) -> tuple[Law, Chain]:
        return self.core, (Affine(0.5, self.log_unit / 2), Curve.EXP, Affine(self.scale))


class HalfCauchyLaw(HalfNormalLaw):
    core, log_unit = LogitBeta(0.5, 0.5), 0.0

    @property
    def whole(self) -> ScalarFamily:
        return StudentTLaw(1.0, 0.0, self.scale)

    def mean(self) -> Numbers:
        return np.inf

    def std(self) -> Numbers:
        return np.inf


class HalfNormal(Distribution):
    """The absolute value of a normal variable with mean 0 and standard deviation `scale`.

    Examples
    --------
    >>> round(HalfNormal(1).cdf(1.96), 3)
    0.95
    """

    def __init__(self, scale: Numeric) -> None:
        super().__init__(form_of(HalfNormalLaw, scale=POSITIVE), scale)


class HalfCauchy(Distribution):
    """The absolute value of a Cauchy variable about 0. Its median is `scale`.

    Examples
    --------
    >>> round(HalfCauchy(5).median(), 9)
    5.0
    """

    def __init__(self, scale: Numeric) -> None:
        super().__init__(form_of(HalfCauchyLaw, scale=POSITIVE), scale)
