"""Passes over draws: mergeable power sums, and the draws within a window of values."""

cimport numpy as cnp
from libc.math cimport NAN, fabs, fmax, frexp, isfinite, ldexp
from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from .lanes cimport (
    WIDTH, Lanes, lane_sum, list_lanes, load, load_up_to, maximum, minimum, splat, where,
)

cnp.import_array()

cdef enum:
    CHUNK = 1024


cdef struct PowerSums:
    # Sums of d**k, where d = (x - centre) / unit. The unit keeps every |d| at most about 1, so that
    # no power overflows or underflows, and is 0 while all values are equal.
    double centre, unit
    double[3] weighted
    double[5] squared_weighted

SUMS_PER_ENTRY = sizeof(PowerSums) // sizeof(double)


cdef void shift_sums(double* sums, int count, double factor, double offset) noexcept nogil:
    # From the sums of d**k to those of (factor d + offset)**k, by Pascal's triangle.
    cdef double power = 1.0
    cdef int k, step
    for k in range(count):
        sums[k] *= power
        power *= factor
    for step in range(1, count):
        for k in range(count - 1, step - 1, -1):
            sums[k] += offset * sums[k - 1]


cdef void recentre(PowerSums* sums, double centre, double unit) noexcept nogil:
    if unit != 0.0:
        shift_sums(sums.weighted, 3, sums.unit / unit, (sums.centre - centre) / unit)
        shift_sums(sums.squared_weighted, 5, sums.unit / unit, (sums.centre - centre) / unit)
    sums.centre, sums.unit = centre, unit


cdef void merge_sums(PowerSums* total, PowerSums part) noexcept nogil:
    if total.weighted[0] == 0.0:
        total[0] = part
        return
    cdef double gap = part.centre - total.centre
    cdef double share = part.weighted[0] / (total.weighted[0] + part.weighted[0])
    cdef double centre = total.centre + gap * share
    cdef double unit = fmax(fmax(total.unit, part.unit), fabs(gap))
    cdef int k
    recentre(total, centre, unit)
    recentre(&part, centre, unit)
    for k in range(3):
        total.weighted[k] += part.weighted[k]
    for k in range(5):
        total.squared_weighted[k] += part.squared_weighted[k]


cdef inline Lanes weights_at(const double* weights, Py_ssize_t at, Py_ssize_t n) noexcept nogil:
    cdef double[8] lane_numbers = [0, 1, 2, 3, 4, 5, 6, 7]
    cdef Lanes w = splat(1.0)
    if weights:
        w = load_up_to(weights + at, n - at)
    if n - at >= WIDTH:
        return w
    return where(load(lane_numbers) < <double>(n - at), w, 0.0)


cdef inline PowerSums sums_of(const double* x, const double* weights, Py_ssize_t n) noexcept nogil:
    cdef PowerSums sums
    cdef Lanes zero = splat(0.0), first = splat(x[0])
    cdef Lanes least = first, most = first, total = zero, w, d, value, term
    cdef Lanes[3] weighted = [zero, zero, zero]
    cdef Lanes[5] squared_weighted = [zero, zero, zero, zero, zero]
    cdef Py_ssize_t step, at
    cdef int k, exponent
    for step in range((n + WIDTH - 1) // WIDTH):
        at = step * WIDTH
        value, w = load_up_to(x + at, n - at), weights_at(weights, at, n)
        least, most = minimum(least, value), maximum(most, value)
        weighted[0] += w
        total += w * (value - first)
    sums.weighted[0] = lane_sum(weighted[0])
    sums.centre = x[0] + lane_sum(total) / sums.weighted[0]
    sums.unit = 0.0
    for k in range(WIDTH):
        sums.unit = fmax(sums.unit, fmax(most[k] - sums.centre, sums.centre - least[k]))
    cdef double scale = 0.0
    if sums.unit > 0.0 and isfinite(sums.unit):
        frexp(sums.unit, &exponent)
        scale = ldexp(1.0, -max(-1022, min(1023, exponent)))
        sums.unit = 1.0 / scale
    for step in range((n + WIDTH - 1) // WIDTH):
        at = step * WIDTH
        w = weights_at(weights, at, n)
        d = (load_up_to(x + at, n - at) - sums.centre) * scale
        weighted[1] += w * d
        weighted[2] += w * d * d
        term = w * w
        for k in range(5):
            squared_weighted[k] += term
            term *= d
    for k in range(1, 3):
        sums.weighted[k] = lane_sum(weighted[k])
    for k in range(5):
        sums.squared_weighted[k] = lane_sum(squared_weighted[k])
    return sums


def add_draws(cnp.ndarray sums, draws, weights):
    """Adds `draws` of shape (entries, n), with positive `weights` or None, to `sums` in place."""
    cdef cnp.ndarray rows = cnp.PyArray_FROM_OTF(draws, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.ndarray row_weights
    cdef const double* w = NULL
    if weights is not None:
        row_weights = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
        w = <double*>cnp.PyArray_DATA(row_weights)
    cdef const double* x = <double*>cnp.PyArray_DATA(rows)
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef Py_ssize_t entry, entries = cnp.PyArray_DIM(rows, 0), n = cnp.PyArray_DIM(rows, 1)
    with nogil:
        for entry in range(entries if n else 0):
            # Two calls, so that the one without weights is compiled without them.
            if w:
                merge_sums(totals + entry, sums_of(x + entry * n, w, n))
            else:
                merge_sums(totals + entry, sums_of(x + entry * n, NULL, n))


def add_sums(cnp.ndarray sums, cnp.ndarray more):
    """Merges `more` into `sums` in place."""
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef PowerSums* parts = <PowerSums*>cnp.PyArray_DATA(more)
    cdef Py_ssize_t entry
    for entry in range(cnp.PyArray_DIM(sums, 0)):
        if parts[entry].weighted[0] != 0.0:
            merge_sums(totals + entry, parts[entry])


def window(cnp.ndarray values, double low, double high, cnp.ndarray out):
    """Copies the contiguous `values` in [low, high] to `out`.

    Returns how many lie below the window and how many within it, or None if `out` is too short.
    """
    cdef const double* x = <double*>cnp.PyArray_DATA(values)
    cdef double* kept = <double*>cnp.PyArray_DATA(out)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(values), room = cnp.PyArray_SIZE(out)
    cdef Py_ssize_t start = 0, count = 0, size, step, at, hits
    cdef double[CHUNK + 8] padded
    cdef uint16_t[CHUNK + 8] places
    cdef const double* chunk
    cdef Lanes value, below = splat(0.0)
    with nogil:
        while start < n:
            chunk, size, hits = x + start, min(n - start, <Py_ssize_t>CHUNK), 0
            if size < CHUNK:  # padded with NaN, which is neither below nor within
                for at in range(size, size + WIDTH):
                    padded[at] = NAN
                chunk = <double*>memcpy(padded, chunk, size * sizeof(double))
            for step in range((size + WIDTH - 1) // WIDTH):
                at = step * WIDTH
                value = load(chunk + at)
                below += where(value < low, 1.0, 0.0)
                hits += list_lanes(places + hits, (value >= low) & (value <= high), at)
            if count + hits > room:
                break
            for at in range(hits):
                kept[count + at] = chunk[places[at]]
            count += hits
            start += size
    return (<Py_ssize_t>lane_sum(below), count) if start == n else None
