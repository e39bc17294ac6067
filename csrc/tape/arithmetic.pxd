# Lane code for a tape's elementwise instructions and sums.
#
# A Stream hides whether the lanes hold points or rows, so that each loop is written once.

from libc.math cimport INFINITY

from ..simd.elementary cimport exp, log, log1p
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, absolute, all_lanes, any_lane, load, maximum, minimum, root, splat, store,
    where,
)
from .instructions cimport (
    ABSOLUTE, ADD, CHAIN, CHAIN_ADD, CLIP, DIVIDE, EQUAL, EXP, LESS, LESS_EQUAL, LOG, LOG_ADD,
    LOG_ADD_SLOPE, LOGIT_SLOPE, MAXIMUM, MINIMUM, MULTIPLY, MULTIPLY_ADD, MULTIPLY_SUBTRACT,
    ODDS, SQRT, STANDARDIZE, SUBTRACT, SUBTRACT_EXP, WHERE, Op,
)


cdef struct Stream:
    # A sequence of vectors, `step` doubles apart. If `repeats`, each is one double in every lane.
    const double* first
    int step
    bint repeats


cdef inline Lanes at(Stream x, Py_ssize_t i) noexcept nogil:
    return splat(x.first[i * x.step]) if x.repeats else load(x.first + i * x.step)


cdef inline void put(double* out, Py_ssize_t i, Lanes x) noexcept nogil:
    store(out + i * WIDTH, x)


cdef inline Lanes chain(Lanes a, Lanes b) noexcept nogil:
    return where((a != 0.0) & (b != 0.0), a * b, 0.0)


cdef inline Lanes log1p_square(Lanes x) noexcept nogil:
    cdef Lanes result = log1p(x * x)
    if any_lane(result == INFINITY):
        return where(result == INFINITY, 2.0 * log(absolute(x)), result)
    return result


cdef inline Lanes first_or_second(Mask first, Lanes a, Lanes b) noexcept nogil:
    # A NaN in either is the result, as in np.maximum, where `first` is then false.
    return where(first | (a != a), a, b)


cdef inline Lanes odds_of(Lanes a, Lanes b) noexcept nogil:
    return exp(where(a == b, 0.0, -absolute(a - b)))  # two equal infinities give 1


cdef inline Lanes logit_slope(Lanes logit, Lanes odds, Lanes won, Lanes lost) noexcept nogil:
    # won (1 - p) - lost p, where p = expit(logit)
    return where(logit < 0.0, won - lost * odds, won * odds - lost) / (1.0 + odds)


cdef inline void apply(Op op, const Stream* x, double* out, Py_ssize_t count) noexcept nogil:
    # Writes `count` vectors. `x` has room for four operands, whatever the instruction takes.
    cdef Stream a = x[0], b = x[1], c = x[2]
    cdef Py_ssize_t i
    if op == ADD:
        for i in range(count):
            put(out, i, at(a, i) + at(b, i))
    elif op == SUBTRACT:
        for i in range(count):
            put(out, i, at(a, i) - at(b, i))
    elif op == MULTIPLY:
        for i in range(count):
            put(out, i, at(a, i) * at(b, i))
    elif op == DIVIDE:
        for i in range(count):
            put(out, i, at(a, i) / at(b, i))
    elif op == SQRT:
        for i in range(count):
            put(out, i, root(at(a, i)))
    elif op == ABSOLUTE:
        for i in range(count):
            put(out, i, absolute(at(a, i)))
    elif op == EXP:
        for i in range(count):
            put(out, i, exp(at(a, i)))
    elif op == LOG:
        for i in range(count):
            put(out, i, log(at(a, i)))
    elif op == MAXIMUM:
        for i in range(count):
            put(out, i, first_or_second(at(a, i) > at(b, i), at(a, i), at(b, i)))
    elif op == MINIMUM:
        for i in range(count):
            put(out, i, first_or_second(at(a, i) < at(b, i), at(a, i), at(b, i)))
    elif op == WHERE:
        for i in range(count):
            put(out, i, where(at(a, i) != 0.0, at(b, i), at(c, i)))
    elif op == CHAIN:
        for i in range(count):
            put(out, i, chain(at(a, i), at(b, i)))
    elif op == SUBTRACT_EXP:
        for i in range(count):
            put(out, i, where(at(b, i) == INFINITY, -INFINITY, at(a, i) - at(b, i)))
    elif op == CLIP:
        for i in range(count):
            put(out, i, minimum(at(b, i), maximum(-at(b, i), at(a, i))))
    elif op == CHAIN_ADD:
        for i in range(count):
            put(out, i, chain(at(a, i), at(b, i)) + at(c, i))
    elif op == MULTIPLY_SUBTRACT:
        for i in range(count):
            put(out, i, at(c, i) - at(a, i) * at(b, i))
    elif op == MULTIPLY_ADD:
        for i in range(count):
            put(out, i, at(a, i) * at(b, i) + at(c, i))
    elif op == STANDARDIZE:
        for i in range(count):
            put(out, i, (at(a, i) - at(b, i)) * at(c, i))
    elif op == LOG_ADD:
        for i in range(count):
            put(out, i, maximum(at(a, i), at(b, i)) + log1p(at(c, i)))
    elif op == LOG_ADD_SLOPE:
        for i in range(count):
            put(out, i, where(at(a, i) < at(b, i), at(c, i), 1.0) / (1.0 + at(c, i)))
    elif op == LOGIT_SLOPE:
        for i in range(count):
            put(out, i, logit_slope(at(a, i), at(b, i), at(c, i), at(x[3], i)))
    elif op == ODDS:
        for i in range(count):
            put(out, i, odds_of(at(a, i), at(b, i)))
    elif op == LESS:
        for i in range(count):
            put(out, i, where(at(a, i) < at(b, i), 1.0, 0.0))
    elif op == LESS_EQUAL:
        for i in range(count):
            put(out, i, where(at(a, i) <= at(b, i), 1.0, 0.0))
    elif op == EQUAL:
        for i in range(count):
            put(out, i, where(at(a, i) == at(b, i), 1.0, 0.0))
    else:  # NOT_EQUAL
        for i in range(count):
            put(out, i, where(at(a, i) != at(b, i), 1.0, 0.0))


