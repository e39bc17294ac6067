# Joins instructions of a finished tape, to save passes over the rows.

from .code cimport Value
from .instructions cimport ADD, CALLBACK, LESS, MULTIPLY, MULTIPLY_ADD, UFUNC, UFUNC_SUM


cdef inline list fuse_products(list instructions):
    # Moves each product that only one addition reads into that addition. The pair may then round
    # once, unlike NumPy's, so it is left apart upstream of whatever could jump, as a comparison.
    # Meanwhile a Value's `place` counts its readers.
    cdef Value value, operand
    cdef set before_jump = set()
    cdef list kept = []
    cdef int j
    for value in instructions:
        value.place = 0
        for operand in value.operands:
            operand.place += 1
    for value in reversed(instructions):
        if value.place < 0:
            continue
        kept.append(value)
        if value.op >= LESS or value.op in (CALLBACK, UFUNC, UFUNC_SUM) or value in before_jump:
            before_jump.update(value.operands)
        elif value.op == ADD and value.size > 1:
            for j in range(2):
                operand = value.operands[j]
                if operand.op == MULTIPLY and operand.place == 1 and operand.size == value.size:
                    value.operands = operand.operands + (value.operands[1 - j],)
                    value.op, operand.place = MULTIPLY_ADD, -1
                    break
    kept.reverse()
    return kept
