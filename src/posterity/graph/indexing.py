"""Reads an index: positions, masks, labels, or a random count."""

import operator
from functools import lru_cache
from typing import Any

import numpy as np

from .._labels import (
    Axis,
    LabelColumn,
    Labels,
    axes_of,
    labels_of,
    positions_of,
    require_same_order,
)
from .._typing import Array
from .analysis import is_whole, range_of
from .arrays import Indexed, Reduced, rearranged
from .batches import flat_positions
from .expressions import Constant, where
from .passes import ancestry
from .variable import Block, Kind, Locator, Recipe, Variable, implements

MOST_SUMMED = 8  # a random index into a longer table is drawn by a gather


# So that a loop over the entries does not take quadratic time.
_flat_positions = lru_cache(maxsize=2)(flat_positions)


def _each_axis(whole: Variable, key: object) -> list[Any]:
    """The parts of an index, with full slices for the axes that it leaves out."""
    parts = list(key) if isinstance(key, tuple) else [key]
    at = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
    named = sum(part is not None and part is not Ellipsis for part in parts)
    parts[at : at + 1] = [slice(None)] * (whole.ndim - named)
    return parts


def _labels_after(whole: Variable, key: object, ndim: int) -> Labels:
    """The labels of `whole[key]`.

    A forward slice or a mask keeps an axis's labels. An array of positions gives it its own.
    """
    parts = _each_axis(whole, key)
    ranks = [rank for part in parts if (rank := np.ndim(_as_index(part)))]
    if ranks and (ranks != [1] or whole.ndim > 2):
        return ()  # NumPy may then move or merge axes
    axes, after = iter(axes_of(whole)), list[Axis | None]()
    for part in parts:
        axis = None if part is None else next(axes, None)
        if part is None:
            after.append(None)
        elif isinstance(part, slice):
            after.append(None if axis is None or (part.step or 1) < 0 else axis[part])
        elif (mask := np.asarray(_as_index(part))).ndim and mask.dtype == np.bool_:
            require_same_order("the Variable", axis, "the mask", next(iter(labels_of(part)), None))
            after.append(None if axis is None else axis[mask])
        elif mask.ndim:
            after.append(next(iter(labels_of(part)), None))
    return tuple(after) if len(after) == ndim else ()


def _if_known(part: Any) -> Any:
    """An expression of covariates alone as a Constant, or as a mask if it is an event."""
    if not isinstance(part, Variable) or not part.parents or part.is_random:
        return part
    if any(node.is_random for node in ancestry((part,))):
        return part
    values = part.sample()
    return values if part.kind is Kind.EVENT else Constant(values.astype(float), part.labels)


def _as_index(part: Any) -> Any:
    """A Constant, such as a covariate, holds its whole numbers as floats."""
    if not isinstance(part, Constant):
        return part
    if np.any(np.floor(part.value) != part.value):
        raise IndexError("an index must hold whole numbers; use .loc to index by labels")
    return np.asarray(part.value).astype(np.intp)


class _LookedUp(Reduced):
    """The sum of `where(k == rows, table, 0)` over the rows, which is `table[k]`.

    The tape and the analytic routes read the sum, but draws need not cost a term for each row.
    """

    def shortcut(self) -> Recipe | None:
        (terms,) = self.parents
        if terms.operation is None or not terms.parents[0].is_comparison:  # it was rewritten
            return None
        return Recipe(self._gather, (terms.parents[0].parents[0], terms.parents[1]), self)

    def _gather(self, block: Block, k: Array, table: Array) -> Array:
        (axis,), ndim = self.axes, self.ndim + 2
        places, table = (np.array(x, ndmin=ndim, copy=None) for x in (k, table))
        found = np.take_along_axis(table, places.astype(np.intp), axis)
        return found.squeeze(axis).astype(float, copy=False)


_LookedUp.__name__ = Variable.__name__  # for Python's own messages


def _look_up(table: Variable, parts: tuple[Any, ...]) -> Variable:
    """`table[k]` for a random count k, as a sum over its possible values."""
    parts = tuple(_each_axis(table, parts))
    axis, *more = [i for i, x in enumerate(parts) if not isinstance(x, slice) or x != slice(None)]
    if more or not isinstance(k := parts[axis], Variable) or k.kind is Kind.REAL:
        raise TypeError("a Variable as an index must be a count, and the only index")
    if k.kind is Kind.EVENT and k.shape:
        raise TypeError("a random mask would leave no fixed shape; use np.where(mask, x, 0)")
    if axis:
        found = _look_up(rearranged(np.moveaxis, table, axis, 0), (k,))
        return rearranged(np.moveaxis, found, range(k.ndim), range(axis, axis + k.ndim))
    length = table.shape[0] if table.shape else 0
    low, high = range_of(k)
    if low < 0 or high >= length or not is_whole(k):
        raise IndexError(
            f"the index takes values from {low:g} to {high:g}, but must be a whole number from 0 "
            f"to {length - 1}"
        )
    chosen = k[(..., *(None,) * table.ndim)] if k.shape else k
    rows = np.arange(float(length)).reshape(-1, *(1,) * (table.ndim - 1))
    kind = _LookedUp if length > MOST_SUMMED else Reduced
    return kind(np.add, where(chosen == rows, table, 0.0), k.ndim)


@implements(operator.getitem)
def index(whole: Variable, key: Any) -> Variable:
    if type(key) is int and whole.ndim == 1 and -whole.shape[0] <= key < whole.shape[0]:
        return Indexed(whole, np.array(key % whole.shape[0]))  # as in a recursion over a long array
    parts = tuple(map(_if_known, key if isinstance(key, tuple) else (key,)))
    if any(isinstance(part, Variable) and not isinstance(part, Constant) for part in parts):
        return _look_up(whole, parts)
    indices = tuple(map(_as_index, parts))
    try:
        positions = np.array(_flat_positions(whole.shape)[indices])
    except IndexError as error:
        hint = "[] counts positions from 0; for labels, give the prior .iid(labels) and use .loc[]"
        raise IndexError(f"{error}; {hint}") from None
    labelled = whole.labels or any(map(labels_of, parts))
    labels = _labels_after(whole, parts, positions.ndim) if labelled else ()
    return Indexed(whole, positions, labels)


@implements(Locator)
def locate(whole: Variable, key: object) -> Variable:
    labels = labels_of(whole)
    parts = _each_axis(whole, key if whole.ndim > 1 else (key,))
    if not labels or len(parts) > len(labels):
        raise ValueError(
            ".loc needs labels on each axis that it indexes, such as d.iid(labels) or a pandas "
            "index gives; use [] for positions"
        )
    # One axis at a time from the last, so that lists of labels cross as they do in pandas.
    for place, (part, axis) in reversed(list(enumerate(zip(parts, labels, strict=True)))):
        if isinstance(part, slice) and part == slice(None):
            continue
        if axis is None or isinstance(part, slice):
            raise ValueError(f"axis {place} has no such labels; give .loc labels, or `:` for all")
        found, kept = positions_of(part, axis), list(axes_of(whole))
        # A covariate's entries are rows, so the groups that they pick do not label them.
        own = None if isinstance(part, Constant | LabelColumn) else axis[found]
        kept[place : place + 1] = (labels_of(part) or [own]) if found.ndim else []
        positions = _flat_positions(whole.shape).take(found, place)
        whole = Indexed(whole, np.asarray(positions), tuple(kept))
    return whole
