"""The mathematics of a distribution at numeric parameters, apart from its life as a Variable."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from .._kernels.random.samplers import Sampler
from .._kernels.random.stream import Key
from .._typing import Array, Rng, Shape
from ..graph.batches import take
from ..graph.law import Law, Values
from ..graph.plan import BLOCK_VALUES, WIDE_BLOCK_DRAWS

# Smaller tail probabilities have lost digits to underflow, or soon will.
FAR_TAIL = 1e-280


class Parametric:
    """Subclasses are dataclasses of their parameters."""

    def __post_init__(self) -> None:
        self.parameters: tuple[Values, ...] = tuple(vars(self).values())


class Family(Parametric, ABC):
    """Values have any event axis last."""

    discrete = False
    # Samplers of a function of the variable that give the same draws without underflow.
    transformed_samplers: ClassVar[dict[Any, Sampler]] = {}

    @abstractmethod
    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array: ...

    @abstractmethod
    def support(self) -> tuple[Values, Values]: ...

    @abstractmethod
    def logpdf(self, x: Values) -> Values: ...

    @abstractmethod
    def mean(self) -> Values: ...

    @abstractmethod
    def var(self) -> Values: ...

    @abstractmethod
    def marginal(self, positions: Array | None) -> Law | None:
        """The law of the entries at these flat positions, or of them all."""

    def pdf(self, x: Values) -> Values:
        return np.exp(self.logpdf(x))

    def std(self) -> Values:
        return np.sqrt(self.var())

    def draw_transformed(self, function: Any, key: Key, batch: Shape, workers: int | None) -> Array:
        return self.transformed_samplers[function].draw(key, batch, self.parameters, workers)


class CompiledLaw(Parametric, Law):
    """A law whose log density is a ufunc of `_kernels.densities`."""

    log_density: ClassVar[np.ufunc]

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return np.broadcast(*self.parameters).shape

    def logpdf(self, x: Values) -> Values:
        return self.log_density(x, *self.parameters)

    def take(self, positions: Array) -> Self:
        return type(self)(*(take(each, self.shape, positions) for each in self.parameters))


class ScalarFamily(CompiledLaw, Family):
    """A family of single numbers, with a compiled sampler."""

    sampler: ClassVar[Sampler]

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        return self.sampler.draw(rng, batch, self.parameters, workers)

    def marginal(self, positions: Array | None) -> Law | None:
        return self if positions is None else self.take(positions)

    def patch(
        self, result: Values, chosen: Values, x: Values, better: Callable[[Self, Values], Values]
    ) -> Values:
        """`result` with `better(law, x)` at the chosen entries, computed at those alone."""
        if not np.count_nonzero(chosen):
            return result
        result = np.array(result)
        chosen = np.broadcast_to(chosen, result.shape)

        def pick(values: Values) -> Values:
            return np.broadcast_to(values, result.shape)[chosen] if np.ndim(values) else values

        there = type(self)(*map(pick, self.parameters))
        result[chosen] = better(there, np.broadcast_to(x, result.shape)[chosen])
        return result

    def log_tail(self, x: Values, upper: bool) -> Values:
        tail = self.tail(x, upper)
        result = self.patch(
            np.log(tail), tail > 0.999, x, lambda law, x: np.log1p(-law.tail(x, not upper))
        )
        low, high = self.support()
        far = (tail < FAR_TAIL) & (x < high if upper else x > low)
        return self.patch(result, far, x, lambda law, x: law.log_far_tail(x, upper))

    def log_far_tail(self, x: Values, upper: bool) -> Values:
        """`log_tail` where the tail itself underflows."""
        return np.log(self.tail(x, upper))


class CompiledTails(CompiledLaw):
    """Its tails and quantiles are ufuncs too, of `_kernels.tails` and `_kernels.quantiles`."""

    tail_kernel: ClassVar[np.ufunc]
    quantile_kernel: ClassVar[np.ufunc]

    def tail(self, x: Values, upper: bool) -> Values:
        return self.tail_kernel(x, *self.parameters, 1.0 * upper, 0.0)

    def log_tail(self, x: Values, upper: bool) -> Values:
        return self.tail_kernel(x, *self.parameters, 1.0 * upper, 1.0)

    def quantile(self, q: Values, upper: bool) -> Values:
        return self.quantile_kernel(q, *self.parameters, 1.0 * upper)

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        return self.quantile(q, upper)


def entries_first(vectors: Array, batch: Shape) -> Array:
    """A view of `vectors` that broadcasts to `(entries, *batch)`.

    Vectors are drawn in that layout, since loops along a short last axis are slow.
    """
    rank = len(batch)
    if rank == vectors.ndim == 1:
        return vectors[:, np.newaxis]
    return vectors[(np.newaxis,) * (rank + 1 - vectors.ndim)].transpose(rank, *range(rank))


def blocks_of(draws: Array) -> list[Array]:
    """Views of new `(entries, *batch)` draws as `(entries, n)`, to be changed within the cache."""
    rows = draws if draws.ndim == 2 else draws.reshape(len(draws), -1)
    if rows.size <= BLOCK_VALUES:
        return [rows]
    length = max(BLOCK_VALUES // len(rows), WIDE_BLOCK_DRAWS)
    return [rows[:, start : start + length] for start in range(0, rows.shape[1], length)]
