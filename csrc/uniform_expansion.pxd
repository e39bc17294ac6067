from .lanes cimport Lanes


cdef enum:
    # With both shapes at least this, these terms are exact to rounding for |z| up to the root of
    # the lesser shape. The series converges to 3.5 times that.
    LEAST_SHAPE = 15
    ORDER = 28


cdef void expand(Lanes a, Lanes b, Lanes* coefficients) noexcept nogil


cdef inline Lanes correction(const Lanes* coefficients, Lanes w) noexcept nogil:
    cdef Lanes square = w * w, even = coefficients[ORDER - 2], odd = coefficients[ORDER - 1]
    cdef int k
    for k in range(ORDER - 4, -1, -2):
        even = even * square + coefficients[k]
        odd = odd * square + coefficients[k + 1]
    return even + w * odd
