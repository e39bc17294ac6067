# Lane code for the instructions of a tape that move entries about.
#
# A result has its entries `width` doubles apart. If that is 1 there is a single point, and an
# operand's entries are read as doubles. Otherwise each entry is a vector of points.

from libc.math cimport isnan

from ..simd.lanes cimport WIDTH, Lanes, load, load_up_to, splat, store
from .arithmetic cimport Stream, at, first_or_second

cdef enum:
    ACCUMULATORS = 8  # enough independent sums to hide the latency of a multiply-add


cdef inline double entry(Stream x, Py_ssize_t i) noexcept nogil:
    return x.first[i * x.step]


cdef inline void fill(double* out, Py_ssize_t width, Py_ssize_t count, double x) noexcept nogil:
    cdef Py_ssize_t i
    if width == 1:
        for i in range(count):
            out[i] = x
    else:
        for i in range(count):
            store(out + i * width, splat(x))


cdef inline void copy(Stream x, double* out, Py_ssize_t width, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if width == 1:
        for i in range(count):
            out[i] = entry(x, i)
    else:
        for i in range(count):
            store(out + i * width, at(x, i))


cdef inline void gather(
    Stream x, const Py_ssize_t* index, double* out, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    if width == 1:
        for i in range(count):
            out[i] = x.first[index[i]]
    elif width == WIDTH and x.step == WIDTH and not x.repeats:  # constant strides need no multiply
        for i in range(count):
            store(out + i * WIDTH, load(x.first + index[i] * WIDTH))
    else:
        for i in range(count):
            store(out + i * width, at(x, index[i]))


cdef inline void scatter(
    Stream x, const Py_ssize_t* index, double* out, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    # A run of equal indices is summed in a register, since adding to memory would wait each time.
    cdef Py_ssize_t place, i = 0
    cdef double number
    cdef Lanes lanes
    if width == WIDTH and count > 1 and index[0] != index[1] and not x.repeats:
        # The rows seem not to be in order, so looking for runs would cost more than it saves.
        for i in range(count):
            place = index[i] * WIDTH
            store(out + place, load(out + place) + load(x.first + i * x.step))
        return
    while i < count and width == 1:
        place, number, i = index[i], entry(x, i), i + 1
        while i < count and index[i] == place:
            number, i = number + entry(x, i), i + 1
        out[place] += number
    while i < count:
        place, lanes, i = index[i], at(x, i), i + 1
        while i < count and index[i] == place:
            lanes, i = lanes + at(x, i), i + 1
        store(out + place * width, load(out + place * width) + lanes)


cdef inline void scatter_max(
    Stream x, const Py_ssize_t* index, double* out, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Lanes most
    for i in range(count):
        if width > 1:
            most = load(out + index[i] * width)
            store(out + index[i] * width, first_or_second(most > at(x, i), most, at(x, i)))
        elif entry(x, i) > out[index[i]] or isnan(entry(x, i)):
            out[index[i]] = entry(x, i)


cdef inline void cumsum(
    Stream x, double* out, Py_ssize_t width, Py_ssize_t size, Py_ssize_t length, Py_ssize_t inner,
    bint backwards,
) noexcept nogil:
    cdef Py_ssize_t _, line, place
    cdef double number
    cdef Lanes lanes
    for line in range(size // length):
        place = (line // inner * length + backwards * (length - 1)) * inner + line % inner
        number, lanes = 0.0, splat(0.0)
        for _ in range(length):
            if width == 1:
                number += entry(x, place)
                out[place] = number
            else:
                lanes += at(x, place)
                store(out + place * width, lanes)
            place += -inner if backwards else inner


cdef inline void matvec_of_points(
    const double* matrix, Py_ssize_t rows, Py_ssize_t columns, Stream x, double* out,
    Py_ssize_t width, Py_ssize_t count,
) noexcept nogil:
    # `count` rows of the product, where `matrix` points to the first of them in the first column.
    cdef Lanes[ACCUMULATORS] sums
    cdef Py_ssize_t j, r, i = 0
    while i + ACCUMULATORS <= count:
        for r in range(ACCUMULATORS):
            sums[r] = splat(0.0)
        for j in range(columns):
            for r in range(ACCUMULATORS):
                sums[r] = sums[r] + matrix[j * rows + i + r] * at(x, j)
        for r in range(ACCUMULATORS):
            store(out + (i + r) * width, sums[r])
        i += ACCUMULATORS
    for i in range(i, count):
        sums[0] = splat(0.0)
        for j in range(columns):
            sums[0] = sums[0] + matrix[j * rows + i] * at(x, j)
        store(out + i * width, sums[0])


cdef inline void matvec_of_one_point(
    const double* matrix, Py_ssize_t rows, Py_ssize_t columns, Stream x, double* out,
    Py_ssize_t count,
) noexcept nogil:
    cdef Lanes[ACCUMULATORS] sums
    cdef Py_ssize_t j, r, i = 0
    while i + ACCUMULATORS * WIDTH <= count:
        for r in range(ACCUMULATORS):
            sums[r] = splat(0.0)
        for j in range(columns):
            for r in range(ACCUMULATORS):
                sums[r] = sums[r] + load(matrix + j * rows + i + r * WIDTH) * entry(x, j)
        for r in range(ACCUMULATORS):
            store(out + i + r * WIDTH, sums[r])
        i += ACCUMULATORS * WIDTH
    while i < count:
        sums[0] = splat(0.0)
        for j in range(columns):
            sums[0] = sums[0] + load_up_to(matrix + j * rows + i, count - i) * entry(x, j)
        store(out + i, sums[0])
        i += WIDTH
