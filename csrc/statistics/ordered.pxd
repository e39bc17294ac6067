# One entry's draws in order, sorted no further than each question needs.

from libc.math cimport INFINITY, NAN, cbrt, lround, nextafter, sqrt
from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from ..simd.lanes cimport (
    WIDTH, Lanes, first_lanes, lane_sum, list_lanes, load, load_up_to, splat, where,
)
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


cdef inline void accumulate(
    Ordered* draws, Py_ssize_t first, Py_ssize_t stop, double total, double squares
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, stop):
        total += draws.sorted.weights[i]
        squares += draws.sorted.weights[i] ** 2
        draws.cumulative[i], draws.cumulative_squares[i] = total, squares


cdef inline void sort_all(Ordered* draws) noexcept nogil:
    cdef Py_ssize_t i, n = draws.count
    if draws.all_sorted:
        return
    draws.all_sorted = True
    sort_draws(draws.given, n, draws.sorted, draws.spare)
    if draws.given.weights:
        accumulate(draws, 0, n, 0.0, 0.0)
        total = draws.cumulative[n - 1]
        for i in range(n):
            draws.cumulative[i] /= total


cdef inline double effective_count(const Ordered* draws) noexcept nogil:
    if draws.given.weights:
        return 1.0 / (draws.cumulative_squares[draws.count - 1] * draws.inflation)
    return draws.count / draws.inflation


cdef struct Window:  # how many values lie in each place
    Py_ssize_t below, at_low, within, above


