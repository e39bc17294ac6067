"""Reads an expression as simple maps of one quantity, or of a pair of them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..._typing import Array
from ...distributions.conditional import Conditional
from ...graph.batches import take
from ...graph.bijectors import Operation
from ...graph.combine import Stacked
from ...graph.dependence import independent
from ...graph.expressions import Constant, Elementwise, Indexed
from ...graph.law import Law
from ...graph.variable import Kind, Variable
from . import mapped
from .pairs import combine

# Larger expressions go to Monte Carlo, which keeps the recursions here shallow.
MOST_NODES = 200
ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide)


class TooLargeError(Exception):
    pass


class Opaque(Variable):
    """Stands for an expression that is too large to read, and matches no route."""

    def __init__(self, x: Variable) -> None:
        self.shape, self.parents = x.shape, (x,)


def is_entrywise(node: Variable) -> bool:
    return isinstance(node, Elementwise) or (isinstance(node, Conditional) and not node.event_rank)


def indices_inside(x: Variable) -> Variable:
    """The same quantity with `(b / a)[3]` written as `b[3] / a[3]`."""
    visits = 0

    def rewrite(node: Variable, positions: Array | None) -> Variable:
        nonlocal visits
        if (visits := visits + 1) > MOST_NODES:
            raise TooLargeError
        if is_entrywise(node):
            parents = tuple(entries(parent, node, positions) for parent in node.parents)
            if (lift := _as_lift(node, *parents)) is not None:
                return lift
            if positions is None and all(map(operator.is_, parents, node.parents)):
                return node
            rewritten = object.__new__(type(node))
            shape = node.shape if positions is None else positions.shape
            vars(rewritten).update(vars(node), parents=parents, shape=shape)
            return rewritten
        if isinstance(node, Indexed):
            within = node.positions if positions is None else node.positions.flat[positions]
            return rewrite(node.parents[0], np.asarray(within))
        if positions is None:
            return node
        if isinstance(node, Constant):
            values = take(node.value, node.shape, positions)
            return Constant(values if values.ndim else float(values))
        if isinstance(node, Stacked) and positions.size:
            index = list(np.unravel_index(positions, node.shape))
            if np.ptp(chosen := index.pop(node.axis)) == 0:
                part = node.parents[int(np.max(chosen))]
                places = np.broadcast_to(_numbered(part), node.part_shape)[tuple(index)]
                return rewrite(part, np.asarray(places) if part.shape else None)
        return Indexed(node, positions)

    def entries(parent: Variable, node: Variable, positions: Array | None) -> Variable:
        if positions is None or not parent.shape:
            return rewrite(parent, None)
        return rewrite(parent, take(_numbered(parent), node.shape, positions))

    try:
        return rewrite(x, None)
    except TooLargeError:
        return Opaque(x)


def _as_lift(node: Variable, *parents: Variable) -> Variable | None:
    """`(b - a) / a` as `b / a - 1`, in which each quantity appears once."""
    if getattr(node, "function", None) is not np.divide:
        return None
    top, bottom = parents
    if getattr(top, "function", None) is not np.subtract or bottom.kind is not Kind.REAL:
        return None
    first, second = top.parents
    if same(second, bottom):
        return first / bottom - 1
    return 1 - second / bottom if same(first, bottom) else None


def _numbered(x: Variable) -> Array:
    return np.arange(x.size).reshape(x.shape)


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


def peel(x: Variable) -> tuple[Variable, list[Operation]]:
    """The quantity under the ufuncs that have no other random operand, and those, inmost first."""
    operations: list[Operation] = []
    while isinstance(x, Elementwise) and len(x.parents) <= 2:
        first, last = x.parents[0], x.parents[-1]
        if len(x.parents) == 1:
            operation, x = Operation(x.function), first
        elif isinstance(last, Constant):
            operation, x = Operation(x.function, last.value), first
        elif isinstance(first, Constant):
            operation, x = Operation(x.function, first.value, True), last
        else:
            break
        operations.insert(0, operation)
    return x, operations


def through(law: Law | None, operations: list[Operation]) -> Law | None:
    for operation in operations:
        law = law and mapped.apply(law, operation)
    return law


def single_law(x: Variable) -> Law | None:
    """The law of a simple map of one quantity."""
    inner, operations = peel(x)
    return through(inner.marginal(), operations)


def operands(x: Variable) -> tuple[Any, Law, Law] | None:
    """The ufunc and the laws of its operands, if x is arithmetic on two independent quantities."""
    if not isinstance(x, Elementwise) or x.function not in ARITHMETIC:
        return None
    first, second = map(single_law, x.parents)
    return (x.function, first, second) if first and second and independent(*x.parents) else None


def read_law(x: Variable) -> Law | None:
    """The law of a simple map of one quantity or of a pair."""
    inner, operations = peel(x)
    pair = operands(inner)
    return through(combine(*pair) if pair else inner.marginal(), operations)
