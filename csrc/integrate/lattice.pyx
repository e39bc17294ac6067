"""Weighted nodes on a sparse integer lattice: their neighbours, and where to add more."""

cimport numpy as cnp
from libc.math cimport INFINITY, ceil, fabs, log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy
from libcpp.algorithm cimport sort, unique
from libcpp.vector cimport vector

from ..simd.elementary cimport exp
from ..simd.lanes cimport WIDTH, load_up_to, store_up_to
from .runs cimport NONE, Runs, aliasing, truncation

cnp.import_array()

# Half of what a key holds, so that one more halving or growth cannot overflow it.
LARGEST_INDEX = INDEX_OFFSET // 2 - 1


cdef cnp.ndarray empty(cnp.npy_intp rows, cnp.npy_intp columns, int kind):
    # One-dimensional if `rows` is NONE.
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_EMPTY(2 - (rows == NONE), &shape[rows == NONE], kind, 0)


cdef cnp.ndarray sorted_keys(vector[int64_t]& keys):
    sort(keys.begin(), keys.end())
    keys.erase(unique(keys.begin(), keys.end()), keys.end())
    cdef cnp.ndarray result = empty(NONE, keys.size(), cnp.NPY_INT64)
    if keys.size():
        memcpy(result.data, keys.data(), keys.size() * sizeof(int64_t))
    return result


def ellipsoids(list extents):
    """The keys within any of these; each gives (lowest, central, highest) index on each axis."""
    cdef vector[int64_t] keys
    cdef int64_t[MOST_AXES][3] ends
    cdef int64_t i, j, k
    for extent in extents:
        for i in range(MOST_AXES):
            ends[i][0], ends[i][1], ends[i][2] = extent[i] if i < len(extent) else (0, 0, 0)
        for i in range(ends[0][0], ends[0][2] + 1):
            for j in range(ends[1][0], ends[1][2] + 1):
                for k in range(ends[2][0], ends[2][2] + 1):
                    if outwards(i, ends[0]) + outwards(j, ends[1]) + outwards(k, ends[2]) <= 1:
                        keys.push_back(
                            (i + INDEX_OFFSET) * stride(0) + (j + INDEX_OFFSET) * stride(1)
                            + k + INDEX_OFFSET
                        )
    return sorted_keys(keys)


cdef inline double outwards(int64_t index, const int64_t* ends) noexcept nogil:
    cdef double share = (index - ends[1]) / (fabs(ends[2 * (index > ends[1])] - ends[1]) + 0.5)
    return share * share


