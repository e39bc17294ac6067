# Eigenvalues of the small symmetric matrices of a mode search, where a call to LAPACK through
# NumPy would take longer than all the rest of a step.

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, sqrt

from ..tape.target cimport MAX_DIMENSION

ctypedef double[MAX_DIMENSION] Vector
ctypedef double[MAX_DIMENSION][MAX_DIMENSION] Matrix


cdef inline void diagonalize(int d, Matrix a, Matrix vectors) noexcept nogil:
    # Jacobi's method. The eigenvalues end on the diagonal of `a`, their vectors in rows.
    cdef int i, j, k, _
    cdef double t, c, s
    cdef bint rotated
    for i in range(d):
        for j in range(d):
            vectors[i][j] = i == j
    for _ in range(30):
        rotated = False
        for i in range(d):
            for j in range(i):
                if not fabs(a[i][j]) > DBL_EPSILON * (fabs(a[i][i]) + fabs(a[j][j])):
                    continue
                rotated = True
                t = (a[j][j] - a[i][i]) / (2 * a[i][j])
                t = copysign(1.0, t) / (fabs(t) + sqrt(t * t + 1))
                c = 1 / sqrt(t * t + 1)
                s = t * c
                for k in range(d):
                    a[k][i], a[k][j] = c * a[k][i] - s * a[k][j], s * a[k][i] + c * a[k][j]
                for k in range(d):
                    a[i][k], a[j][k] = c * a[i][k] - s * a[j][k], s * a[i][k] + c * a[j][k]
                    vectors[i][k], vectors[j][k] = (
                        c * vectors[i][k] - s * vectors[j][k], s * vectors[i][k] + c * vectors[j][k]
                    )
        if not rotated:
            return
