"""Distributions from a least, a likeliest and a greatest value."""

import numpy as np

from .._inputs import FINITE, require_at_most
from .._typing import Numbers, Numeric
from ..graph import tails as algebra
from .affine import AffineLaw
from .base import Distribution
from .beta import BetaLaw
from .family import ScalarFamily, TailsOf
from .form import form_of
from .uniform import check_width


def _share(part: Numbers, whole: Numbers) -> Numbers:
    """part / whole for a part of it, which is 0 where the whole is."""
    return part / np.where(whole > 0, whole, 1.0)


class TriangularLaw(ScalarFamily):
    low: Numbers
    top: Numbers
    high: Numbers

    closed_support = is_unimodal = has_kinks = True

    def support(self) -> tuple[Numbers, Numbers]:
        return self.low, self.high

    def logpdf(self, x: Numbers) -> Numbers:
        end = np.where(x < self.top, self.low, self.high)
        height = np.where(x == self.top, 1.0, np.maximum(np.divide(x - end, self.top - end), 0.0))
        inside = np.log(2 * height) - np.log(self.high - self.low)
        return np.where((x >= self.low) & (x <= self.high), inside, -np.inf)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        """The areas on the two sides of the mode, which are both positive."""
        low, top, high = (-self.high, -self.top, -self.low) if upper else self.parameters
        x, width = np.clip(-x if upper else x, low, high), high - low
        rising, falling = np.minimum(x, top) - low, np.maximum(x, top) - top
        first = rising / width * _share(rising, top - low)
        return np.where(x == high, 1.0, first + falling / width * (2 - _share(falling, high - top)))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        near, far = (self.high, self.low) if upper else (self.low, self.high)
        width = far - near
        share, rest = (self.top - near) / width, (far - self.top) / width
        # Past the mode, 1 - sqrt(rest (1 - q)) is rearranged so that it does not cancel.
        beyond = (share + q * rest) / (1 + np.sqrt(rest * (1 - q)))
        x = near + width * np.where(q <= share, np.sqrt(q * share), beyond)
        return np.where(q == 1, far, np.clip(x, self.low, self.high))

    def mean(self) -> Numbers:
        return self.low / 3 + self.top / 3 + self.high / 3

    def std(self) -> Numbers:
        share = (self.top - self.low) / (width := self.high - self.low)
        return width * np.sqrt((1 - share * (1 - share)) / 18)

    def mode(self) -> Numbers:
        return self.top

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.like_size(False, of(self.low), of(self.high))


def _pert(low: Numbers, mode: Numbers, high: Numbers) -> AffineLaw:
    width = high - low
    return AffineLaw(
        BetaLaw(1 + 4 * (mode - low) / width, 1 + 4 * (high - mode) / width), width, low
    )


def _check_order(low: Numbers, mode: Numbers, high: Numbers) -> None:
    check_width(low, high)
    require_at_most("low", low, "mode", mode)
    require_at_most("mode", mode, "high", high)


TRIANGULAR = form_of(TriangularLaw, low=FINITE, mode=FINITE, high=FINITE)._replace(
    check=_check_order
)
PERT_FORM = TRIANGULAR._replace(build=_pert)


class Triangular(Distribution):
    """The distribution whose density rises straight from `low` to `mode`, and falls to `high`.

    Examples
    --------
    >>> Triangular(0, 1, 4).cdf(1)
    0.25
    """

    def __init__(self, low: Numeric, mode: Numeric, high: Numeric) -> None:
        super().__init__(TRIANGULAR, low, mode, high)


class PERT(Distribution):
    """The beta distribution from `low` to `high` whose mean is (low + 4 mode + high) / 6.

    Examples
    --------
    >>> round(PERT(0, 2, 10).mean(), 9)
    3.0
    """

    def __init__(self, low: Numeric, mode: Numeric, high: Numeric) -> None:
        super().__init__(PERT_FORM, low, mode, high)
