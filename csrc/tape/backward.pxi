# Reverse-mode differentiation, which appends the backward pass to a Code as more instructions.
# So the two passes share their subexpressions, tiles and storage, with no further rules.

# A function with no known derivative is differenced over this share of its operand, plus the floor.
cdef double RELATIVE_STEP = 2e-6, LEAST_STEP = 1e-8

cdef enum:
    FEW_ENTRIES = 4  # a gather of under 1 / FEW_ENTRIES of its source is scattered back with others


cdef transposition(Py_ssize_t size, Py_ssize_t n, Py_ssize_t m):
    # The index that transposes each n by m matrix of a batch.
    return np.arange(size).reshape(-1, n, m).transpose(0, 2, 1).ravel()


@cython.final
cdef class Backward:
    """The backward pass of a Code, whose `outputs` write the adjoints of its inputs."""

    cdef Code code
    cdef list outputs
    cdef dict adjoints  # the derivative of the result by each Value, as far as it is summed
    cdef dict picked  # (adjoint, index) of each short gather from a Value

    def __cinit__(self, Code code):
        cdef Value value
        self.code, self.outputs, self.adjoints, self.picked = code, [], {}, {}
        for value in code.outputs:
            self.give(value.operands[0], value.operands[1], 1)
            self.give(value.operands[1], value.operands[0], 1)
        for value in code.values[::-1]:
            if (adjoint := self.collect(value)) is not None:
                self.pass_on(value, adjoint)

    cdef int give(self, Value operand, Value term, Py_ssize_t size) except -1:
        # Adds a term of `size` entries to an operand's adjoint.
        if not operand.differentiable or is_number(term, 0.0):
            return 0
        if operand.size == 1:
            term = self.code.sum(term, size)
        earlier = self.adjoints.get(operand)
        self.adjoints[operand] = term if earlier is None else self.plus(earlier, term)
        return 0

    cdef Value plus(self, Value a, Value b):
        # A factor of -1 costs no pass over the rows.
        for first, second in (a, b), (b, a):
            scale, rest = constant_and_rest(second)
            if scale == -1.0:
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
            self.outputs.append(code.output(adjoint, value.size, value.row))
        elif value.op in (DOT, CHAIN, MULTIPLY) and value.operands[0] is value.operands[1]:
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
                elif value.op == CALLBACK and mixes_entries(value, operand):
                    self.give(operand, self.entry_by_entry(adjoint, value, j), operand.size)
                elif value.op == STANDARDIZE and j == 2 and is_reciprocal(operand):
                    # Straight to the scale, and as z * z, so that the sum of squares is used again.
                    term = code.chain(code.chain(code.number(-1.0), adjoint), value)
                    self.give(operand.operands[1], code.chain(term, operand), value.extent)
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
        scale, adjoint = scale_and_rest(code, adjoint)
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
        if value.op in (ADD, CLIP):
            return adjoint
        if value.op in (SUBTRACT, SUBTRACT_EXP):
            return code.chain(minus_one, adjoint) if j else adjoint
        if value.op in (MULTIPLY, CHAIN, DOT):
            return code.chain(adjoint, x[1 - j])
        if value.op == DIVIDE:
            if j == 1:
                adjoint = code.chain(code.chain(minus_one, adjoint), value)
            return code.chain(adjoint, code.reciprocal(x[1]))
        if value.op == WHERE:
            zero = code.number(0.0)
            x = (x[0], adjoint, zero) if j == 1 else (x[0], zero, adjoint)
            return code.elementwise(WHERE, x) if j else zero
        if value.op == STANDARDIZE and j < 2:
            return code.chain(code.chain(minus_one, adjoint) if j else adjoint, x[2])
        if value.op == STANDARDIZE:
            return code.chain(code.chain(adjoint, value), code.reciprocal(x[2]))
        if value.op == LOGIT_SUM:
            return code.chain(adjoint, code.elementwise(LOGIT_SLOPE, x))
        if value.op in (LOG_ADD, LOG_ADD_SUM):
            return code.chain(adjoint, code.elementwise(LOG_ADD_SLOPE, (x[j], x[1 - j], x[2])))
        if value.op != CALLBACK and (partial := (<Kernel>value.payload).partials[j]) is not None:
            return code.chain(adjoint, code.write(partial, (value,) + x, False))
        high, low = self.nearby(x[j])
        run = code.elementwise(SUBTRACT, (high, low))
        return code.chain(adjoint, code.elementwise(DIVIDE, (self.rise(value, j, high, low), run)))

    cdef Value entry_by_entry(self, Value adjoint, Value value, Py_ssize_t j):
        # The adjoint of a callback's operand, from a difference in each of its entries.
        cdef Code code = self.code
        cdef Value x = value.operands[j], places = code.constant(np.arange(x.size))
        high, low = self.nearby(x)
        rises = []
        for i in range(x.size):
            moved = code.elementwise(EQUAL, (places, code.number(i)))
            ends = [code.elementwise(WHERE, (moved, end, x)) for end in (high, low)]
            rise = self.rise(value, j, ends[0], ends[1])
            rises.append(code.sum(code.chain(adjoint, rise), value.size))
        run = code.elementwise(SUBTRACT, (high, low))
        return code.elementwise(DIVIDE, (code.concatenate(tuple(rises), [1] * x.size), run))

    cdef tuple nearby(self, Value x):
        # The two points of a central difference. Where the lower would be on the other side of 0,
        # which ends most domains, it is x itself.
        cdef Code code = self.code
        size = code.call(np.absolute, (x,))
        step = code.elementwise(MULTIPLY, (code.number(RELATIVE_STEP), size))
        step = code.elementwise(ADD, (step, code.number(LEAST_STEP)))
        choices = code.elementwise(LESS, (step, size)), code.elementwise(SUBTRACT, (x, step)), x
        return code.elementwise(ADD, (x, step)), code.elementwise(WHERE, choices)

    cdef Value rise(self, Value value, Py_ssize_t j, Value high, Value low):
        # How much an instruction's result grows as its operand j goes from `low` to `high`.
        cdef tuple before = value.operands[:j], after = value.operands[j + 1:]
        return self.code.elementwise(SUBTRACT, tuple([
            self.code.new(value.op, before + (end,) + after, value.size, value.size, value.payload)
            for end in (high, low)
        ]))


cdef inline bint is_reciprocal(Value value) noexcept:
    return value.op == DIVIDE and is_number(value.operands[0], 1.0)


cdef bint mixes_entries(Value callback, Value operand) except -1:
    # Whether an entry of its result may read several entries of the operand.
    is_entrywise = callback.payload.is_entrywise and operand.size == callback.size
    return operand.size > 1 and not is_entrywise
