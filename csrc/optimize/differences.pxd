# Central differences of a function of d variables, in units of the steps along d axes.
#
# A stencil's points go 1 to `reach` steps each way along each axis j, and along each sum of axes
# j and k < j; that line has the number j (j + 1) / 2 + k, with k = j for the axis itself. `changes`
# are the function's values there, less that at the centre.

from libc.math cimport fabs


cdef enum:
    REACH = 4  # of the fine stencil, whose order is 8; that of the coarse one is 1


cdef inline double difference(
    const double* changes, int j, int k, int reach, const double* weights, double sign
) noexcept nogil:
    # Even (sign 1) or odd (sign -1), along axis j, or along axes j and k < j.
    cdef const double* pairs = changes + reach * (j * (j + 1) + 2 * k)
    cdef double total = 0.0
    cdef int r
    for r in range(reach):
        total += weights[r] * (pairs[2 * r] + sign * pairs[2 * r + 1])
    return total


cdef inline void read_stencil(
    int d, const double* changes, int reach, const double* odd, const double* even,
    double* gradient, double* precision,
) noexcept nogil:
    # `precision` is minus the Hessian.
    cdef int j, k
    for j in range(d):
        gradient[j] = difference(changes, j, j, reach, odd, -1.0)
        precision[j * d + j] = -difference(changes, j, j, reach, even, 1.0)
        for k in range(j):
            precision[j * d + k] = precision[k * d + j] = -0.5 * (
                difference(changes, j, k, reach, even, 1.0)
                + precision[j * d + j] + precision[k * d + k]
            )


cdef inline void read_coarse(
    int d, const double* changes, double* gradient, double* precision
) noexcept nogil:
    cdef double odd = 0.5, even = 1.0
    read_stencil(d, changes, 1, &odd, &even, gradient, precision)


cdef inline void read_fine(
    int d, const double* changes, double* gradient, double* precision
) noexcept nogil:
    cdef double[REACH] odd = [4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280]
    cdef double[REACH] even = [8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560]
    read_stencil(d, changes, REACH, odd, even, gradient, precision)


cdef inline double truncation_in(int d, const double* changes) noexcept nogil:
    # The sum of all that the fine stencil's differences add to those of order 6.
    cdef double[REACH] odd = [14.0 / 280, -14.0 / 280, 6.0 / 280, -1.0 / 280]
    cdef double[REACH] even = [56.0 / 560, -28.0 / 560, 8.0 / 560, -1.0 / 560]
    cdef double total = 0.0
    cdef int j, k
    for j in range(d):
        for k in range(j + 1):
            total += fabs(difference(changes, j, k, REACH, even, 1.0))
            total += fabs(difference(changes, j, k, REACH, odd, -1.0))
    return total
