"""Variables that pick, join, add up or factor the entries of others."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeGuard, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._inputs import common_shape
from .._labels import Labels, axes_of, common_labels, labels_of, require_same_order
from .._typing import Array, Floats, Shape
from ..errors import subscript
from . import tails
from .batches import flat_positions
from .expressions import Elementwise, as_floats, as_variable, kind_of_function_of
from .law import Law
from .operations import Function, operation_of
from .ranges import Range, union
from .tails import Tails
from .variable import Axes, Block, Kind, Recipe, Variable, implements

if TYPE_CHECKING:
    from .analysis import Analysis


class Indexed(Variable):
    """The entries of `whole` at flat `positions`."""

    positions: Array
    only_moves_entries = True

    def __init__(self, whole: Variable, positions: Array, labels: Labels = ()) -> None:
        if whole.tail_bound is not None:
            self.tail_bound = whole.tail_bound
        if whole.title and whole.shape and not positions.shape:
            named = zip(np.unravel_index(positions, whole.shape), axes_of(whole), strict=True)
            self.title = whole.title + subscript(i if x is None else x[i] for i, x in named)
        if isinstance(whole, Indexed):
            positions, whole = np.asarray(whole.positions.flat[positions]), whole.parents[0]
        self.positions, self.labels = positions, labels
        self.parents, self.kind, self.shape = (whole,), whole.kind, positions.shape

    def draw_block(self, block: Block, *parents: Array) -> Array:
        whole = np.atleast_1d(parents[0])
        rows: Array = whole.reshape(self.parents[0].size, whole.shape[-1])
        return rows[self.positions[()]]  # a scalar index makes a view

    def range_given(self, *parents: Range) -> Range:
        return parents[0]

    def tails_given(self, analysis: Analysis) -> Tails:
        return analysis.tails(self.parents[0])

    def transformed_recipe(self, function: Function) -> Recipe | None:
        whole = self.parents[0].transformed_recipe(function)
        if whole is None:
            return None
        return whole._replace(
            draw=lambda block, *draws: self.draw_block(block, whole.draw(block, *draws))
        )

    def marginal(self) -> Law | None:
        return self.parents[0].marginal_at(self.positions)


def rearranged(
    function: Function, whole: Variable, *arguments: object, **options: object
) -> Variable:
    """A NumPy function that only moves entries, which it shows on their positions."""
    moved = function(flat_positions(whole.shape), *arguments, **options)
    return Indexed(whole, np.array(moved, order="C"))


for _mover in (np.reshape, np.ravel, np.moveaxis, np.broadcast_to, np.repeat, np.tile):
    implements(_mover)(partial(rearranged, _mover))


@implements(np.transpose)
def transpose(whole: Variable) -> Variable:
    return Indexed(whole, flat_positions(whole.shape).T.copy(), labels_of(whole)[::-1])


class Stacked(Variable):
    """The `parts`, broadcast together and joined along a new axis."""

    only_moves_entries = True

    def __init__(self, parts: tuple[Variable, ...], axis: int) -> None:
        named = {f"variables[{i}]": part for i, part in enumerate(parts)}
        shape = common_shape(named)
        self.axis = axis = normalize_axis_index(axis, len(shape) + 1)
        self.shape = (*shape[:axis], len(parts), *shape[axis:])
        self.parents = parts
        if labels := common_labels(named):
            labels = (None,) * (len(shape) - len(labels)) + labels
            self.labels = (*labels[:axis], None, *labels[axis:])
        all_events = all(part.kind is Kind.EVENT for part in parts)
        self.kind = Kind.EVENT if all_events else kind_of_function_of(*parts)

    @property
    def part_shape(self) -> Shape:
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    def aligned_axis(self, axis: int, place: int) -> int:
        missing = self.ndim - 1 - self.parents[place].ndim  # the axes that broadcasting adds
        return -1 if axis == self.axis else axis - (axis > self.axis) - missing

    def only_parts_at(self, positions: Array) -> tuple[Stacked, Array]:
        """A stack of just the parts that hold these entries, and their positions in that."""
        index = list(np.unravel_index(positions.ravel(), self.shape))
        used, index[self.axis] = np.unique(index[self.axis], return_inverse=True)
        shape = (*self.shape[: self.axis], len(used), *self.shape[self.axis + 1 :])
        fewer = self.replaced(parents=tuple(self.parents[i] for i in used), shape=shape, labels=())
        return fewer, np.ravel_multi_index(index, shape).reshape(positions.shape)

    def draw_block(self, block: Block, *parents: Array) -> Array:
        least = bool if self.kind is Kind.EVENT else int
        dtype = np.result_type(least, *set(map(np.result_type, parents)))
        stacked = np.empty((*self.shape, block.size), dtype)
        for place, draws in enumerate(parents):
            stacked[(slice(None),) * self.axis + (place,)] = draws
        return stacked

    def range_given(self, *parents: Range) -> Range:
        return union(parents)

    def tails_given(self, analysis: Analysis) -> Tails:
        first, *others = each = list(map(analysis.tails, self.parents))
        return first if all(first == other for other in others) else tails.either(each).bounds()


def holds_variables(value: object) -> TypeGuard[Sequence[object]]:
    """Whether it is a list or a tuple with a Variable in it, at any depth."""
    if not isinstance(value, (list, tuple)):
        return False
    kinds = set(map(type, value))
    has_own = any(issubclass(kind, Variable) for kind in kinds)
    return has_own or (bool(kinds & {list, tuple}) and any(map(holds_variables, value)))


@implements(np.stack)
def stack(variables: Iterable[object], axis: int = 0) -> Variable:
    """Joins Variables, and numbers, along a new axis; their shapes broadcast.

    Examples
    --------
    >>> import posterity as po
    >>> po.stack([po.Normal(0, 1), po.Gamma(2, rate=1)]).shape
    (2,)
    """
    if not (given := list(variables)):
        raise ValueError("variables is empty; po.stack needs at least one")
    lists = [row for row in given if isinstance(row, (list, tuple))]
    if len(set(map(len, lists))) > 1 and holds_variables(lists):
        raise ValueError("the nested lists have rows of different lengths")
    rows = (stack(part) if holds_variables(part) else part for part in given)
    return Stacked(tuple(as_variable(f"variables[{i}]", x) for i, x in enumerate(rows)), axis)


@implements(np.concatenate)
def concatenate(variables: Iterable[object], axis: int = 0) -> Variable:
    """Joins batches along an axis that they have, by picking from a stack of equal pieces."""
    parts = [as_variable(f"variables[{i}]", part) for i, part in enumerate(variables)]
    width = max(1, sum(part.size for part in parts) // len(parts))  # so at most half is padding
    pieces: list[Variable] = []
    places = []
    for part in parts:
        places.append(flat_positions(part.shape) + width * len(pieces))
        padded = np.arange(part.size + -part.size % width).clip(max=part.size - 1)
        pieces += [Indexed(part, positions) for positions in padded.reshape(-1, width)]
    return Indexed(Stacked(tuple(pieces), 0), np.concatenate(places, axis))


def _range_of_sum(terms: Range, least: int, most: int) -> Range:
    """The range of a sum of `least` to `most` terms."""
    return operation_of(np.multiply).range(terms, Range(float(least), float(most)))


class Reduced(Variable):
    """The sum, maximum or minimum over axes of a batch."""

    def __init__(self, ufunc: np.ufunc, whole: Variable, axis: Axes = None) -> None:
        self.ufunc = ufunc
        self.axes = normalize_axis_tuple(range(whole.ndim) if axis is None else axis, whole.ndim)
        self.count = math.prod(whole.shape[axis] for axis in self.axes)
        if ufunc is not np.add and not self.count:
            raise ValueError(f"an empty batch has no {ufunc.__name__}")
        self.parents = (whole,)
        self.kind = kind_of_function_of(whole) if ufunc is np.add else whole.kind
        self.shape = tuple(n for axis, n in enumerate(whole.shape) if axis not in self.axes)
        self.labels = tuple(x for axis, x in enumerate(labels_of(whole)) if axis not in self.axes)

    def aligned_axis(self, axis: int, place: int) -> int:
        return [each for each in range(self.parents[0].ndim) if each not in self.axes][axis]

    def draw_block(self, block: Block, *parents: Array) -> Any:
        dtype = np.bool_ if self.kind is Kind.EVENT else np.float64
        return self.ufunc.reduce(parents[0], axis=self.axes, dtype=dtype)

    def range_given(self, *parents: Range) -> Range:
        adds = self.ufunc is np.add
        return _range_of_sum(parents[0], self.count, self.count) if adds else parents[0]

    def tails_given(self, analysis: Analysis) -> Tails:
        (whole,) = self.parents
        entries, independent = analysis.tails(whole), analysis.has_independent_entries(whole)
        if self.ufunc is np.add:
            return tails.total(entries, self.count, independent)
        extreme = tails.maximum if self.ufunc is np.maximum else tails.minimum
        return extreme(independent, entries, entries)


def _reduce(ufunc: np.ufunc, x: Variable, axis: Axes = None, keepdims: bool = False) -> Variable:
    result = Reduced(ufunc, x, axis)
    if not keepdims:
        return result
    return result[tuple(None if i in result.axes else slice(None) for i in range(x.ndim))]


implements(np.sum)(partial(_reduce, np.add))
implements(np.max, np.amax)(partial(_reduce, np.maximum))
implements(np.min, np.amin)(partial(_reduce, np.minimum))


@implements(np.mean)
def _mean(whole: Variable, axis: Axes = None, keepdims: bool = False) -> Variable:
    if not whole.shape:
        raise TypeError("np.mean averages over a batch, draw by draw; use po.mean for a summary")
    total = whole.sum(axis, keepdims=keepdims)
    return total / (whole.size // max(total.size, 1))


@implements(np.cumsum)
class Cumulative(Variable):
    """The running sum along one axis of a batch."""

    def __init__(self, whole: Variable, axis: int | None = None) -> None:
        if axis is None and whole.ndim != 1:
            whole = rearranged(np.ravel, whole)
        self.axis = normalize_axis_index(axis or 0, whole.ndim)
        self.parents, self.kind = (whole,), kind_of_function_of(whole)
        self.shape, self.labels = whole.shape, whole.labels

    def draw_block(self, block: Block, *parents: Array) -> Floats:
        return np.cumsum(parents[0], axis=self.axis, dtype=np.float64)

    def range_given(self, *parents: Range) -> Range:
        return _range_of_sum(parents[0], 1, self.shape[self.axis])

    def tails_given(self, analysis: Analysis) -> Tails:
        return tails.total(analysis.tails(self.parents[0]), self.shape[self.axis], False).bounds()


@implements(np.dot, np.matmul)
class MatrixProduct(Variable):
    """`left @ right`: the sum over the last axis of one and the first axis of the other."""

    def __init__(self, first: object, second: object) -> None:
        self.parents = left, right = as_variable("operand", first), as_variable("operand", second)
        if not left.shape or right.ndim not in (1, 2) or left.shape[-1] != right.shape[0]:
            raise ValueError(
                f"`@` needs a vector or matrix on its right with a row for each column on its "
                f"left, but the shapes are {left.shape} and {right.shape}"
            )
        ours, theirs = axes_of(left), axes_of(right)
        require_same_order("the columns", ours[-1], "the rows", theirs[0])
        self.kind, self.shape = kind_of_function_of(left, right), left.shape[:-1] + right.shape[1:]
        self.labels = ours[:-1] + theirs[1:] if left.labels or right.labels else ()

    def aligned_axis(self, axis: int, place: int) -> int:
        of_left = axis < self.parents[0].ndim - 1
        return (axis, -1)[place] if of_left else (-1, 1)[place]

    def draw_block(self, block: Block, *parents: Array) -> Floats:
        left, right = map(as_floats, parents)
        if left.shape[-1] == 1:  # the same in every draw, so one product serves them all
            return np.tensordot(left[..., 0], right, 1)
        if right.shape[-1] == 1:
            return cast(Floats, right[..., 0].T @ left)
        by_draw = left.reshape(-1, *left.shape[-2:]), right.reshape(len(right), -1, right.shape[-1])
        product: Floats = np.einsum("ik...,kj...->ij...", *by_draw)
        return product.reshape(*self.shape, -1)

    def range_given(self, *parents: Range) -> Range:
        length = self.parents[1].shape[0]
        return _range_of_sum(operation_of(np.multiply).range(*parents), length, length)

    def tails_given(self, analysis: Analysis) -> Tails:
        terms = tails.multiply(False, *map(analysis.tails, self.parents))
        return tails.total(terms, self.parents[1].shape[0], False).bounds()


@implements(np.linalg.cholesky)
class Cholesky(Variable):
    """The lower triangular factor of each matrix on the last two axes, from its lower triangle."""

    def __init__(self, matrices: Variable) -> None:
        if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
            raise ValueError(f"cholesky needs square matrices, but the shape is {matrices.shape}")
        self.parents, self.shape = (matrices,), matrices.shape

    def draw_block(self, block: Block, *parents: Array) -> Floats:
        return np.moveaxis(np.linalg.cholesky(np.moveaxis(parents[0], -1, 0)), 0, -1)


class Whitened(Variable):
    """The z with `factors @ z == vectors`, for lower triangular factors. Batches broadcast."""

    def __init__(self, factors: Variable, vectors: Variable) -> None:
        self.parents = factors, vectors
        self.shape = np.broadcast_shapes(factors.shape[:-1], vectors.shape)

    def draw_block(self, block: Block, *parents: Array) -> Floats:
        factors, vectors = parents
        solved = np.array(np.broadcast_to(vectors, (*self.shape, block.size)), float)
        for i in range(self.shape[-1]):
            solved[..., i, :] /= factors[..., i, i, :]
            solved[..., i + 1 :, :] -= factors[..., i + 1 :, i, :] * solved[..., i : i + 1, :]
        return solved


@implements(np.outer)
def outer(first: object, second: object) -> Variable:
    a, b = as_variable("a", first), as_variable("b", second)
    return rearranged(np.reshape, a, (-1, 1)) * rearranged(np.reshape, b, (1, -1))


@implements(np.diag)
def diag(x: Variable) -> Variable:
    return rearranged(np.ravel, x) * np.eye(x.size) if x.ndim == 1 else rearranged(np.diag, x)


# Python's own messages, as for a missing attribute, name the type that users know.
for _node in (Elementwise, Indexed, Stacked, Reduced, Cumulative, MatrixProduct):
    _node.__name__ = Variable.__name__
