# Arithmetic on two quantities, as a monotone map of one while the other is known.

ctypedef int Operation  # on the other operand and the known one

cpdef enum:
    ADD
    MINUS_KNOWN
    KNOWN_MINUS
    MULTIPLY
    OVER_KNOWN
    KNOWN_OVER


cdef inline double apply(Operation operation, double known, double other) noexcept nogil:
    if operation <= KNOWN_MINUS:
        return known + other if operation == ADD else (
            other - known if operation == MINUS_KNOWN else known - other
        )
    return known * other if operation == MULTIPLY else (
        other / known if operation == OVER_KNOWN else known / other
    )


cdef inline bint rises_with_other(Operation operation, double known) noexcept nogil:
    if operation <= KNOWN_MINUS:
        return operation != KNOWN_MINUS
    return known <= 0 if operation == KNOWN_OVER else known >= 0


cdef inline double solve(Operation operation, double known, double x, double sign) noexcept nogil:
    # The other operand at which the result crosses x. As a divisor, it has this `sign`.
    if operation <= KNOWN_MINUS:
        return x - known if operation == ADD else (
            x + known if operation == MINUS_KNOWN else known - x
        )
    if known == 0 and operation != OVER_KNOWN:  # the result is 0 for certain
        return INFINITY if x >= 0 else -INFINITY
    if operation == KNOWN_OVER:
        return known / x if known / x * sign >= 0 and x != 0 else sign * INFINITY
    return 0 if x == 0 else x / known if operation == MULTIPLY else x * known
