"""Puts a model's expressions on a tape: the rule for each kind of node that is not elementwise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from .._kernels.tape.code import Code, Kernel, Value
from .._kernels.tape.tape import Tape
from .._typing import Array, Shape
from ..distributions.conditional import Conditional
from ..graph import Variable
from ..graph.arrays import (
    Cholesky,
    Cumulative,
    Indexed,
    MatrixProduct,
    Reduced,
    Stacked,
    Whitened,
    numbered,
)
from ..graph.expressions import Constant, Elementwise, as_variable
from ..graph.operations import Function, choose, operation_of
from ..graph.summand import Summand
from .opaque import Opaque
from .parameters import Parameters

# A reduction of at most this many terms, for at least this many results, is written term by term.
# Then it is plain arithmetic along the results, whichever way its axes lie.
UNROLLED = 32
INDEX_DEPTH = 16  # the elementwise steps through which a selection is moved towards the data


def compile_sum(summands: Sequence[Summand], parameters: Parameters) -> Tape:
    """The total of the summands, as a term of a Target over these parameters."""
    return Tape(partial(Lowering, summands, parameters))


class _Partial:
    """One of an Operation's partial derivatives, traced once and then written for any operands."""

    def __init__(self, formula: Function) -> None:
        self.formula = formula
        self.traced: tuple[list[Variable], Variable] | None = None

    def __call__(self, code: Code, result: Value, operands: tuple[Value, ...]) -> Value:
        if self.traced is None:
            given = [Variable() for _ in range(len(operands) + 1)]
            self.traced = given, as_variable("a partial derivative", self.formula(*given))
        given, expression = self.traced
        return code.lower(expression, dict(zip(given, (result, *operands), strict=True)))


