"""The means and variances of a batch, from draws that arrive a block at a time."""

cimport cython
cimport numpy as cnp
from libc.math cimport hypot, isfinite, sqrt

from .events cimport count_events
from .power_sums cimport PowerSums, add_range, describe, merge_sums, recentre

import numpy as np

from posterity.errors import ComputationError

cnp.import_array()


cdef extern from *:
    # Added to an event's count in its variance. Then one never seen still has an error, and
    # intervals of 1.96 errors cover a rare event's probability at least 94% of the time.
    const double UNSEEN "3.0"
    const double HIGH_KURTOSIS "6.0"  # that of a Student t with 6 degrees of freedom
    const double LONE_SHARE "0.03"


UNSEEN_EVENTS = UNSEEN


cdef cnp.ndarray empty_sums(Py_ssize_t stages, Py_ssize_t entries):
    cdef cnp.npy_intp[3] shape = [stages, entries, sizeof(PowerSums) // sizeof(double)]
    return cnp.PyArray_ZEROS(3, shape, cnp.NPY_DOUBLE, False)


cdef cnp.ndarray with_contiguous_rows(cnp.ndarray draws, int dtype):
    if cnp.PyArray_TYPE(draws) == dtype and draws.strides[1] == cnp.PyArray_ITEMSIZE(draws):
        return draws
    return cnp.PyArray_FROM_OTF(draws, dtype, cnp.NPY_ARRAY_IN_ARRAY)


cdef void add_hits(PowerSums* total, double hits, double n) noexcept nogil:
    cdef PowerSums part = PowerSums(
        0.0, 1.0, 1.0, 1.0, [n, hits, hits], [n, hits, hits, hits, hits]
    )
    recentre(&part, hits / n, 1.0)
    merge_sums(total, part)


cdef void add_to_stages(cnp.ndarray stages, const PowerSums* parts) noexcept:
    cdef Py_ssize_t entry, stage, entries = stages.shape[1]
    for entry in range(entries):
        for stage in range(stages.shape[0] if parts[entry].weighted[0] != 0.0 else 0):
            merge_sums(<PowerSums*>stages.data + stage * entries + entry, parts[entry])


cdef void estimate(
    const PowerSums* sums, int order, bint root, bint is_probability, double inflation,
    double* value, double* error,
) noexcept nogil:
    # A probability, and any moment of equal draws, allows for unseen values that lie 1 away.
    cdef double unseen
    describe(sums[0], order, root, value, error)
    error[0] *= sqrt(inflation)
    if is_probability or error[0] == 0.0:
        unseen = sqrt(UNSEEN) * inflation * sums.squared_weighted[0] / sums.weighted[0] ** 2
        error[0] = hypot(error[0], sqrt(unseen) if root else unseen)


@cython.final
cdef class Moments:
    """Sums of powers of each entry's draws, which merge with those of other draws.

    `batches` are pairs of draws, of shape (entries, n), and the Block that they were drawn for.
    With rising intp `checkpoints`, it also keeps the sums of the draws before each of those.
    """

    cdef readonly Py_ssize_t draws
    cdef Py_ssize_t entries
    cdef cnp.ndarray array
    cdef PowerSums* sums
    cdef list history

    def __cinit__(self, Py_ssize_t entries, batches=(), cnp.ndarray checkpoints=None):
        self.entries, self.array, self.history = entries, empty_sums(1, entries), []
        self.sums = <PowerSums*>self.array.data
        for draws, block in batches:
            self.add(draws, block.weights, block.first, checkpoints)

    def __reduce__(self):
        return Moments, (self.entries,), (self.draws, self.array)

    def __setstate__(self, state):
        self.draws, self.array[...] = state

    cdef add(self, cnp.ndarray draws, weights, Py_ssize_t first, cnp.ndarray checkpoints):
        cdef Py_ssize_t entry, k, start, stages = 0, n = draws.shape[1]
        cdef const double* x
        cdef const double* w = NULL
        cdef const cnp.npy_intp* stops = NULL
        cdef PowerSums* kept = NULL
        self.draws += n
        if weights is None and checkpoints is None and cnp.PyArray_TYPE(draws) == cnp.NPY_BOOL:
            draws = with_contiguous_rows(draws, cnp.NPY_BOOL)
            for entry in range(self.entries):
                k = count_events(<unsigned char*>draws.data + entry * draws.strides[0], n)
                add_hits(self.sums + entry, k, n)
            return
        draws = with_contiguous_rows(draws, cnp.NPY_DOUBLE)
        if weights is not None:
            weights = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
            w = <double*>cnp.PyArray_DATA(weights)
        if checkpoints is not None:
            stops = <cnp.npy_intp*>checkpoints.data
            for _ in range(checkpoints.shape[0]):
                if stops[stages] <= first:
                    stops += 1
                elif stops[stages] <= first + n:
                    stages += 1
            self.history.append(empty_sums(stages, self.entries))
            kept = <PowerSums*>cnp.PyArray_DATA(self.history[len(self.history) - 1])
        with nogil:
            for entry in range(self.entries):
                start, x = 0, <double*>(draws.data + entry * draws.strides[0])
                for k in range(stages):
                    add_range(self.sums + entry, x, w, start, stops[k] - first)
                    start, kept[k * self.entries + entry] = stops[k] - first, self.sums[entry]
                add_range(self.sums + entry, x, w, start, n)

    def add_counts(self, cnp.ndarray hits, Py_ssize_t draws):
        """Adds draws of each entry's event, of which `hits` (contiguous doubles) happened."""
        cdef Py_ssize_t entry
        self.draws += draws
        for entry in range(self.entries):
            add_hits(self.sums + entry, (<double*>hits.data)[entry], draws)

    def extend(self, parts):
        """Adds the Moments of the draws that follow, in order."""
        cdef Moments part
        for part in parts:
            for stages in part.history:
                add_to_stages(stages, self.sums)
                self.history.append(stages)
            add_to_stages(self.array, part.sums)
            self.draws += part.draws

    def estimates(self, str which, bint is_event, cnp.ndarray inflation=None):
        """Each entry's "mean", "var" or "std" and its standard error, as two rows.

        Each entry's `inflation` (contiguous doubles) multiplies the square of its error.
        """
        cdef cnp.ndarray found = cnp.PyArray_EMPTY(2, [2, self.entries], cnp.NPY_DOUBLE, False)
        cdef double* values = <double*>found.data
        cdef int order = 1 if which == "mean" else 2
        cdef bint root = which == "std"
        cdef Py_ssize_t entry
        for entry in range(self.entries):
            if order == 2 and self.sums[entry].heaviest > (
                (1.0 - 1e-12) * self.sums[entry].weighted[0]
            ):
                raise ComputationError("a variance needs at least two draws that carry weight")
            estimate(
                self.sums + entry, order, root, is_event and order == 1,
                1.0 if inflation is None else (<double*>inflation.data)[entry],
                values + entry, values + self.entries + entry,
            )
        return found

    def running_means(self, bint is_event):
        """The means at the checkpoints and their standard errors, as (2, entries, checkpoints)."""
        cdef cnp.ndarray stages = self.history[0]
        if len(self.history) > 1:
            stages = np.concatenate(self.history)
        cdef Py_ssize_t entry, stage, count = stages.shape[0]
        cdef cnp.ndarray found = cnp.PyArray_EMPTY(3, [2, self.entries, count], cnp.NPY_DOUBLE, 0)
        cdef double* value = <double*>found.data
        for entry in range(self.entries):
            for stage in range(count):
                estimate(
                    <PowerSums*>stages.data + stage * self.entries + entry, 1, False, is_event, 1.0,
                    value, value + self.entries * count,
                )
                value += 1
        return found

    def suspects(self, bint squares=False):
        """The entries whose sums are not finite, or whose variance one draw may dominate.

        With `squares`, also those whose kurtosis is high and owes much to one draw.
        """
        # A tail that is heavy enough to refuse leaves one draw with more than this share.
        cdef double variance, fourth, share = max(min(2.0 / sqrt(self.draws), 0.3), 0.005)
        cdef const PowerSums* own
        cdef Py_ssize_t entry
        found = []
        for entry in range(self.entries):
            own = self.sums + entry
            variance, fourth = own.squared_weighted[2], own.squared_weighted[4]
            if 0.0 < variance * share < own.largest**2 or not isfinite(own.centre + variance):
                found.append(entry)
            elif squares and fourth * own.squared_weighted[0] > HIGH_KURTOSIS * variance**2:
                if own.largest**2 > LONE_SHARE * fourth:
                    found.append(entry)
        return found

    @property
    def centres(self):
        """About each entry's mean."""
        return self.array[0, :, 0]

    @property
    def ranges(self):
        """About how far each entry's draws reach from its centre; 0 if they are all equal."""
        return self.array[0, :, 1]
