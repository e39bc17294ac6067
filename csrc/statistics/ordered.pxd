# One entry's draws in order, sorted no further than each question needs.

from libc.math cimport INFINITY, NAN, cbrt, lround, sqrt
from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from ..simd.lanes cimport WIDTH, Lanes, lane_sum, list_lanes, load, splat, where
from .sorting cimport Draws, sort_draws


cdef extern from *:
    # Errors are read off 95% intervals. Rounded down, so that the interval that an error implies
    # still reaches a discrete end.
    const double Z "1.9599"
    const double ROUNDING "1e-12"  # a cumulative weight this close to a level has reached it
    const double BRACKET_SDS "3.0"  # if a bracket misses its ranks, all draws are sorted


cdef enum:
    SELECT_FROM = 1000  # with fewer draws, a full sort is as quick
    CHUNK = 1024


cdef struct Ordered:
    Py_ssize_t count
    double inflation  # how many draws are worth one independent draw
    Draws given  # the weights sum to 1
    Draws sorted  # valid only at the ranks that have been sorted
    Draws spare
    bint all_sorted
    double* subsample  # evenly spaced draws, sorted
    Py_ssize_t sampled
    # With weights: their sum, and that of their squares, up to and including each rank.
    double* cumulative
    double* cumulative_squares


cdef inline void sort_all(Ordered* draws) noexcept nogil:
    cdef double total = 0.0, squares = 0.0
    cdef Py_ssize_t i, n = draws.count
    if draws.all_sorted:
        return
    draws.all_sorted = True
    sort_draws(draws.given, n, draws.sorted, draws.spare)
    if draws.given.weights:
        for i in range(n):
            total += draws.sorted.weights[i]
            squares += draws.sorted.weights[i] ** 2
            draws.cumulative[i], draws.cumulative_squares[i] = total, squares
        for i in range(n):
            draws.cumulative[i] /= total


cdef inline double effective_count(const Ordered* draws) noexcept nogil:
    if draws.given.weights:
        return 1.0 / (draws.cumulative_squares[draws.count - 1] * draws.inflation)
    return draws.count / draws.inflation


cdef inline Py_ssize_t copy_window(
    const double* x, Py_ssize_t n, double low, double high, double* out, Py_ssize_t* below
) noexcept nogil:
    # Returns how many values lie in [low, high], and counts those below.
    cdef Py_ssize_t start = 0, count = 0, size, step, at, hits
    cdef double[CHUNK + 8] padded
    cdef uint16_t[CHUNK + 8] places
    cdef const double* chunk
    cdef Lanes value, lower = splat(0.0)
    while start < n:
        chunk, size, hits = x + start, min(n - start, <Py_ssize_t>CHUNK), 0
        if size < CHUNK:  # padded with NaN, which is neither below nor within
            for at in range(size, size + WIDTH):
                padded[at] = NAN
            chunk = <double*>memcpy(padded, chunk, size * sizeof(double))
        for step in range((size + WIDTH - 1) // WIDTH):
            value = load(chunk + step * WIDTH)
            lower += where(value < low, 1.0, 0.0)
            hits += list_lanes(places + hits, (value >= low) & (value <= high), step * WIDTH)
        for at in range(hits):
            out[count + at] = chunk[places[at]]
        count += hits
        start += size
    below[0] = <Py_ssize_t>lane_sum(lower)
    return count


cdef inline double bracket(Ordered* draws, Py_ssize_t rank, int side) noexcept nogil:
    # A value that very likely lies on that side of the draw at this rank.
    cdef Py_ssize_t i, stride
    if not draws.sampled:
        stride = lround(cbrt(draws.count))
        draws.sampled = draws.count // stride
        for i in range(draws.sampled):
            draws.spare.values[i] = draws.given.values[i * stride]
        sort_draws(draws.spare, draws.sampled, Draws(draws.subsample, NULL), draws.spare)
    cdef double share = <double>rank / draws.count, middle = share * draws.sampled
    i = lround(middle + side * (BRACKET_SDS * sqrt(middle * (1.0 - share)) + 3.0))
    return draws.subsample[i] if 0 <= i < draws.sampled else side * INFINITY


cdef inline void sort_ranks(Ordered* draws, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    # Sorts these ranks of unweighted draws, by Floyd and Rivest's selection: a sorted subsample
    # brackets their values, and one pass copies out the draws within the bracket.
    cdef Py_ssize_t below, within, n = draws.count
    if not draws.all_sorted and n >= SELECT_FROM and stop - first < n // 3:
        within = copy_window(
            draws.given.values, n, bracket(draws, first, -1), bracket(draws, stop, 1),
            draws.spare.values, &below,
        )
        if below <= first and stop <= below + within:
            sort_draws(draws.spare, within, Draws(draws.sorted.values + below, NULL), draws.spare)
            return
    sort_all(draws)


cdef inline double gap(double high, double low) noexcept nogil:
    return 0.0 if high == low else high - low  # infinities may be equal
