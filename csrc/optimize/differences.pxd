# Central differences of a function of d variables, in units of the steps along d axes.
#
# A stencil's points go 1 to `reach` steps each way along each axis and each sum of two axes.
# `rises` are the function's values there, less that at the centre.

from libc.math cimport fabs, hypot, isfinite, sqrt

from .eigen cimport Matrix, Vector
from ..tape.target cimport MAX_DIMENSION


cdef enum:
    REACH = 4  # of the fine stencil, whose order is 8; that of the coarse one is 1
    MAX_POINTS = REACH * MAX_DIMENSION * (MAX_DIMENSION + 1)
    NOISE_POINTS = 16


cdef inline int lay_stencil(
    int d, Vector centre, Matrix axes, int reach, double* points
) noexcept nogil:
    # Writes a row for each variable, and returns the number of points.
    cdef int i, j, k, r, at = 0
    cdef double step
    for i in range(d):
        for j in range(d):
            for k in range(j + 1):
                step = axes[j][i] + (axes[k][i] if k < j else 0.0)
                for r in range(1, reach + 1):
                    points[at], points[at + 1] = centre[i] + r * step, centre[i] - r * step
                    at += 2
    return at // d


cdef inline double difference(
    const double* rises, int j, int k, int reach, const double* weights, double sign
) noexcept nogil:
    # Even (sign 1) or odd (sign -1), along axis j, or along axes j and k < j.
    cdef const double* pairs = rises + reach * (j * (j + 1) + 2 * k)
    cdef double total = 0.0
    cdef int r
    for r in range(reach):
        total += weights[r] * (pairs[2 * r] + sign * pairs[2 * r + 1])
    return total


cdef inline void read_stencil(
    int d, const double* rises, int reach, const double* odd, const double* even,
    Vector slope, Matrix bend,
) noexcept nogil:
    # `bend` is minus the Hessian.
    cdef int j, k
    for j in range(d):
        slope[j] = difference(rises, j, j, reach, odd, -1.0)
        bend[j][j] = -difference(rises, j, j, reach, even, 1.0)
        for k in range(j):
            bend[j][k] = bend[k][j] = -0.5 * (
                difference(rises, j, k, reach, even, 1.0) + bend[j][j] + bend[k][k]
            )


cdef inline void read_coarse(int d, const double* rises, Vector slope, Matrix bend) noexcept nogil:
    cdef double odd = 0.5, even = 1.0
    read_stencil(d, rises, 1, &odd, &even, slope, bend)


cdef inline void read_fine(int d, const double* rises, Vector slope, Matrix bend) noexcept nogil:
    cdef double[REACH] odd = [4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280]
    cdef double[REACH] even = [8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560]
    read_stencil(d, rises, REACH, odd, even, slope, bend)


cdef inline double truncation_in(int d, const double* rises) noexcept nogil:
    # What the fine stencil's differences add to those of order 6, all together.
    cdef double[REACH] odd = [14.0 / 280, -14.0 / 280, 6.0 / 280, -1.0 / 280]
    cdef double[REACH] even = [56.0 / 560, -28.0 / 560, 8.0 / 560, -1.0 / 560]
    cdef double total = 0.0
    cdef int j, k
    for j in range(d):
        for k in range(j + 1):
            total += fabs(difference(rises, j, k, REACH, even, 1.0))
            total += fabs(difference(rises, j, k, REACH, odd, -1.0))
    return total


cdef inline double noise_in(double* values) noexcept nogil:
    # The typical error of NOISE_POINTS evenly spaced values, from their eighth differences, which
    # replace them.
    cdef double total = 0.0
    cdef int k, _
    for _ in range(8):
        for k in range(NOISE_POINTS - 1):
            values[k] = values[k + 1] - values[k]
    for k in range(NOISE_POINTS - 8):
        total = hypot(total, values[k])
    total /= sqrt(12870.0 * (NOISE_POINTS - 8))  # 16 choose 8: the gain in variance
    return total if isfinite(total) else 0.0
