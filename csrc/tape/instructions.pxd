# The instruction set of a tape. Every value is a flat array with `size` entries for each point,
# and one of size 1 stands for that number repeated as often as its reader needs.

cdef enum Op:
    CONSTANT  # the number, or the array in the payload

    # These run all at once.
    INPUT  # the rows of a Batch from `row` on
    OUTPUT  # adds `number` times its operand to the total (row -1) or to rows of the adjoints
    CONCAT  # the payload has the offset of each operand, and then the size
    CUMSUM  # along the middle axis of (outer, length, inner); the payload has the last two
    CUMSUM_BACK  # the same from the far end, which is its transpose
    # On each of a batch of small matrices; see matrices.pxd. The payload has their n and m.
    CHOLESKY
    SOLVE
    SOLVE_BACK
    UPPER_PRODUCT
    CALLBACK  # the payload is a Python callable

    # The rest can run a tile of their `extent` at a time. First, those that read a whole operand.
    GATHER  # operand[index]
    MATVEC  # a constant matrix, stored by columns, times the operand

    # Reductions, whose results are complete only after the last tile.
    SCATTER  # result[index[i]] += operand[i]
    SCATTER_MAX
    MATVEC_TRANSPOSED
    DOT  # the sum of CHAIN(a, b)
    LOGIT_SUM  # the sum of the binomial log mass at (logit, ODDS(logit), successes, failures)
    UFUNC_SUM  # the sum of a kernel that has a fused loop for that; see likelihoods.total_of

    # Elementwise. Events are 0 and 1.
    UFUNC  # any ufunc's loop on doubles
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE
    SQRT
    ABSOLUTE
    EXP
    LOG
    MAXIMUM
    MINIMUM
    WHERE
    CHAIN  # a product that is 0 if either factor is, so that an unused branch spreads no NaN
    CLIPPED_PRODUCT  # likelihoods.clipped_product
    MULTIPLY_ADD  # a b + c; written only after the backward pass, so it has no derivative
    STANDARDIZE  # (a - b) c
    NORMAL  # b - a**2 / 2
    LOGIT_SLOPE  # the derivative of a term of LOGIT_SUM, from the same operands
    # No gradient passes through these.
    ODDS  # exp(-|a|)
    LESS
    LESS_EQUAL
    EQUAL
    NOT_EQUAL


cdef enum:
    MAX_OPERANDS = 7  # of a ufunc
    LONG_ROWS = 64  # from here, loops along the rows repay hoisting the terms of the parameters


cdef inline bint is_tileable(Op op) noexcept nogil:
    return op >= GATHER


cdef inline bint reads_whole(Op op) noexcept nogil:
    return op < SCATTER


cdef inline bint is_reduction(Op op) noexcept nogil:
    return SCATTER <= op < UFUNC


cdef inline bint is_elementwise(Op op) noexcept nogil:
    return op >= UFUNC
