"""Writes a graph of Variables as a flat list of instructions.

Equal instructions are shared, those on constants are done at once, and sums and indexing are moved
through the arithmetic where that saves passes over the rows. This is compiled because a recursion
may have 50,000 nodes, and a small model has about a tenth of a millisecond to be built in.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, log

from ..distributions.likelihoods cimport total_of
from ..special.stirling cimport HALF_LOG_2PI
from .fusion cimport fuse_products
from .instructions cimport (
    ABSOLUTE, ADD, CALLBACK, CHAIN, CHOLESKY, CLIPPED_PRODUCT, CONCAT, CONSTANT, CUMSUM, DIVIDE,
    DOT, EQUAL, EXP, INPUT, LESS, LESS_EQUAL, LOG, LOGIT_SUM, LONG_ROWS, MATVEC, MAX_OPERANDS,
    MAXIMUM, MINIMUM, MULTIPLY, NORMAL, NOT_EQUAL, ODDS, OUTPUT, SCATTER, SCATTER_MAX, SOLVE, SQRT,
    STANDARDIZE, SUBTRACT, UFUNC, UFUNC_SUM, WHERE, Op,
)
from .selection cimport as_index, gathered
from .squares cimport squares_by_group

import numpy as np

from posterity._kernels.distributions.densities import normal, student_t, weibull
from posterity._kernels.distributions.likelihoods import (
    binomial_logit, clipped_product, log_ratio, normal_sample, poisson_log,
)
from posterity._kernels.graph.schedule import ancestry

cnp.import_array()

# The ufuncs that are single instructions. They are too cheap to repay a call of their own loops.
cdef dict INSTRUCTIONS = {
    np.add: ADD, np.subtract: SUBTRACT, np.multiply: MULTIPLY, np.divide: DIVIDE, np.sqrt: SQRT,
    np.absolute: ABSOLUTE, np.exp: EXP, np.log: LOG, np.maximum: MAXIMUM, np.minimum: MINIMUM,
    np.less: LESS, np.less_equal: LESS_EQUAL, np.equal: EQUAL, np.not_equal: NOT_EQUAL,
    np.logical_and: MINIMUM, np.logical_or: MAXIMUM, np.logical_xor: NOT_EQUAL,
    clipped_product: CLIPPED_PRODUCT,
}
# And those that `Code.native` writes with other instructions.
cdef set COMPOUNDS = {
    np.greater, np.greater_equal, np.logical_not, np.isnan, np.isinf, np.isfinite, np.positive,
    np.negative, np.reciprocal, np.square, np.power, normal, normal_sample, student_t,
}


@cython.final
cdef class Value:
    """An instruction, and its result."""


@cython.final
cdef class Kernel:
    """An elementwise `function` as a tape sees it.

    `ufunc` has the loop to call for it. `partials` has a function for each operand, or None where
    the derivative is not known; it takes the Code, the result and the operands, and gives a Value.
    """

    def __cinit__(self, function, ufunc, tuple partials):
        self.function, self.ufunc, self.partials, self.loop = function, ufunc, partials, -1
        if isinstance(ufunc, np.ufunc) and ufunc.nin <= MAX_OPERANDS:
            if (signature := "d" * ufunc.nin + "->d") in ufunc.types:
                self.loop = ufunc.types.index(signature)


cdef inline bint is_number(Value value, double x) noexcept:
    return value.op == CONSTANT and value.size == 1 and value.number == x


cdef inline object numbers_of(Value constant):
    return constant.number if constant.size == 1 else constant.payload


cdef class Code:
    """The instructions of a sum of expressions, as they are being written.

    A subclass knows the graph. It sets `constant_type` and `elementwise_type` to those classes of
    Variable, and defines `kernel_of(function)` and `lower_other(node, operands)`.
    `lowered` maps Variables to their Values, and must hold the inputs at the start.
    """

    def __init__(self, bint for_gradient):
        self.for_gradient, self.values, self.outputs = for_gradient, [], []
        self.known, self.taken, self.broadcasts, self.lowered = {}, {}, {}, {}

    cdef Value new(self, Op op, tuple operands, Py_ssize_t size, Py_ssize_t extent, payload):
        cdef Value value = Value.__new__(Value)
        value.op, value.operands, value.payload = op, operands, payload
        value.size, value.extent, value.place = size, extent, len(self.values)
        value.differentiable = op == INPUT
        if op < ODDS:
            for operand in operands:
                value.differentiable |= (<Value>operand).differentiable
        self.values.append(value)
        return value

    cdef Value emit(self, Op op, tuple operands, Py_ssize_t size, Py_ssize_t extent, payload):
        # `new`, unless the same instruction has been written already.
        key = (op, operands, extent, size, <size_t><void*>payload)
        value = self.known.get(key)
        if value is None:
            self.known[key] = value = self.new(op, operands, size, extent, payload)
        return value

    cdef Value elementwise(self, Op op, tuple operands, payload=None):
        cdef Py_ssize_t size = 1
        for operand in operands:
            size = max(size, (<Value>operand).size)
        return self.emit(op, operands, size, size, payload)

    cdef Value number(self, double x):
        key = x or str(x)  # the two zeros are equal as keys
        cdef Value value = self.known.get(key)
        if value is None:
            self.known[key] = value = self.new(CONSTANT, (), 1, 1, None)
            value.number = x
        return value

    cpdef Value constant(self, values):
        """A float, or an array, which is not copied if it is contiguous."""
        if isinstance(values, float):
            return self.number(values)
        cdef cnp.ndarray flat = cnp.PyArray_Ravel(
            cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY), cnp.NPY_CORDER
        )
        if flat.shape[0] == 1:
            return self.number((<double*>flat.data)[0])
        return self.new(CONSTANT, (), flat.shape[0], flat.shape[0], flat)

    cpdef Value input(self, Py_ssize_t row, Py_ssize_t size):
        """These rows of a batch of points, counting the unconstrained and then the natural."""
        cdef Value value = self.known.get((row, size))
        if value is None:
            self.known[row, size] = value = self.new(INPUT, (), size, size, None)
            value.row = row
        return value

    cdef Value output(self, Value value, Py_ssize_t size, Py_ssize_t row, double weight):
        value = self.new(OUTPUT, (value,), 0, size, None)
        value.row, value.number = row, weight
        self.outputs.append(value)
        return value

    def add(self, Value value, Py_ssize_t size, weights, double offset):
        """Adds `offset` and the weighted sum of `size` entries to the result."""
        self.offset += offset
        if not isinstance(weights, float):
            value, weights = self.chain(self.constant(weights), value), 1.0
        self.output(self.sum(value, size), 1, -1, weights)

    cdef list finish(self):
        # The instructions that the outputs need, in order.
        cdef Value value
        cdef list needed = []
        if self.offset:
            self.output(self.number(self.offset), 1, -1, 1.0)
        for value in self.values:
            value.place = value.op == OUTPUT
        for value in reversed(self.values):
            if value.place:
                needed.append(value)
                for operand in value.operands:
                    (<Value>operand).place = True
        needed.reverse()
        needed = fuse_products(needed)
        for place, value in enumerate(needed):
            value.place = place
        return needed

    def lower(self, root, dict lowered=None):
        """The Value of a Variable. Those of its ancestors are kept in `lowered`."""
        return self.lower_with(root, self.lowered if lowered is None else lowered)

    cdef Value lower_with(self, root, dict lowered):
        cdef tuple parents, shape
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
        cdef Kernel kernel = self.kernel_of(function)
        cdef Value value = None
        op = INSTRUCTIONS.get(function)
        if op is None and kernel.loop < 0 and function not in COMPOUNDS:
            return None
        if all([(<Value>operand).op == CONSTANT for operand in operands]):
            with np.errstate(all="ignore"):
                return self.constant(function(*[numbers_of(operand) for operand in operands]))
        if op is not None:
            return self.elementwise(op, operands, kernel)
        if function in COMPOUNDS:
            value = self.native(kernel, operands)
        return self.elementwise(UFUNC, operands, kernel) if value is None else value

    cdef Value native(self, Kernel kernel, tuple operands):
        # One of the COMPOUNDS, or None if its own loop is better.
        cdef Value x = operands[0], other = operands[len(operands) - 1]
        function = kernel.function
        if function is normal:
            return self.normal_in_pieces(x, operands[1], other)
        if function is normal_sample and self.for_gradient:
            sd = operands[1]
            spread = self.call(np.divide, (other, sd))
            at_mean = self.normal_in_pieces(operands[2], x, sd)
            return self.elementwise(NORMAL, (spread, at_mean))
        if function is student_t and self.for_gradient:
            return student_t_in_pieces(self, operands)
        if function is np.square or (function is np.power and is_number(other, 2.0)):
            return self.elementwise(MULTIPLY, (x, x))
        if function is np.positive or (function is np.power and is_number(other, 1.0)):
            return x
        if function is np.negative:
            return self.elementwise(MULTIPLY, (self.number(-1.0), x))
        if function is np.reciprocal:
            return self.elementwise(DIVIDE, (self.number(1.0), x))
        if function is np.greater or function is np.greater_equal:
            return self.elementwise(LESS if function is np.greater else LESS_EQUAL, (other, x))
        if function is np.logical_not:
            return self.elementwise(EQUAL, (x, self.number(0.0)))
        if function is np.isnan:
            return self.elementwise(NOT_EQUAL, (x, x))
        if function is np.isinf or function is np.isfinite:
            operands = self.call(np.absolute, (x,)), self.number(INFINITY)
            return self.elementwise(EQUAL if function is np.isinf else LESS, operands)
        return None

    cdef Value normal_in_pieces(self, Value x, Value mean, Value sd):
        # The log density in pieces, so that a scalar sd costs no row a division or a logarithm.
        cdef Value peak, inverse
        if sd.op == CONSTANT and sd.size == 1:
            inverse = self.number(1.0 / sd.number)
            peak = self.number(-HALF_LOG_2PI - log(sd.number))
        else:
            inverse = self.call(np.reciprocal, (sd,))
            peak = self.call(np.subtract, (self.number(-HALF_LOG_2PI), self.call(np.log, (sd,))))
        return self.elementwise(NORMAL, (self.elementwise(STANDARDIZE, (x, mean, inverse)), peak))

    def where(self, Value condition, Value if_true, Value if_false):
        if condition.op == CONSTANT and condition.size == 1:
            return if_true if condition.number else if_false
        return self.elementwise(WHERE, (condition, if_true, if_false))

    cdef tuple scale_and_rest(self, Value value):
        # Two factors of a Value, of which the first is a scalar.
        if value.size == 1:
            return value, self.number(1.0)
        if value.op == CHAIN and (<Value>value.operands[0]).size == 1:
            return value.operands
        return self.number(1.0), value

    cdef Value chain(self, Value a, Value b):
        # CHAIN(a, b). Scalar factors are kept outermost, where a later sum can take them out.
        if is_number(a, 1.0) or is_number(b, 0.0):
            return b
        if is_number(b, 1.0) or is_number(a, 0.0):
            return a
        if a.size == 1 and b.size == 1:
            if a.op == CONSTANT and b.op == CONSTANT:
                return self.number(a.number * b.number)
            return self.elementwise(CHAIN, (a, b))
        (scale, a), (other_scale, b) = self.scale_and_rest(a), self.scale_and_rest(b)
        scale = self.chain(scale, other_scale)
        a = b if a.size == 1 else a if b.size == 1 else self.elementwise(CHAIN, (a, b))
        return a if is_number(scale, 1.0) else self.elementwise(CHAIN, (scale, a))

    cpdef Value sum(self, Value value, Py_ssize_t size):
        """The sum of all its `size` entries."""
        if value.size <= 1:
            return self.chain(self.number(size), value) if size else self.number(0.0)
        if value.op == CONSTANT:
            return self.number(value.payload.sum())
        if value.op == CHAIN:
            scale, rest = self.scale_and_rest(value)
            if rest is value:
                return self.emit(DOT, value.operands, 1, size, None)
            return self.chain(scale, self.sum(rest, size))
        if value.op == ADD and (<Value>value.operands[0]).size == 1:
            first, second = value.operands
            return self.elementwise(ADD, (self.sum(first, size), self.sum(second, size)))
        if value.op == SUBTRACT and (<Value>value.operands[0]).op == NORMAL:
            first, second = value.operands
            if second.size == 1:  # as is the penalty of a guard on the sd
                return self.elementwise(SUBTRACT, (self.sum(first, size), self.sum(second, size)))
        if value.op == NORMAL:
            z, peak = value.operands
            if (<Value>z).size > 1:
                squares = squares_by_group(self, z) if size >= LONG_ROWS else None
                if squares is None:
                    squares = self.emit(DOT, (z, z), 1, size, None)
                halved = self.chain(self.number(0.5), squares)
                return self.elementwise(SUBTRACT, (self.sum(peak, size), halved))
        if value.op == UFUNC and (fused := self.sum_of_kernel(value, size)) is not None:
            return fused
        return self.emit(DOT, (self.number(1.0), value), 1, size, None)

    cdef Value sum_of_kernel(self, Value value, Py_ssize_t size):
        # The sum of a ufunc in a quicker form, if there is one. For the two links, the value and
        # the derivative share one exponential.
        cdef int j, by_row = 0
        function, x = (<Kernel>value.payload).function, value.operands[0]
        cdef tuple counts = value.operands[1:]
        if function is weibull and (pieces := weibull_sum(self, value.operands)) is not None:
            return pieces
        if size < LONG_ROWS and not self.for_gradient:
            return None
        if function is poisson_log:
            rates = self.sum(self.call(np.exp, (x,)), size)
            if not self.for_gradient:  # an infinite rate must give -inf, not inf - inf
                x = self.call(np.minimum, (x, self.number(1e3)))
            return self.elementwise(SUBTRACT, (self.sum(self.chain(counts[0], x), size), rates))
        if function is binomial_logit and not any([(<Value>n).differentiable for n in counts]):
            return self.emit(LOGIT_SUM, (x, self.elementwise(ODDS, (x,))) + counts, 1, size, None)
        for j, operand in enumerate(value.operands):
            by_row |= ((<Value>operand).size > 1) << j
        if not self.for_gradient and total_of(function, by_row):
            return self.emit(UFUNC_SUM, value.operands, 1, size, value.payload)
        return None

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
        offsets = as_index(np.cumsum([0, *sizes]))
        return self.new(CONCAT, parts, offsets[len(parts)], offsets[len(parts)], offsets)

    cpdef Value scatter(self, Value value, index, Py_ssize_t size, bint greatest=False):
        """For each of `size` places, the sum or the greatest of the entries indexed to it."""
        index = as_index(index)
        return self.new(SCATTER_MAX if greatest else SCATTER, (value,), size, len(index), index)

    def matvec(self, matrix, Value vector):
        """A constant matrix times a vector."""
        return self.new(MATVEC, (vector,), len(matrix), len(matrix), np.ascontiguousarray(matrix.T))

    def cumsum(self, Value value, Py_ssize_t size, Py_ssize_t length, Py_ssize_t inner):
        """The running sums along the middle axis of (outer, length, inner)."""
        return self.new(CUMSUM, (value,), size, size, as_index([length, inner]))

    def cholesky(self, Value matrices, Py_ssize_t size, Py_ssize_t n):
        """The upper triangular factor U of each n by n matrix."""
        return self.new(CHOLESKY, (matrices,), size, size, as_index([n, n]))

    def solve(self, Value factors, Value sides, Py_ssize_t size, Py_ssize_t n, Py_ssize_t m):
        """The X with U'X = B, for each such factor U and each n by m matrix B."""
        return self.new(SOLVE, (factors, sides), size, size, as_index([n, m]))

    def discrete_input(self, Py_ssize_t row):
        """An `input` of one row, through which no gradient passes."""
        cdef Value value = self.input(row, 1)
        value.differentiable = False
        return value

    def callback(self, function, tuple operands, Py_ssize_t size):
        """`function(natural, strict, *operands)`, on arrays with a column for each point.

        For a gradient, `function.sizes` lists the operands' full sizes, and `function.pull_back(j)`
        is a like function of (the adjoint, *operands) that gives the adjoint of operand j.
        """
        return self.new(CALLBACK, operands, size, size, function)


