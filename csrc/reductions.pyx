"""Mergeable sums of powers of draws, and the means and variances that follow from them."""

cimport numpy as cnp
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, fmax, hypot, isfinite, sqrt

from .lanes cimport (
    WIDTH, Lanes, lane_sum, load, load_up_to, maximum, minimum, splat, where,
)

cnp.import_array()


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
    cdef int k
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
    if sums.unit > 0.0:
        sums.unit = fmax(sums.unit, DBL_MIN)
        scale = 1.0 / sums.unit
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


cdef void add_range(
    PowerSums* total, const double* x, const double* weights, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    # Two calls, so that the one without weights is compiled without them.
    if start < stop and weights:
        merge_sums(total, sums_of(x + start, weights + start, stop - start))
    elif start < stop:
        merge_sums(total, sums_of(x + start, NULL, stop - start))


def add_draws(cnp.ndarray sums, draws, weights, cnp.ndarray stops=None):
    """Adds `draws` of shape (entries, n), with positive `weights` or None, to `sums` in place.

    With `stops`, rising intp counts of draws, it returns the sums as they stood after each.
    """
    cdef cnp.ndarray rows = cnp.PyArray_FROM_OTF(draws, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.ndarray row_weights
    cdef const double* w = NULL
    if weights is not None:
        row_weights = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
        w = <double*>cnp.PyArray_DATA(row_weights)
    cdef const double* x = <double*>cnp.PyArray_DATA(rows)
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef Py_ssize_t entry, entries = cnp.PyArray_DIM(rows, 0), n = cnp.PyArray_DIM(rows, 1)
    cdef Py_ssize_t k, start, count = 0 if stops is None else len(stops)
    cdef const cnp.npy_intp* ends = <cnp.npy_intp*>cnp.PyArray_DATA(stops) if count else NULL
    cdef cnp.ndarray history = cnp.PyArray_EMPTY(
        3, [entries, count, SUMS_PER_ENTRY], cnp.NPY_DOUBLE, False
    )
    cdef PowerSums* kept = <PowerSums*>cnp.PyArray_DATA(history)
    with nogil:
        for entry in range(entries):
            start = 0
            for k in range(count):
                add_range(totals + entry, x + entry * n, w, start, ends[k])
                start, kept[entry * count + k] = ends[k], totals[entry]
            add_range(totals + entry, x + entry * n, w, start, n)
    return history


def add_sums(cnp.ndarray sums, cnp.ndarray more):
    """Merges `more` into `sums` in place."""
    more = cnp.PyArray_FROM_OF(more, cnp.NPY_ARRAY_IN_ARRAY)  # Dask's buffers can be unaligned
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef PowerSums* parts = <PowerSums*>cnp.PyArray_DATA(more)
    cdef Py_ssize_t entry
    for entry in range(cnp.PyArray_DIM(sums, 0)):
        if parts[entry].weighted[0] != 0.0:
            merge_sums(totals + entry, parts[entry])


def add_events(cnp.ndarray sums, cnp.ndarray events):
    """Adds unweighted boolean draws of shape (entries, n) to `sums` in place."""
    cdef cnp.ndarray rows = cnp.PyArray_GETCONTIGUOUS(events)
    cdef const unsigned char* happened = <unsigned char*>cnp.PyArray_DATA(rows)
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef Py_ssize_t entry, at, n = cnp.PyArray_DIM(rows, 1)
    cdef unsigned hits
    cdef PowerSums part
    cdef int k
    for entry in range(cnp.PyArray_DIM(rows, 0) if n else 0):
        hits = 0
        for at in range(n):
            hits += happened[entry * n + at]
        part.centre, part.unit = 0.0, 1.0
        for k in range(5):
            part.squared_weighted[k] = hits if k else n
        for k in range(3):
            part.weighted[k] = part.squared_weighted[k]
        recentre(&part, <double>hits / n, 1.0)
        merge_sums(totals + entry, part)


cdef void describe(PowerSums sums, int order, bint root, double* value, double* error) noexcept:
    cdef double weight = sums.weighted[0], unit = sums.unit
    cdef double* squared = sums.squared_weighted
    cdef double effective = weight * weight / squared[0]
    cdef double unbiased = effective / (effective - 1.0), offset = sums.weighted[1] / weight
    cdef double variance = fmax(sums.weighted[2] / weight - offset * offset, 0.0)
    cdef double spread = squared[4] + variance * (variance * squared[0] - 2.0 * squared[2])
    # The second term is all there is for a fair coin, whose squared deviations are equal.
    cdef double variance_error = unbiased * hypot(
        sqrt(fmax(spread, 0.0)) / weight, sqrt(2.0) * variance / effective
    )
    variance *= unbiased
    if order == 1:
        value[0] = sums.centre + unit * offset
        error[0] = unit * sqrt(fmax(squared[2], 0.0) * unbiased) / weight
    elif root:
        value[0] = unit * sqrt(variance)
        error[0] = unit * variance_error / (2.0 * sqrt(variance)) if variance else 0.0
    else:
        value[0], error[0] = unit * (unit * variance), unit * (unit * variance_error)
    if not effective > 1.0:
        error[0] = INFINITY


def statistics(
    cnp.ndarray sums, str which, double unseen, bint always_unseen, double largest_share
):
    """Each entry's "mean", "var" or "std" and its standard error, as two rows, and the suspects.

    `unseen` values of size 1 are taken to have been missed: always, or else where all draws are
    equal. A suspect is an entry whose sums are not finite, or in which a single draw can carry more
    than `largest_share` of the variance.
    """
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef cnp.npy_intp entry, entries = cnp.PyArray_DIM(sums, 0)
    cdef cnp.ndarray found = cnp.PyArray_EMPTY(2, [2, entries], cnp.NPY_DOUBLE, False)
    cdef double* value = <double*>cnp.PyArray_DATA(found)
    cdef double* error = value + entries
    cdef int order = 1 if which == "mean" else 2
    cdef bint root = which == "std"
    cdef double floor, variance_sum
    cdef PowerSums* own
    suspects = []
    for entry in range(entries):
        own = totals + entry
        describe(own[0], order, root, value + entry, error + entry)
        if always_unseen or error[entry] == 0.0:
            floor = sqrt(unseen) * own.squared_weighted[0] / own.weighted[0] ** 2
            error[entry] = hypot(error[entry], sqrt(floor) if root else floor)
        variance_sum = own.squared_weighted[2]
        if not isfinite(own.centre + variance_sum) or 0.0 < variance_sum < 1.0 / largest_share:
            suspects.append(entry)
    return found, suspects
