# The instruction set of a tape. Every value is a flat array with `size` entries for each point,
# and one of size 1 stands for that number repeated as often as its reader needs.

cdef enum Op:
    CONSTANT  # the number, or the array in the payload

    # These run all at once.
    INPUT  # the rows of a Batch from `row` on
    OUTPUT  # adds CHAIN(a, a scalar) to the total (row -1) or to rows of the adjoints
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
    # These three take one logarithm for many rows, that of a product.
    LOGIT_SUM  # the sum of the binomial log mass at (logit, ODDS(logit, 0), successes, failures)
    LOG_ADD_SUM  # the sum of LOG_ADD
    LOG1P_SQUARE_SUM  # the sum of log(1 + a**2)

    # Elementwise. Events are 0 and 1.
    UFUNC  # any ufunc's loop on doubles
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE
    WHERE
    CHAIN  # a product that is 0 if either factor is, so that an unused branch spreads no NaN
    SUBTRACT_EXP  # a - b for an exponential b, which outweighs a if both overflow
    STANDARDIZE  # (a - b) c, where c is the reciprocal of a scale
    CLIP  # a, kept between -b and b against overflow; its derivative is taken to be 1
    LOG_ADD  # log(exp(a) + exp(b)), given ODDS(a, b) too
    # These have a Kernel as their payload, as UFUNC has, and take their derivatives from it.
    SQRT
    ABSOLUTE
    EXP
    LOG
    MAXIMUM
    MINIMUM
    # These are written only in or after the backward pass, and so need no derivatives.
    MULTIPLY_ADD  # a b + c
    MULTIPLY_SUBTRACT  # c - a b
    CHAIN_ADD  # CHAIN(a, b) + c
    LOGIT_SLOPE  # the derivative of a term of LOGIT_SUM, from the same operands
    LOG_ADD_SLOPE  # the derivative of LOG_ADD by a, from the same operands
    COPY
    # No gradient passes through these.
    ODDS  # exp(-|a - b|)
    LESS
    LESS_EQUAL
    EQUAL
    NOT_EQUAL


cdef enum:
    MAX_OPERANDS = 7  # of a ufunc
    LONG_ROWS = 64  # from here, loops along the rows repay work that is done once for all of them


cdef inline bint is_tileable(Op op) noexcept nogil:
    return op >= GATHER


cdef inline bint reads_whole(Op op) noexcept nogil:
    return op < SCATTER


cdef inline bint is_reduction(Op op) noexcept nogil:
    return SCATTER <= op < UFUNC


cdef inline bint is_elementwise(Op op) noexcept nogil:
    return op >= UFUNC


cdef inline bint is_sum(Op op) noexcept nogil:
    return DOT <= op < UFUNC
