"""Puts a model's expressions on a tape: the rule for each kind of node that is not elementwise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from .._kernels.tape.code import Code, Kernel, Value
from .._kernels.tape.tape import Tape
from .._typing import Array, Shape
from ..distributions.conditional import Conditional
from ..distributions.formulas import FORMULAS
from ..distributions.observations import Summand
from ..graph import Variable
from ..graph.arrays import (
    Cholesky,
    Cumulative,
    Indexed,
    MatrixProduct,
    Reduced,
    Stacked,
    Whitened,
)
from ..graph.batches import flat_positions
from ..graph.expressions import Constant, Elementwise, argument_of, as_variable
from ..graph.operations import Function, Smoothness, choose, operation_of
from ..graph.passes import ancestry
from ..graph.ties import snap
from .functions import Opaque
from .parameters import Parameters

# A reduction of at most this many terms, for at least this many results, is written term by term.
# Then it is plain arithmetic along the results, whichever way its axes lie.
UNROLLED = 32
INDEX_DEPTH = 80  # the elementwise steps through which a selection is moved towards the data
# Functions that are other instructions to the last bit, and any condition on their operands.
REWRITES: dict[Function, tuple[Function, Function | None]] = {
    np.positive: (lambda x: x, None),
    np.negative: (lambda x: -1 * x, None),
    np.reciprocal: (lambda x: 1 / x, None),
    np.square: (lambda x: x * x, None),
    np.power: (lambda x, _: x * x, lambda x, p: () if p.size == 1 and p.numbers == 2 else None),
    np.greater: (lambda a, b: b < a, None),
    np.greater_equal: (lambda a, b: b <= a, None),
    np.logical_not: (lambda x: x == 0, None),
    snap: (snap, None),
    np.isnan: (lambda x: x != x, None),
    np.isinf: (lambda x: abs(x) == np.inf, None),
    np.isfinite: (lambda x: abs(x) < np.inf, None),
}


class HoldsTapes:
    """Tapes do not pickle, so a pickle leaves out the cached properties, which build them again."""

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


def compile_sum(summands: Sequence[Summand], parameters: Parameters) -> Tape:
    """The total of the summands, as a term of a Target over these parameters."""
    return Tape(Lowering(summands, parameters))


class Lowering(Code):
    """The instructions for a sum of Summands."""

    constant_type, elementwise_type = Constant, Elementwise

    @np.errstate(all="ignore")
    def __init__(self, summands: Sequence[Summand], parameters: Parameters) -> None:
        super().__init__(dimension := len(parameters.coordinates))
        self.parameters = parameters
        self._terms_of: dict[tuple[Shape, tuple[int, ...]], list[Array]] = {}
        for each in parameters:
            size = len(each.coordinates)
            natural = self.lowered[each.natural] = self.input(dimension + each.offset, size)
            free = self.lowered[each.free] = self.input(each.offset, size, not each.is_discrete)
            if argument_of(np.exp, each.natural) is each.free:
                natural.log = free
        self.is_concave = True  # whether each is a concave function of a linear predictor
        for summand in summands:
            expression, chosen, predictor = summand.expression, summand.chosen, summand.concave_in
            value, size = self.lower(expression), expression.size
            if chosen is not None:
                value = self.broadcast(value, expression.shape, chosen.shape)
                (index,) = chosen.ravel().nonzero()
                value, size = self.take(value, index, INDEX_DEPTH), len(index)
            self.add(value, size, summand.weights, summand.offset)
            self.is_concave &= predictor is not None and self.lower(predictor).is_linear

    @staticmethod
    @cache
    def kernel_of(function: Function) -> Kernel:
        operation, formula = operation_of(function), FORMULAS.get(function, REWRITES.get(function))
        return Kernel(
            function,
            np.where if function is choose else operation.kernel or function,
            operation.partials or (None,) * getattr(function, "nin", 0),
            formula and (*formula, function in FORMULAS),
            operation.smoothness is Smoothness.JUMPS,
        )

    @staticmethod
    @cache
    def steps_of(formula: Function, arity: int) -> tuple[list[object], int]:
        """Traces a formula once, into what `Code.write` takes."""
        places = {Variable(): place for place in range(arity)}
        result, steps = as_variable("a formula", formula(*places)), list[object]()
        for node in ancestry((result,), places):
            if isinstance(node, Elementwise):
                operands = [places[parent] for parent in node.parents]
                steps.append((Lowering.kernel_of(node.function), operands))
            elif isinstance(node, Constant):
                steps.append(node.value)
            places.setdefault(node, len(places))
        return steps, places[result]

    def lower_other(self, node: Variable, operands: tuple[Value, ...]) -> Value:
        if isinstance(node, Indexed):
            # A long selection of a small share is better computed by itself.
            is_sparse = UNROLLED < node.size <= operands[0].size // 2
            return self.take(operands[0], node.positions, INDEX_DEPTH * is_sparse)
        if isinstance(node, Stacked):
            return self._stack(node, operands)
        if isinstance(node, Reduced):
            return self._reduce(node.ufunc, operands[0], node.parents[0].shape, node.axes)
        if isinstance(node, MatrixProduct):
            return self._multiply_matrices(node, *operands)
        if isinstance(node, Cholesky):  # the tape's factor is the upper one
            swap = flat_positions(node.shape).mT.ravel()
            upper = self.cholesky(self.take(operands[0], swap), node.size, node.shape[-1])
            return self.take(upper, swap)
        if isinstance(node, Whitened):
            return self._whiten(node, *operands)
        if isinstance(node, Cumulative):
            length, *inner = node.shape[node.axis :]
            return self.cumsum(operands[0], node.size, length, math.prod(inner))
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

    def _stack(self, node: Stacked, operands: tuple[Value, ...]) -> Value:
        pairs = zip(operands, node.parents, strict=True)
        parts = tuple([self.broadcast(x, parent.shape, node.part_shape) for x, parent in pairs])
        joined = self.concatenate(parts, [node.size // len(parts)] * len(parts))
        if not node.axis:
            return joined
        places = flat_positions((len(parts), *node.part_shape))
        return self.take(joined, np.moveaxis(places, 0, node.axis))

    def _reduce(self, ufunc: np.ufunc, value: Value, shape: Shape, axes: tuple[int, ...]) -> Value:
        count = math.prod(shape[axis] for axis in axes)
        kept = tuple(1 if axis in axes else length for axis, length in enumerate(shape))
        size = math.prod(kept)
        if ufunc is np.add and (size == 1 or value.size <= 1):
            return self.sum(value, count)
        if count <= UNROLLED <= size:
            if (shape, axes) not in self._terms_of:  # equal indices let `take` share its results
                by_term = np.moveaxis(flat_positions(shape), axes, range(len(axes)))
                self._terms_of[shape, axes] = list(by_term.reshape(count, size))
            result, *terms = (self.take(value, i, INDEX_DEPTH) for i in self._terms_of[shape, axes])
            for term in terms:
                result = self.call(ufunc, (result, term))
            return result
        index = np.broadcast_to(flat_positions(kept), shape)
        if ufunc is not np.minimum:
            return self.scatter(value, index, size, ufunc is np.maximum)
        greatest = self.scatter(self.call(np.negative, (value,)), index, size, True)
        return self.call(np.negative, (greatest,))

    def _whiten(self, node: Whitened, factors: Value, vectors: Value) -> Value:
        n, places = node.shape[-1], flat_positions(node.parents[0].shape).mT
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
