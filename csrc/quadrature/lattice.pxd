# Weighted nodes on a sparse integer lattice: their neighbours, and where to add more.
#
# A node's key packs its index along each axis, the first axis highest, so that the neighbour along
# an axis is a fixed stride away and sorted keys list the nodes row by row. A run is a stretch of
# neighbouring nodes along one axis.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport llabs
from libcpp.algorithm cimport sort, unique
from libcpp.vector cimport vector

from ..simd.elementary cimport exp
from ..simd.lanes cimport (
    WIDTH, Lanes, first_lanes, lane_sum, load_up_to, maximum, splat, store_up_to,
)


cdef enum:
    MOST_AXES = 3
    INDEX_BITS = 21
    INDEX_OFFSET = 1 << (INDEX_BITS - 1)
    # Half of what a key holds, so that one more halving or growth cannot overflow it.
    LARGEST_INDEX = (1 << (INDEX_BITS - 2)) - 1
    NONE = -1
    BLOCK = 32
    OVERSHOOT = 4  # see `frontier`


cdef struct Lattice:
    int dimension
    vector[int64_t] keys  # sorted
    vector[double] logs  # of the weights
    vector[double] log_errors  # their errors, which are 0 unless the density was continued
    # `index_nodes` derives the rest.
    Py_ssize_t size, largest_index
    vector[double] weights  # relative to the largest
    double peak, total  # the log of the largest weight, and the sum of `weights`
    vector[int32_t] neighbours  # see `beside`


cdef inline int64_t stride(int axis) noexcept nogil:
    return (<int64_t>1) << (INDEX_BITS * (MOST_AXES - 1 - axis))


cdef inline int64_t key_of(int64_t i, int64_t j, int64_t k) noexcept nogil:
    return (i + INDEX_OFFSET) * stride(0) + (j + INDEX_OFFSET) * stride(1) + k + INDEX_OFFSET


cdef inline int64_t index_of(int64_t key, int axis) noexcept nogil:
    return ((key >> (INDEX_BITS * (MOST_AXES - 1 - axis))) & (2 * INDEX_OFFSET - 1)) - INDEX_OFFSET


cdef inline (int64_t, int64_t) index_range(vector[int64_t]& keys, int axis) noexcept nogil:
    cdef int64_t low = INDEX_OFFSET, high = -<int64_t>INDEX_OFFSET
    cdef size_t i
    for i in range(keys.size()):
        low, high = min(low, index_of(keys[i], axis)), max(high, index_of(keys[i], axis))
    return low, high


cdef inline int32_t* beside(Lattice* lattice, int axis, bint after) noexcept nogil:
    # The number of the node before or after each node along an axis, or NONE.
    return lattice.neighbours.data() + (2 * axis + after) * lattice.size


cdef inline void link(Lattice* lattice, int axis) noexcept nogil:
    cdef const int64_t* keys = lattice.keys.data()
    cdef int32_t* before = beside(lattice, axis, False)
    cdef int32_t* after = beside(lattice, axis, True)
    cdef Py_ssize_t i, j = 0, last = lattice.size - 1
    cdef int64_t wanted, step = stride(axis)
    if axis == lattice.dimension - 1:  # these neighbours are next to each other in the keys
        for i in range(last):
            after[i] = i + 1 if keys[i + 1] == keys[i] + step else NONE
            before[i + 1] = i if keys[i + 1] == keys[i] + step else NONE
        return
    for i in range(last + 1):
        wanted = keys[i] + step
        while j < last and keys[j] < wanted:
            j += 1
        if keys[j] == wanted:
            after[i], before[j] = j, i
            j += j < last


cdef inline void exponentiate(Lattice* lattice) noexcept nogil:
    cdef const double* logs = lattice.logs.data()
    cdef Lanes weights, peaks = splat(-INFINITY), sums = splat(0.0)
    cdef Py_ssize_t i = 0, size = lattice.size
    cdef double peak = -INFINITY
    while i < size:
        peaks = maximum(load_up_to(logs + i, size - i), peaks)
        i += WIDTH
    for i in range(WIDTH):
        peak = max(peak, peaks[i])
    i = 0
    while i < size:
        weights = exp(load_up_to(logs + i, size - i) - peak)
        store_up_to(lattice.weights.data() + i, size - i, weights)
        sums = sums + first_lanes(weights, size - i)
        i += WIDTH
    lattice.peak, lattice.total = peak, lane_sum(sums)


cdef inline int index_nodes(Lattice* lattice) except -1 nogil:
    cdef int64_t low, high
    cdef int axis
    lattice.size, lattice.largest_index = lattice.keys.size(), 0
    lattice.weights.resize(lattice.size)
    lattice.neighbours.assign(2 * lattice.dimension * lattice.size, <int32_t>NONE)
    exponentiate(lattice)
    for axis in range(lattice.dimension):
        link(lattice, axis)
        low, high = index_range(lattice.keys, axis)
        lattice.largest_index = max(lattice.largest_index, llabs(low), llabs(high))
    return 0


