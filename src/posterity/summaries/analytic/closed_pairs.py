"""Sums and differences whose integral is known: of normals, and of the logs of gammas."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ...distributions.cores import STANDARD_NORMAL, LogGamma, LogitBeta
from ...graph.bijectors import Affine, every, split_affine
from ...graph.law import Law, Measured, Values
from .combined import Combined
from .mapped import Mapped, parts
from .panels import NEGLIGIBLE

TAIL_ROUNDING = 1e-13  # relative


def _closed_form(function: Any, first: Law, second: Law) -> tuple[Mapped, Values] | None:
    """The law, and how far rounding may have shifted it."""
    (one, chain), (other, other_chain) = parts(first), parts(second)
    (curves, a), (other_curves, b) = split_affine(chain), split_affine(other_chain)
    if curves or other_curves:
        return None
    if function is np.subtract:
        b = Affine(-b.scale, -b.shift)
    shift = a.shift + b.shift
    doubt = abs((shift - a.shift) - b.shift) + abs((shift - b.shift) - a.shift)
    if one is STANDARD_NORMAL and other is STANDARD_NORMAL:
        return Mapped(STANDARD_NORMAL, (Affine(np.hypot(a.scale, b.scale), shift),)), doubt
    if isinstance(one, LogGamma) and isinstance(other, LogGamma) and every(a.scale == -b.scale):
        doubt = doubt + 4e-16 * (abs(a.scale) + abs(a.shift) + abs(b.shift))  # the shifts are logs
        return Mapped(LogitBeta(one.a, other.a), (Affine(a.scale, shift),)), doubt
    return None


class ClosedPair(Combined):
    """It counts as quadrature, like any other pair, and its error is its rounding."""

    @classmethod
    def of(cls, function: Any, first: Law, second: Law) -> ClosedPair | None:
        pair = cls(function, first, second)
        return None if pair._closed is None else pair

    @cached_property
    def _closed(self) -> Any:
        return _closed_form(self.function, self.first, self.second)

    def _doubt_at(self, x: Values) -> Values:
        law, doubt = self._closed
        return doubt + 1e-15 * np.abs(x - law.chain[0].shift)

    def logpdf(self, x: Values) -> Values:
        return self._closed[0].logpdf(x)

    def measure_tail(self, x: Values, upper: bool) -> Measured:
        value = self._closed[0].tail(x, upper)
        moved = np.fmax(self.pdf(x) * self._doubt_at(x), 0.0)  # NaN at an infinite x
        return Measured(value, TAIL_ROUNDING * value + moved + NEGLIGIBLE)

    def measure_quantile(self, q: Values, upper: bool) -> Measured:
        x = self._closed[0].quantile(q, upper)
        error = self._doubt_at(x) + TAIL_ROUNDING * np.minimum(q, 1 - q) / self.pdf(x)
        return Measured(x, np.where(np.isfinite(x), error + np.spacing(np.abs(x)), 0.0))
