"""The Pareto distribution."""

import numpy as np

from .._inputs import POSITIVE
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.law import Law
from .base import Distribution
from .exponential import ExponentialLaw
from .family import HazardFamily, TailsOf
from .form import form_of
from .gamma import LogGamma
from .guards import log_of


class ParetoLaw(HazardFamily):
    a: Numbers
    scale: Numbers

    closed_support = True

    def support(self) -> tuple[Numbers, Numbers]:
        return self.scale, np.inf

    def hazard(self, x: Numbers) -> Numbers:
        excess = np.maximum(x - self.scale, 0.0) / self.scale
        far = np.log(np.maximum(x, self.scale)) - np.log(self.scale)
        return self.a * np.where(excess < 1e300, np.log1p(excess), far)

    def log_hazard(self, x: Numbers) -> Numbers:
        return np.log(self.hazard(x))

    def at_hazard(self, hazard: Numbers) -> Numbers:
        return self.scale * np.exp(hazard / self.a)

    def logpdf(self, x: Numbers) -> Numbers:
        inside = log_of(self.a) - np.log(np.abs(x)) - self.hazard(x)
        return np.where(x >= self.scale, inside, -np.inf)

    def mean(self) -> Numbers:
        return self.scale * (self.a / np.maximum(self.a - 1, 0.0))

    def std(self) -> Numbers:
        return self.mean() / np.sqrt(self.a) / np.sqrt(np.maximum(self.a - 2, 0.0))

    def mode(self) -> Numbers:
        return self.scale

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        standard = algebra.exp(True, ExponentialLaw(self.a).tail_classes(of))
        return algebra.multiply(True, of(self.scale), standard)

    def unconstrained(self) -> tuple[Law, Chain]:
        return LogGamma(1.0), (Curve.EXP, Affine(1 / self.a), Curve.EXP, Affine(self.scale))


class Pareto(Distribution):
    """The Pareto distribution, which exceeds x >= `scale` with probability (scale / x)**shape.

    Examples
    --------
    >>> round(Pareto(2, scale=1).sf(10), 9)
    0.01
    """

    def __init__(self, shape: Numeric, *, scale: Numeric) -> None:
        super().__init__(form_of(ParetoLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)
