"""Streams a batch's draws into arrays of power sums, and reads its moments off them."""

cimport numpy as cnp
from libc.math cimport hypot, isfinite, sqrt

from .events cimport count_events
from .power_sums cimport PowerSums, add_range, describe, merge_sums, recentre

from posterity.errors import ComputationError

cnp.import_array()

SUMS_PER_ENTRY = sizeof(PowerSums) // sizeof(double)
CENTRE, UNIT = 0, 1  # the places of these fields among an entry's sums


cdef void add_hits(PowerSums* total, double hits, double n) noexcept:
    cdef PowerSums part = PowerSums(0.0, 1.0, 1.0, [n, hits, hits], [n, hits, hits, hits, hits])
    recentre(&part, hits / n, 1.0)
    merge_sums(total, part)


def add_counts(cnp.ndarray sums, cnp.ndarray hits, double n):
    """Adds n draws of each entry's event, of which `hits` (contiguous doubles) happened."""
    cdef Py_ssize_t entry
    for entry in range(hits.shape[0]):
        add_hits(<PowerSums*>sums.data + entry, (<double*>hits.data)[entry], n)


cdef cnp.ndarray with_contiguous_rows(cnp.ndarray draws, int dtype):
    if cnp.PyArray_TYPE(draws) == dtype and draws.strides[1] == cnp.PyArray_ITEMSIZE(draws):
        return draws
    return cnp.PyArray_FROM_OTF(draws, dtype, cnp.NPY_ARRAY_IN_ARRAY)


def add_draws(
    cnp.ndarray sums, cnp.ndarray draws, weights, Py_ssize_t first=0, cnp.ndarray counts=None
):
    """Adds `draws` of shape (entries, n), with positive `weights` or None, to `sums` in place.

    If `first` draws came before these, it returns the sums as they stand on reaching any of the
    rising intp `counts`, with one more leading axis.
    """
    cdef PowerSums* totals = <PowerSums*>sums.data
    cdef Py_ssize_t entry, k, start, stages = 0, entries = draws.shape[0], n = draws.shape[1]
    cdef cnp.ndarray rows
    if weights is None and counts is None and cnp.PyArray_TYPE(draws) == cnp.NPY_BOOL:
        rows = with_contiguous_rows(draws, cnp.NPY_BOOL)
        for entry in range(entries):
            k = count_events(<unsigned char*>rows.data + entry * rows.strides[0], n)
            add_hits(totals + entry, k, n)
        return None
    rows = with_contiguous_rows(draws, cnp.NPY_DOUBLE)
    cdef const double* x
    cdef const double* w = NULL
    if weights is not None:
        weights = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
        w = <double*>cnp.PyArray_DATA(weights)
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
            start, x = 0, <double*>(rows.data + entry * rows.strides[0])
            for k in range(stages):
                add_range(totals + entry, x, w, start, stops[k] - first)
                start, kept[k * entries + entry] = stops[k] - first, totals[entry]
            add_range(totals + entry, x, w, start, n)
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
    cnp.ndarray sums, str which, double unseen, bint always_unseen, double largest_share,
    cnp.ndarray inflation=None,
):
    """Each entry's "mean", "var" or "std" and its standard error, as two rows, and the suspects.

    `unseen` values of size 1 are taken to have been missed: always, or else where all draws are
    equal. A suspect is an entry whose sums are not finite, or in which a single draw can carry more
    than `largest_share` of the variance. Each entry's `inflation` (contiguous doubles) is how many
    draws are worth one independent draw.
    """
    cdef PowerSums* totals = <PowerSums*>cnp.PyArray_DATA(sums)
    cdef cnp.npy_intp entry, entries = count_of(sums)
    cdef cnp.ndarray found = cnp.PyArray_EMPTY(2, [2, entries], cnp.NPY_DOUBLE, False)
    cdef double* value = <double*>cnp.PyArray_DATA(found)
    cdef double* error = value + entries
    cdef int order = 1 if which == "mean" else 2
    cdef bint root = which == "std"
    cdef double floor, variance_sum, factor
    cdef PowerSums* own
    cdef bint dominated
    suspects = []
    for entry in range(entries):
        own = totals + entry
        if order == 2 and own.heaviest > (1.0 - 1e-12) * own.weighted[0]:
            raise ComputationError("a variance needs at least two draws that carry weight")
        describe(own[0], order, root, value + entry, error + entry)
        factor = 1.0 if inflation is None else (<double*>inflation.data)[entry]
        error[entry] *= sqrt(factor)
        if always_unseen or error[entry] == 0.0:
            floor = sqrt(unseen) * factor * own.squared_weighted[0] / own.weighted[0] ** 2
            error[entry] = hypot(error[entry], sqrt(floor) if root else floor)
        variance_sum = own.squared_weighted[2]
        # At worst, the furthest draw is also the heaviest.
        dominated = 0.0 < variance_sum * largest_share < own.heaviest**2
        if dominated or not isfinite(own.centre + variance_sum):
            suspects.append(entry)
    return found, suspects