class Lowering(Code):
    """The instructions for a sum of Summands."""

    constant_type, elementwise_type = Constant, Elementwise

    def __init__(
        self, summands: Sequence[Summand], parameters: Parameters, for_gradient: bool
    ) -> None:
        super().__init__(for_gradient)
        self.parameters = parameters
        self._terms_of: dict[tuple[Shape, tuple[int, ...]], list[Array]] = {}
        dimension = len(parameters.coordinates)
        for each in parameters:
            self.lowered[each.free] = self.input(each.offset, size := len(each.coordinates))
            self.lowered[each.natural] = self.input(dimension + each.offset, size)
            if not each.free.is_continuous:
                self.lowered[each.free] = self.discrete_input(each.offset)
        for summand in summands:
            expression, chosen = summand.expression, summand.chosen
            value, size = self.lower(expression), expression.size
            if chosen is not None:
                value = self.broadcast(value, expression.shape, chosen.shape)
                (index,) = chosen.ravel().nonzero()
                value, size = self.take(value, index, INDEX_DEPTH), len(index)
            self.add(value, size, summand.weights, summand.offset)

    @staticmethod
    @cache
    def kernel_of(function: Function) -> Kernel:
        operation = operation_of(function)
        formulas = operation.partials or (None,) * getattr(function, "nin", 0)
        partials = tuple(formula and _Partial(formula) for formula in formulas)
        return Kernel(function, operation.kernel or function, partials)

    def lower_other(self, node: Variable, operands: tuple[Value, ...]) -> Value:
        if isinstance(node, Indexed):
            return self.take(operands[0], node.positions)
        if isinstance(node, Stacked):
            return self._stack(node, operands)
        if isinstance(node, Reduced):
            return self._reduce(node.ufunc, operands[0], node.parents[0].shape, node.axes)
        if isinstance(node, MatrixProduct):
            return self._multiply_matrices(node, *operands)
        if isinstance(node, Cholesky):  # the tape's factor is the upper one
            swap = numbered(node).mT.ravel()
            upper = self.cholesky(self.take(operands[0], swap), node.size, node.shape[-1])
            return self.take(upper, swap)
        if isinstance(node, Whitened):
            return self._whiten(node, *operands)
        if isinstance(node, Cumulative):
            length, *inner = node.shape[node.axis :]
            return self.cumsum(operands[0], node.size, length, math.prod(inner))
        if isinstance(node, Elementwise) and node.function is choose:
            return self.where(*self._broadcast_each(node, operands, node.shape))
        if isinstance(node, Conditional) and (expression := node.expression()) is not None:
            return self.broadcast(self.lower(expression), expression.shape, node.shape)
        if node.is_random:
            raise ValueError(
                f"the likelihood depends on {node!r}, which is random but not a parameter; list it "
                "among the priors and take it by its name, or use a family that integrates it "
                "out, such as po.NegativeBinomial"
            )
        names = [coordinate.name for coordinate in self.parameters.coordinates]
        return self.callback(Opaque(node, names), operands, node.size)

    def _broadcast_each(
        self, node: Variable, operands: tuple[Value, ...], shape: Shape
    ) -> tuple[Value, ...]:
        pairs = zip(operands, node.parents, strict=True)
        return tuple(self.broadcast(value, parent.shape, shape) for value, parent in pairs)

    def _stack(self, node: Stacked, operands: tuple[Value, ...]) -> Value:
        parts = self._broadcast_each(node, operands, node.part_shape)
        joined = self.concatenate(parts, [node.size // len(parts)] * len(parts))
        if not node.axis:
            return joined
        places = np.arange(node.size).reshape(len(parts), *node.part_shape)
        return self.take(joined, np.moveaxis(places, 0, node.axis))

    def _reduce(self, ufunc: np.ufunc, value: Value, shape: Shape, axes: tuple[int, ...]) -> Value:
        count = math.prod(shape[axis] for axis in axes)
        kept = tuple(1 if axis in axes else length for axis, length in enumerate(shape))
        size = math.prod(kept)
        if ufunc is np.add and (size == 1 or value.size <= 1):
            return self.sum(value, count)
        if count <= UNROLLED <= size:
            if (shape, axes) not in self._terms_of:  # equal indices let `take` share its results
                places = np.arange(count * size).reshape(shape)
                by_term = np.moveaxis(places, axes, range(len(axes))).reshape(count, size)
                self._terms_of[shape, axes] = list(by_term)
            result, *terms = (self.take(value, i, INDEX_DEPTH) for i in self._terms_of[shape, axes])
            for term in terms:
                result = self.call(ufunc, (result, term))
            return result
        index = np.broadcast_to(np.arange(size).reshape(kept), shape)
        if ufunc is not np.minimum:
            return self.scatter(value, index, size, ufunc is np.maximum)
        greatest = self.scatter(self.call(np.negative, (value,)), index, size, True)
        return self.call(np.negative, (greatest,))

    def _whiten(self, node: Whitened, factors: Value, vectors: Value) -> Value:
        n, places = node.shape[-1], numbered(node.parents[0]).mT
        vectors = self.broadcast(vectors, node.parents[1].shape, node.shape)
        if places.ndim > 2:
            factors = self.take(factors, np.broadcast_to(places, (*node.shape, n)).ravel())
            return self.solve(factors, vectors, node.size, n, 1)
        # With one factor for all, the vectors are the columns of one system.
        entries = np.arange(node.size)
        columns = self.take(vectors, entries.reshape(-1, n).T.ravel())
        solved = self.solve(
            self.take(factors, places.ravel()), columns, node.size, n, node.size // n
        )
        return self.take(solved, entries.reshape(n, -1).T.ravel())

    def _multiply_matrices(self, node: MatrixProduct, first: Value, second: Value) -> Value:
        left, right = node.parents
        length = right.shape[0]
        if length and isinstance(left, Constant) and right.ndim == 1:
            return self.matvec(np.reshape(left.value, (-1, length)), second)
        if length and isinstance(right, Constant) and left.ndim == 1:
            return self.matvec(np.reshape(right.value, (length, -1)).T, first)
        columns = math.prod(right.shape[1:])
        shape = (node.size // columns, length, columns)
        first = self.broadcast(first, (shape[0], length, 1), shape)
        second = self.broadcast(second, (length, columns), shape)
        return self._reduce(np.add, self.call(np.multiply, (first, second)), shape, (1,))
