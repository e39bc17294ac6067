"""Student's t and the Cauchy distribution."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._inputs import FINITE, POSITIVE, TINIEST, Domain
from .._kernels.distributions import densities, quantiles, tails
from .._kernels.random import samplers
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain
from ..graph.law import Law
from .base import Distribution
from .family import CompiledTails, TailsOf
from .form import form_of


def _quantile_by_formula(df: float, q: Numbers) -> Numbers:
    """For 1, 2 or 4 degrees of freedom, in forms that cancel neither in the middle nor far out."""
    if df == 1:
        return np.sin(np.pi * (q - 0.5)) / np.sin(np.pi * np.minimum(q, 1 - q))
    sine, cosine = 2 * q - 1, 2 * np.sqrt(q * (1 - q))
    if df == 2:
        return math.sqrt(2) * sine / cosine
    third = np.sin(np.arctan2(sine, cosine) / 3)
    return 4 * third * np.sqrt(np.sqrt(1 - third * third) / cosine)


class StudentTLaw(CompiledTails):
    df: Numbers
    loc: Numbers
    scale: Numbers

    sampler = samplers.student_t
    log_density = densities.student_t
    tail_kernel, quantile_kernel = tails.student_t, quantiles.student_t
    ends_with_scale = True

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        if isinstance(self.df, float) and self.df in (1, 2, 4):
            score = _quantile_by_formula(self.df, q)
            return self.loc + (-self.scale if upper else self.scale) * score
        return super().quantile(q, upper)

    def mean(self) -> Numbers:
        return np.where(self.df > 1, self.loc, np.nan)

    def std(self) -> Numbers:
        excess = 2 / np.maximum(self.df - 2, 0.0)
        return np.where(self.df > 1, self.scale * np.sqrt(1 + excess), np.nan)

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


FORM = form_of(StudentTLaw, df=Domain(TINIEST, math.inf, "positive"), loc=FINITE, scale=POSITIVE)


class StudentT(Distribution):
    """Student's t distribution with `df` degrees of freedom, which may be infinite.

    Examples
    --------
    >>> round(StudentT(4).ppf(0.975), 3)
    2.776
    """

    def __init__(self, df: Numeric, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(FORM, df, loc, scale)


class Cauchy(Distribution):
    """The Cauchy distribution, whose quartiles are `loc` - `scale` and `loc` + `scale`.

    Examples
    --------
    >>> round(Cauchy(0, 2).cdf(2), 9)
    0.75
    """

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(partial(StudentTLaw, 1.0), loc=FINITE, scale=POSITIVE), loc, scale)
