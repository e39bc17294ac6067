"""Student's t, the Cauchy, logistic and double exponential distributions, and two halves."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from .._inputs import FINITE, POSITIVE, TINIEST, Domain
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.law import Law
from .base import Distribution
from .beta import LogitBeta
from .derived import AffineLaw
from .family import CompiledTails, ScalarFamily, TailsOf
from .form import form_of
from .gamma import LogGamma
from .normal import NormalLaw

DF = Domain(TINIEST, math.inf, "positive")
LOG_2 = math.log(2)


class StudentTLaw(CompiledTails):
    df: Numbers
    loc: Numbers
    scale: Numbers

    name = "student_t"
    ends_with_scale = True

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


def _logistic(loc: Numbers, scale: Numbers) -> AffineLaw:
    return AffineLaw(LogitBeta(1.0, 1.0), scale, loc)


class Logistic(Distribution):
    """The logistic distribution, whose cdf is expit((x - loc) / scale).

    Examples
    --------
    >>> round(Logistic(2, 3).cdf(2), 9)
    0.5
    """

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(_logistic, loc=FINITE, scale=POSITIVE), loc, scale)


class DoubleExponentialLaw(CompiledTails):
    loc: Numbers
    scale: Numbers

    name = "double_exponential"
    is_log_concave = has_kinks = ends_with_scale = True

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


class HalfNormalLaw(CompiledTails):
    """|X| for a symmetric X. It is scale * exp((u + log_unit) / 2), where u has the law `core`."""

    scale: Numbers

    name, bounds = "half_normal", (0.0, np.inf)
    closed_support = ends_with_scale = True
    core: ClassVar[ScalarFamily] = LogGamma(0.5)
    log_unit = LOG_2

    @property
    def whole(self) -> ScalarFamily:
        return NormalLaw(0.0, self.scale)

    def log_prior(self, x: Numbers) -> Numbers:
        return self.whole.logpdf(x) + LOG_2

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
    name, core, log_unit = "half_cauchy", LogitBeta(0.5, 0.5), 0.0

    @property
    def whole(self) -> ScalarFamily:
        return StudentTLaw(1.0, 0.0, self.scale)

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
