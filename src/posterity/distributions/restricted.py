"""Distributions given a restriction: to an interval, or to entries that increase."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._inputs import ANY, LARGEST, first_entry, require_at_most, shape_of
from .._kernels.distributions import likelihoods
from .._kernels.laws.laws import chain_backward
from .._kernels.random import samplers
from .._kernels.random.stream import Key, key_from
from .._typing import Array, Floats, Numbers, Numeric, Shape
from ..errors import ComputationError
from ..graph.batches import take_law
from ..graph.bijectors import Chain, every, extend
from ..graph.expressions import call
from ..graph.law import Law
from ..graph.tails import Tails
from ..graph.variable import Expression, Variable, implements
from .base import Distribution
from .derived import Composite, DerivedFamily, equals, require_single_numbers
from .discrete import DiscreteLaw
from .family import (
    CompiledTails,
    Family,
    ScalarFamily,
    Seed,
    TailsOf,
    jumps_over,
    refined_near_zero,
    search_where,
)
from .form import Form, form_of
from .observations import Sample, Summand

TINY = 1e-304  # a smaller probability may have underflowed
# A probability that is a small share of the base's tail there loses digits to the subtraction.
NARROW = math.log(1e-5)  # below this share, an interval's mass comes from the density
LOST = 1e-6  # below this share, a quantile comes from Newton's method
SHRINK = 1 - 1e-14  # of a log total, so that the rounding of a huge one cannot make a false mode
GAUSS_NODES = 0.5 - 12**-0.5, 0.5 + 12**-0.5
FAIR_SHARE = 0.25  # of draws that lie in the interval, from which rejection pays
MANY_REJECTED = 1000
GRID_LEVELS = np.exp(-np.square(np.linspace(0.83, 9, 80)))  # at which ordered draws cut cells
MOST_PROPOSALS = 200  # for one ordered draw


class TruncatedLaw(DerivedFamily):
    """The law of `base`, given that it lies from `low` to `high`."""

    low: Numbers
    high: Numbers

    closed_support = True

    @property
    def tail_cost(self) -> float:
        return self.base.tail_cost

    def support(self) -> tuple[Numbers, Numbers]:
        (least, most), low, high = self.base.support(), self.low, self.high
        if self.discrete:
            low, high = np.ceil(low), np.floor(high)
        # An end that is a parameter stays that very Variable, so that a model can bound it.
        low = low if equals(least, -np.inf) else np.maximum(low, least)
        return low, high if equals(most, np.inf) else np.minimum(high, most)

    @cached_property
    def _below(self) -> Numbers:
        """The number for which the support is the interval (`_below`, `high`]."""
        return np.nextafter(self.low, -np.inf) if self.has_atoms else self.low

    def _log_mass(self, lower: Numbers, upper: Numbers) -> Numbers:
        """log P(lower < X <= upper) before truncation."""
        if equals(upper, np.inf):
            return self.base.log_tail(lower, True)
        if equals(lower, -np.inf):
            return self.base.log_tail(upper, False)
        tails = [self.base.log_tail(end, side) for side in (False, True) for end in (lower, upper)]
        result = call(likelihoods.log_between, *tails)
        if self.has_atoms:
            return result
        narrow = (result < np.minimum(tails[1], tails[2]) + NARROW) & (lower < upper)
        if not isinstance(narrow, Variable) and not narrow.any():
            return result
        # There the density is nearly constant, so the two-point Gauss rule is more accurate.
        width = np.where(lower < upper, np.minimum(upper - lower, LARGEST), 1.0)[()]
        if equals(self.base.support()[0], 0.0):  # which may spread over many decades: take logs
            start = np.where(lower > 0, lower, 1.0)[()]
            width = np.log1p(np.minimum(width / start, LARGEST))
            nodes = (start * np.exp(width * x) for x in GAUSS_NODES)
            left, right = (self.base.logpdf(x) + np.log(x) for x in nodes)
        else:
            left, right = (self.base.logpdf(lower + width * x) for x in GAUSS_NODES)
        by_rule = np.logaddexp(left, right) + np.log(width / 2)
        is_level = np.abs(left - right) < 1e-3 + 1e-14 * np.abs(left)
        return np.where(narrow & is_level, by_rule, result)

    @cached_property
    def log_total(self) -> Numbers:
        return self._log_mass(self._below, self.high)

    def _normalized(self, logs: Numbers) -> Numbers:
        """A model's parameters may put the interval so far out that both logs are huge or -inf."""
        if self.is_numeric:
            return logs - self.log_total
        return np.where(logs == -np.inf, -np.inf, logs - SHRINK * self.log_total)

    def logpdf(self, x: Numbers) -> Numbers:
        inside = (x >= self.low) & (x <= self.high)
        result = self._normalized(self.base.logpdf(x))
        return result if inside is True else np.where(inside, result, -np.inf)

    def log_prior(self, x: Numbers) -> Numbers:
        return self._normalized(self.base.log_prior(x))

    def _log_tail(self, x: Numbers, upper: bool) -> Numbers:
        x = np.minimum(np.maximum(x, self._below), self.high)
        own = self._log_mass(x, self.high) if upper else self._log_mass(self._below, x)
        return np.minimum(self._normalized(own), 0.0)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self._log_tail(x, upper))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return refined_near_zero(self._log_tail(x, upper), self, x, upper)

    def probability_error(self, x: Numbers) -> Numbers:
        if self.method == "exact":
            return 0.0
        errors = sum(map(self.base.probability_error, (x, *self.support())))
        return 2 * errors / np.exp(self.log_total)  # the ends' tails enter the divisor too

    def _by_base(self, q: Numbers, upper: bool) -> tuple[Array, Array]:
        """The base's quantiles, and where their levels underflow or round away in its tail."""
        total, (low, high) = np.exp(self.log_total), self.support()
        below = self.base.tail(self._below, False) + total * (1 - q if upper else q)
        above = self.base.tail(self.high, True) + total * (q if upper else 1 - q)
        smaller, from_above = np.minimum(below, above), np.asarray(above <= below)
        x = np.empty(smaller.shape)
        for side in (False, True):
            if (chosen := from_above == side).any():
                np.copyto(x, self.base.quantile(smaller, side), where=chosen)
        kept = total * np.minimum(q, 1 - q) > np.maximum(LOST * smaller, TINY)
        return np.clip(x, low, high, out=x), ~kept

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        """Where the base cannot tell, the density is taken to fall exponentially from an end."""
        (x, lost), (low, high) = self._by_base(q, upper), self.support()
        log_below, log_above = (np.log1p(-q), np.log(q))[:: 1 if upper else -1]
        at_low, at_high = self.logpdf(low), self.logpdf(high)
        from_low, from_high = low - log_above / np.exp(at_low), high + log_below / np.exp(at_high)
        guess = np.where(at_low - log_below > at_high - log_above, from_low, from_high)
        return np.where(lost, np.clip(guess, np.nextafter(low, high), np.nextafter(high, low)), x)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        x, lost = self._by_base(q, upper)
        if self.has_atoms:  # a rounded level may have fallen on the wrong side of a jump
            lost = np.where(self.is_atom(x), ~jumps_over(self, x, q, upper), lost)
        x = search_where(lost, self, q, upper, x)
        if self.discrete or (values := self.atoms()) is None:
            return x
        # At a level that is the top of a jump, the search may stop anywhere before the next one.
        return np.maximum(values.take(values.searchsorted(x, "right") - 1, mode="clip"), self.low)

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        """By rejection while that keeps a fair share of the draws, and then by inversion."""
        key = key_from(rng)
        draws = np.asarray(self.base.draw(key.child(0), batch, workers), order="C")
        outside = np.flatnonzero((draws < self.low) | (draws > self.high))
        if len(outside):
            rest: Any = take_law(self, batch, outside)
            if len(outside) >= MANY_REJECTED:
                again = len(outside) < (1 - FAIR_SHARE) * draws.size
            else:  # inversion is then quicker, unless it takes a search among atoms
                again = self.has_atoms and np.min(rest.log_total) > math.log(FAIR_SHARE)
            draw = rest.draw if again else partial(ScalarFamily.draw, rest)
            draws.put(outside, draw(key.child(1), outside.shape, workers))
        return draws

    def unconstrained(self) -> tuple[Law, Chain]:
        """At a pole, it goes through the base's own axis, which resolves what x rounds away."""
        core, chain = self.base.unconstrained()
        has_pole = any(np.any(self.base.logpdf(end) == np.inf) for end in self.support())
        if has_pole and isinstance(core, CompiledTails) and not self.has_atoms:
            a, b = (chain_backward(chain, end) for end in self.support())
            inner, first = TruncatedLaw(core, np.minimum(a, b), np.maximum(a, b)).unconstrained()
            if first or every(np.isinf(a) & np.isinf(b)):
                return inner, extend(first, chain)
        return super().unconstrained()

    def log_share(self) -> Numbers:
        return self.log_total

    def marginal(self, positions: Array | None) -> Law | None:
        if self.discrete or (values := self.atoms()) is None:
            return super().marginal(positions)
        with np.errstate(all="ignore"):
            masses = np.exp(self.logpdf(values.reshape((-1,) + (1,) * len(self.shape))))
        return DiscreteLaw(values, np.moveaxis(masses, 0, -1)).marginal(positions)

    def mode(self) -> Numbers:
        inner = self.base.mode() if self.is_unimodal else np.nan
        return super().mode() if np.isnan(inner).any() else np.clip(inner, *self.support())

    def atoms(self) -> Floats | None:
        values = self.base.atoms()
        if values is None:
            return super().atoms()
        return values[(values >= np.min(self.low)) & (values <= np.max(self.high))]

    def is_atom(self, x: Numbers) -> Array | bool:
        return self.base.is_atom(x) & (x >= self.low) & (x <= self.high)

    def tail_classes(self, of: TailsOf) -> Tails:
        if not self.is_numeric:  # the parameters may push the interval far into a tail
            return Tails()
        tails = self.base.tail_classes(of)
        return tails.bounds() if math.prod(self.shape) > 1 else tails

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
        # Where the summands overflow to -inf, this one must not go to +inf.
        return [*summands, Summand(np.maximum(log_total, -LARGEST / 2**64), -SHRINK * sample.size)]


