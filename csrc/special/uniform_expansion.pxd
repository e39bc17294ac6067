from ..simd.lanes cimport Lanes


cdef enum:
    ORDER = 28


# Returns the deviance up to which the expansion is exact to rounding, which is negative if none.
cdef Lanes expand(Lanes a, Lanes b, Lanes* coefficients) noexcept nogil


cdef inline Lanes correction(const Lanes* coefficients, Lanes w) noexcept nogil:
    cdef Lanes square = w * w, even = coefficients[ORDER - 2], odd = coefficients[ORDER - 1]
    cdef int k
    for k in range(ORDER - 4, -1, -2):
        even = even * square + coefficients[k]
        odd = odd * square + coefficients[k + 1]
    return even + w * odd
