# Beta draws: the share of one gamma draw in the sum of two, or at small shapes Jöhnk's method.

from libc.math cimport M_LN2

from ..simd.elementary cimport exp, expm1_of_remainder, log_ratio
from ..simd.lanes cimport (
    Lanes, Mask, Slot, absolute, all_lanes, as_bits, minimum, signed_less, splat, splat_bits, where,
)
from .chunks cimport (
    VECTORS, Attempt, Parameter, Positions, at, close, distinct_vectors, draw_all, mark, vectors_in,
)
from .draw_elementary cimport reciprocal
from .draw_gamma cimport Gammas, boost_at, draw_gammas
from .stream cimport Stream
from .ziggurat cimport draw_exponentials


cdef extern from *:
    # Up to this sum of shapes Jöhnk's method accepts over 63% of its candidates, and is quicker.
    const double JOHNK_UP_TO "1.5"


cdef inline bint suits_johnk(int count, const Parameter* p) noexcept nogil:
    cdef Lanes a, b
    cdef int v
    for v in range(distinct_vectors(p[0].varies | p[1].varies, count)):
        a, b = at(p[0], v), at(p[1], v)
        if not all_lanes((minimum(a, b) > 1e-300) & (a + b <= JOHNK_UP_TO)):
            return False
    return True


cdef inline void attempt_johnk(
    Stream* stream, Slot* out, int count, const Parameter* scales, Positions* rejected, bint as_log
) noexcept nogil:
    # X = U**(1 / a) and Y = V**(1 / b) have the odds of a beta draw if X + Y <= 1. They may
    # underflow, so x and y are their negative logs. The candidate is log(X / Y) if `as_log`, and
    # otherwise the lesser of X / Y and Y / X, with the sign of that log.
    cdef Lanes[VECTORS] x, y, ratios
    cdef Lanes half
    cdef int v, listed = 0
    draw_exponentials(stream, x, count, scales[0])
    draw_exponentials(stream, y, count, scales[1])
    for v in range(vectors_in(count)):
        ratios[v] = exp(-absolute(y[v] - x[v]))
    for v in range(vectors_in(count)):
        out[v] = y[v] - x[v] if as_log else where(y[v] < x[v], -ratios[v], ratios[v])
        # The test is ratio <= expm1(min(x, y)), which always holds from log 2 up.
        half = expm1_of_remainder(0.5 * minimum(M_LN2, minimum(x[v], y[v])), splat(0.0))
        x[v] = half * (2.0 + half)
    for v in range(vectors_in(count)):
        listed = mark(rejected, listed, ratios[v] > x[v], v)
    close(rejected, listed, count)


cdef inline void attempt_ratio(
    Stream* stream, Slot* out, int count, const Parameter* scales, Positions* rejected
) noexcept nogil:
    attempt_johnk(stream, out, count, scales, rejected, False)


cdef inline void attempt_log_odds(
    Stream* stream, Slot* out, int count, const Parameter* scales, Positions* rejected
) noexcept nogil:
    attempt_johnk(stream, out, count, scales, rejected, True)


cdef inline void draw_johnk(
    Attempt attempt, Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes[2][VECTORS] room
    cdef Parameter[2] scales = [reciprocal(room[0], count, p[0]), reciprocal(room[1], count, p[1])]
    draw_all(attempt, stream, out, count, scales, 2)


cdef inline void draw_odds(
    Stream* stream, Gammas* first, Gammas* second, int count, const Parameter* p
) noexcept nogil:
    # Leaves two bodies whose ratio is the odds of a beta draw. Only the smaller side takes the
    # factor that may underflow, so the two cannot both be 0.
    cdef Lanes lead, factor
    cdef Mask below
    cdef int v
    if suits_johnk(count, p):
        draw_johnk(attempt_ratio, stream, first.body, count, p)
        for v in range(vectors_in(count)):
            factor = first.body[v]
            below = signed_less(as_bits(factor), splat_bits(0))  # true of -0 too
            first.body[v], second.body[v] = where(below, -factor, 1.0), where(below, 1.0, factor)
        return
    draw_gammas(stream, first, count, p[0])
    draw_gammas(stream, second, count, p[1])
    if first.n_boosted or second.n_boosted:
        for v in range(vectors_in(count)):
            lead = boost_at(first, v) - boost_at(second, v)
            factor = exp(-absolute(lead))
            first.body[v] = first.body[v] * where(lead < 0.0, factor, 1.0)
            second.body[v] = second.body[v] * where(lead < 0.0, 1.0, factor)


cdef inline Lanes share(Lanes part, Lanes rest) noexcept nogil:
    # part / (part + rest). Both are halved first, as their sum may overflow.
    return (0.5 * part) / (0.5 * part + 0.5 * rest)


cdef inline void fill_beta(Stream* stream, Slot* out, int count, const Parameter* p) noexcept nogil:
    cdef Gammas first, second
    cdef int v
    draw_odds(stream, &first, &second, count, p)
    for v in range(vectors_in(count)):
        out[v] = share(first.body[v], second.body[v])


cdef inline void fill_logit_beta(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Gammas first, second
    cdef int v
    if suits_johnk(count, p):
        draw_johnk(attempt_log_odds, stream, out, count, p)
        return
    draw_gammas(stream, &first, count, p[0])
    draw_gammas(stream, &second, count, p[1])
    for v in range(vectors_in(count)):
        out[v] = log_ratio(first.body[v], second.body[v]) + (
            boost_at(&first, v) - boost_at(&second, v)
        )
