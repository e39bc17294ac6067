"""The generalized extreme value distribution."""

import numpy as np
from scipy import special

from .._inputs import FINITE, POSITIVE
from .._kernels.distributions import likelihoods
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve, every
from ..graph.law import Law
from ..graph.summand import call
from .base import Distribution
from .family import ScalarFamily, TailsOf
from .form import form_of
from .gamma import LogGamma
from .guards import log_of
from .weibull import SERIES_FROM, small_variation

SERIES_BELOW = 1e-4  # log1p(y) / y then comes from its series, whose slope in y does not cancel


class GEVLaw(ScalarFamily):
    """-log cdf(X) is a standard exponential variable E, so X = loc + scale (E**-xi - 1) / xi."""

    loc: Numbers
    scale: Numbers
    xi: Numbers

    is_unimodal = True

    def support(self) -> tuple[Numbers, Numbers]:
        end = self.loc - self.scale / np.where(self.xi == 0, 1.0, self.xi)
        return np.where(self.xi > 0, end, -np.inf)[()], np.where(self.xi < 0, end, np.inf)[()]

    def _log_exponential(self, x: Numbers) -> Numbers:
        """log E"""
        z = np.divide(x - self.loc, self.scale)
        y = call(likelihoods.clipped_product, z, self.xi)
        near, small = np.abs(y) < SERIES_BELOW, np.clip(y, -SERIES_BELOW, SERIES_BELOW)
        series = z * (1 - small * (1 / 2 - small * (1 / 3 - small / 4)))
        plain = np.log1p(np.maximum(y, -1.0)) / np.where(near, 1.0, self.xi)
        return -np.where(near | (np.abs(z) == np.inf), series, plain)

    def _at(self, log_exponential: Numbers) -> Numbers:
        curved = np.expm1(-self.xi * log_exponential) / self.xi
        return self.loc + self.scale * np.where(self.xi == 0, -log_exponential, curved)

    def logpdf(self, x: Numbers) -> Numbers:
        u = self._log_exponential(x)
        inside = call(likelihoods.poisson_log, u, 1.0) + self.xi * u - log_of(self.scale)
        return np.where(np.abs(u) == np.inf, -np.inf, inside)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        u = self._log_exponential(x)
        return likelihoods.log_hazard_cdf(u) if upper else -np.exp(u)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self.log_tail(x, upper))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self._at(np.log(0.0 - (np.log1p(-q) if upper else np.log(q))))

    def _relative_mean(self) -> Numbers:
        """lgamma(1 - xi) / xi, by its series near 0."""
        order = np.arange(2.0, 16.0)
        series = np.euler_gamma + self.xi * np.polyval((special.zeta(order) / order)[::-1], self.xi)
        return np.where(
            np.abs(self.xi) < 1 / SERIES_FROM,
            series,
            special.gammaln(1 - self.xi) / np.float64(self.xi),
        )

    def mean(self) -> Numbers:
        return np.where(self.xi < 1, self._at(-self._relative_mean()), np.inf)

    def std(self) -> Numbers:
        t = -np.float64(self.xi)
        plain = np.sqrt(np.expm1(special.gammaln(1 + 2 * t) - 2 * special.gammaln(1 + t))) / np.abs(
            t
        )
        variation = np.where(np.abs(t) < 1 / SERIES_FROM, small_variation(t), plain)
        return np.where(t > -0.5, self.scale * special.gamma(1 + t) * variation, np.inf)

    def mode(self) -> Numbers:
        return self._at(np.log1p(np.maximum(self.xi, -1.0)))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        low, high = of(self.xi).range
        # A positive shape gives a power law; no tail is heavier than an exponential's otherwise.
        light = algebra.Decay(0, 1, 1.0)
        upper = algebra.power_law(1 / high, low == high) if high > 0 else light
        lower = algebra.UNKNOWN if low == -np.inf else algebra.Decay(0, max(1.0, -low), 1.0)
        return algebra.location_scale(
            of(self.loc), of(self.scale), algebra.Tails(upper=upper, lower=lower)
        )

    def unconstrained(self) -> tuple[Law, Chain]:
        if every(self.xi == 0):
            return LogGamma(1.0), (Affine(-self.scale, self.loc),)
        xi = np.where(self.xi == 0, 1e-100, self.xi)[()]
        return LogGamma(1.0), (Affine(-xi), Curve.EXPM1, Affine(self.scale / xi, self.loc))


FORM = form_of(GEVLaw, loc=FINITE, scale=POSITIVE, shape=FINITE)


class GEV(Distribution):
    """The generalized extreme value distribution. A positive `shape` gives a heavy upper tail.

    Its cdf is exp(-(1 + shape z)**(-1 / shape)) at z = (x - loc) / scale. The shape 0 gives the
    Gumbel distribution. SciPy's `genextreme` has the opposite sign of the shape.

    Examples
    --------
    >>> round(GEV(0, 1, 0).mean(), 4)
    0.5772
    """

    def __init__(self, loc: Numeric, scale: Numeric, shape: Numeric) -> None:
        super().__init__(FORM, loc, scale, shape)
