# Simplifies the indexing of a Value while a tape is being written.


cdef cnp.ndarray as_index(index):
    return cnp.PyArray_Ravel(
        cnp.PyArray_FROM_OTF(index, cnp.NPY_INTP, cnp.NPY_ARRAY_IN_ARRAY), cnp.NPY_CORDER
    )


cdef Value gathered(Code code, Value value, cnp.ndarray index, given, int depth):
    # Code.take, where `index` is the flat form of the `given` one.
    cdef const Py_ssize_t* places = <Py_ssize_t*>index.data
    cdef Py_ssize_t i, part, count = index.shape[0], least = value.size, most = 0
    cdef bint consecutive = True
    for i in range(count):
        least, most = min(least, places[i]), max(most, places[i])
        consecutive &= places[i] == places[0] + i
    if consecutive and count == value.size:
        return value
    if least == most and count > 1:
        return code.take(value, index[:1], depth)
    if value.op == CONSTANT or not count:
        return code.constant(value.payload[index] if count else index)
    if value.op == INPUT and consecutive:
        return code.input(value.row + least, count)
    if value.op == GATHER:
        return code.take(value.operands[0], value.payload[index])
    if value.op == CONCAT:
        part = value.payload.searchsorted(least, "right") - 1
        if most < value.payload[part + 1]:
            return code.take(value.operands[part], index - value.payload[part], depth)
    if depth and is_elementwise(value.op):
        operands = tuple([code.take(operand, given, depth - 1) for operand in value.operands])
        return code.like(value, operands)
    if depth and value.op == MATVEC and count > 1:
        return code.new(MATVEC, value.operands, count, count, value.payload.take(index, axis=1))
    return code.new(GATHER, (value,), count, count, index)
