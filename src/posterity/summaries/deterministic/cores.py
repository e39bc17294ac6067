"""Each continuous family as a simple map of a core: a smooth, one-peaked law on the whole line.

On a core's axis nothing underflows at tiny shapes, and no density has a singular end.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from ..._typing import Array, Shape
from ...distributions.beta import BetaLaw
from ...distributions.exponential import ExponentialLaw
from ...distributions.family import take
from ...distributions.gamma import GammaLaw
from ...distributions.inverse_gamma import InverseGammaLaw
from ...distributions.lognormal import LogNormalLaw
from ...distributions.normal import NormalLaw
from ...distributions.student_t import StudentTLaw
from ...distributions.uniform import UniformLaw
from ...distributions.weibull import WeibullLaw
from ...variables.law import Law, Values
from .steps import EXPIT, NEGATE, Affine, Chain, Curve

# Below exp(EDGE) a gamma or beta density is a pure power, so its logs continue as straight lines.
EDGE = -690.0
STANDARD_NORMAL = NormalLaw(0.0, 1.0)


def _lower_tail(law: Law, power: Values, x: Values, beyond: Values, upper: bool) -> Values:
    """The tail of `law` at x exp(beyond), where `beyond` is 0 unless x is at the edge."""
    if not np.any(beyond):
        return law.tail(x, upper)
    below = law.tail(x, False)
    if upper:
        return law.tail(x, True) - below * np.expm1(power * beyond)
    return below * np.exp(power * beyond)


class Core(Law):
    """Subclasses are dataclasses of their parameters."""

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return np.broadcast(*self._parameters()).shape

    def _parameters(self) -> list[Values]:
        return [getattr(self, name) for name in self.__match_args__]  # type: ignore[attr-defined]

    def take(self, positions: Array) -> Self:
        return type(self)(*(take(each, self.shape, positions) for each in self._parameters()))

    def support(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    @abstractmethod
    def peak(self) -> tuple[Values, Values]:
        """Where the density bends most, and over what width."""

    @abstractmethod
    def _direct_quantile(self, q: Values, upper: bool) -> Values:
        """By way of the family's own quantile, and so right unless that underflows."""

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        return self._direct_quantile(q, upper)

    def quantile(self, q: Values, upper: bool) -> Values:
        direct = self._direct_quantile(q, upper)
        return direct if np.all(np.abs(direct) < -EDGE) else super().quantile(q, upper)


@dataclass(eq=False)
class LogGamma(Core):
    a: Values

    def logpdf(self, u: Values) -> Values:
        at = np.maximum(u, EDGE)
        result = GammaLaw(self.a, 1.0).logpdf(np.exp(at)) + at + self.a * np.minimum(u - EDGE, 0.0)
        return np.where(u == np.inf, -np.inf, result)

    def tail(self, u: Values, upper: bool) -> Values:
        x, beyond = np.exp(np.maximum(u, EDGE)), np.minimum(u - EDGE, 0.0)
        return _lower_tail(GammaLaw(self.a, 1.0), self.a, x, beyond, upper)

    def _direct_quantile(self, q: Values, upper: bool) -> Values:
        return np.log(GammaLaw(self.a, 1.0).quantile(q, upper))

    def peak(self) -> tuple[Values, Values]:
        a = np.maximum(self.a, 1.0)
        return np.log(a), 1 / np.sqrt(a)

    def mean(self) -> Values:
        return special.digamma(self.a)

    def var(self) -> Values:
        return special.zeta(2, self.a)


@dataclass(eq=False)
class LogitBeta(Core):
    a: Values
    b: Values

    def _from_nearer_end(self, u: Values) -> tuple[BetaLaw, Values, Values]:
        law = BetaLaw(np.where(u > 0, self.b, self.a), np.where(u > 0, self.a, self.b))
        near = -np.abs(u)
        return law, special.expit(np.maximum(near, EDGE)), np.minimum(near - EDGE, 0.0)

    def logpdf(self, u: Values) -> Values:
        law, x, beyond = self._from_nearer_end(u)
        return law.logpdf(x) + np.log(x * (1 - x)) + law.a * beyond

    def tail(self, u: Values, upper: bool) -> Values:
        law, x, beyond = self._from_nearer_end(u)
        outer = np.asarray(_lower_tail(law, law.a, x, beyond, False))
        wants_outer = (u > 0) == upper
        result = np.where(wants_outer, outer, 1 - outer)
        if (small := (outer > 0.99) & ~np.asarray(wants_outer)).any():
            a, b, x, beyond = (each[small] for each in np.broadcast_arrays(law.a, law.b, x, beyond))
            result[small] = _lower_tail(BetaLaw(a, b), a, x, beyond, True)
        return result

    def _direct_quantile(self, q: Values, upper: bool) -> Values:
        x = BetaLaw(self.a, self.b).quantile(q, upper)
        if np.all(x < 0.99):
            return special.logit(x)
        return np.log(x) - np.log(BetaLaw(self.b, self.a).quantile(q, not upper))

    def peak(self) -> tuple[Values, Values]:
        a, b = np.maximum(self.a, 1.0), np.maximum(self.b, 1.0)
        return np.log(a) - np.log(b), np.sqrt(1 / a + 1 / b)

    def mean(self) -> Values:
        return special.digamma(self.a) - special.digamma(self.b)

    def var(self) -> Values:
        return special.zeta(2, self.a) + special.zeta(2, self.b)


def core_of(law: Law) -> tuple[Law, Chain]:
    """A core, and the map that gives it this law. A law that has no core comes back as it is."""
    match law:
        case GammaLaw(a, rate):
            return LogGamma(a), (Curve.EXP, Affine(1 / rate))
        case BetaLaw(a, b):
            return LogitBeta(a, b), EXPIT
        case NormalLaw(loc, sd) if law is not STANDARD_NORMAL:
            return STANDARD_NORMAL, (Affine(sd, loc),)
        case StudentTLaw(df, loc, scale):
            return StudentTLaw(df, 0.0, 1.0), (Affine(scale, loc),)
        case ExponentialLaw(rate):
            return LogGamma(1.0), (Curve.EXP, Affine(1 / rate))
        case InverseGammaLaw(a, scale):
            return LogGamma(a), (NEGATE, Curve.EXP, Affine(scale))
        case WeibullLaw(power, scale):
            return LogGamma(1.0), (Affine(1 / power), Curve.EXP, Affine(scale))
        case LogNormalLaw(mean_log, sd_log):
            return STANDARD_NORMAL, (Affine(sd_log, mean_log), Curve.EXP)
        case UniformLaw(low, high):
            return LogitBeta(1.0, 1.0), (*EXPIT, Affine(high - low, low))
    return law, ()


def peak_of(core: Law) -> tuple[Values, Values]:
    """The middle and the width of the narrowest feature of a law on the whole line."""
    if isinstance(core, Core):
        return core.peak()
    if isinstance(core, NormalLaw | StudentTLaw):
        return 0.0, np.sqrt(np.minimum(getattr(core, "df", 1.0), 1.0))
    low, high = core.quantile(0.25, False), core.quantile(0.25, True)
    return (low + high) / 2, (high - low) / 2


def rounding_of(core: Law) -> Values:
    """How far rounding on the core's axis can move a probability."""
    middle, width = peak_of(core)
    return 1e-13 + 3e-16 * (1 + np.abs(middle)) / width