def _check_order(low: Numbers, high: Numbers) -> None:
    require_at_most("low", low, "high", high)


@implements("truncate")
class Truncated(Composite):
    """What `Distribution.truncate` returns."""

    def __init__(self, distribution: Distribution, low: Numeric, high: Numeric) -> None:
        require_single_numbers("truncate", distribution)
        form = form_of(TruncatedLaw, _check_order, low=ANY, high=ANY)
        super().__init__(form, [low, high], {"distribution": distribution})
        with np.errstate(all="ignore"):
            law = self.law
            if isinstance(law, TruncatedLaw) and (bad := ~np.isfinite(law.log_total)).any():
                raise ValueError(
                    f"{distribution!r} has no probability from {first_entry('low', law.low, bad)} "
                    f"to {first_entry('high', law.high, bad)}; widen the interval"
                )


class OrderedLaw(Family):
    """A vector of independent entries, given that they increase.

    If they are `alike`, they are order statistics. Otherwise the density is not normalized.
    """

    base: ScalarFamily
    length: int
    alike: bool

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        if self.alike:
            draws = self.base.draw(rng, (self.length, *batch), workers)
            return np.moveaxis(np.sort(draws, axis=0), 0, -1)
        key, draws = key_from(rng), np.empty((math.prod(batch), self.length))
        wanted = np.arange(len(draws))
        for attempt in range(MOST_PROPOSALS):
            draws[wanted] = self._proposals(key.child(attempt), len(wanted))
            if not len(wanted := wanted[~(np.diff(draws[wanted]) >= 0).all(axis=-1)]):
                return draws.reshape(*batch, self.length)
        raise ComputationError("ordered() cannot be drawn from, as the order is all but impossible")

    @cached_property
    def _cells(self) -> tuple[Floats, Floats]:
        """The edges of a fine grid, and a table with a row for each entry and a column a cell.

        It holds log P(the entries so far lie in rising cells, the last at most this one).
        """
        levels = np.append(GRID_LEVELS, 0.0)[:, np.newaxis]
        edges = np.unique([self.base.quantile(levels, upper) for upper in (False, True)])
        table = TruncatedLaw(self.base, edges[:-1, np.newaxis], edges[1:, np.newaxis]).log_total
        rows = np.fmax(np.transpose(table), -np.inf, order="C")
        for place, row in enumerate(rows):
            np.logaddexp.accumulate(row + rows[place - 1] if place else row, out=row)
        return edges, rows

    @np.errstate(all="ignore")
    def _proposals(self, key: Key, count: int) -> Floats:
        """Exact draws given that the entries' cells rise, so only two in one cell can swap."""
        (edges, rows), cells = self._cells, np.full((self.length + 1, count), -1)
        log_levels = -samplers.exponential.draw(key.child(0), (self.length, count), (1.0,), 1)
        for place in reversed(range(self.length)):
            wanted = rows[place, cells[place + 1]] + log_levels[place]
            cells[place] = np.searchsorted(rows[place], wanted)
        within = TruncatedLaw(self.base, edges[cells[:-1].T], edges[cells[:-1].T + 1])
        return ScalarFamily.draw(within, key.child(1), within.shape, 1)

    def support(self) -> tuple[Numbers, Numbers]:
        return self.base.support()

    def _total(self, density: Callable[[Numbers], Any], x: Any) -> Numbers:
        if self.alike and x.ndim > 1:  # the entries go first, clear of any axes of the parameters
            total = sum(density(x[..., place]) for place in range(self.length))
        else:
            total = density(x).sum(axis=-1)
        return total + math.lgamma(self.length + 1) if self.alike else total

    def log_prior(self, x: Numbers) -> Numbers:
        return self._total(self.base.log_prior, x)

    def logpdf(self, x: Any) -> Numbers:
        disorder = (1.0 * (x[..., 1:] < x[..., :-1])).sum(axis=-1)
        return np.where(disorder > 0, -np.inf, self._total(self.base.logpdf, x))

    def tail_classes(self, of: TailsOf) -> Tails:
        return self.base.tail_classes(of).bounds()


