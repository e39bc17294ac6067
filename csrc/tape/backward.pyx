"""Reverse-mode differentiation, which appends the backward pass to a Code as more instructions.

So the two passes share their subexpressions, their tiles and their storage, with no further rules.
"""

cimport cython

from .code cimport Code, Kernel, Value
from .instructions cimport (
    ADD, CALLBACK, CHAIN, CHOLESKY, CLIPPED_PRODUCT, CONCAT, CUMSUM, CUMSUM_BACK, DIVIDE, DOT,
    EQUAL, GATHER, INPUT, LOGIT_SLOPE, LOGIT_SUM, MATVEC, MATVEC_TRANSPOSED, MULTIPLY, NORMAL,
    OUTPUT, SCATTER, SCATTER_MAX, SOLVE, SOLVE_BACK, STANDARDIZE, SUBTRACT, UFUNC, UFUNC_SUM,
    UPPER_PRODUCT, WHERE,
)

import numpy as np

# A ufunc with no known derivative is differenced over this share of its operand, plus the floor.
RELATIVE_STEP = 2e-6
LEAST_STEP = 1e-8

cdef enum:
    FEW_ENTRIES = 4  # a gather of under 1 / FEW_ENTRIES of its source is scattered back with others


cdef bint has_exact_gradient(list instructions) except -1:
    cdef Value value
    for value in instructions:
        if value.differentiable and value.op == CALLBACK:
            return False
        if value.differentiable and value.op in (UFUNC, UFUNC_SUM):
            for operand, partial in zip(value.operands, (<Kernel>value.payload).partials):
                if partial is None and (<Value>operand).differentiable:
                    return False
    return True


cdef transposition(Py_ssize_t size, Py_ssize_t n, Py_ssize_t m):
    # The index that transposes each n by m matrix of a batch.
    return np.arange(size).reshape(-1, n, m).transpose(0, 2, 1).ravel()


cdef int differentiate(Code code) except -1:
    cdef Backward backward = Backward(code)
    cdef Value value
    for value in code.values[::-1]:
        if value.op == OUTPUT:
            backward.give(value.operands[0], code.number(value.number), 1)
        elif (adjoint := backward.collect(value)) is not None:
            backward.pass_on(value, adjoint)
    return 0


