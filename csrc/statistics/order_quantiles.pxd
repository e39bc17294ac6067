# Quantiles of draws, with errors from the order statistics on either side.

from libc.math cimport INFINITY, cbrt, ceil, copysign, fabs, floor, isfinite, lround, sqrt

from .ordered cimport BRACKET_SDS, ROUNDING, Z, Ordered, condense, gap, sort_all, sort_ranks


cdef enum:
    SELECT_WEIGHTED_FROM = 10_000  # with fewer draws, a full sort is as quick


cdef inline double at_rank(const Ordered* draws, double rank) noexcept nogil:
    if not 0.0 <= rank <= draws.count - 1:
        return copysign(INFINITY, rank)
    cdef Py_ssize_t whole = <Py_ssize_t>rank
    cdef double share = rank - whole, low = draws.sorted.values[whole]
    if share == 0.0:
        return low
    cdef double high = draws.sorted.values[whole + 1], step = gap(high, low)
    return low + share * step if isfinite(step) else (1.0 - share) * low + share * high


cdef inline void find_ranks(Ordered* draws, double q, bint discrete, double* ranks) noexcept nogil:
    # The quantile's rank, between those that bound it with 95% confidence.
    cdef double n = draws.count, reach = Z * sqrt(n * q * (1.0 - q) * draws.inflation)
    if discrete:
        ranks[1] = ceil(n * q * (1.0 - ROUNDING)) - 1.0
        ranks[0], ranks[2] = floor(ranks[1] - reach), ceil(ranks[1] + reach)
    else:
        ranks[1] = (n - 1.0) * q
        ranks[0], ranks[2] = ranks[1] - reach, ranks[1] + reach
    sort_ranks(draws, <Py_ssize_t>max(ranks[0], 0.0), <Py_ssize_t>min(ceil(ranks[2]) + 1.0, n))


cdef inline double place_of(const Ordered* draws, Py_ssize_t rank, bint discrete) noexcept nogil:
    # A continuous draw stands at the middle of its weight, which for equal weights is np.quantile.
    return draws.cumulative[rank] - (0.0 if discrete else 0.5 * draws.sorted.weights[rank])


cdef inline double weighted_rank(const Ordered* draws, double level, bint discrete) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = draws.count - 1
    cdef double first = place_of(draws, low, discrete), last = place_of(draws, high, discrete)
    level = level * (1.0 - ROUNDING) if discrete else first + level * (last - first)
    while low < high:
        middle = (low + high) // 2
        if place_of(draws, middle, discrete) < level:
            low = middle + 1
        else:
            high = middle
    cdef double reached = place_of(draws, high, discrete)
    if discrete or high == 0 or reached <= level:
        return high
    return high - (reached - level) / (reached - place_of(draws, high - 1, False))


cdef inline void find_weighted_ranks(
    const Ordered* draws, double q, bint discrete, double* ranks
) noexcept nogil:
    cdef Py_ssize_t side, last = draws.count - 1
    cdef double below = draws.cumulative_squares[<Py_ssize_t>weighted_rank(draws, q, True)]
    cdef double above = draws.cumulative_squares[last] - below
    cdef double level, reach = Z * sqrt(((1.0 - q) ** 2 * below + q**2 * above) * draws.inflation)
    for side in range(-1, 2):
        level = q + side * reach
        if level == q or draws.sorted.weights[0] < level < 1.0 - draws.sorted.weights[last]:
            ranks[1 + side] = weighted_rank(draws, level, discrete)
        else:
            ranks[1 + side] = side * INFINITY


cdef inline bint select_weighted(const Ordered* draws, double q, double* ranks) noexcept nogil:
    # A subsample's own interval for the quantile brackets the draws that need sorting. The ranks
    # are those in `condense`'s sample. False if the bracket has missed them.
    cdef Ordered few = draws[0]
    cdef Py_ssize_t i, stride = lround(cbrt(draws.count))
    cdef double total = 0.0
    few.given, few.count = draws.spare, draws.count // stride
    for i in range(few.count):
        total += draws.given.weights[i * stride]
    for i in range(few.count):
        few.given.values[i] = draws.given.values[i * stride]
        few.given.weights[i] = draws.given.weights[i * stride] / total
    few.inflation = (BRACKET_SDS / Z + sqrt(draws.inflation / stride)) ** 2
    if not total > 0.0:
        return False
    sort_all(&few)
    find_weighted_ranks(&few, q, False, ranks)
    if not condense(draws, at_rank(&few, ranks[0]), at_rank(&few, ranks[2]), &few):
        return False
    find_weighted_ranks(&few, q, False, ranks)
    return 3 <= ranks[0] and ranks[2] <= few.count - 4


cdef inline void find_quantile(
    Ordered* draws, double q, bint discrete, double* value, double* error
) noexcept nogil:
    # The error is infinite if too few draws lie beyond the value to bound it.
    cdef double[3] ranks
    cdef bint may_select = draws.count >= SELECT_WEIGHTED_FROM and not discrete
    if not draws.given.weights:
        find_ranks(draws, q, discrete, ranks)
    elif draws.all_sorted or not (may_select and select_weighted(draws, q, ranks)):
        sort_all(draws)
        find_weighted_ranks(draws, q, discrete, ranks)
    value[0] = at_rank(draws, ranks[1])
    cdef double below = fabs(gap(value[0], at_rank(draws, ranks[0])))
    cdef double above = fabs(gap(at_rank(draws, ranks[2]), value[0]))
    # Discrete values move in steps, so the error must reach the further end.
    error[0] = (max(below, above) if discrete else (below + above) / 2.0) / Z
