"""Student's t distribution."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._inputs import FINITE, POSITIVE, TINIEST, Domain
from .._kernels.distributions import densities, quantiles, tails
from .._kernels.random import samplers
from .._typing import Numeric
from ..graph.law import Values
from .base import Distribution
from .family import CompiledTails, ScalarFamily
from .form import form


def _quantile_by_formula(df: float, q: Values) -> Values:
    """For 1, 2 or 4 degrees of freedom, in forms that cancel neither in the middle nor far out."""
    if df == 1:
        return np.sin(np.pi * (q - 0.5)) / np.sin(np.pi * np.minimum(q, 1 - q))
    sine, cosine = 2 * q - 1, 2 * np.sqrt(q * (1 - q))
    if df == 2:
        return math.sqrt(2) * sine / cosine
    third = np.sin(np.arctan2(sine, cosine) / 3)
    return 4 * third * np.sqrt(np.sqrt(1 - third * third) / cosine)


@dataclass(eq=False)
class StudentTLaw(CompiledTails, ScalarFamily):
    df: Values
    loc: Values
    scale: Values

    sampler = samplers.student_t
    log_density = densities.student_t
    tail_kernel, quantile_kernel = tails.student_t, quantiles.student_t

    def support(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    def quantile(self, q: Values, upper: bool) -> Values:
        if isinstance(self.df, float) and self.df in (1, 2, 4):
            score = _quantile_by_formula(self.df, q)
            return self.loc + (-self.scale if upper else self.scale) * score
        return super().quantile(q, upper)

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

    family = StudentTLaw

    def __init__(self, df: Numeric, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(FORM, df, loc, scale)
