# Chooses the instructions for an elementwise function.
#
# A user's arithmetic keeps its order, and so NumPy's rounding. That of a kernel's formula may be
# reordered, so that whatever is the same for all the rows is worked out once.

from libc.math cimport log

from posterity._kernels.distributions.likelihoods import guard

cdef enum:
    NESTED_CHOICES = 4

# The functions that are single instructions. They are too cheap to repay a call of their own loops.
cdef dict INSTRUCTIONS = {
    np.add: ADD, np.subtract: SUBTRACT, np.multiply: MULTIPLY, np.divide: DIVIDE, np.sqrt: SQRT,
    np.absolute: ABSOLUTE, np.exp: EXP, np.log: LOG, np.maximum: MAXIMUM, np.minimum: MINIMUM,
    np.less: LESS, np.less_equal: LESS_EQUAL, np.equal: EQUAL, np.not_equal: NOT_EQUAL,
    np.logical_and: MINIMUM, np.logical_or: MAXIMUM, np.logical_xor: NOT_EQUAL, np.where: WHERE,
    np.logaddexp: LOG_ADD,
}


cdef inline bint is_number(Value value, double x) noexcept:
    return value.op == CONSTANT and value.size == 1 and value.number == x


cdef inline object numbers_of(Value constant):
    return constant.number if constant.size == 1 else constant.payload


cdef inline bint is_factor(Value value) noexcept:
    # Whether it is a number by which CHAIN and MULTIPLY give the same product.
    return value.op == CONSTANT and value.size == 1 and value.number and isfinite(value.number)


cdef bint keeps_linear(Op op, tuple operands) noexcept:
    if op in (MULTIPLY, CHAIN, DOT):
        return (<Value>operands[0]).op == CONSTANT or (<Value>operands[1]).op == CONSTANT
    if op == DIVIDE:
        return (<Value>operands[1]).op == CONSTANT
    return op in (CONSTANT, ADD, SUBTRACT, GATHER, MATVEC, SCATTER, CONCAT, CUMSUM)


cdef Value apply(Code code, Kernel kernel, tuple operands, bint reorder):
    # Code.call, with the choice of reordering.
    cdef Op op = kernel.op
    cdef Value value, first = operands[0]
    cdef bint known = True
    for value in operands:
        known &= value.op == CONSTANT
    if not known and op != CALLBACK and op != WHERE:
        if (value := on_pieces(code, kernel, operands, reorder)) is not None:
            return value
    if ADD <= op <= DIVIDE:
        value = reordered(code, op, first, operands[1]) if reorder and not known else None
        return arithmetic(code, op, first, operands[1]) if value is None else value
    if known and op == LOG and first.size == 1 and reorder:
        return code.number(log(first.number))
    if known and (op != CALLBACK or kernel.formula is not None):
        return code.constant(kernel.function(*[numbers_of(value) for value in operands]))
    if kernel.formula is not None:
        formula, prepare, reorder = kernel.formula
        if (terms := () if prepare is None else prepare(*operands)) is not None:
            return code.write(formula, operands + tuple([code.constant(x) for x in terms]), reorder)
    if op == WHERE and first.op == CONSTANT and first.size == 1:
        return operands[1] if first.number else operands[2]
    if op == LOG and reorder and first.log is not None:
        return first.log
    if op == LOG_ADD:
        return code.elementwise(LOG_ADD, operands + (code.elementwise(ODDS, operands),))
    if op == LOG and reorder and (factors := scale_and_units(code, first)) is not None:
        first, value = [apply(code, kernel, (factor,), True) for factor in factors]
        return reordered(code, ADD, first, value)
    return None if op == CALLBACK else code.elementwise(op, operands, kernel)


cdef Value on_pieces(Code code, Kernel kernel, tuple operands, bint reorder):
    # If the only array among the operands repeats a few values, applies the function to those.
    cdef Value rows = None, value
    for value in operands:
        if value.size > 1 and rows is not None and value is not rows:
            return None
        rows = value if value.size > 1 else rows
    if rows is None:
        return None
    if rows.op == GATHER and (<Value>rows.operands[0]).size < rows.size:
        pieces = rows.operands
    elif is_piecewise(rows, NESTED_CHOICES):
        pieces = rows.operands[1:]
    else:
        return None
    results = tuple([
        apply(code, kernel, tuple([piece if x is rows else x for x in operands]), reorder)
        for piece in pieces
    ])
    if rows.op == GATHER:
        return code.take(results[0], rows.payload)
    return code.elementwise(WHERE, rows.operands[:1] + results)


cdef bint is_piecewise(Value value, int depth) noexcept:
    # Whether it chooses among scalars, by conditions that are nested no deeper than this.
    return value.size == 1 or depth and value.op == WHERE and (
        is_piecewise(value.operands[1], depth - 1) and is_piecewise(value.operands[2], depth - 1)
    )