cdef inline Window copy_window(
    const double* x, Py_ssize_t n, double low, double high, bint ties, double* out
) noexcept nogil:
    # Copies the values in [low, high]. With `ties`, those at the ends are only counted.
    cdef Py_ssize_t start = 0, count = 0, size, step, at, hits
    cdef double[CHUNK + 8] padded
    cdef uint16_t[CHUNK + 8] places
    cdef const double* chunk
    cdef Lanes value, below = splat(0.0), at_low = below, above = below
    cdef double least = nextafter(low, INFINITY) if ties else low
    cdef double most = nextafter(high, -INFINITY) if ties else high
    while start < n:
        chunk, size, hits = x + start, min(n - start, <Py_ssize_t>CHUNK), 0
        if size < CHUNK:  # padded with NaN, which is neither below nor within
            for at in range(size, size + WIDTH):
                padded[at] = NAN
            chunk = <double*>memcpy(padded, chunk, size * sizeof(double))
        for step in range((size + WIDTH - 1) // WIDTH):
            value = load(chunk + step * WIDTH)
            below += where(value < low, 1.0, 0.0)
            if ties:
                at_low += where(value == low, 1.0, 0.0)
                above += where(value > high, 1.0, 0.0)
            hits += list_lanes(places + hits, (value >= least) & (value <= most), step * WIDTH)
        for at in range(hits):
            out[count + at] = chunk[places[at]]
        count += hits
        start += size
    cdef Window found = Window(lround(lane_sum(below)), lround(lane_sum(at_low)), count, 0)
    found.above = lround(lane_sum(above)) if ties else n - found.below - count
    return found


cdef inline double bracket(Ordered* draws, Py_ssize_t rank, int side, bint* ties) noexcept nogil:
    # A value that very likely lies on that side of the draw at this rank. Notes if it is repeated.
    cdef Py_ssize_t i, stride
    if not draws.sampled:
        stride = lround(cbrt(draws.count))
        draws.sampled = draws.count // stride
        for i in range(draws.sampled):
            draws.spare.values[i] = draws.given.values[i * stride]
        sort_draws(draws.spare, draws.sampled, Draws(draws.subsample, NULL), draws.spare)
    cdef double share = <double>rank / draws.count, middle = share * draws.sampled
    i = lround(middle + side * (BRACKET_SDS * sqrt(middle * (1.0 - share)) + 3.0))
    if not 0 <= i < draws.sampled:
        return side * INFINITY
    ties[0] |= i > 0 and draws.subsample[i - 1] == draws.subsample[i]
    ties[0] |= i + 1 < draws.sampled and draws.subsample[i + 1] == draws.subsample[i]
    return draws.subsample[i]


cdef inline bint select_ranks(Ordered* draws, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    # Floyd and Rivest's selection: a sorted subsample brackets the values at these ranks, and one
    # pass copies out the draws within the bracket. Ties with its ends are counted, not copied.
    cdef bint ties = False
    cdef double low = bracket(draws, first, -1, &ties), high = bracket(draws, stop, 1, &ties)
    cdef Window found = copy_window(
        draws.given.values, draws.count, low, high, ties, draws.spare.values
    )
    cdef Py_ssize_t rank, start = found.below + found.at_low
    if first < found.below or draws.count - found.above < stop:
        return False
    if ties and not (low < INFINITY and high > -INFINITY):
        return False
    for rank in range(first, stop if ties else first):
        draws.sorted.values[rank] = low if rank < start else high
    if found.within:
        sort_draws(draws.spare, found.within, Draws(draws.sorted.values + start, NULL), draws.spare)
    return True


cdef inline void sort_ranks(Ordered* draws, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    # Sorts at least these ranks of unweighted draws.
    cdef Py_ssize_t n = draws.count
    if draws.all_sorted or n < SELECT_FROM or stop - first >= n // 3:
        sort_all(draws)
    elif not select_ranks(draws, first, stop):
        sort_all(draws)


cdef inline bint condense(
    const Ordered* draws, double low, double high, Ordered* out
) noexcept nogil:
    # Sorts the weighted draws in [low, high]. Two places on each side stand for the others: the
    # outermost draw, and the rest as a lump. False unless there are draws on both sides and within.
    cdef uint16_t[CHUNK + 8] places
    cdef Lanes value, weight, zero = splat(0.0), below = zero, below_squares = zero, squares = zero
    cdef Lanes least = splat(low), most = splat(high), least_weight = zero, most_weight = zero
    cdef Py_ssize_t at, step, left, hits, start = 0, count = 0, n = draws.count
    while start < n:
        hits = 0
        for step in range((min(n - start, <Py_ssize_t>CHUNK) + WIDTH - 1) // WIDTH):
            at, left = start + step * WIDTH, n - start - step * WIDTH
            value = load_up_to(draws.given.values + at, left)
            weight = first_lanes(load_up_to(draws.given.weights + at, left), left)
            value = where(weight > 0.0, value, NAN)  # which no comparison below counts
            squares += weight * weight
            below += where(value < low, weight, 0.0)
            below_squares += where(value < low, weight * weight, 0.0)
            least_weight = where(value < least, weight, least_weight)
            least = where(value < least, value, least)
            most_weight = where(value > most, weight, most_weight)
            most = where(value > most, value, most)
            hits += list_lanes(places + hits, (value >= low) & (value <= high), step * WIDTH)
        for at in range(hits):
            draws.spare.values[count + at] = draws.given.values[start + places[at]]
            draws.spare.weights[count + at] = draws.given.weights[start + places[at]]
        start, count = start + CHUNK, count + hits
    cdef double first = weight_at_least(least, least_weight)
    cdef double last = weight_at_least(zero - most, most_weight)
    if not (first and last and 0 < count <= n - 4):
        return False
    out[0] = draws[0]
    cdef double* weights = out.sorted.weights
    sort_draws(draws.spare, count, Draws(out.sorted.values + 2, weights + 2), draws.spare)
    weights[0], weights[1], weights[count + 2], weights[count + 3] = first, 0.0, 0.0, last
    accumulate(out, 0, 1, 0.0, 0.0)
    accumulate(out, 1, count + 2, lane_sum(below), lane_sum(below_squares))
    accumulate(out, count + 2, count + 4, 1.0 - last, lane_sum(squares) - last * last)
    out.count = count + 4
    return True


cdef inline double weight_at_least(Lanes values, Lanes weights) noexcept nogil:
    cdef int k, least = 0
    for k in range(WIDTH):
        if (<double*>&values)[k] < (<double*>&values)[least]:
            least = k
    return (<double*>&weights)[least]


cdef inline double gap(double high, double low) noexcept nogil:
    return 0.0 if high == low else high - low  # infinities may be equal