def _ordered(
    build: Callable[..., Any], length: int, alike: bool, *values: Expression
) -> OrderedLaw:
    return OrderedLaw(build(*values), length, alike)


@implements("ordered")
class Ordered(Distribution):
    """What `Distribution.ordered` returns."""

    constraint = "ordered"

    def __init__(self, x: Distribution) -> None:
        if x.ndim != 1 or x.event_shape or not x.is_continuous:
            raise ValueError(
                "ordered() needs a vector of independent continuous entries, such as "
                f"po.Normal(0, 5).iid(3), not {x!r} of shape {x.shape}"
            )
        self.event_shape, given = x.shape, zip(x.arguments, x.form.parameters, strict=True)
        if alike := all(len(shape_of(value)) == parameter.rank for value, parameter in given):
            super().__init__(
                x.form._replace(build=partial(_ordered, x.form.build, x.size, True)), *x.arguments
            )
        elif x.law is not None:
            super().__init__(Form(partial(_ordered, x.form.build, x.size, False, *x.arguments), ()))
        else:
            raise ValueError(
                "ordered() needs numeric parameters where they differ between entries, since the "
                "probability of the order would depend on them"
            )
        self.normalized, self.labels, self._unordered = alike and x.normalized, x.labels, repr(x)

    def __repr__(self) -> str:
        return f"{self._unordered}.ordered()"
