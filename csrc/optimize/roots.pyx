"""Many roots at once, by a secant search that keeps a bracket."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, fmax, fmin, isfinite, isnan, nextafter
from libc.stdint cimport INT64_MIN, int64_t

import numpy as np

cnp.import_array()


cdef enum:
    SECANT_STEPS = 40  # after these, only bisection, which ends within 64 more


cdef struct Search:
    double x, slope, low, high, last_x, last, doubt


cdef union Number:
    double value
    int64_t bits


cdef inline int64_t ordered(int64_t bits) noexcept nogil:
    # Between the bits of doubles and integers in the same order.
    return INT64_MIN - bits if bits < 0 else bits


cdef double middle_double(double low, double high) noexcept nogil:
    # The double with as many doubles between it and either end.
    cdef int64_t first = ordered(Number(value=low).bits), last = ordered(Number(value=high).bits)
    return Number(bits=ordered((first >> 1) + (last >> 1) + (first & last & 1))).value


@cython.ufunc
cdef double midpoint(double low, double high) noexcept nogil:
    return middle_double(low, high)


cdef double next_trial(const Search* search, int steps) noexcept:
    cdef double middle = search.low / 2 + search.high / 2, overshoot, inside
    if steps < SECANT_STEPS and search.low < search.x < search.high:
        return search.x
    if steps < SECANT_STEPS and isfinite(middle):
        # A slight overshoot hints at a root next to that end, which halving would only creep up to.
        overshoot = fmax(search.x - search.high, search.low - search.x)
        if steps and overshoot < (middle - search.low) / 8:
            inside = fmax(overshoot, 1e-9 * (middle - search.low))
            inside = search.high - inside if search.x > middle else search.low + inside
            return inside if search.low < inside < search.high else middle
        return middle
    return middle_double(search.low, search.high)


cdef bint advance(Search* search, double value, int steps, double close_enough) noexcept:
    # Takes in the excess at x, moves x, and says whether the search goes on.
    if value < 0:
        search.low = search.x
    else:
        search.high = search.x
    cdef double secant = (value - search.last) / (search.x - search.last_x), shrinking = 1.0
    if 0 < secant < INFINITY:
        search.slope = secant
        shrinking = fmin(10 * fabs(search.last), 1.0)  # about what the step leaves of the excess
    elif steps:
        search.slope /= 4
    cdef double step = 0.0 if isnan(value / search.slope) else value / search.slope
    search.last_x, search.last, search.x = search.x, value, search.x - step
    if fabs(value) * shrinking <= close_enough and fabs(value) < 1e-6:
        search.x = fmin(fmax(search.x, search.low), search.high)
        search.doubt = fabs(step) * shrinking
    elif isnan(value) or not nextafter(search.low, search.high) < search.high:
        search.x, search.doubt = NAN if isnan(value) else search.high, search.high - search.low
    else:
        return True
    return False


def find_roots(excess, start, slope, low, high, double close_enough, most_steps=None):
    """Where `excess(x, searches)` rises through 0, the slope there, and how far off that may be.

    `searches` numbers those still running, and `slope` is a guess for the first step. A search
    ends with a secant step that is expected to leave an excess below `close_enough`, or with
    NaN after `most_steps`.
    """
    cdef cnp.ndarray table = np.empty((len(start), sizeof(Search) // sizeof(double)))
    cdef cnp.ndarray running = np.arange(len(start)), trials, values, kept
    cdef Search* searches = <Search*>cnp.PyArray_DATA(table)
    cdef Search* search
    cdef cnp.npy_intp i, count = len(start), left
    cdef cnp.npy_intp* numbers
    cdef int steps = 0
    table[:, 0], table[:, 1], table[:, 2], table[:, 3], table[:, 4:] = start, slope, low, high, NAN
    while count and steps != most_steps:
        numbers = <cnp.npy_intp*>cnp.PyArray_DATA(running)
        trials, kept, left = np.empty(count), running.copy(), 0
        for i in range(count):
            search = searches + numbers[i]
            search.x = (<double*>cnp.PyArray_DATA(trials))[i] = next_trial(search, steps)
        values = np.ascontiguousarray(excess(trials, running), float).reshape(count)
        for i in range(count):
            (<cnp.npy_intp*>cnp.PyArray_DATA(kept))[left] = numbers[i]
            left += advance(
                searches + numbers[i], (<double*>cnp.PyArray_DATA(values))[i], steps, close_enough
            )
        running, count = kept[:left], left
        steps += 1
    table[running] = NAN
    return table[:, 0], table[:, 1], table[:, 6]
