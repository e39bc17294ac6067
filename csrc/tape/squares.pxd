# Splits a normal's sum of squares into its parts between and within groups.
#
# Where the mean is a term for each group plus a regression on known columns, the first part needs
# only the groups' means, and the second only the QR factor of the columns less those means. So
# the rows are read once, while the tape is written, and not at each point.

from .code cimport Code, Value
from .instructions cimport (
    ADD, CLIPPED_PRODUCT, CONSTANT, GATHER, MATVEC, MULTIPLY, STANDARDIZE, SUBTRACT, is_elementwise,
)

cdef enum:
    MOST_TERMS = 64  # so that their clipped products have a finite sum
    GROUP_DEPTH = 6  # the elementwise steps between a gather and its term
    LEAST_REDUCTION = 4  # rows for each one that is left; fewer are not worth reducing
    BLOCK_ROWS = 4096  # factored at once, so that they stay in the cache and no long sum rounds
    CLOSEST_FIT = 100  # a response this many times its residuals would round too much


cdef inline bint find_gathers(Value value, list indices, int depth) except -1:
    # Whether a Value varies only through gathers, whose indices it then adds to the list.
    if value.size == 1:
        return True
    if value.op == GATHER:
        indices.append(value.payload)
        return True
    if not (depth and is_elementwise(value.op)):
        return False
    for operand in value.operands:
        if not find_gathers(operand, indices, depth - 1):
            return False
    return True


cdef inline tuple split_residual(Code code, Value z):
    # Writes z's residual as response - sum(coefficient * column) - sum(sign * effect), where the
    # effects vary only through the indices. Gives None if it has no such form.
    cdef list pending = [(z.operands[0], -1.0), (z.operands[1], 1.0)]
    cdef list coefficients = [], columns = [], effects = [], indices = []
    cdef Value value, first, last
    cdef Py_ssize_t j
    response = 0.0
    for _ in range(2 * MOST_TERMS):
        value, sign = pending.pop()
        if value.op == CONSTANT:
            response = response - sign * (value.payload if value.size > 1 else value.number)
        elif find_gathers(value, indices, GROUP_DEPTH):
            effects.append((sign, value))
        elif value.op in (ADD, SUBTRACT):
            pending.append((value.operands[0], sign))
            pending.append((value.operands[1], sign if value.op == ADD else -sign))
        elif value.op == MATVEC and len(value.payload) <= MOST_TERMS:
            for j in range(len(value.payload)):
                coefficients.append(code.take(value.operands[0], [j]))
                columns.append(value.payload[j] if sign > 0 else -value.payload[j])
        elif value.op == MULTIPLY:
            first, last = value.operands[::-1] if value.operands[0].size > 1 else value.operands
            if first.size > 1 or last.op != CONSTANT:
                return None
            coefficients.append(first)
            columns.append(sign * last.payload)
        else:
            return None
        if len(columns) > MOST_TERMS:
            return None
        if not pending:
            return response, coefficients, columns, effects, indices
    return None


cdef inline tuple means_and_triangle(np, table, group, counts):
    # Each group's means of the table's columns, and R of what is left, both stored by columns.
    means = np.zeros((len(table), len(counts)))
    centred = np.empty((len(table), len(group)))
    for column, mean, rest in zip(table, means, centred):
        rest[:] = column
        for _ in range(2):  # the second pass removes the rounding of the first
            mean += np.bincount(group, rest) / counts
            np.subtract(column, mean[group], out=rest)
    triangles = []
    for first in range(0, len(group), BLOCK_ROWS):
        triangles.append(np.linalg.qr(centred[:, first:first + BLOCK_ROWS].T, mode="r"))
    return means, np.linalg.qr(np.concatenate(triangles), mode="r").T


cdef inline Value residuals(Code code, Value fitted, list coefficients, table, Value inverse_sd):
    # The table has a column for each coefficient, and then the response.
    for coefficient, column in zip(coefficients, table):
        term = code.elementwise(CLIPPED_PRODUCT, (coefficient, code.constant(column)))
        fitted = term if fitted is None else code.elementwise(ADD, (fitted, term))
    if fitted is None:
        fitted = code.number(0.0)
    return code.elementwise(STANDARDIZE, (code.constant(table[len(table) - 1]), fitted, inverse_sd))


cdef inline Value squares_by_group(Code code, Value z):
    # The sum of z**2, or None if it cannot be reduced.
    import numpy as np

    if z.op != STANDARDIZE or z.operands[2].size > 1:
        return None
    with np.errstate(all="ignore"):  # what overflows fails the test of the residuals
        if (parts := split_residual(code, z)) is None:
            return None
        response, coefficients, columns, effects, indices = parts
        if not indices or not all([np.array_equal(indices[0], other) for other in indices[1:]]):
            return None
        counts = np.bincount(indices[0])
        group, counts = (np.cumsum(counts > 0) - 1)[indices[0]], counts[counts > 0]
        if z.size < LEAST_REDUCTION * (len(counts) + len(columns) + 1):
            return None
        means, triangle = means_and_triangle(np, columns + [response], group, counts)
        last = np.abs(triangle[len(columns)])
        if not (np.isfinite(triangle).all() and CLOSEST_FIT * last[len(columns)] > last.max()):
            return None
    members = np.empty(len(counts), np.intp)  # a row of each group
    members[group] = np.arange(z.size)
    cdef Value effect, fitted = None
    for sign, effect in effects:
        effect = code.chain(code.number(sign), code.take(effect, members, GROUP_DEPTH))
        fitted = effect if fitted is None else code.elementwise(ADD, (fitted, effect))
    between = residuals(code, fitted, coefficients, means, z.operands[2])
    between = code.elementwise(MULTIPLY, (code.constant(np.sqrt(counts)), between))
    within = residuals(code, None, coefficients, triangle, z.operands[2])
    return code.elementwise(ADD, (
        code.sum(code.chain(between, between), len(counts)),
        code.sum(code.chain(within, within), len(triangle)),
    ))
