# Moves a sum over the rows as far up through the arithmetic as it can go.

from ..simd.lanes cimport first_lanes, load_up_to
from ..simd.summation cimport LaneSum, add_to_lanes, merge_lanes, sum_of, zero_lane_sum
from ..simd.ufuncs cimport make_ufunc
from .arithmetic cimport chain, log1p_square as lane_log1p_square

from posterity._kernels.distributions.likelihoods import binomial_logit

cdef enum:
    SUM_DEPTH = 12  # the additions through which a sum is moved


cdef Lanes log1p_square_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return lane_log1p_square(x)


log1p_square = make_ufunc("log1p_square", 1, NULL, log1p_square_kernel)


cdef inline double* doubles(array) noexcept:
    return <double*>(NULL if array is None else cnp.PyArray_DATA(array))


cdef double total_of(const double* x, const double* weights, Py_ssize_t count) noexcept nogil:
    # The compensated sum of x, times the weights unless they are NULL.
    cdef LaneSum total = zero_lane_sum()
    cdef Lanes term
    cdef Py_ssize_t i = 0
    while i < count:
        term = load_up_to(x + i, count - i)
        if weights:
            term = chain(term, load_up_to(weights + i, count - i))
        add_to_lanes(&total, first_lanes(term, count - i))
        i += WIDTH
    return sum_of(merge_lanes(total))


cdef bint are_counts(weights) except -1:
    return ((weights >= 0) & (weights % 1 == 0)).all() and weights.sum() < 2.0**53


cdef Value weighted_sum(Code code, Value weights, Value value, Py_ssize_t size, int depth):
    # The sum of `size` entries, times an array of constant weights unless those are None.
    cdef double* w = doubles(None if weights is None else weights.payload)
    cdef Value a, b, found
    if value.size <= 1:
        return code.chain(code.number(total_of(w, NULL, size) if w else size), value)
    if value.op == CONSTANT:
        return code.number(total_of(doubles(value.payload), w, size))
    a, b = scale_and_rest(code, value)
    if b is not value:
        return code.chain(a, weighted_sum(code, weights, b, size, depth))
    if value.op in (CHAIN, MULTIPLY, ADD, SUBTRACT, SUBTRACT_EXP):
        a, b = value.operands
    if value.op == CHAIN or (value.op == MULTIPLY and a is b):
        if a is b and (found := reduced_squares(code, a, weights)) is not None:
            return found
        if b.op == CONSTANT:
            a, b = b, a
        if a.op == CONSTANT and a.size > 1 and depth:
            weights = arithmetic(code, MULTIPLY, a, weights) if w else a
            return weighted_sum(code, weights, b, size, depth - 1)
        if not w:
            return code.emit(DOT, (a, b), 1, size, None)
    if depth and (value.reorderable or (value.op in (ADD, SUBTRACT) and 1 in (a.size, b.size))):
        a, b = [weighted_sum(code, weights, x, size, depth - 1) for x in (a, b)]
        if value.op == SUBTRACT_EXP:
            return code.elementwise(SUBTRACT_EXP, (a, b))
        return arithmetic(code, value.op, a, b)
    if value.op == WHERE and is_piecewise(value, 1) and (not w or are_counts(weights.payload)):
        # As at a change point. The weight of the second choice is what is left, exactly.
        a = weighted_sum(code, weights, value.operands[0], size, 0)
        b = arithmetic(code, SUBTRACT, weighted_sum(code, weights, code.number(1.0), size, 0), a)
        a, b = code.chain(a, value.operands[1]), code.chain(b, value.operands[2])
        return arithmetic(code, ADD, a, b)
    if size >= LONG_ROWS and (found := sum_of_linear(code, value, w, size)) is not None:
        return found
    if w:
        return code.emit(DOT, (weights, value), 1, size, None)
    function = (<Kernel>value.payload).function if value.op == UFUNC else None
    if value.op == LOG_ADD:
        return code.emit(LOG_ADD_SUM, value.operands, 1, size, None)
    if function is log1p_square:
        return code.emit(LOG1P_SQUARE_SUM, value.operands, 1, size, value.payload)
    if function is binomial_logit:
        odds = code.elementwise(ODDS, (value.operands[0], code.number(0.0)))
        return code.emit(LOGIT_SUM, (value.operands[0], odds) + value.operands[1:], 1, size, None)
    return code.emit(DOT, (code.number(1.0), value), 1, size, None)
