"""Distributions restricted to an interval."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs import ANY, first_entry, require_at_most
from .._kernels.distributions import likelihoods
from .._typing import Array, Floats, Numbers, Numeric
from ..graph.bijectors import every
from ..graph.summand import Summand, call
from ..graph.tails import Tails
from ..graph.variable import Variable
from .base import LATER, Distribution
from .composite import Composite, DerivedFamily, require_single_numbers
from .family import TailsOf
from .form import form_of
from .sample import Sample

LOG_TINY = -600.0  # below this log probability, a fraction of it could underflow
NARROWEST = 1e-6  # as a share of the tail beyond it; in a narrower interval too many digits cancel


def _is(end: Any, infinity: float) -> bool:
    return isinstance(end, float) and end == infinity


class TruncatedLaw(DerivedFamily):
    low: Numbers
    high: Numbers

    closed_support = True

    def support(self) -> tuple[Numbers, Numbers]:
        (least, most), low, high = self.base.support(), self.low, self.high
        if self.discrete:
            low, high = np.ceil(low), np.floor(high)
        # An end that is a parameter stays that very Variable, so that a model can bound it.
        low = low if _is(least, -np.inf) else np.maximum(low, least)
        return low, high if _is(most, np.inf) else np.minimum(high, most)

    @cached_property
    def _below(self) -> Numbers:
        """The support is (`_below`, `high`]."""
        return np.nextafter(self.low, -np.inf) if self.has_atoms else self.low

    def _log_mass(self, lower: Numbers, upper: Numbers) -> Numbers:
        """log P(lower < X <= upper) before truncation."""
        if _is(upper, np.inf):
            return self.base.log_tail(lower, True)
        if _is(lower, -np.inf):
            return self.base.log_tail(upper, False)
        tails = [self.base.log_tail(end, side) for side in (False, True) for end in (lower, upper)]
        return call(likelihoods.log_between, *tails)

    @cached_property
    def log_total(self) -> Numbers:
        return self._log_mass(self._below, self.high)

    def logpdf(self, x: Numbers) -> Numbers:
        inside = (x >= self.low) & (x <= self.high)
        result = self.base.logpdf(x) - self.log_total
        return result if inside is True else np.where(inside, result, -np.inf)

    def log_prior(self, x: Any) -> Any:
        return self.base.log_prior(x) - self.log_total

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        x = np.minimum(np.maximum(x, self._below), self.high)
        own = self._log_mass(x, self.high) if upper else self._log_mass(self._below, x)
        return np.minimum(own - self.log_total, 0.0)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self.log_tail(x, upper))

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        """The base's quantile, from the smaller of its two tails there."""
        total, (low, high) = np.exp(self.log_total), self.support()
        below = self.base.tail(self._below, False) + total * (1 - q if upper else q)
        above = self.base.tail(self.high, True) + total * (q if upper else 1 - q)
        smaller = np.minimum(below, above)
        x = np.where(
            below < above, self.base.quantile(smaller, False), self.base.quantile(smaller, True)
        )
        return np.where(q == upper, low, np.where(q == (not upper), high, np.clip(x, low, high)))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        if self.has_atoms or not every(self.log_total > LOG_TINY):
            return super().quantile(q, upper)
        return self.rough_quantile(q, upper)

    def mode(self) -> Numbers | None:
        inner, ends = self.base.mode(), self.support()
        return (
            None
            if inner is None or not self.is_unimodal
            else self.likeliest(np.clip(inner, *ends), *ends)
        )

    def atoms(self) -> Floats | None:
        values = self.base.atoms()
        if values is None:
            return super().atoms()
        return values[(values >= np.min(self.low)) & (values <= np.max(self.high))]

    def is_atom(self, x: Numbers) -> Any:
        return self.base.is_atom(x) & (x >= self.low) & (x <= self.high)

    def tail_classes(self, of: TailsOf) -> Tails:
        if not self.is_numeric:  # the parameters may push the interval far into a tail
            return Tails()
        tails = self.base.tail_classes(of)
        return tails.bounds() if self.shape else tails

    def landmarks(self) -> list[float]:
        return self.base.landmarks()

    def impossible(self, data: Floats) -> tuple[Array, str] | None:
        ends = [end for end in self.base.support() if not isinstance(end, Variable)]
        if self.base.closed_support or not ends:
            return self.base.impossible(data)
        return (data == ends[0]) | (data == ends[-1]), "is outside the support of"

    def pooled(self, sample: Sample) -> list[Summand] | None:
        fixed = not any(isinstance(end, Variable) for end in (self.low, self.high))
        summands, log_total = self.base.pooled(sample) if fixed else None, self.log_total
        if summands is None or not isinstance(log_total, Variable):
            return None
        return [*summands, Summand(log_total, -sample.size)]


def _build(parts: Sequence[Any], low: Numbers, high: Numbers) -> TruncatedLaw:
    return TruncatedLaw(parts[0], low, high)


def _check_order(low: Numbers, high: Numbers) -> None:
    require_at_most("low", low, "high", high)


FORM = form_of(_build, low=ANY, high=ANY)._replace(check=_check_order)


class Truncated(Composite):
    """What `Distribution.truncate` returns."""

    def __init__(self, distribution: Distribution, low: Numeric, high: Numeric) -> None:
        require_single_numbers("truncate", distribution)
        super().__init__(FORM, [low, high], {"distribution": distribution})
        if isinstance(law := self.law, TruncatedLaw):
            with np.errstate(all="ignore"):
                beyond = np.minimum(
                    law.base.log_tail(law.low, True), law.base.log_tail(law.high, False)
                )
                bad = np.asarray(~(law.log_total > beyond + np.log(NARROWEST)))
            if bad.any():
                raise ValueError(
                    f"{distribution!r} has no probability, or too little to compute, from "
                    f"{first_entry('low', law.low, bad)} to {first_entry('high', law.high, bad)}; "
                    "widen the interval"
                )


LATER["truncate"] = Truncated
