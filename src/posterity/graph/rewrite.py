"""Rewrites and reads expressions, so that their structure shows."""

from __future__ import annotations

import operator

import numpy as np

from .._typing import Array
from .arrays import Indexed, Stacked, numbered
from .batches import take
from .expressions import Constant, Elementwise, UnaryMap, as_unary_map
from .variable import Kind, Variable

# A larger expression is left unread, which keeps the recursions over the result shallow.
MOST_NODES = 200


class _TooLargeError(Exception):
    pass


class Opaque(Variable):
    """Stands for an expression that is too large to read, and matches no pattern."""

    def __init__(self, x: Variable) -> None:
        self.shape, self.parents = x.shape, (x,)


def push_indices(x: Variable) -> Variable:
    """The same quantity with its indexing at the leaves: `(b / a)[3]` as `b[3] / a[3]`."""
    visits = 0

    def rewrite(node: Variable, positions: Array | None) -> Variable:
        nonlocal visits
        if (visits := visits + 1) > MOST_NODES:
            raise _TooLargeError
        if node.is_entrywise:
            parents = tuple([entries(parent, node, positions) for parent in node.parents])
            if (lift := _as_lift(node, *parents)) is not None:
                return lift
            if positions is None and all(map(operator.is_, parents, node.parents)):
                return node
            if positions is None:
                return node.replaced(parents=parents)
            return node.restricted(positions, parents)
        if isinstance(node, Indexed):
            whole = node.parents[0]
            if positions is None and not (
                whole.is_entrywise or isinstance(whole, Constant | Stacked)
            ):
                return node
            within = node.positions if positions is None else node.positions.flat[positions]
            return rewrite(whole, np.asarray(within))
        if positions is None:
            return node
        if isinstance(node, Constant):
            values = take(node.value, node.shape, positions)
            return Constant(values if values.ndim else float(values))
        if isinstance(node, Stacked) and positions.size:
            index = list(np.unravel_index(positions, node.shape))
            if np.ptp(chosen := index.pop(node.axis)) == 0:
                part = node.parents[int(np.max(chosen))]
                places = np.broadcast_to(numbered(part), node.part_shape)[tuple(index)]
                return rewrite(part, np.asarray(places) if part.shape else None)
        return Indexed(node, positions)

    def entries(parent: Variable, node: Variable, positions: Array | None) -> Variable:
        if positions is None or not parent.shape:
            return rewrite(parent, None)
        same_shape = parent.shape == node.shape
        return rewrite(
            parent, positions if same_shape else take(numbered(parent), node.shape, positions)
        )

    try:
        return rewrite(x, None)
    except _TooLargeError:
        return Opaque(x)


def _is_call(node: Variable, function: np.ufunc) -> bool:
    return isinstance(node, Elementwise) and node.function is function


def _as_lift(node: Variable, *parents: Variable) -> Variable | None:
    """`(b - a) / a` as `b / a - 1`, in which each quantity appears once."""
    if not (_is_call(node, np.divide) and _is_call(parents[0], np.subtract)):
        return None
    (first, second), bottom = parents[0].parents, parents[1]
    if bottom.kind is not Kind.REAL:
        return None
    if same(second, bottom):
        return first / bottom - 1
    return 1 - second / bottom if same(first, bottom) else None


def same(x: Variable, y: Variable) -> bool:
    """Whether these are one quantity, though perhaps written out twice."""
    if x is y:
        return True
    if isinstance(x, Constant) and isinstance(y, Constant):
        return np.array_equal(x.value, y.value)
    if isinstance(x, Indexed) and isinstance(y, Indexed):
        return x.parents[0] is y.parents[0] and np.array_equal(x.positions, y.positions)
    if isinstance(x, Elementwise) and isinstance(y, Elementwise):
        return x.function is y.function and all(map(same, x.parents, y.parents))
    return False


def peel(x: Variable) -> tuple[Variable, list[UnaryMap]]:
    """The quantity under any unary maps, and those maps, the inmost first."""
    maps: list[UnaryMap] = []
    while isinstance(x, Elementwise) and (found := as_unary_map(x.function, x.parents)):
        maps.insert(0, found[0])
        x = found[1]
    return x, maps
