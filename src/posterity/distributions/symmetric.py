"""Student's t, the Cauchy, logistic and double exponential distributions, and two halves."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import special

from .._inputs import FINITE, POSITIVE, TINIEST, Domain
from .._typing import Array, Numbers, Numeric, Shape
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.law import Law
from .base import Distribution
from .beta import LogitBeta
from .derived import AffineLaw
from .family import CompiledTails, ScalarFamily, Seed, TailsOf
from .form import form_of
from .gamma import LogGamma
from .guards import log_of, log_quotient
from .normal import NormalLaw

DF = Domain(TINIEST, math.inf, "positive")
LOG_2, ROOT_2 = math.log(2), math.sqrt(2)


class StudentTLaw(CompiledTails):
    df: Numbers
    loc: Numbers
    scale: Numbers

    name = "student_t"
    ends_with_scale = True

    @property
    def _is_cauchy(self) -> bool:
        return isinstance(self.df, float) and self.df == 1

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        if not self._is_cauchy:
            return super().tail(x, upper)
        return np.arctan2(self.scale, x - self.loc if upper else self.loc - x) / np.pi

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        if not self._is_cauchy:
            return super().quantile(q, upper)
        # Cauchy's tangent, in a form that cancels neither in the middle nor far out.
        score = np.sin(np.pi * (q - 0.5)) / np.sin(np.pi * np.minimum(q, 1 - q))
        return self.loc + (-self.scale if upper else self.scale) * score

    def mean(self) -> Numbers:
        return self.loc + np.where(self.df > 1, 0.0, np.nan)

    def std(self) -> Numbers:
        excess = 2 / np.maximum(self.df - 2, 0.0)
        return self.scale * np.where(self.df > 1, np.sqrt(1 + excess), np.nan)

    def mode(self) -> Numbers:
        return self.loc

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.location_scale(of(self.loc), of(self.scale), algebra.standard_t(of(self.df)))

    def unconstrained(self) -> tuple[Law, Chain]:
        return StudentTLaw(self.df, 0.0, 1.0), (Affine(self.scale, self.loc),)

    def peak(self) -> tuple[Numbers, Numbers]:
        return self.loc, self.scale * np.sqrt(np.minimum(self.df, 1.0))

    def standard_form(self) -> tuple[str, Numbers, Numbers] | None:
        return "student_t", self.df, 0.0

    def log_mgf_terms(self, inner: Chain) -> Callable[[Numbers], list[Numbers]] | None:
        return None if inner else lambda p: [np.where(self.df == np.inf, p * p / 2, np.inf)]


class StudentT(Distribution):
    """Student's t distribution with `df` degrees of freedom, which may be infinite.

    Examples
    --------
    >>> round(StudentT(4).ppf(0.975), 3)
    2.776
    """

    def __init__(self, df: Numeric, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(StudentTLaw, df=DF, loc=FINITE, scale=POSITIVE), df, loc, scale)


class Cauchy(Distribution):
    """The Cauchy distribution, whose quartiles are `loc` - `scale` and `loc` + `scale`.

    Examples
    --------
    >>> round(Cauchy(0, 2).cdf(2), 9)
    0.75
    """

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(partial(StudentTLaw, 1.0), loc=FINITE, scale=POSITIVE), loc, scale)


class StandardLogistic(LogitBeta):
    """At the shapes 1 and 1, the tails and quantiles are elementary."""

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return special.expit(-x if upper else x)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return -special.logit(q) if upper else special.logit(q)


def _logistic(loc: Numbers, scale: Numbers) -> AffineLaw:
    return AffineLaw(StandardLogistic(1.0, 1.0), scale, loc)


class Logistic(Distribution):
    """The logistic distribution, whose cdf is expit((x - loc) / scale).

    Examples
    --------
    >>> round(Logistic(2, 3).cdf(2), 9)
    0.5
    """

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(_logistic, loc=FINITE, scale=POSITIVE), loc, scale)


class DoubleExponentialLaw(ScalarFamily):
    loc: Numbers
    scale: Numbers

    is_unimodal = is_log_concave = has_kinks = True

    def logpdf(self, x: Numbers) -> Numbers:
        return -np.abs(x - self.loc) / self.scale - (log_of(self.scale) + LOG_2)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        z = np.divide(x - self.loc if upper else self.loc - x, self.scale)
        return np.where(z > 0, -z - LOG_2, np.log1p(-np.exp(np.minimum(z, 0.0)) / 2))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        z = np.copysign(np.log(2 * np.minimum(q, 1 - q)), q - 0.5)
        return self.loc + self.scale * (-z if upper else z)

    def mean(self) -> Numbers:
        return self.loc

    def std(self) -> Numbers:
        return self.scale * math.sqrt(2)

    mode = mean

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return _logistic(self.loc, self.scale).tail_classes(of)


class DoubleExponential(Distribution):
    """The Laplace distribution, whose density is exp(-|x - loc| / scale) / (2 scale).

    Examples
    --------
    >>> round(DoubleExponential(0, 2).var(), 9)
    8.0
    """

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(DoubleExponentialLaw, loc=FINITE, scale=POSITIVE), loc, scale)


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

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        return np.asarray(np.abs(self.whole.draw(rng, batch, workers)))

    def log_prior(self, x: Numbers) -> Numbers:
        return self.whole.logpdf(x) + LOG_2

    def logpdf(self, x: Numbers) -> Numbers:
        return self.whole.logpdf(x) + np.where(x >= 0, LOG_2, -np.inf)

    def _on_core(self, x: Numbers) -> Numbers:
        return 2 * log_quotient(np.maximum(x, 0.0), self.scale) - self.log_unit

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        x = np.maximum(x, 0.0)
        return 2 * self.whole.tail(x, True) if upper else special.erf(x / self.scale / ROOT_2)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.core.log_tail(self._on_core(x), upper)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.scale * (ROOT_2 * (special.erfcinv(q) if upper else special.erfinv(q)))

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

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        x = np.maximum(x, 0.0)
        return (np.arctan2(self.scale, x) if upper else np.arctan2(x, self.scale)) / (np.pi / 2)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        # The tangent as a ratio of sines, which keeps its digits at both ends.
        sine, cosine = np.sin(np.pi / 2 * q), np.sin(np.pi / 2 * (1 - q))
        return self.scale * (cosine / sine if upper else sine / cosine)

    def mean(self) -> Numbers:
        return np.inf

    std = mean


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
