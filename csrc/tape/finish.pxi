# Copies out the instructions that some outputs need, and joins pairs of them to save passes.

cdef list finished(Code code, list outputs, Py_ssize_t forward):
    # The first `forward` of the Code's instructions are those of its forward pass.
    cdef Py_ssize_t place, count = len(code.values)
    cdef vector[int] readers = vector[int](count)
    cdef vector[bint] before_jump = vector[bint](count)
    cdef list copies = [None] * count, needed = [], kept = []
    cdef Value value, operand, copy
    for value in outputs:
        readers[value.place] = 1
    for place in range(count - 1, -1, -1):
        if readers[place]:
            value = code.values[place]
            needed.append(value)
            before_jump[place] |= place < forward and may_jump(value)
            for operand in value.operands:
                readers[operand.place] += 1
                before_jump[operand.place] |= before_jump[place]
    for value in reversed(needed):
        copies[value.place] = copy = Value.__new__(Value)
        copy.op, copy.size, copy.extent = value.op, value.size, value.extent
        copy.payload, copy.number, copy.row = value.payload, value.number, value.row
        copy.differentiable, copy.place = value.differentiable, value.place
        copy.operands = tuple([copies[operand.place] for operand in value.operands])
        if copy.op == CHAIN:
            operand = copy.operands[0]
            copy.op = MULTIPLY if is_factor(operand) or operand is copy.operands[1] else CHAIN
        # A fused pair may round once, unlike NumPy's, which a comparison could make plain.
        if copy.op in (ADD, SUBTRACT) and not before_jump[value.place]:
            if (operand := fuse_product(copy, readers.data())) is not None:
                copies[operand.place] = None
    for copy in copies:
        if copy is not None:
            copy.place = len(kept)
            kept.append(copy)
    return kept


cdef bint may_jump(Value value) noexcept:
    if value.op == UFUNC:
        return (<Kernel>value.payload).jumps
    return value.op >= LESS or value.op == CALLBACK


cdef Value fuse_product(Value total, const int* readers):
    # Moves a product that nothing else reads into this addition or subtraction, and returns it.
    cdef Value product
    cdef int j
    for j in range(total.op == SUBTRACT, 2):
        product = total.operands[j]
        if readers[product.place] > 1 or product.size != total.size:
            continue
        if product.op == MULTIPLY:
            total.op = MULTIPLY_ADD if total.op == ADD else MULTIPLY_SUBTRACT
        elif product.op == CHAIN and total.op == ADD:
            total.op = CHAIN_ADD
        else:
            continue
        total.operands = product.operands + (total.operands[1 - j],)
        return product
    return None