cdef inline int merge(Lattice* lattice, Lattice* patch) except -1 nogil:
    # Adds the patch's nodes, which must all be new. It merges in place, from the back.
    cdef Py_ssize_t i = lattice.keys.size(), j = patch.keys.size(), k = i + j
    lattice.keys.resize(k)
    lattice.logs.resize(k)
    lattice.log_errors.resize(k)
    cdef int64_t* keys = lattice.keys.data()
    cdef double* logs = lattice.logs.data()
    cdef double* errors = lattice.log_errors.data()
    cdef int64_t key
    while j:
        j -= 1
        key = patch.keys[j]
        while i and keys[i - 1] > key:
            i, k = i - 1, k - 1
            keys[k], logs[k], errors[k] = keys[i], logs[i], errors[i]
        k -= 1
        keys[k], logs[k], errors[k] = key, patch.logs[j], patch.log_errors[j]
    return index_nodes(lattice)


cdef inline int sort_keys(vector[int64_t]& keys) except -1 nogil:
    # It also drops repeats.
    sort(keys.begin(), keys.end())
    keys.erase(unique(keys.begin(), keys.end()), keys.end())
    return 0


cdef inline Py_ssize_t list_ends(
    const int32_t* outer, const double* importance, double least, Py_ssize_t size, int32_t* ends
) noexcept nogil:
    # Lists the nodes that have no outer neighbour and are more important than `least`. They are
    # few, so most blocks are passed over after one vector test.
    cdef Py_ssize_t i, first = 0, count = 0
    cdef int found
    while first < size:
        found = first + BLOCK > size
        if not found:
            for i in range(BLOCK):
                found |= (outer[first + i] == NONE) & (importance[first + i] > least)
        for i in range(first, min(first + BLOCK, size) if found else first):
            ends[count] = i
            count += (outer[i] == NONE) & (importance[i] > least)
        first += BLOCK
    return count


cdef inline int frontier(
    Lattice* lattice, const double* importance, double threshold, const double* longest_steps,
    vector[int64_t]& wanted,
) except -1 nogil:
    # The new keys that continue the runs, if any ends on a node more important than `threshold`.
    # They aim somewhat below it, since new nodes are ends along the other axes too, and would
    # otherwise call for batch after batch.
    cdef const int64_t* keys = lattice.keys.data()
    cdef int32_t* outer
    cdef int32_t* inner
    cdef vector[int32_t] ends
    cdef Py_ssize_t i, place, step, kept = 0, j = 0, size = lattice.size
    cdef double steps, decay, expected, aim = threshold / OVERSHOOT
    cdef int axis, after
    cdef bint needed = False
    wanted.clear()
    ends.resize(size + 1)
    for axis in range(lattice.dimension):
        for after in range(2):
            outer, inner = beside(lattice, axis, after), beside(lattice, axis, not after)
            for place in range(list_ends(outer, importance, aim, size, ends.data())):
                i = ends[place]
                # As far as the present rate of decay needs, so that few batches are enough,
                # but not so far that a formula is asked about needlessly wild values.
                steps = min(longest_steps[axis], 2 + fabs(index_of(keys[i], axis)) / 5)
                decay = 0.0 if inner[i] == NONE else min(importance[i] / importance[inner[i]], 1.0)
                needed |= importance[i] > threshold
                step, expected = 0, importance[i]
                while step < steps and expected > aim:
                    step, expected = step + 1, expected * decay
                    wanted.push_back(keys[i] + (2 * after - 1) * step * stride(axis))
    if not needed:
        wanted.clear()
    sort_keys(wanted)
    for i in range(<Py_ssize_t>wanted.size()):
        while j < size - 1 and keys[j] < wanted[i]:
            j += 1
        if keys[j] != wanted[i]:
            wanted[kept] = wanted[i]
            kept += 1
    wanted.resize(kept)
    return 0


cdef inline int midpoints(
    Lattice* lattice, int axis, const double* importance, double threshold, vector[int64_t]& wanted
) except -1 nogil:
    # The keys, after `double_indices`, between neighbours of which one exceeds `threshold`.
    cdef const int32_t* after = beside(lattice, axis, True)
    cdef Py_ssize_t i, count = 0
    wanted.resize(lattice.size)
    for i in range(lattice.size):
        if after[i] != NONE and max(importance[i], importance[after[i]]) > threshold:
            wanted[count] = lattice.keys[i] + (index_of(lattice.keys[i], axis) + 1) * stride(axis)
            count += 1
    wanted.resize(count)
    return 0


cdef inline void double_indices(vector[int64_t]& keys, int axis) noexcept nogil:
    cdef size_t i
    for i in range(keys.size()):
        keys[i] += index_of(keys[i], axis) * stride(axis)