cdef class Lattice:
    """Sorted keys and their log weights. It never changes. All arrays are C-contiguous.

    A run is a stretch of neighbouring nodes along one axis. `weights` are relative to the largest,
    whose logarithm is `peak`, and `total` is their sum.
    """

    cdef readonly int dimension
    cdef readonly Py_ssize_t size, largest_index
    cdef readonly cnp.ndarray keys, log_weights, weights
    cdef readonly cnp.ndarray neighbours  # row 2 axis is the node before, the next the node after
    cdef readonly double peak, total

    def __init__(self, int dimension, cnp.ndarray keys, cnp.ndarray log_weights):
        self.dimension, self.keys, self.log_weights = dimension, keys, log_weights
        self.size = keys.shape[0]
        self.weights = empty(NONE, self.size, cnp.NPY_DOUBLE)
        self.neighbours = empty(2 * dimension, self.size, cnp.NPY_INT32)
        self.weigh()
        for axis in range(dimension):
            self.link(axis)

    def __reduce__(self):
        return Lattice, (self.dimension, self.keys, self.log_weights)

    cdef void weigh(self) noexcept:
        cdef const double* logs = <double*>self.log_weights.data
        cdef double* weights = <double*>self.weights.data
        cdef double peak = -INFINITY, total = 0
        cdef Py_ssize_t i, size = self.size
        for i in range(size):
            peak = max(peak, logs[i])
        i = 0
        while i < size:
            store_up_to(weights + i, size - i, exp(load_up_to(logs + i, size - i) - peak))
            i += WIDTH
        for i in range(size):
            total += weights[i]
        self.peak, self.total = peak, total

    cdef inline int32_t* beside(self, int axis, bint after) noexcept:
        return <int32_t*>self.neighbours.data + (2 * axis + after) * self.size

    cdef void link(self, int axis) noexcept:
        cdef const int64_t* keys = <int64_t*>self.keys.data
        cdef int32_t* before = self.beside(axis, False)
        cdef int32_t* after = self.beside(axis, True)
        cdef Py_ssize_t i, j = 0, last = self.size - 1
        for i in range(last + 1):
            before[i] = after[i] = NONE
        for i in range(last + 1):
            while j < last and keys[j] < keys[i] + stride(axis):
                j += 1
            if keys[j] == keys[i] + stride(axis):
                after[i], before[j] = j, i
            if before[i] == NONE or after[i] == NONE:
                self.largest_index = max(self.largest_index, llabs(index_of(keys[i], axis)))

    def indices(self):
        """Each node's index along each axis, in the shape (dimension, size)."""
        cdef cnp.ndarray result = empty(self.dimension, self.size, cnp.NPY_INT64)
        cdef Py_ssize_t axis, i
        for axis in range(self.dimension):
            for i in range(self.size):
                (<int64_t*>result.data)[axis * self.size + i] = index_of(
                    (<int64_t*>self.keys.data)[i], axis
                )
        return result

    def frontier(self, cnp.ndarray importance, double threshold, tuple longest_steps):
        """The keys that continue each run whose last node is more important than `threshold`."""
        cdef const int64_t* keys = <int64_t*>self.keys.data
        cdef const double* value = <double*>importance.data
        cdef const int32_t* outer
        cdef const int32_t* inner
        cdef vector[int64_t] wanted
        cdef Py_ssize_t i, step, kept = 0, j = 0
        cdef double steps, longest, fall
        cdef int axis, after
        for axis in range(self.dimension):
            longest = longest_steps[axis]
            for after in range(2):
                outer, inner = self.beside(axis, after), self.beside(axis, not after)
                for i in range(self.size):
                    if outer[i] != NONE or value[i] <= threshold:
                        continue
                    # As far as the present rate of decay needs, so that few batches are enough,
                    # but not so far that a formula is asked about needlessly wild values.
                    steps = min(longest, 2 + fabs(index_of(keys[i], axis)) / 5)
                    if inner[i] == NONE:
                        steps = 1
                    elif value[inner[i]] > value[i]:
                        fall = log(value[inner[i]] / value[i])
                        steps = min(steps, log(value[i] / threshold) / fall)
                    for step in range(1, <int>ceil(max(steps, 1.0)) + 1):
                        wanted.push_back(keys[i] + (2 * after - 1) * step * stride(axis))
        sort(wanted.begin(), wanted.end())
        for i in range(<Py_ssize_t>wanted.size()):
            while j < self.size - 1 and keys[j] < wanted[i]:
                j += 1
            if keys[j] != wanted[i]:
                wanted[kept] = wanted[i]
                kept += 1
        wanted.resize(kept)
        return sorted_keys(wanted)

    def halving(self, int axis, cnp.ndarray importance, double threshold):
        """The nodes' keys once the step along `axis` is halved, and the keys wanted between."""
        cdef cnp.ndarray doubled = self.keys.copy()
        cdef cnp.ndarray between = empty(NONE, self.size, cnp.NPY_INT64)
        cdef int64_t* keys = <int64_t*>doubled.data
        cdef const double* value = <double*>importance.data
        cdef const int32_t* after = self.beside(axis, True)
        cdef Py_ssize_t i, count = 0
        for i in range(self.size):
            keys[i] += index_of(keys[i], axis) * stride(axis)
            if after[i] != NONE and max(value[i], value[after[i]]) > threshold:
                (<int64_t*>between.data)[count] = keys[i] + stride(axis)
                count += 1
        return doubled, between[:count]

    def joined(self, cnp.ndarray own_keys, cnp.ndarray new_keys, cnp.ndarray new_log_weights):
        """These nodes, now under `own_keys`, together with new ones."""
        cdef Py_ssize_t i = 0, j = 0, k, added = new_keys.shape[0]
        cdef cnp.ndarray keys = empty(NONE, self.size + added, cnp.NPY_INT64)
        cdef cnp.ndarray logs = empty(NONE, self.size + added, cnp.NPY_DOUBLE)
        cdef const int64_t* own = <int64_t*>own_keys.data
        cdef const int64_t* new = <int64_t*>new_keys.data
        for k in range(self.size + added):
            if j == added or (i < self.size and own[i] < new[j]):
                (<int64_t*>keys.data)[k] = own[i]
                (<double*>logs.data)[k] = (<double*>self.log_weights.data)[i]
                i += 1
            else:
                (<int64_t*>keys.data)[k] = new[j]
                (<double*>logs.data)[k] = (<double*>new_log_weights.data)[j]
                j += 1
        return Lattice(self.dimension, keys, logs)

    def errors(self, cnp.ndarray terms, tuple longest_steps, double most_gain):
        """For the sum of each row of `terms`: its error from each axis's step, then from the ends.

        The terms are in units of the tolerance. The result has the shape (rows, dimension + 1).
        """
        cdef Py_ssize_t row, rows = cnp.PyArray_SIZE(terms) // self.size
        cdef cnp.ndarray result = empty(rows, self.dimension + 1, cnp.NPY_DOUBLE)
        cdef double* out = <double*>result.data
        cdef const double* values
        cdef Runs runs
        cdef int axis
        runs.size, runs.logs, runs.peak = self.size, <double*>self.log_weights.data, self.peak
        for row in range(rows):
            values = <double*>terms.data + row * self.size
            out[self.dimension] = 0
            for axis in range(self.dimension):
                runs.before, runs.after = self.beside(axis, False), self.beside(axis, True)
                out[axis] = aliasing(&runs, values, most_gain)
                out[self.dimension] += truncation(&runs, values, longest_steps[axis])
            out += self.dimension + 1
        return result
