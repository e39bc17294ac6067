"""Streams a batch's draws into arrays of power sums, and reads its moments off them."""

cimport numpy as cnp
from libc.math cimport hypot, isfinite, sqrt

from .power_sums cimport PowerSums, add_range, describe, merge_sums, recentre

from posterity.errors import ComputationError

cnp.import_array()

SUMS_PER_ENTRY = sizeof(PowerSums) // sizeof(double)


cdef enum:
    RUN = 1 << 15  # events that a 16-bit count can hold


cdef void add_events(PowerSums* totals, cnp.ndarray rows):
    cdef const unsigned char* happened = <unsigned char*>rows.data
    cdef Py_ssize_t entry, start, at, hits, n = rows.shape[1]
    cdef unsigned short run_hits
    cdef PowerSums part
    cdef int k
    for entry in range(rows.shape[0] if n else 0):
        hits = 0
        for start in range(entry * n, (entry + 1) * n, RUN):  # a narrow sum is a quick one
            run_hits = 0
            for at in range(start, min(start + RUN, (entry + 1) * n)):
                run_hits += happened[at] != 0
            hits += run_hits
        part.centre, part.unit, part.heaviest = 0.0, 1.0, 1.0
        for k in range(5):
            part.squared_weighted[k] = hits if k else n
        for k in range(3):
            part.weighted[k] = part.squared_weighted[k]
        recentre(&part, <double>hits / n, 1.0)
        merge_sums(totals + entry, part)


def add_draws(
    cnp.ndarray sums, cnp.ndarray draws, weights, Py_ssize_t first=0, cnp.ndarray counts=None
):
    """Adds `draws` of shape (entries, n), with positive `weights` or None, to `sums` in place.

    If `first` draws came before these, it returns the sums as they stand on reaching any of the
    rising intp `counts`, with one more leading axis.
    """
    cdef PowerSums* totals = <PowerSums*>sums.data
    if weights is None and counts is None and cnp.PyArray_TYPE(draws) == cnp.NPY_BOOL:
        add_events(totals, cnp.PyArray_GETCONTIGUOUS(draws))
        return None
    cdef cnp.ndarray rows = cnp.PyArray_FROM_OTF(draws, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef const double* x = <double*>rows.data
    cdef const double* w = NULL
    if weights is not None:
        weights = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
        w = <double*>cnp.PyArray_DATA(weights)
    cdef Py_ssize_t entry, k, start, stages = 0, entries = rows.shape[0], n = rows.shape[1]
    cdef const cnp.npy_intp* stops = NULL
    cdef PowerSums* kept = NULL
    history = None
    if counts is not None:
        stops = <cnp.npy_intp*>counts.data
        for _ in range(counts.shape[0]):
            if stops[stages] <= first:
                stops += 1
            elif stops[stages] <= first + n:
                stages += 1
        history = cnp.PyArray_EMPTY(3, [stages, entries, SUMS_PER_ENTRY], cnp.NPY_DOUBLE, False)
        kept = <PowerSums*>cnp.PyArray_DATA(history)
    with nogil:
        for entry in range(entries):
            start = 0
            for k in range(stages):
                add_range(totals + entry, x + entry * n, w, start, stops[k] - first)
                start, kept[k * entries + entry] = stops[k] - first, totals[entry]
            add_range(totals + entry, x + entry * n, w, start, n)
    return history


cdef Py_ssize_t count_of(cnp.ndarray sums) noexcept:
    return cnp.PyArray_NBYTES(sums) // sizeof(PowerSums)


def add_sums(cnp.ndarray sums, cnp.ndarray more):
    """Merges `more`, which may lack a leading axis, into `sums` in place."""
    more = cnp.PyArray_FROM_OF(more, cnp.NPY_ARRAY_IN_ARRAY)  # Dask's buffers can be unaligned
    cdef PowerSums* totals = <PowerSums*>sums.data
    cdef PowerSums* parts = <PowerSums*>more.data
    cdef Py_ssize_t entry, stage, entries = count_of(more)
    for entry in range(entries):
        for stage in range(count_of(sums) // entries if parts[entry].weighted[0] != 0.0 else 0):
            merge_sums(totals + stage * entries + entry, parts[entry])


def statistics(
    cnp.ndarray sums, str which, double unseen, bint always_unseen, double largest_share
):
    """Each entry's "mean", "var" or "std" and its standard error, as two rows, and the suspects.

    `unseen` values of size 1 are taken to have been missed: always, or else where all draws are
    equal. A suspect is an entry whose sums are not finite, or in which a single draw can carry more
    than `largest_share` of the variance.
    """
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef cnp.npy_intp entry, entries = count_of(sums)
    cdef cnp.ndarray found = cnp.PyArray_EMPTY(2, [2, entries], cnp.NPY_DOUBLE, False)
    cdef double* value = <double*>cnp.PyArray_DATA(found)
    cdef double* error = value + entries
    cdef int order = 1 if which == "mean" else 2
    cdef bint root = which == "std"
    cdef double floor, variance_sum
    cdef PowerSums* own
    cdef bint dominated
    suspects = []
    for entry in range(entries):
        own = totals + entry
        if order == 2 and own.heaviest > (1.0 - 1e-12) * own.weighted[0]:
            raise ComputationError("a variance needs at least two draws that carry weight")
        describe(own[0], order, root, value + entry, error + entry)
        if always_unseen or error[entry] == 0.0:
            floor = sqrt(unseen) * own.squared_weighted[0] / own.weighted[0] ** 2
            error[entry] = hypot(error[entry], sqrt(floor) if root else floor)
        variance_sum = own.squared_weighted[2]
        # At worst, the furthest draw is also the heaviest.
        dominated = 0.0 < variance_sum * largest_share < own.heaviest**2
        if dominated or not isfinite(own.centre + variance_sum):
            suspects.append(entry)
    return found, suspects
