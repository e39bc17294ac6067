"""Each continuous family as a simple map of a core: a smooth, one-peaked law on the whole line.

On a core's axis nothing underflows at tiny shapes, and no density has a singular end.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._kernels.distributions import densities, quantiles, tails
from ..graph.bijectors import EXPIT, NEGATE, Affine, Chain, Curve
from ..graph.law import Law, Values
from .beta import BetaLaw
from .exponential import ExponentialLaw
from .family import CompiledTails
from .gamma import GammaLaw
from .inverse_gamma import InverseGammaLaw
from .lognormal import LogNormalLaw
from .normal import NormalLaw
from .student_t import StudentTLaw
from .uniform import UniformLaw
from .weibull import WeibullLaw

STANDARD_NORMAL = NormalLaw(0.0, 1.0)


class Core(CompiledTails):
    def support(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    @abstractmethod
    def peak(self) -> tuple[Values, Values]:
        """Where the density bends most, and over what width."""


@dataclass(eq=False)
class LogGamma(Core):
    a: Values

    log_density = densities.log_gamma
    tail_kernel, quantile_kernel = tails.log_gamma, quantiles.log_gamma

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

    log_density = densities.logit_beta
    tail_kernel, quantile_kernel = tails.logit_beta, quantiles.logit_beta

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
