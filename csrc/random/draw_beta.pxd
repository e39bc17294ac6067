# Beta draws: the share of one gamma draw in the sum of two, or at small shapes Jöhnk's method.

from ..simd.elementary cimport exp, log_ratio
from ..simd.lanes cimport Lanes, Slot, absolute, all_lanes, minimum, splat, where
from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, distinct_vectors, draw_all, mark, vectors_in,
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
        if not all_lanes((a > 0.0) & (b > 0.0) & (a + b <= JOHNK_UP_TO)):
            return False
    return True


cdef inline void attempt_johnk(
    Stream* stream, Slot* out, int count, const Parameter* scales, Positions* rejected
) noexcept nogil:
    # X = U**(1 / a) and Y = V**(1 / b) have the odds of a beta draw if X + Y <= 1. They may
    # underflow, so x and y are their negative logs, and the candidate is the log odds.
    cdef Lanes[VECTORS] x, y
    cdef int v, listed = 0
    draw_exponentials(stream, x, count, scales[0])
    draw_exponentials(stream, y, count, scales[1])
    for v in range(vectors_in(count)):
        out[v] = y[v] - x[v]
        x[v] = exp(-minimum(40.0, x[v]))
    for v in range(vectors_in(count)):
        y[v] = exp(-minimum(40.0, y[v]))
    for v in range(vectors_in(count)):
        listed = mark(rejected, listed, x[v] + y[v] > 1.0, v)
    close(rejected, listed, count)


cdef inline void draw_johnk(
    Stream* stream, Slot* log_odds, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes[2][VECTORS] room
    cdef Parameter[2] scales = [reciprocal(room[0], count, p[0]), reciprocal(room[1], count, p[1])]
    draw_all(attempt_johnk, stream, log_odds, count, scales, 2)


cdef inline void multiply_odds(Lanes* first, Lanes* second, Lanes log_factor) noexcept nogil:
    # Only one side shrinks, so the two cannot both underflow, and neither can overflow.
    cdef Lanes factor = exp(-absolute(log_factor))
    first[0] = first[0] * where(log_factor < 0.0, factor, 1.0)
    second[0] = second[0] * where(log_factor < 0.0, 1.0, factor)


cdef inline void draw_odds(
    Stream* stream, Gammas* first, Gammas* second, int count, const Parameter* p
) noexcept nogil:
    # Leaves two bodies whose ratio is the odds of a beta draw.
    cdef int v
    if suits_johnk(count, p):
        draw_johnk(stream, first.boost, count, p)
        for v in range(vectors_in(count)):
            first.body[v] = second.body[v] = splat(1.0)
            multiply_odds(first.body + v, second.body + v, first.boost[v])
        return
    draw_gammas(stream, first, count, p[0])
    draw_gammas(stream, second, count, p[1])
    if first.n_boosted or second.n_boosted:
        for v in range(vectors_in(count)):
            multiply_odds(first.body + v, second.body + v, boost_at(first, v) - boost_at(second, v))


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
        draw_johnk(stream, out, count, p)
        return
    draw_gammas(stream, &first, count, p[0])
    draw_gammas(stream, &second, count, p[1])
    for v in range(vectors_in(count)):
        out[v] = log_ratio(first.body[v], second.body[v]) + (
            boost_at(&first, v) - boost_at(&second, v)
        )