cdef Value arithmetic(Code code, Op op, Value a, Value b):
    # ADD, SUBTRACT, MULTIPLY or DIVIDE.
    cdef double x = a.number, y = b.number
    cdef Value rows, scalar
    if a.op == CONSTANT and b.op == CONSTANT:
        if a.size == 1 and b.size == 1:
            return code.number(
                x + y if op == ADD else x - y if op == SUBTRACT else x * y if op == MULTIPLY
                else x / y
            )
        function = (np.add, np.subtract, np.multiply, np.divide)[op - ADD]
        return code.constant(function(numbers_of(a), numbers_of(b)))
    if is_number(b, 1.0 if op >= MULTIPLY else 0.0):
        return a
    if op in (ADD, MULTIPLY) and is_number(a, op == MULTIPLY):
        return b
    rows, scalar = (b, a) if op == ADD and a.size == 1 else (a, b)
    if op <= SUBTRACT and scalar.size == 1 < rows.size and rows.reorderable:
        if (<Value>rows.operands[0]).size == 1:  # as when a weight joins a log density's constant
            scalar = arithmetic(code, op, rows.operands[0], scalar)
            return code.like(rows, (scalar, rows.operands[1]))
    return code.elementwise(op, (a, b))


cdef Value reordered(Code code, Op op, Value a, Value b):
    # The same within a formula, where a divisor is a scale.
    cdef Value value
    if op == MULTIPLY:
        return chained(code, a, b)
    if op == DIVIDE:
        factors = scale_and_units(code, b)
        if factors is None:
            value = code.reciprocal(b)
        else:
            value = code.chain(code.reciprocal(factors[0]), code.reciprocal(factors[1]))
        sides = a.operands if a.op in (SUBTRACT, SUBTRACT_EXP) else (a, code.number(0.0))
        return code.elementwise(STANDARDIZE, sides + (value,))
    if op == SUBTRACT and b.op == EXP:
        value = code.elementwise(SUBTRACT_EXP, (a, b))
    else:
        value = arithmetic(code, op, a, b)
    value.reorderable |= value is not a and value is not b and value.op != CONSTANT
    return value


cdef tuple scale_and_units(Code code, Value value):
    # Its two factors, if it is a scalar times an array of positive constants. A guard that keeps
    # it positive passes to the scalar.
    cdef Value scale, units
    if value.op == UFUNC and (<Kernel>value.payload).function is guard:
        if (factors := scale_and_units(code, value.operands[0])) is not None:
            return code.like(value, factors[:1] + value.operands[1:]), factors[1]
    if value.op in (MULTIPLY, DIVIDE) and value.size > 1:
        scale, units = value.operands
        if value.op == MULTIPLY and units.size == 1:
            scale, units = units, scale
        if scale.size == 1 and units.op == CONSTANT and units.payload.min() > 0:
            return scale, units if value.op == MULTIPLY else code.reciprocal(units)
    return None


cdef tuple constant_and_rest(Value value):
    # Two factors of a Value, of which the first is a float.
    if value.op in (CHAIN, MULTIPLY) and is_factor(value.operands[0]):
        return (<Value>value.operands[0]).number, value.operands[1]
    return 1.0, value


cdef tuple scale_and_rest(Code code, Value value):
    # Two factors of a Value, of which the first is a scalar.
    if value.size == 1:
        return value, code.number(1.0)
    if value.op in (CHAIN, MULTIPLY) and (<Value>value.operands[0]).size == 1:
        if value.op == CHAIN or is_factor(value.operands[0]):
            return value.operands
    return code.number(1.0), value


cdef Value chained(Code code, Value a, Value b):
    # CHAIN(a, b). Scalar factors are kept outermost, where a later sum can take them out, and so
    # are the constant factors of a scalar.
    cdef double factor, other
    if is_number(a, 1.0) or is_number(b, 0.0):
        return b
    if is_number(b, 1.0) or is_number(a, 0.0):
        return a
    if a.size == 1 and b.size == 1:
        if a.op == CONSTANT and b.op == CONSTANT:
            return code.number(a.number * b.number)
        factor, a = (a.number, None) if is_factor(a) else constant_and_rest(a)
        other, b = (b.number, None) if is_factor(b) else constant_and_rest(b)
        if not 0 < abs(factor * other) < INFINITY:  # they must be applied one at a time
            b, other = code.number(other) if b is None else times_number(code, other, b), 1.0
        a = b if a is None else a if b is None else code.elementwise(CHAIN, (a, b))
        return times_number(code, factor * other, a)
    (scale, a), (other_scale, b) = scale_and_rest(code, a), scale_and_rest(code, b)
    scale = chained(code, scale, other_scale)
    a = b if a.size == 1 else a if b.size == 1 else code.elementwise(CHAIN, (a, b))
    return a if is_number(scale, 1.0) else code.elementwise(CHAIN, (scale, a))


cdef inline Value times_number(Code code, double factor, Value value):
    return value if factor == 1.0 else code.elementwise(CHAIN, (code.number(factor), value))
