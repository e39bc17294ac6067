"""Student's t distribution."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._inputs import (
    FINITE,
    POSITIVE,
    TINIEST,
    Domain,
)
from .._kernels import densities, incomplete_beta, samplers
from .._typing import Numeric
from ..variables.law import Law, Values
from .base import Distribution
from .family import ScalarFamily
from .form import form

NORMAL_FROM = 1e150  # beyond this df the tails are the normal's wherever z**2 is a double
TRUSTED_TAIL = 1e-10  # further out, SciPy's inverse is only a start


@dataclass(eq=False)
class StudentTLaw(ScalarFamily):
    df: Values
    loc: Values
    scale: Values

    sampler = samplers.student_t
    log_density = densities.student_t

    def support(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    def tail(self, x: Values, upper: bool) -> Values:
        z = np.divide(self.loc - x if upper else x - self.loc, self.scale)

        def from_far_tail(law: StudentTLaw, x: Values) -> Values:
            log_far = law.log_far_tail(x, upper)
            return np.where((x > law.loc) == upper, np.exp(log_far), -np.expm1(log_far))

        square_overflows = (np.abs(z) > 1e100 * np.sqrt(np.minimum(self.df, 1.0))) & np.isfinite(x)
        return self.patch(special.stdtr(self.df, z), square_overflows, x, from_far_tail)

    def log_far_tail(self, x: Values, upper: bool) -> Values:
        distance = np.abs(x - self.loc)
        df, z = np.minimum(self.df, NORMAL_FROM), distance / self.scale
        fraction = incomplete_beta.fraction(
            1 / (1 + z * z / df), 1 / (1 + df / (z * z)), df / 2, 0.5, 1e-16
        )
        result = self.logpdf(x) + np.log(distance) + np.log(fraction / 2)
        return np.where(self.df == np.inf, special.log_ndtr(-z), result)

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        return self.loc + (-self.scale if upper else self.scale) * special.stdtrit(self.df, q)

    def quantile(self, q: Values, upper: bool) -> Values:
        doubtful = (self.df < 0.5) | (np.abs(q - 0.5) > 0.5 - TRUSTED_TAIL)
        return self.patch(
            self.rough_quantile(q, upper), doubtful, q, lambda law, q: Law.quantile(law, q, upper)
        )

    def mean(self) -> Values:
        return np.where(self.df > 1, self.loc, np.nan)

    def std(self) -> Values:
        excess = 2 / np.maximum(self.df - 2, 0.0)
        return np.where(self.df > 1, self.scale * np.sqrt(1 + excess), np.nan)

    def var(self) -> Values:
        return np.square(self.std())


FORM = form(StudentTLaw, df=Domain(TINIEST, math.inf, "positive"), loc=FINITE, scale=POSITIVE)


class StudentT(Distribution):
    """Student's t distribution with `df` degrees of freedom, which may be infinite.

    Examples
    --------
    >>> round(StudentT(4).ppf(0.975), 3)
    2.776
    """

    _family = StudentTLaw

    def __init__(self, df: Numeric, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(FORM, df, loc, scale)
