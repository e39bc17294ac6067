# Lane code for a tape's small dense matrices, which are stored by rows.
#
# As in structure.pxd, entries are `width` doubles apart, and each is a vector of points unless the
# width is 1. Every inner loop adds a multiple of one row to another, so no sum waits on itself.

from libc.math cimport sqrt

from ..simd.lanes cimport WIDTH, Lanes, load, root, splat, store
from .arithmetic cimport Stream, at
from .structure cimport copy, entry, fill


cdef inline Stream from_entry(Stream x, Py_ssize_t i) noexcept nogil:
    return Stream(x.first + i * x.step, x.step, x.repeats)


cdef inline Stream reading(const double* x, Py_ssize_t width) noexcept nogil:
    return Stream(x, width, False)


cdef inline Lanes number_at(Stream x, Py_ssize_t i, Py_ssize_t width) noexcept nogil:
    return splat(entry(x, i)) if width == 1 else at(x, i)


cdef inline void add_multiple(
    double* row, Lanes factor, Stream x, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t j = 0
    if width > 1:
        for j in range(count):
            store(row + j * width, load(row + j * width) + factor * at(x, j))
        return
    while x.step and j + WIDTH <= count:
        store(row + j, load(row + j) + factor * load(x.first + j))
        j += WIDTH
    for j in range(j, count):
        row[j] += factor[0] * entry(x, j)


cdef inline void scale(
    double* row, Lanes factor, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        if width == 1:
            row[j] *= factor[0]
        else:
            store(row + j * width, load(row + j * width) * factor)


cdef inline void cholesky(Stream a, double* out, Py_ssize_t width, Py_ssize_t n) noexcept nogil:
    # The upper triangular U with U'U = a, from the upper triangle of a. A pivot that is not
    # positive gives NaN.
    cdef Stream u = reading(out, width)
    cdef Py_ssize_t i, k
    cdef double* row
    for i in range(n):
        row = out + (i * n + i) * width
        fill(row - i * width, width, i, 0.0)
        copy(from_entry(a, i * n + i), row, width, n - i)
        for k in range(i):
            add_multiple(
                row, -number_at(u, k * n + i, width), from_entry(u, k * n + i), width, n - i
            )
        scale(row, 1.0 / (splat(sqrt(row[0])) if width == 1 else root(load(row))), width, n - i)


cdef inline void solve(
    Stream u, Stream b, double* out, Py_ssize_t width, Py_ssize_t n, Py_ssize_t m, bint backwards
) noexcept nogil:
    # The n by m matrix X with U'X = b, or with U X = b if `backwards`, for an upper triangular U.
    cdef Stream x = reading(out, width)
    cdef Py_ssize_t step, i, k
    cdef Lanes factor
    copy(b, out, width, n * m)
    for step in range(n):
        i = n - 1 - step if backwards else step
        for k in range(i + 1 if backwards else 0, n if backwards else i):
            factor = -number_at(u, i * n + k if backwards else k * n + i, width)
            add_multiple(out + i * m * width, factor, from_entry(x, k * m), width, m)
        scale(out + i * m * width, 1.0 / number_at(u, i * n + i, width), width, m)


cdef inline void upper_product(
    Stream a, Stream b, double* out, Py_ssize_t width, Py_ssize_t n, Py_ssize_t m
) noexcept nogil:
    # The upper triangle of the product of an n by m matrix and an m by n one.
    cdef Py_ssize_t i, k
    fill(out, width, n * n, 0.0)
    for i in range(n):
        for k in range(m):
            add_multiple(
                out + (i * n + i) * width, number_at(a, i * m + k, width),
                from_entry(b, k * n + i), width, n - i,
            )
