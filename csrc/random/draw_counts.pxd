# Binomial and Poisson draws, and their mixtures. Both are given by a mean, a chance of at most 1/2
# and a number of trials, which for the Poisson are 0 and infinite.
# Draws are int64, or -1 where there is none.

from libc.math cimport INFINITY

from ..simd.elementary cimport TWO_52
from ..simd.lanes cimport (
    Lanes, Mask, Slot, all_lanes, as_bits, as_integers, as_lanes, floor, maximum, minimum, splat,
    splat_bits, where,
)
from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, distinct_vectors, draw_all, draw_at, mark,
    vectors_in, view,
)
from .draw_beta cimport draw_odds, share
from .draw_expansion cimport EXPANSION_FROM, draw_by_expansion, is_large
from .draw_gamma cimport Gammas, apply_boosts, draw_gammas
from .draw_search cimport attempt_search
from .stream cimport Stream


cdef inline Mask is_small(Lanes mean) noexcept nogil:
    return (mean >= 0.0) & (mean < EXPANSION_FROM)


cdef inline bint holds_for_all(
    Mask (*test)(Lanes) noexcept nogil, Parameter mean, int count
) noexcept nogil:
    cdef int v
    for v in range(distinct_vectors(mean.varies, count)):
        if not all_lanes(test(mean.values[v])):
            return False
    return True


cdef inline void draw_counts(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    # `p` holds the mean, the chance and the trials. The last two vary only if the first does.
    cdef Parameter mean = p[0]
    cdef Lanes invalid = as_lanes(splat_bits(~0ULL))
    cdef Positions small
    cdef int v, listed = 0
    if holds_for_all(is_small, mean, count):
        draw_all(attempt_search, stream, out, count, p, 3)
        return
    draw_by_expansion(stream, out, count, p)
    if holds_for_all(is_large, mean, count):
        return
    for v in range(vectors_in(count)):
        out[v] = where(is_large(at(mean, v)), out[v], invalid)
        listed = mark(&small, listed, is_small(at(mean, v)), v)
    close(&small, listed, count)
    draw_at(attempt_search, stream, out, &small, p, 3)


cdef inline void fill_poisson(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes zero = splat(0.0), infinity = splat(INFINITY)
    cdef Parameter[3] terms = [p[0], view(&zero, 0), view(&infinity, 0)]
    draw_counts(stream, out, count, terms)


cdef inline void draw_binomials(
    Stream* stream, Slot* out, int count, Parameter trials, Parameter success, Parameter failure
) noexcept nogil:
    # Draws the count of the rarer outcome. Both chances are given, since 1 - p would lose the
    # digits of a tiny one.
    cdef int v, varies = trials.varies | success.varies
    cdef Lanes[VECTORS] means, chances
    cdef Parameter[3] terms = [view(means, varies), view(chances, success.varies), trials]
    cdef Lanes n, chance
    cdef Mask whole
    for v in range(distinct_vectors(varies, count)):
        n = at(trials, v)
        chance = minimum(at(success, v), at(failure, v))
        chances[v] = chance
        whole = (n >= 0.0) & (n <= 2.0 * TWO_52) & (n == floor(n))
        means[v] = where(whole & (chance >= 0.0), n * chance, -1.0)
    draw_counts(stream, out, count, terms)
    for v in range(vectors_in(count)):
        n = where(means[v & varies] >= 0.0, at(trials, v), 0.0)
        out[v] = where(
            (at(success, v) > at(failure, v)) & (n > 0.0),
            as_lanes(as_integers(n) - as_bits(out[v])),
            out[v],
        )


cdef inline void fill_binomial(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes[VECTORS] failure
    cdef int v
    for v in range(distinct_vectors(p[1].varies, count)):
        failure[v] = 1.0 - p[1].values[v]
    draw_binomials(stream, out, count, p[0], p[1], view(failure, p[1].varies))


cdef inline void fill_negative_binomial(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes[VECTORS] shapes
    cdef Parameter mean = p[0], shape = view(shapes, p[1].varies)
    cdef Gammas gammas
    cdef Parameter rate = view(gammas.body, -1)
    cdef int v
    for v in range(distinct_vectors(shape.varies, count)):
        # Outside this range the law no longer changes, and the rate below would overflow.
        shapes[v] = where(
            p[1].values[v] < 0.0, p[1].values[v], minimum(1e100, maximum(1e-100, p[1].values[v]))
        )
    draw_gammas(stream, &gammas, count, shape)
    for v in range(vectors_in(count)):
        gammas.body[v] = gammas.body[v] * (at(mean, v) / at(shape, v))
    apply_boosts(&gammas, gammas.body, 1.0)
    fill_poisson(stream, out, count, &rate)


cdef inline void fill_beta_binomial(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Gammas success, failure
    cdef Lanes first, second
    cdef int v
    draw_odds(stream, &success, &failure, count, p + 1)
    for v in range(vectors_in(count)):
        first, second = success.body[v], failure.body[v]
        success.body[v], failure.body[v] = share(first, second), share(second, first)
    draw_binomials(
        stream, out, count, p[0], view(success.body, -1), view(failure.body, -1)
    )
