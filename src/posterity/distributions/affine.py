"""Shifted and scaled distributions."""

from __future__ import annotations

from collections.abc import Container
from functools import partial
from typing import NamedTuple

import numpy as np

from .._inputs import FINITE, POSITIVE
from .._kernels.random.stream import Key
from .._typing import Array, Numbers, Rng, Shape
from ..graph import tails as algebra
from ..graph.analysis import is_whole
from ..graph.bijectors import Affine, Chain, every, extend
from ..graph.expressions import Constant, Elementwise, as_variable
from ..graph.law import Law
from ..graph.variable import Expression, Variable, implements
from .base import Distribution
from .composite import Composite, DerivedFamily, equals, require_single_numbers
from .family import TailsOf
from .form import form_of
from .guards import log_of


class AffineLaw(DerivedFamily):
    """The law of `shift + sign * scale * X`, where `scale` is positive and `sign` is 1 or -1."""

    scale: Numbers
    shift: Numbers
    sign: float = 1.0

    def forward(self, x: Numbers) -> Numbers:
        if equals(x, 0.0):  # so that an end of the support is the parameter `shift` itself
            return self.shift
        if isinstance(x, float) and np.isinf(x):
            return self.sign * x
        return self.shift + self.sign * self.scale * x

    def standardized(self, x: Numbers) -> Numbers:
        gap = x - self.shift if self.sign > 0 else self.shift - x
        return gap if equals(self.scale, 1.0) else gap / self.scale

    def take(self, positions: Array) -> AffineLaw:
        taken = super().take(positions)
        return AffineLaw(taken.base, taken.scale, taken.shift, self.sign)

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        draws = self.base.draw(rng, batch, workers)
        return np.asarray(self.forward(draws), draws.dtype)

    def support(self) -> tuple[Numbers, Numbers]:
        low, high = map(self.forward, self.base.support())
        return (low, high) if self.sign > 0 else (high, low)

    def logpdf(self, x: Numbers) -> Numbers:
        return self.base.logpdf(self.standardized(x)) - log_of(self.scale)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.base.tail(self.standardized(x), upper == (self.sign > 0))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.base.log_tail(self.standardized(x), upper == (self.sign > 0))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.forward(self.base.quantile(q, upper == (self.sign > 0)))

    def mean(self) -> Numbers | None:
        return None if (mean := self.base.mean()) is None else self.forward(mean)

    def std(self) -> Numbers | None:
        return None if (sd := self.base.std()) is None else self.scale * sd

    def mode(self) -> Numbers:
        return self.forward(self.base.mode())

    def landmarks(self) -> list[float]:
        return [float(np.mean(self.forward(x))) for x in self.base.landmarks()]

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        standard = algebra.scaled(self.base.tail_classes(of), self.sign)
        return algebra.location_scale(of(self.shift), of(self.scale), standard)

    def unconstrained(self) -> tuple[Law, Chain]:
        if self.discrete:
            return self, ()
        core, chain = self.base.unconstrained()
        return core, extend(chain, [Affine(self.sign * self.scale, self.shift)])


class _Map(NamedTuple):
    """`shift + sign * scale * distribution`"""

    distribution: Distribution
    scale: Expression = 1.0
    shift: Expression = 0.0
    sign: float = 1.0

    def plus(self, other: Expression) -> _Map:
        return self._replace(shift=other if equals(self.shift, 0.0) else self.shift + other)

    def times(self, factor: Expression) -> _Map:
        """A factor that is a Variable must be positive."""
        negative = not isinstance(factor, Variable) and every(factor < 0)
        size, sign = (-factor, -self.sign) if negative else (factor, self.sign)
        shift = self.shift if equals(self.shift, 0.0) else self.shift * factor
        scale = size if equals(self.scale, 1.0) else self.scale * size
        return _Map(self.distribution, scale, shift, sign)


class Shifted(Composite):
    """A distribution's own copy, shifted and scaled."""

    def __init__(
        self, distribution: Distribution, scale: Expression, shift: Expression, sign: float
    ) -> None:
        require_single_numbers("a shift or a scale", distribution)
        whole = is_whole(as_variable("shift", shift)) and sign > 0 and equals(scale, 1.0)
        if not (distribution.is_continuous or (distribution.is_count and whole)):
            raise TypeError(
                f"{distribution!r} takes separate values, so only counts plus a whole number are "
                "a distribution; shift or scale the data, or a Mixture's components, instead"
            )
        own = form_of(partial(AffineLaw, sign=sign), scale=POSITIVE, shift=FINITE)
        super().__init__(own, [scale, shift], {"distribution": distribution})


def _read(x: Variable, known: Container[Variable], depth: int = 20) -> _Map | None:
    if isinstance(x, Distribution):
        return None if x in known else _Map(x)
    if not isinstance(x, Elementwise) or x in known or not depth:
        return None
    maps = [_read(parent, known, depth - 1) for parent in x.parents]
    found = [(place, each) for place, each in enumerate(maps) if each is not None]
    if len(found) != 1:
        return None
    ((place, inner),), operand = found, x.parents[-1 - found[0][0]]
    other = operand.value if isinstance(operand, Constant) else operand
    if x.function is np.negative:
        return inner.times(-1.0)
    if x.function is np.add:
        return inner.plus(other)
    if x.function is np.subtract:
        return inner.times(-1.0).plus(other) if place else inner.plus(-other)
    if x.function is np.multiply:
        return inner.times(other)
    return inner.times(1 / other) if x.function is np.divide and not place else None


@implements("as_distribution")
def as_distribution(x: object, known: Container[Variable] = ()) -> Distribution | None:
    """x itself if it is a distribution, or the distribution of one that is shifted and scaled.

    The `known` Variables, such as a model's parameters, may be in the shift and the scale.
    """
    if isinstance(x, Distribution):
        return x
    if not isinstance(x, Variable) or (found := _read(x, known)) is None:
        return None
    return Shifted(*found).labelled(x.labels)
