# BLAS and LAPACK on square matrices in C order. A module that cimports this file loads
# scipy.linalg, so Python must import it on first use, and not with the package.

from libc.math cimport INFINITY, fabs, isfinite, log
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dgemm, dgemv
from scipy.linalg.cython_lapack cimport dgetrf, dgetrs, dlaev2, dsyevd


cdef inline void copy(double* out, const double* source, Py_ssize_t count) noexcept nogil:
    memcpy(out, source, count * sizeof(double))


cdef inline double dot(int d, const double* a, const double* b) noexcept nogil:
    cdef double total = 0.0
    cdef int i
    for i in range(d):
        total += a[i] * b[i]
    return total


cdef inline void multiply(
    int d, const double* a, const double* b, bint transpose_b, double* out
) noexcept nogil:
    # out = a @ b, or a @ b.T
    cdef double one = 1.0, zero = 0.0
    cdef char plain = b"N", second = b"T" if transpose_b else b"N"
    dgemm(&second, &plain, &d, &d, &d, &one, <double*>b, &d, <double*>a, &d, &zero, out, &d)


cdef inline void apply(
    int d, const double* a, bint transpose, const double* x, double* out
) noexcept nogil:
    # out = a @ x, or a.T @ x
    cdef double one = 1.0, zero = 0.0
    cdef char form = b"N" if transpose else b"T"
    cdef int stride = 1
    dgemv(&form, &d, &d, &one, <double*>a, &d, <double*>x, &stride, &zero, out, &stride)


cdef inline Py_ssize_t eigen_work(int d) noexcept nogil:
    # The number of doubles that `diagonalize` needs.
    return 2 * d * d + 11 * d + 4


cdef inline bint diagonalize(int d, double* a, double* values, double* work) noexcept nogil:
    # Replaces a symmetric matrix by its eigenvectors, in rows. False if LAPACK fails.
    cdef int doubles = 2 * d * d + 6 * d + 1, integers = 5 * d + 3, info = 0
    cdef char job = b"V", triangle = b"U"
    cdef double cosine, sine
    if d == 2:  # the general driver takes longer than the rest of a Newton step
        dlaev2(a, a + 1, a + 3, values, values + 1, &cosine, &sine)
        a[0], a[1], a[2], a[3] = cosine, sine, -sine, cosine
    else:
        dsyevd(
            &job, &triangle, &d, a, &d, values, work, &doubles, <int*>(work + doubles), &integers,
            &info,
        )
    return info == 0


cdef inline double factorize(
    int d, const double* axes, double* lengths, double* lu, int* pivots
) noexcept nogil:
    # The LU factors of `axes`, whose columns are first divided by their `lengths`, because the
    # units of two coordinates may differ by more than doubles span. Returns log |det axes|.
    cdef double log_determinant = 0.0, largest
    cdef int i, k, info
    for i in range(d):
        largest = 0.0
        for k in range(d):
            largest = max(largest, fabs(axes[k * d + i]))
        if not (largest > 0 and isfinite(largest)):
            return -INFINITY
        lengths[i] = 0.0
        for k in range(d):
            lengths[i] += (axes[k * d + i] / largest) ** 2
        lengths[i] = largest * lengths[i] ** 0.5
        for k in range(d):
            lu[k * d + i] = axes[k * d + i] / lengths[i]
    dgetrf(&d, &d, lu, &d, pivots, &info)
    for i in range(d):
        log_determinant += log(fabs(lu[i * d + i])) + log(lengths[i])
    return log_determinant


cdef inline void solve(
    int d, const double* lengths, const double* lu, const int* pivots, double* x
) noexcept nogil:
    # Replaces x by its coefficients in the rows of the matrix that `factorize` was given.
    cdef char plain = b"N"
    cdef int i, columns = 1, info
    for i in range(d):
        x[i] /= lengths[i]
    dgetrs(&plain, &d, &columns, <double*>lu, &d, <int*>pivots, x, &d, &info)