cdef inline Lanes dot(Stream a, Stream b, Py_ssize_t count) noexcept nogil:
    # The sum of chain(a, b) in each lane. Plain products give the same unless they give NaN.
    cdef Lanes first = splat(0.0), second = first, third = first, fourth = first
    cdef Py_ssize_t i = 0
    while i + 4 <= count:
        first += at(a, i) * at(b, i)
        second += at(a, i + 1) * at(b, i + 1)
        third += at(a, i + 2) * at(b, i + 2)
        fourth += at(a, i + 3) * at(b, i + 3)
        i += 4
    for i in range(i, count):
        first += at(a, i) * at(b, i)
    first = (first + second) + (third + fourth)
    if not any_lane(first != first):
        return first
    second = splat(0.0)
    for i in range(count):
        second += chain(at(a, i), at(b, i))
    return where(first != first, second, first)


cdef inline Lanes logit_sum(const Stream* x, Py_ssize_t count) noexcept nogil:
    # The binomial log mass, without its coefficient, summed in each lane over under 1,000 vectors.
    # Rows with as many trials as the first share one logarithm, of a product.
    cdef Stream logits = x[0], odds = x[1], successes = x[2], failures = x[3]
    cdef Lanes logit, won, lost, product = splat(1.0), total = splat(0.0)
    cdef Lanes usual = at(successes, 0) + at(failures, 0)
    cdef Py_ssize_t i
    for i in range(count):
        logit, won, lost = at(logits, i), at(successes, i), at(failures, i)
        total -= chain(where(logit < 0.0, won, lost), absolute(logit))
        if all_lanes(won + lost == usual):
            product *= 1.0 + at(odds, i)
        else:
            total -= (won + lost) * log(1.0 + at(odds, i))
    return total - usual * log(product)


cdef inline Lanes log_add_sum(const Stream* x, Py_ssize_t count) noexcept nogil:
    # The sum of LOG_ADD in each lane, over under 1,000 vectors. The product of the terms 1 + odds
    # is held less 1, to keep the digits of small odds.
    cdef Stream a = x[0], b = x[1], odds = x[2]
    cdef Lanes excess = splat(0.0), total = splat(0.0)
    cdef Py_ssize_t i
    for i in range(count):
        total += maximum(at(a, i), at(b, i))
        excess = excess * (1.0 + at(odds, i)) + at(odds, i)
    return total + log1p(excess)


cdef inline Lanes log1p_square_sum(Stream x, Py_ssize_t count) noexcept nogil:
    # The sum of log(1 + x**2) in each lane. The product is held less 1, and is emptied into the
    # total before it would overflow. Terms join it in pairs, as each step waits for the last.
    cdef Lanes first, second, pair, grown, excess = splat(0.0), total = splat(0.0)
    cdef Py_ssize_t i
    for i in range(count // 2):
        first, second = at(x, 2 * i), at(x, 2 * i + 1)
        pair = first * first * (1.0 + second * second) + second * second
        grown = excess * (1.0 + pair) + pair
        if not all_lanes(grown < INFINITY):
            total += log1p(excess) + log1p_square(first) + log1p_square(second)
            grown = splat(0.0)
        excess = grown
    if count % 2:
        total += log1p_square(at(x, count - 1))
    return total + log1p(excess)
