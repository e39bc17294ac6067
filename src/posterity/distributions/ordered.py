"""Vectors whose entries are restricted to increase."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from .._inputs import shape_of
from .._kernels.random.stream import Key
from .._typing import Array, Numbers, Rng, Shape
from ..graph.tails import Tails
from .base import LATER, Distribution
from .family import Family, TailsOf
from .form import Form


class OrderedLaw(Family):
    """`alike` entries have one law, so they are its order statistics. Others are not normalized."""

    base: Any
    length: int
    alike: bool

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        if not self.alike:
            raise TypeError(
                "ordered() can be drawn from only if all its entries have one distribution"
            )
        return np.moveaxis(
            np.sort(self.base.draw(rng, (self.length, *batch), workers), axis=0), 0, -1
        )

    def support(self) -> tuple[Numbers, Numbers]:
        low, high = self.base.support()
        return low, high

    def _total(self, density: Any, x: Any) -> Any:
        if self.alike and x.ndim > 1:  # the entries go first, clear of any axes of the parameters
            total = sum(density(x[..., place]) for place in range(self.length))
        else:
            total = density(x).sum(axis=-1)
        return total + math.lgamma(self.length + 1) if self.alike else total

    def log_prior(self, x: Any) -> Any:
        return self._total(self.base.log_prior, x)

    def logpdf(self, x: Any) -> Numbers:
        disorder = (1.0 * (x[..., 1:] < x[..., :-1])).sum(axis=-1)
        return np.where(disorder > 0, -np.inf, self._total(self.base.logpdf, x))

    def marginal(self, positions: Array | None) -> None:
        return None

    def tail_classes(self, of: TailsOf) -> Tails:
        tails: Tails = self.base.tail_classes(of)
        return tails.bounds()


def _alike(inner: Form, length: int, *values: Any) -> OrderedLaw:
    return OrderedLaw(inner.build(*values), length, True)


class Ordered(Distribution):
    """What `Distribution.ordered` returns."""

    constraint = "ordered"

    def __init__(self, distribution: Distribution) -> None:
        if distribution.ndim != 1 or distribution.event_shape or not distribution.is_continuous:
            raise ValueError(
                "ordered() needs a vector of independent continuous entries, such as "
                f"po.Normal(0, 5).iid(3), not {distribution!r} of shape {distribution.shape}"
            )
        self.event_shape, inner, given = (
            distribution.shape,
            distribution.form,
            distribution.arguments,
        )
        alike = all(
            len(shape_of(x)) == p.rank for x, p in zip(given, inner.parameters, strict=True)
        )
        if alike:
            super().__init__(
                inner._replace(build=partial(_alike, inner, distribution.size)), *given
            )
        elif distribution.law is not None:
            super().__init__(
                Form(partial(OrderedLaw, distribution.law, distribution.size, False), ())
            )
        else:
            raise ValueError(
                "ordered() needs numeric parameters where they differ between entries, since the "
                "probability of the order would depend on them"
            )
        self.normalized, self.labels = alike and distribution.normalized, distribution.labels
        self._unordered = repr(distribution)

    def _event_shape_of(self, *values: Any) -> Shape:
        return self.event_shape

    def __repr__(self) -> str:
        return f"{self._unordered}.ordered()"


LATER["ordered"] = Ordered
