# Reads a long Value as a linear predictor, so that sums over its rows can be taken beforehand.

cdef enum:
    MOST_STEPS = 512  # that are read of one predictor
    GROUP_DEPTH = 6  # the elementwise steps between a gather and the effect that it is part of


@cython.final
cdef class Predictor:
    """A sum of scalars, of known columns times coefficients, and of effects of groups."""

    cdef Code code
    cdef int steps
    cdef Value intercept
    cdef object known  # the sum of the terms that hold no parameter, or None
    cdef list coefficients, tables  # each table has a row for each entry of its coefficient
    # (scalar, a Value that varies only through the `indices`, known column or None)
    cdef list effects, indices

    def __cinit__(self, Code code):
        self.code, self.intercept = code, code.number(0.0)
        self.coefficients, self.tables, self.effects, self.indices = [], [], [], []

    cdef bint add(self, Value value, Value scale, column) except -1:
        # Adds the value times a scalar, and times a column unless that is None, if it is linear.
        cdef Code code = self.code
        cdef Value factor, rest
        self.steps += 1
        if self.steps > MOST_STEPS:
            return False
        if value.op == CONSTANT and value.size > 1:
            column = value.payload if column is None else column * value.payload
            value = code.number(1.0)
        if value.size == 1:
            self.add_scalar(arithmetic(code, MULTIPLY, scale, value), column)
        elif value.op == MATVEC:
            self.coefficients.append(arithmetic(code, MULTIPLY, scale, value.operands[0]))
            self.tables.append(value.payload if column is None else value.payload * column)
        elif (indices := indices_read(value, GROUP_DEPTH)) is not None:
            self.effects.append((scale, value, column))
            self.indices += indices
        elif value.op in (ADD, SUBTRACT):
            factor = scale if value.op == ADD else code.chain(code.number(-1.0), scale)
            return self.add(value.operands[0], scale, column) and (
                self.add(value.operands[1], factor, column)
            )
        elif value.op in (MULTIPLY, CHAIN, DIVIDE):
            rest, factor = value.operands
            if value.op != DIVIDE and not is_scalar_or_known(factor):
                rest, factor = factor, rest
            if not is_scalar_or_known(factor):
                return False
            factor = code.reciprocal(factor) if value.op == DIVIDE else factor
            if factor.size == 1:
                return self.add(rest, arithmetic(code, MULTIPLY, scale, factor), column)
            column = factor.payload if column is None else column * factor.payload
            return self.add(rest, scale, column)
        else:
            return False
        return True

    cdef int add_scalar(self, Value scalar, column) except -1:
        if column is None:
            self.intercept = arithmetic(self.code, ADD, self.intercept, scalar)
        elif scalar.op == CONSTANT:
            column = column if scalar.number == 1 else scalar.number * column
            self.known = column if self.known is None else self.known + column
        else:
            self.coefficients.append(scalar)
            self.tables.append(column[np.newaxis])
        return 0

    cdef list columns(self):
        return [column for table in self.tables for column in table]

    cdef Value joined(self, tuple first):
        # Some scalars, and then the coefficients of the columns.
        sizes = [1] * len(first) + [len(table) for table in self.tables]
        return self.code.concatenate(first + tuple(self.coefficients), sizes)


cdef inline bint is_scalar_or_known(Value value) noexcept:
    return value.size == 1 or value.op == CONSTANT


cdef list indices_read(Value value, int depth):
    # The indices of the gathers through which alone a Value varies, or None.
    cdef list indices = []
    if value.op == GATHER and value.size > 1:
        indices.append(value.payload)
    elif value.size > 1:
        if not (depth and is_elementwise(value.op)):
            return None
        for operand in value.operands:
            if (found := indices_read(operand, depth - 1)) is None:
                return None
            indices += found
    return indices


cdef Value sum_of_linear(Code code, Value value, const double* weights, Py_ssize_t size):
    # The weighted sum of a regression on known columns, or None if the Value is no such thing.
    cdef Predictor terms = Predictor(code)
    if not terms.add(value, code.number(1.0), None) or terms.effects:
        return None
    totals = [total_of(weights, NULL, size) if weights else size]
    totals += [total_of(doubles(column), weights, size) for column in terms.columns()]
    cdef Value total = code.emit(
        DOT, (code.constant(totals), terms.joined((terms.intercept,))), 1, len(totals), None
    )
    if terms.known is None:
        return total
    return arithmetic(code, ADD, code.number(total_of(doubles(terms.known), weights, size)), total)
