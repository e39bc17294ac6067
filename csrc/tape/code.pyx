"""Writes a graph of Variables as a flat list of instructions.

Equal instructions are shared, those on constants are done at once, and sums and indexing are moved
through the arithmetic where that saves passes over the rows. This is compiled because a recursion
may have 50,000 nodes, and a small model has about a tenth of a millisecond to be built in.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, isfinite
from libcpp.vector cimport vector

from ..simd.lanes cimport WIDTH, Lanes
from ..simd.loops cimport routine_of
from .instructions cimport (
    ABSOLUTE, ADD, CALLBACK, CHAIN, CHAIN_ADD, CHOLESKY, CLIP, CONCAT, CONSTANT, CUMSUM,
    CUMSUM_BACK, DIVIDE, DOT, EQUAL, EXP, GATHER, INPUT, LESS, LESS_EQUAL, LOG, LOG1P_SQUARE_SUM,
    LOGIT_SLOPE, LOGIT_SUM, LOG_ADD, LOG_ADD_SLOPE, LOG_ADD_SUM, LONG_ROWS, MATVEC,
    MATVEC_TRANSPOSED, MAXIMUM, MAX_OPERANDS, MINIMUM, MULTIPLY, MULTIPLY_ADD, MULTIPLY_SUBTRACT,
    NOT_EQUAL, ODDS, OUTPUT, SCATTER, SCATTER_MAX, SOLVE, SOLVE_BACK, SQRT, STANDARDIZE, SUBTRACT,
    SUBTRACT_EXP, UFUNC, UPPER_PRODUCT, WHERE, Op, is_elementwise,
)

import numpy as np

from posterity._kernels.graph.schedule import ancestry

cnp.import_array()

include "algebra.pxi"
include "selection.pxi"
include "sums.pxi"
include "linear.pxi"
include "squares.pxi"
include "backward.pxi"
include "finish.pxi"


@cython.final
cdef class Value:
    """An instruction, and its result."""

    @property
    def numbers(self):
        """A float or a flat array if it is a constant, and otherwise None."""
        return numbers_of(self) if self.op == CONSTANT else None


@cython.final
cdef class Kernel:
    """An elementwise `function` as a tape sees it. `ufunc` has the loop to call for it.

    `partials` has a function of (the result, *operands) for each operand, or None where the
    derivative is not known. `formula` is None, or as distributions/formulas.py describes.
    """

    def __cinit__(self, function, ufunc, tuple partials, formula, bint jumps):
        self.function, self.ufunc, self.partials, self.formula = function, ufunc, partials, formula
        self.op, self.jumps = CALLBACK, jumps
        if isinstance(ufunc, np.ufunc) and ufunc.nin <= MAX_OPERANDS:
            if (signature := "d" * ufunc.nin + "->d") in ufunc.types:
                self.op, self.routine = UFUNC, routine_of(ufunc, signature)
        self.op = INSTRUCTIONS.get(function, INSTRUCTIONS.get(ufunc, self.op))


cdef class Code:
    """The instructions of a sum of expressions in `dimension` coordinates, as they are written.

    A subclass knows the graph. It sets `constant_type` and `elementwise_type` to those classes of
    Variable, and defines `kernel_of(function)`, `steps_of(formula, arity)` and
    `lower_other(node, operands)`. `lowered` maps Variables to their Values, and must hold the
    inputs at the start.
    """

    cdef Py_ssize_t dimension
    cdef list values, outputs
    cdef dict known, taken, broadcasts
    cdef readonly dict lowered
    cdef double offset

    def __init__(self, Py_ssize_t dimension):
        self.dimension, self.values, self.outputs = dimension, [], []
        self.known, self.taken, self.broadcasts, self.lowered = {}, {}, {}, {}

    cdef Value new(self, Op op, tuple operands, Py_ssize_t size, Py_ssize_t extent, payload):
        cdef Value value = Value.__new__(Value)
        value.op, value.operands, value.payload = op, operands, payload
        value.size, value.extent, value.place = size, extent, len(self.values)
        value.is_linear = keeps_linear(op, operands)
        for operand in operands:
            value.differentiable |= op < ODDS and (<Value>operand).differentiable
            value.is_linear &= (<Value>operand).is_linear
        self.values.append(value)
        return value

    cdef Value emit(self, Op op, tuple operands, Py_ssize_t size, Py_ssize_t extent, payload):
        # `new`, unless the same instruction has been written already.
        key = (op, operands, extent, <size_t><void*>payload)
        value = self.known.get(key)
        if value is None:
            self.known[key] = value = self.new(op, operands, size, extent, payload)
        return value

    cdef Value elementwise(self, Op op, tuple operands, payload=None):
        cdef Py_ssize_t size = 1
        for operand in operands:
            size = max(size, (<Value>operand).size)
        return self.emit(op, operands, size, size, payload)

    cdef Value like(self, Value value, tuple operands):
        # The same elementwise instruction on other operands.
        cdef Value other = self.elementwise(value.op, operands, value.payload)
        other.reorderable |= value.reorderable
        return other

    cdef Value number(self, double x):
        key = x or str(x)  # the two zeros are equal as keys
        cdef Value value = self.known.get(key)
        if value is None:
            self.known[key] = value = self.new(CONSTANT, (), 1, 1, None)
            value.number = x
        return value

    cdef Value constant(self, values):
        # A float, or an array, which is not copied if it is contiguous.
        if isinstance(values, float):
            return self.number(values)
        cdef cnp.ndarray flat = cnp.PyArray_Ravel(
            cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY), cnp.NPY_CORDER
        )
        if flat.shape[0] == 1:
            return self.number((<double*>flat.data)[0])
        return self.new(CONSTANT, (), flat.shape[0], flat.shape[0], flat)

    cpdef Value input(self, Py_ssize_t row, Py_ssize_t size, bint differentiable=True):
        """These rows of a batch of points, counting the unconstrained and then the natural."""
        cdef Value value = self.known.get((row, size))
        if value is None:
            self.known[row, size] = value = self.new(INPUT, (), size, size, None)
            value.row, value.differentiable = row, differentiable
            value.is_linear = differentiable and row < self.dimension
        return value

    cdef Value output(self, Value value, Py_ssize_t size, Py_ssize_t row):
        # It takes over the last factor of the value, which then needs no instruction of its own.
        cdef Value scale = self.number(1.0)
        if value.op == CHAIN and (<Value>value.operands[0]).size == 1:
            scale, value = value.operands
        value = self.new(OUTPUT, (value, scale), 0, size, None)
        value.row = row
        return value

    def add(self, Value value, Py_ssize_t size, weights, double offset):
        """Adds `offset` and the weighted sum of `size` entries to the result."""
        self.offset += offset
        if not isinstance(weights, float):
            value, weights = self.chain(self.constant(weights), value), 1.0
        value = self.chain(self.number(weights), self.sum(value, size))
        if value.op == CONSTANT:
            self.offset += value.number
        else:
            self.outputs.append(self.output(value, 1, -1))

    cdef list totals(self):
        offset = self.output(self.number(self.offset), 1, -1)
        return self.outputs + [offset] * (self.offset != 0)

    def for_values(self):
        """The finished instructions of the sum."""
        return finished(self, self.totals(), len(self.values))

    def for_gradients(self):
        """Those of the sum and of its gradient."""
        cdef Py_ssize_t forward = len(self.values)
        with np.errstate(all="ignore"):
            return finished(self, self.totals() + Backward(self).outputs, forward)

    def lower(self, root):
        """The Value of a Variable."""
        cdef tuple parents, shape
        cdef dict lowered = self.lowered
        cdef Value value
        constant_type, elementwise_type = self.constant_type, self.elementwise_type
        for node in ancestry((root,), lowered):
            if node in lowered:
                continue
            value, parents, shape = None, node.parents, node.shape
            if isinstance(node, constant_type):
                value = self.constant(node.value)
            elif shape and 0 in shape:
                value = self.constant(np.empty(0))
            elif type(node) is elementwise_type:
                value = self.call(node.function, tuple([
                    self.broadcast(lowered[parent], parent.shape, shape) for parent in parents
                ]))
            if value is None:
                value = self.lower_other(node, tuple([lowered[parent] for parent in parents]))
            lowered[node] = value
        return lowered[root]

    cpdef Value call(self, function, tuple operands):
        """An elementwise function of Values, or None if it has no loop on doubles."""
        return apply(self, self.kernel_of(function), operands, False)

    cdef Value write(self, formula, tuple operands, bint reorder):
        # A function of Variables, on these operands. Each of its steps is a number, or a Kernel
        # with the places of its operands among these and the earlier steps' results.
        cdef list results = list(operands)
        steps, last = self.steps_of(formula, len(operands))
        for step in <list>steps:
            if isinstance(step, float):
                results.append(self.number(step))
            else:
                kernel, places = <tuple>step
                operands = tuple([results[place] for place in <list>places])
                results.append(apply(self, kernel, operands, reorder))
        return results[last]

    cdef Value chain(self, Value a, Value b):
        return chained(self, a, b)

    cdef Value reciprocal(self, Value value):
        return self.call(np.divide, (self.number(1.0), value))

    cpdef Value sum(self, Value value, Py_ssize_t size):
        """The sum of all its `size` entries."""
        return weighted_sum(self, None, value, size, SUM_DEPTH)

    cpdef Value take(self, Value value, index, int depth=0):
        """The entries at a flat index, which is moved up through `depth` elementwise steps."""
        if value.size == 1:
            return value
        key = value, <size_t><void*>index
        if key not in self.taken:  # the index is kept, so that no other array gets its address
            self.taken[key] = gathered(self, value, as_index(index), index, depth), index
        return self.taken[key][0]

    cpdef Value broadcast(self, Value value, tuple own, tuple shape):
        """A Value of the shape `own`, broadcast to `shape`."""
        if value.size == 1 or own == shape:
            return value
        if (own, shape) not in self.broadcasts:
            numbered = np.arange(value.size).reshape(own)
            self.broadcasts[own, shape] = np.broadcast_to(numbered, shape).ravel()
        return self.take(value, self.broadcasts[own, shape])

    cpdef Value concatenate(self, tuple parts, sizes):
        """The parts, which have these sizes, one after another."""
        if len(parts) == 1:
            return parts[0]
        cdef list offsets = [0]
        for size in sizes:
            offsets.append(offsets[len(offsets) - 1] + size)
        return self.new(CONCAT, parts, offsets[len(parts)], offsets[len(parts)], as_index(offsets))

    cpdef Value scatter(self, Value value, index, Py_ssize_t size, bint greatest=False):
        """For each of `size` places, the sum or the greatest of the entries indexed to it."""
        index = as_index(index)
        return self.new(SCATTER_MAX if greatest else SCATTER, (value,), size, len(index), index)

    cpdef Value matvec(self, matrix, Value value):
        """A constant matrix times a vector."""
        return self.new(MATVEC, (value,), len(matrix), len(matrix), np.ascontiguousarray(matrix.T))

    def cumsum(self, Value value, Py_ssize_t size, Py_ssize_t length, Py_ssize_t inner):
        """The running sums along the middle axis of (outer, length, inner)."""
        return self.new(CUMSUM, (value,), size, size, as_index([length, inner]))

    def cholesky(self, Value matrices, Py_ssize_t size, Py_ssize_t n):
        """The upper triangular factor U of each n by n matrix."""
        return self.new(CHOLESKY, (matrices,), size, size, as_index([n, n]))

    def solve(self, Value factors, Value sides, Py_ssize_t size, Py_ssize_t n, Py_ssize_t m):
        """The X with U'X = B, for each such factor U and each n by m matrix B."""
        return self.new(SOLVE, (factors, sides), size, size, as_index([n, m]))

    def callback(self, function, tuple operands, Py_ssize_t size):
        """`function(natural, strict, *operands)`, on arrays with a column for each point.

        `function.is_entrywise` says whether each entry of it reads just that entry of an operand.
        """
        return self.new(CALLBACK, operands, size, size, function)
