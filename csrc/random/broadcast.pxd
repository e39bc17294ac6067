# Reads a parameter in the order of the draws, without expanding it to their shape.

from libc.string cimport memcpy


cdef enum:
    MAX_AXES = 64


cdef struct Broadcast:
    const char* data
    Py_ssize_t steady  # each value serves this many draws in a row
    Py_ssize_t period  # the values start again after this many draws
    int axes  # the axes within one period, innermost first; contiguous neighbours are merged
    Py_ssize_t[MAX_AXES] lengths, strides


cdef inline void start_broadcast(Broadcast* source, const void* data) noexcept nogil:
    source.data = <const char*>data
    source.axes = 0
    source.period = 1


cdef inline void add_outer_axis(
    Broadcast* source, Py_ssize_t length, Py_ssize_t stride
) noexcept nogil:
    cdef int last = source.axes - 1
    if length == 1:
        return
    source.period *= length
    if last >= 0 and stride == source.strides[last] * source.lengths[last]:
        source.lengths[last] *= length
    else:
        source.lengths[last + 1] = length
        source.strides[last + 1] = stride
        source.axes += 1


cdef inline void finish_broadcast(Broadcast* source, Py_ssize_t draws) noexcept nogil:
    if source.axes and source.strides[source.axes - 1] == 0:
        source.axes -= 1
        source.period //= source.lengths[source.axes]
    if source.axes == 0:
        source.steady = draws
    else:
        source.steady = source.lengths[0] if source.strides[0] == 0 else 1


cdef inline const char* locate(
    const Broadcast* source, Py_ssize_t position, Py_ssize_t* index
) noexcept nogil:
    cdef const char* address = source.data
    cdef int axis
    for axis in range(source.axes):
        index[axis] = position % source.lengths[axis]
        position //= source.lengths[axis]
        address += index[axis] * source.strides[axis]
    return address


cdef inline double value_at(const Broadcast* source, Py_ssize_t position) noexcept nogil:
    cdef Py_ssize_t[MAX_AXES] index
    return (<const double*>locate(source, position, index))[0]


cdef inline const double* read_values(
    const Broadcast* source, Py_ssize_t position, int count, int padded, double* out
) noexcept nogil:
    # Returns `count` values, followed by copies of the last one up to `padded`. They are read in
    # place if contiguous and unpadded, and otherwise copied to `out`. The source must have an axis.
    cdef Py_ssize_t[MAX_AXES] index
    cdef const char* address = locate(source, position, index)
    cdef Py_ssize_t i, row, done = 0, distinct = min(count, source.period)
    cdef Py_ssize_t stride = source.strides[0]
    cdef int axis
    if stride == sizeof(double) and count == padded and index[0] + count <= source.lengths[0]:
        return <const double*>address
    while done < distinct:
        row = min(source.lengths[0] - index[0], distinct - done)
        if stride == sizeof(double) and row >= 16:
            memcpy(out + done, address, row * sizeof(double))
        else:
            for i in range(row):
                out[done + i] = (<const double*>(address + i * stride))[0]
        done += row
        address -= index[0] * stride
        index[0] = 0
        for axis in range(1, source.axes):
            index[axis] += 1
            if index[axis] < source.lengths[axis]:
                address += source.strides[axis]
                break
            address -= (index[axis] - 1) * source.strides[axis]
            index[axis] = 0
    while done < count:
        row = min(done, count - done)
        memcpy(out + done, out, row * sizeof(double))
        done += row
    for i in range(count, padded):
        out[i] = out[count - 1]
    return out
