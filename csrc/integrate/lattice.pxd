# A node's key packs its index along each axis, the first axis highest, so that the neighbour along
# an axis is a fixed stride away and sorted keys list the nodes row by row.

from libc.stdint cimport int64_t


cdef enum:
    MOST_AXES = 3
    INDEX_BITS = 21
    INDEX_OFFSET = 1 << (INDEX_BITS - 1)


cdef inline int64_t stride(int axis) noexcept nogil:
    return (<int64_t>1) << (INDEX_BITS * (MOST_AXES - 1 - axis))


cdef inline int64_t index_of(int64_t key, int axis) noexcept nogil:
    return ((key >> (INDEX_BITS * (MOST_AXES - 1 - axis))) & (2 * INDEX_OFFSET - 1)) - INDEX_OFFSET
