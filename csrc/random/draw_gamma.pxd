# Marsaglia and Tsang's gamma sampler, and its reciprocal and logarithm.

from libc.math cimport NAN

from ..simd.elementary cimport log, log_of_normal
from ..simd.lanes cimport (
    WIDTH, Bits, Lanes, Mask, Slot, absolute, all_lanes, any_lane, minimum, reciprocal_root,
    splat, where,
)
from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, close_subset, distinct_vectors, draw_all,
    mark, open_uniform, picked, picked_words, vectors_in, view,
)
from .draw_elementary cimport add_log, draw_unit_exponentials, reciprocal, scaled_exp
from .stream cimport GROUP, Stream, next_words
from .ziggurat cimport draw_exponentials, draw_normals


cdef struct Gammas:
    # A draw is body * exp(boost). Below shape 1, the body is a draw at shape + 1 and the boost is
    # log(U) / shape, which is kept as a log because its exponential may underflow.
    Lanes[VECTORS] body, boost
    # The vectors that have a shape below 1. If there are none, no boost is stored.
    int n_boosted
    int[VECTORS] boosted


cdef inline Mask fails_squeeze(Lanes t, Lanes u, Lanes d) noexcept nogil:
    # The log acceptance ratio is -3 d times the integral of s**3 / (1 + s) from 0 to t. This
    # bound on it tightens as the shape grows, so few candidates need a logarithm.
    return (0.75 * d) * (t * t) * (t * t) >= u * minimum(1.0, 1.0 + t)


cdef inline Mask fails_exact_test(Lanes t, Lanes u, Lanes d) noexcept nogil:
    return (t <= -1.0) | (
        log_of_normal(1.0 - u)
        > d * (3.0 * log_of_normal(1.0 + t) - t * (3.0 - t * (1.5 - t)))
    )


cdef inline void attempt_gamma(
    Stream* stream, Slot* out, int count, const Parameter* p, Positions* rejected
) noexcept nogil:
    cdef Parameter d = p[0]  # the shape less 1/3
    cdef Lanes[VECTORS] ts, spreads
    cdef Bits[VECTORS] words
    cdef Positions undecided
    cdef Lanes t, zero = splat(0.0)
    cdef Mask failed
    cdef int group, i, v, listed = 0
    for v in range(distinct_vectors(d.varies, count)):
        spreads[v] = (1.0 / 3.0) * reciprocal_root(minimum(1e300, d.values[v]))
    draw_normals(stream, ts, count, view(&zero, 0), view(spreads, d.varies))
    cdef Stream local = stream[0]
    for group in range(vectors_in(count) // GROUP):
        next_words(&local, words + group * GROUP)
        for i in range(GROUP):
            v = group * GROUP + i
            t = ts[v]
            out[v] = at(d, v) * (1.0 + t) * ((1.0 + t) * (1.0 + t))
            failed = fails_squeeze(t, open_uniform(words[v]), at(d, v))
            listed = mark(&undecided, listed, failed, v)
    stream[0] = local
    close(&undecided, listed, count)

    listed = 0
    for v in range((undecided.count + WIDTH - 1) // WIDTH):
        t = picked(view(ts, -1), &undecided, v)
        listed = mark(rejected, listed, fails_exact_test(
            t, open_uniform(picked_words(words, &undecided, v)), picked(d, &undecided, v)
        ), v)
    close_subset(rejected, listed, &undecided)


cdef inline void draw_boosts(
    Stream* stream, Gammas* gammas, int count, Parameter shape
) noexcept nogil:
    # Gamma(a) = Gamma(a + 1) * U**(1 / a), and -log(U) is exponential.
    cdef Lanes[VECTORS] powers, drawn
    cdef Positions small
    cdef int i, v, listed = 0
    for v in range(vectors_in(count)):
        gammas.boosted[gammas.n_boosted] = v
        gammas.n_boosted += any_lane(at(shape, v) < 1.0)
    if not shape.varies:
        powers[0] = -1.0 / absolute(shape.values[0])
        draw_exponentials(stream, gammas.boost, count, view(powers, 0))
        return
    for v in range(vectors_in(count)):  # only the small shapes need a draw
        gammas.boost[v], listed = splat(0.0), mark(&small, listed, shape.values[v] < 1.0, v)
    close(&small, listed, count)
    for v in range(vectors_in(small.count)):
        powers[v] = -1.0 / absolute(picked(shape, &small, v))
    draw_exponentials(stream, drawn, small.count, view(powers, -1))
    for i in range(small.count):
        (<double*>gammas.boost)[small.index[i]] = (<double*>drawn)[i]


cdef inline void draw_gammas(
    Stream* stream, Gammas* gammas, int count, Parameter shape
) noexcept nogil:
    cdef Lanes[VECTORS] terms
    cdef Parameter d = view(terms, shape.varies)
    cdef Lanes a, least = splat(1.0)
    cdef int v
    gammas.n_boosted = 0
    if not shape.varies and all_lanes(shape.values[0] == 1.0):
        draw_unit_exponentials(stream, gammas.body, count)
        return
    for v in range(distinct_vectors(shape.varies, count)):
        a = shape.values[v]
        least = minimum(a, least)
        terms[v] = where(a < 0.0, NAN, a + where(a < 1.0, 2.0 / 3.0, -1.0 / 3.0))
    draw_all(attempt_gamma, stream, gammas.body, count, &d, 1)
    if any_lane(least < 1.0):
        draw_boosts(stream, gammas, count, shape)


cdef inline Lanes boost_at(const Gammas* gammas, int v) noexcept nogil:
    if gammas.n_boosted:
        return gammas.boost[v]
    return splat(0.0)


cdef inline void apply_boosts(Gammas* gammas, Slot* out, double power) noexcept nogil:
    cdef int v
    for v in gammas.boosted[:gammas.n_boosted]:
        out[v] = scaled_exp(out[v], power * gammas.boost[v])


cdef inline void fill_gamma(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes[VECTORS] scales
    cdef Parameter scale = reciprocal(scales, count, p[1])
    cdef Gammas gammas
    cdef int v
    draw_gammas(stream, &gammas, count, p[0])
    for v in range(vectors_in(count)):
        out[v] = gammas.body[v] * at(scale, v)
    apply_boosts(&gammas, out, 1.0)


cdef inline void fill_inverse_gamma(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Parameter scale = p[1]
    cdef Gammas gammas
    cdef int v
    draw_gammas(stream, &gammas, count, p[0])
    for v in range(vectors_in(count)):
        out[v] = at(scale, v) / gammas.body[v]
    apply_boosts(&gammas, out, -1.0)


cdef inline void fill_log_gamma(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Gammas gammas
    cdef int v
    draw_gammas(stream, &gammas, count, p[0])
    for v in range(vectors_in(count)):
        out[v] = log(gammas.body[v]) + boost_at(&gammas, v)
    add_log(out, count, p[1], -1.0)


cdef inline void fill_log_inverse_gamma(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef int v
    fill_log_gamma(stream, out, count, p)
    for v in range(vectors_in(count)):
        out[v] = -out[v]
