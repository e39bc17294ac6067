# Binomial and Poisson draws of small mean, by inversion: a search up from 0.

from ..simd.elementary cimport ROUNDER, exp, log1p
from ..simd.lanes cimport (
    Bits, Lanes, Mask, Slot, any_lane, as_bits, as_lanes, minimum, splat, splat_bits,
)
from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, distinct_vectors, draw_words, mark, open_uniform,
    vectors_in,
)
from .stream cimport Stream


cdef enum:
    # This many vectors are searched together, to overlap their latencies and share one branch.
    INTERLEAVED = 4
    LONGEST_SEARCH = 64  # at means below 10, a mass of less than 1e-29 lies beyond


cdef struct Search:
    # mass(k) = mass(k - 1) * (growth / k - odds)
    Lanes mass, growth, odds
    Lanes balance  # the masses so far, less the uniform: negative until the search ends
    Bits found


cdef inline void advance(Search* search, double reciprocal) noexcept nogil:
    search.found = search.found + (as_bits(search.balance) >> 63)
    search.mass = search.mass * (search.growth * reciprocal - search.odds)
    search.balance = search.balance + search.mass


cdef inline void finish_searches(Search* searches) noexcept nogil:
    cdef Lanes lowest = splat(-1.0)
    cdef double k = 1.0
    cdef int i
    while any_lane(lowest < 0.0) and k < LONGEST_SEARCH:
        lowest = splat(0.0)
        for i in range(INTERLEAVED):
            advance(searches + i, 1.0 / k)
            advance(searches + i, 1.0 / (k + 1.0))
            advance(searches + i, 1.0 / (k + 2.0))
            lowest = minimum(searches[i].balance, lowest)
        k += 3.0


cdef inline void attempt_search(
    Stream* stream, Slot* out, int count, const Parameter* p, Positions* rejected
) noexcept nogil:
    # A draw is rejected only if the rounded masses sum to less than its uniform.
    cdef Parameter mean = p[0], chance = p[1], trials = p[2]
    cdef Lanes[VECTORS] at_zero, growths, odds
    cdef Bits[VECTORS] words
    cdef Search[INTERLEAVED] searches
    cdef Lanes found
    cdef Mask failed
    cdef int v, group, i, listed = 0, last = vectors_in(count) - 1
    for v in range(distinct_vectors(mean.varies, count)):
        if any_lane(at(chance, v) > 0.0):
            at_zero[v] = at(trials, v) * log1p(-at(chance, v))
            odds[v] = at(chance, v) / (1.0 - at(chance, v))
            growths[v] = (at(trials, v) + 1.0) * odds[v]
        else:
            at_zero[v], odds[v], growths[v] = -at(mean, v), splat(0.0), at(mean, v)
    for v in range(distinct_vectors(mean.varies, count)):
        at_zero[v] = exp(at_zero[v])
    draw_words(stream, words, count)

    for group in range(last // INTERLEAVED + 1):
        for i in range(INTERLEAVED):
            v = min(group * INTERLEAVED + i, last)
            searches[i].mass = at_zero[v & mean.varies]
            searches[i].growth = growths[v & mean.varies]
            searches[i].odds = odds[v & mean.varies]
            searches[i].balance = searches[i].mass - open_uniform(words[v])
            searches[i].found = splat_bits(0)
        finish_searches(searches)
        for i in range(INTERLEAVED):
            v = group * INTERLEAVED + i
            if v <= last:
                out[v] = as_lanes(searches[i].found)
                found = as_lanes(searches[i].found + as_bits(splat(ROUNDER))) - ROUNDER
                failed = (searches[i].balance < 0.0) | (found > at(trials, v))
                if any_lane(failed):
                    listed = mark(rejected, listed, failed, v)
    close(rejected, listed, count)