@cython.final
cdef class Backward:
    cdef Code code
    cdef dict adjoints  # the derivative of the result by each Value, as far as it is summed
    cdef dict picked  # (adjoint, index) of each short gather from a Value

    def __cinit__(self, Code code):
        self.code, self.adjoints, self.picked = code, {}, {}

    cdef int give(self, Value operand, Value term, Py_ssize_t size) except -1:
        # Adds a term of `size` entries to an operand's adjoint.
        if not operand.differentiable:
            return 0
        if operand.size == 1:
            term = self.code.sum(term, size)
        earlier = self.adjoints.get(operand)
        self.adjoints[operand] = term if earlier is None else self.plus(earlier, term)
        return 0

    cdef Value plus(self, Value a, Value b):
        # A factor of -1 costs no pass over the rows.
        for first, second in (a, b), (b, a):
            scale, rest = self.code.scale_and_rest(second)
            if scale is self.code.number(-1.0):
                return self.code.elementwise(SUBTRACT, (first, rest))
        return self.code.elementwise(ADD, (a, b))

    cdef Value collect(self, Value value):
        # Its whole adjoint, or None. A loop that reads a long array entry by entry gets one
        # scatter, where one for each read would take time in the square of the length.
        if (picks := self.picked.pop(value, None)) is not None:
            parts, indices = zip(*picks)
            joined = self.code.concatenate(parts, [len(index) for index in indices])
            scattered = self.code.scatter(joined, np.concatenate(indices), value.size)
            self.give(value, scattered, value.size)
        return self.adjoints.pop(value, None)

    cdef int pass_on(self, Value value, Value adjoint) except -1:
        cdef Code code = self.code
        cdef Value operand, term
        cdef Py_ssize_t j
        if value.op == INPUT:
            code.output(adjoint, value.size, value.row, 1.0)
        elif value.op == DOT and value.operands[0] is value.operands[1]:
            term = code.chain(code.chain(code.number(2.0), adjoint), value.operands[0])
            self.give(value.operands[0], term, value.extent)
        elif value.op in (GATHER, MATVEC, SCATTER, SCATTER_MAX, CUMSUM):
            self.transpose(value, adjoint)
        elif value.op == SOLVE:
            self.through_solve(value, adjoint)
        elif value.op == CHOLESKY:
            self.through_cholesky(value, adjoint)
        else:
            for j, operand in enumerate(value.operands):
                if not operand.differentiable:
                    continue
                if value.op == CONCAT:
                    index = np.arange(value.payload[j], value.payload[j + 1])
                    self.give(operand, code.take(adjoint, index), len(index))
                elif value.op == CALLBACK:
                    size, operands = value.payload.sizes[j], (adjoint,) + value.operands
                    term = code.new(CALLBACK, operands, size, size, value.payload.pull_back(j))
                    self.give(operand, term, size)
                else:
                    self.give(operand, self.times_partial(adjoint, value, j), value.extent)
        return 0

    cdef int transpose(self, Value value, Value adjoint) except -1:
        # The rule of an instruction that is linear in its one operand, or piecewise so.
        cdef Code code = self.code
        cdef Value term, operand = value.operands[0]
        cdef Py_ssize_t size = value.extent
        payload = value.payload
        if value.op == GATHER and FEW_ENTRIES * value.size < operand.size:
            self.picked.setdefault(operand, []).append((adjoint, payload))
            return 0
        scale, adjoint = code.scale_and_rest(adjoint)
        if value.op == GATHER:
            size = operand.size
            term = code.scatter(adjoint, payload, size)
        elif value.op == MATVEC:
            size = len(payload)
            term = code.new(MATVEC_TRANSPOSED, (adjoint,), size, value.size, payload)
        elif value.op == CUMSUM:
            term = code.new(CUMSUM_BACK, (adjoint,), size, size, payload)
        elif value.op == SCATTER:
            term = code.take(adjoint, payload)
        else:  # entries that tie for the greatest share its adjoint
            greatest = code.elementwise(EQUAL, (operand, code.take(value, payload)))
            share = code.elementwise(DIVIDE, (adjoint, code.scatter(greatest, payload, value.size)))
            term = code.chain(greatest, code.take(share, payload))
        return self.give(operand, code.chain(scale, term), size)

    cdef int through_solve(self, Value x, Value adjoint) except -1:
        # With U'X = B, the adjoint of B is G = inv(U) adjoint, and that of U is -triu(X G').
        cdef Code code = self.code
        cdef Py_ssize_t n = x.payload[0], m = x.payload[1], size = x.size // m * n
        factors, sides = x.operands
        cdef Value term = code.new(SOLVE_BACK, (factors, adjoint), x.size, x.size, x.payload)
        self.give(sides, term, x.size)
        term = code.take(term, transposition(x.size, n, m))
        term = code.new(UPPER_PRODUCT, (x, term), size, size, x.payload)
        return self.give(factors, code.chain(code.number(-1.0), term), size)

    cdef int through_cholesky(self, Value u, Value adjoint) except -1:
        # With P = triu(adjoint U') and its diagonal halved, S = inv(U) P' inv(U') is an adjoint of
        # the symmetric matrix. Only its upper triangle was read, so that takes both S and S'.
        cdef Code code = self.code
        cdef Py_ssize_t n = u.payload[0], size = u.size
        swap, halves = transposition(size, n, n), np.resize(np.tri(n).T - np.eye(n) / 2, size)
        cdef Value shares = code.constant(halves)
        cdef Value s = code.new(UPPER_PRODUCT, (adjoint, code.take(u, swap)), size, size, u.payload)
        s = code.new(SOLVE_BACK, (u, code.chain(shares, s)), size, size, u.payload)
        s = code.new(SOLVE_BACK, (u, code.take(s, swap)), size, size, u.payload)
        s = code.elementwise(ADD, (s, code.take(s, swap)))
        return self.give(u.operands[0], code.chain(shares, s), size)

    cdef Value times_partial(self, Value adjoint, Value value, Py_ssize_t j):
        # The adjoint times the derivative, by operand j, of an entry or of a term of a sum.
        cdef Code code = self.code
        cdef tuple x = value.operands
        cdef Value zero, minus_one = code.number(-1.0)
        if value.op == ADD or (value.op == SUBTRACT and j == 0) or (value.op == NORMAL and j == 1):
            return adjoint
        if value.op == SUBTRACT:
            return code.chain(minus_one, adjoint)
        if value.op in (MULTIPLY, CHAIN, CLIPPED_PRODUCT, DOT):
            return code.chain(adjoint, x[1 - j])
        if value.op == DIVIDE:
            if j == 1:
                adjoint = code.chain(code.chain(minus_one, adjoint), value)
            return code.chain(adjoint, code.call(np.reciprocal, (x[1],)))
        if value.op == WHERE:
            zero = code.number(0.0)
            if j == 0:
                return zero
            return code.where(x[0], adjoint, zero) if j == 1 else code.where(x[0], zero, adjoint)
        if value.op == STANDARDIZE and j < 2:
            return code.chain(code.chain(minus_one, adjoint) if j else adjoint, x[2])
        if value.op == STANDARDIZE:  # as value / c, so that the sum of squares is used again
            return code.chain(code.chain(adjoint, value), code.call(np.reciprocal, (x[2],)))
        if value.op == NORMAL:
            return code.chain(code.chain(minus_one, adjoint), x[0])
        if value.op == LOGIT_SUM:
            return code.chain(adjoint, code.elementwise(LOGIT_SLOPE, x))
        partial = (<Kernel>value.payload).partials[j]
        if partial is None:
            return code.chain(adjoint, self.difference(value, j))
        return code.chain(adjoint, partial(code, value, x))

    cdef Value difference(self, Value value, Py_ssize_t j):
        # The central difference of a ufunc in one operand. Where the lower point would be on the
        # other side of 0, which ends most domains, the operand itself is used.
        cdef Code code = self.code
        cdef tuple operands = value.operands
        x = operands[j]
        size = code.call(np.absolute, (x,))
        step = code.call(np.multiply, (code.number(RELATIVE_STEP), size))
        step = code.call(np.add, (step, code.number(LEAST_STEP)))
        high = code.call(np.add, (x, step))
        low = code.where(code.call(np.less, (step, size)), code.call(np.subtract, (x, step)), x)
        ends = tuple([
            code.elementwise(UFUNC, operands[:j] + (end,) + operands[j + 1:], value.payload)
            for end in (high, low)
        ])
        run = code.call(np.subtract, (high, low))
        return code.call(np.divide, (code.call(np.subtract, ends), run))
