# Products and triangular factors of matrices in C order.
#
# SciPy's BLAS would do, but loading it takes longer than most fits, and its threads would compete
# with those of the chains.

from libc.math cimport INFINITY, sqrt

from ..optimize.arena cimport Arena, take
from ..simd.lanes cimport WIDTH, Lanes, first_lanes, lane_sum, load, load_up_to, splat, store_up_to


cdef struct Matrix:
    double* values
    Py_ssize_t rows, columns


cdef inline Matrix* new_matrix(Arena* arena, Py_ssize_t rows, Py_ssize_t columns) except NULL nogil:
    # Of zeros. The struct takes the first four words of its block.
    cdef double* block = take(arena, 4 + rows * columns)
    (<Matrix*>block)[0] = Matrix(block + 4, rows, columns)
    return <Matrix*>block


cdef inline double* row(const Matrix* a, Py_ssize_t i) noexcept nogil:
    return a.values + i * a.columns


cdef inline Py_ssize_t vectors(Py_ssize_t n) noexcept nogil:
    return (n + WIDTH - 1) // WIDTH


cdef inline double dot(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef Lanes even = splat(0.0), odd = splat(0.0)
    cdef Py_ssize_t k = 0
    while k + 2 * WIDTH <= n:
        even += load(x + k) * load(y + k)
        odd += load(x + k + WIDTH) * load(y + k + WIDTH)
        k += 2 * WIDTH
    while k < n:
        even += first_lanes(load_up_to(x + k, n - k) * load_up_to(y + k, n - k), n - k)
        k += WIDTH
    return lane_sum(even + odd)


cdef struct Moments:
    double mean, variance


cdef inline Moments mean_and_variance(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Lanes offset, sums = splat(0.0), squares = splat(0.0)
    cdef Py_ssize_t v
    for v in range(vectors(n)):
        offset = first_lanes(load_up_to(x + v * WIDTH, n - v * WIDTH) - x[0], n - v * WIDTH)
        sums, squares = sums + offset, squares + offset * offset
    cdef double shift = lane_sum(sums) / n
    return Moments(x[0] + shift, lane_sum(squares) / n - shift * shift)


cdef inline void rescale(double* x, double factor, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        x[k] *= factor


cdef inline void add_multiple(
    double* x, double factor, const double* y, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        x[k] += factor * y[k]


cdef enum Form:
    PLAIN
    TRANSPOSED
    LOWER  # square, with zeros above the diagonal


cdef inline void multiply(
    Matrix a, Form form, const double* x, Py_ssize_t n, double* out
) noexcept nogil:
    # out = a @ x, where `x` and `out` have n columns. Four rows at a time hide the latency.
    cdef Py_ssize_t rows = a.rows, length = a.columns, across = a.columns, along = 1
    cdef Py_ssize_t i, j, k, v, group
    cdef Py_ssize_t[4] own
    cdef Lanes[4] sums
    cdef Lanes entries
    if form == TRANSPOSED:
        rows, length, across, along = a.columns, a.rows, 1, a.columns
    for group in range((rows + 3) // 4):
        for i in range(4):
            own[i] = min(4 * group + i, rows - 1)
        if form == LOWER:
            length = own[3] + 1
        for v in range(vectors(n)):
            k = v * WIDTH
            sums[0] = sums[1] = sums[2] = sums[3] = splat(0.0)
            for j in range(length):
                entries = load_up_to(x + j * n + k, n - k)
                for i in range(4):
                    sums[i] = sums[i] + a.values[own[i] * across + j * along] * entries
            for i in range(4):
                store_up_to(out + own[i] * n + k, n - k, sums[i])


cdef inline Matrix* product(
    Arena* arena, const Matrix* a, Form form, const Matrix* b
) except NULL nogil:
    cdef Matrix* out = new_matrix(arena, a.columns if form == TRANSPOSED else a.rows, b.columns)
    multiply(a[0], form, b.values, b.columns, out.values)
    return out


cdef inline Matrix* transposed(Arena* arena, const Matrix* a) except NULL nogil:
    cdef Matrix* out = new_matrix(arena, a.columns, a.rows)
    cdef Py_ssize_t i, j
    for i in range(a.rows):
        for j in range(a.columns):
            row(out, j)[i] = row(a, i)[j]
    return out


cdef inline void add_gram(Matrix a, double* out) noexcept nogil:
    # out += a @ a.T, for a symmetric `out`
    cdef Py_ssize_t i, j
    for i in range(a.rows):
        for j in range(i + 1):
            out[i * a.rows + j] += dot(row(&a, i), row(&a, j), a.columns)
            out[j * a.rows + i] = out[i * a.rows + j]


cdef inline Matrix* gram(Arena* arena, const Matrix* a) except NULL nogil:
    cdef Matrix* out = new_matrix(arena, a.rows, a.rows)
    add_gram(a[0], out.values)
    return out


cdef inline bint cholesky(Matrix* a) noexcept nogil:
    # Replaces a symmetric matrix by its lower factor. False if it is not positive definite.
    cdef Py_ssize_t i, j
    cdef double* own
    for i in range(a.rows):
        own = row(a, i)
        for j in range(i):
            own[j] = (own[j] - dot(own, row(a, j), j)) / row(a, j)[j]
            row(a, j)[i] = 0.0
        own[i] = sqrt(own[i] - dot(own, own, i))
        if not 0.0 < own[i] < INFINITY:
            return False
    return True


cdef inline void invert_lower(Matrix a, double* out) noexcept nogil:
    cdef Py_ssize_t i, j, n = a.rows
    for i in range(n):
        for j in range(n):
            out[i * n + j] = i == j
        for j in range(i):
            add_multiple(out + i * n, -row(&a, i)[j], out + j * n, j + 1)
        rescale(out + i * n, 1.0 / row(&a, i)[i], i + 1)