cdef Value student_t_in_pieces(Code code, tuple operands):
    # With one df for many rows, its own terms and their derivatives are then no row's work.
    cdef Value x, df, loc, scale
    x, df, loc, scale = operands
    if df.size > 1 or is_number(df, INFINITY) or max(x.size, loc.size) == 1:
        return None
    zero, one = code.number(0.0), code.number(1.0)
    z = code.elementwise(STANDARDIZE, (x, loc, code.call(np.reciprocal, (scale,))))
    ratio = code.call(np.multiply, (code.call(np.square, (z,)), code.call(np.reciprocal, (df,))))
    power = code.chain(code.number(-0.5), code.call(np.add, (df, one)))
    peak = code.elementwise(UFUNC, (zero, df, zero, one), code.kernel_of(student_t))
    peak = code.call(np.subtract, (peak, code.call(np.log, (scale,))))
    return code.call(np.add, (peak, code.chain(power, code.call(np.log1p, (ratio,)))))


cdef Value weibull_sum(Code code, tuple operands):
    # With one shape and scale, a row's cumulative hazard is the oldest one's times
    # exp(shape * log(age / oldest)). So it costs one exponential, and no logarithm.
    cdef Value ages, shape, scale
    ages, shape, scale = operands
    if ages.op != CONSTANT or shape.size > 1 or scale.size > 1:
        return None
    cdef const double* x = <double*>cnp.PyArray_DATA(ages.payload)
    cdef double oldest = 0, total = 0, count = ages.size
    cdef Py_ssize_t i
    for i in range(ages.size):
        if not 0 < x[i] < INFINITY:
            return None
        oldest = max(oldest, x[i])
    cdef Value lags = code.constant(log_ratio(ages.payload, oldest))
    for i in range(ages.size):
        total += (<double*>cnp.PyArray_DATA(lags.payload))[i]
    top = code.call(np.multiply, (shape, code.call(log_ratio, (code.number(oldest), scale))))
    top = code.call(np.minimum, (top, code.number(800.0)))  # so that an overflow gives -inf
    shares = code.sum(code.call(np.exp, (code.call(np.multiply, (shape, lags)),)), ages.size)
    logs = code.call(np.add, (code.call(np.log, (shape,)), top))
    logs = code.call(np.add, (logs, code.call(np.multiply, (shape, code.number(total / count)))))
    logs = code.call(np.subtract, (logs, code.number(log(oldest) + total / count)))
    hazards = code.call(np.multiply, (code.call(np.exp, (top,)), shares))
    return code.call(np.subtract, (code.chain(code.number(count), logs), hazards))
