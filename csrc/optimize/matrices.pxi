# BLAS and LAPACK on square matrices in C order.
#
# They are reached through the inner loops of NumPy's generalized ufuncs, which need no GIL. SciPy's
# Cython bindings would import all of scipy.linalg, which takes longer than a hundred small fits.

cimport numpy as cnp
from libc.math cimport INFINITY, atan2, cos, fabs, isfinite, isnan, log, sin, sqrt
from libc.string cimport memcpy

from ..simd.loops cimport Routine, routine_of

import numpy as np
from numpy.linalg import _umath_linalg as lapack

cdef Routine MATMUL = routine_of(np.matmul, "dd->d"), SOLVE = routine_of(lapack.solve1, "dd->d")
cdef Routine EIGH = routine_of(lapack.eigh_lo, "d->dd")
cdef Routine SLOGDET = routine_of(lapack.slogdet, "d->dd")


cdef void call(
    Routine routine, int d, int columns, const double* a, const double* b, double* c,
    const int* strides,
) noexcept nogil:
    # Every core axis has the length d, but the last of a product has `columns`. `strides` are those
    # of up to six core axes of the three operands, in doubles.
    cdef char* operands[3]
    cdef cnp.npy_intp[4] lengths = [1, d, d, columns]
    cdef cnp.npy_intp[9] steps
    cdef int i
    operands[0], operands[1], operands[2] = <char*>a, <char*>b, <char*>c
    for i in range(9):
        steps[i] = strides[i - 3] * sizeof(double) if i >= 3 else 0
    routine.loop(operands, lengths, steps, routine.data)


cdef inline void copy(double* out, const double* source, Py_ssize_t count) noexcept nogil:
    memcpy(out, source, count * sizeof(double))


cdef inline double dot(int d, const double* a, const double* b) noexcept nogil:
    cdef double total = 0.0
    cdef int i
    for i in range(d):
        total += a[i] * b[i]
    return total


cdef void multiply(
    int d, const double* a, const double* b, bint transpose_b, double* out
) noexcept nogil:
    # out = a @ b, or a @ b.T
    cdef int[6] strides = [d, 1, 1 if transpose_b else d, d if transpose_b else 1, d, 1]
    call(MATMUL, d, d, a, b, out, strides)


cdef void apply(
    int d, const double* a, bint transpose, const double* x, double* out
) noexcept nogil:
    # out = a @ x, or a.T @ x
    cdef int[6] strides = [1 if transpose else d, d if transpose else 1, 1, 1, 1, 1]
    call(MATMUL, d, 1, a, x, out, strides)


cdef bint diagonalize(int d, double* a, double* values) noexcept nogil:
    # Replaces a symmetric matrix by its eigenvectors, in rows. False if LAPACK fails.
    cdef int[6] strides = [d, 1, 1, 1, d, 0]
    cdef double angle, cosine, sine
    if d == 2:  # one rotation; the general driver takes longer than the rest of a Newton step
        angle = atan2(2 * a[1], a[0] - a[3]) / 2
        cosine, sine = cos(angle), sin(angle)
        values[0] = cosine * (cosine * a[0] + 2 * sine * a[1]) + sine * sine * a[3]
        values[1] = cosine * (cosine * a[3] - 2 * sine * a[1]) + sine * sine * a[0]
        a[0], a[1], a[2], a[3] = cosine, sine, -sine, cosine
    else:
        call(EIGH, d, d, a, values, a, strides)
    return not isnan(values[0])


cdef double equilibrate(int d, const double* axes, double* lengths, double* scaled) noexcept nogil:
    # Divides the columns of `axes` by their `lengths`, because the units of two coordinates may
    # differ by more than doubles span. Returns log |det axes|.
    cdef int[6] strides = [d, 1, 0, 0, 0, 0]
    cdef double sign, log_determinant, largest
    cdef int i, k
    for i in range(d):
        largest = 0.0
        for k in range(d):
            largest = max(largest, fabs(axes[k * d + i]))
        if not (largest > 0 and isfinite(largest)):
            return -INFINITY
        lengths[i] = 0.0
        for k in range(d):
            lengths[i] += (axes[k * d + i] / largest) ** 2
        lengths[i] = largest * sqrt(lengths[i])
        for k in range(d):
            scaled[k * d + i] = axes[k * d + i] / lengths[i]
    call(SLOGDET, d, d, scaled, &sign, &log_determinant, strides)
    for i in range(d):
        log_determinant += log(lengths[i])
    return log_determinant


cdef void solve_in_rows(int d, const double* a, double* x) noexcept nogil:
    # Replaces x by its coefficients in the rows of `a`.
    cdef int[6] strides = [1, d, 1, 1, 0, 0]
    call(SOLVE, d, d, a, x, x, strides)
