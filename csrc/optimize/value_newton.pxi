# Newton's derivatives from central differences of values, in units of the steps along d axes.
#
# A stencil's points go 1 to `reach` steps each way along each axis j, and along each sum of axes
# j and k < j; that line has the number j (j + 1) / 2 + k, with k = j for the axis itself. `changes`
# are the function's values there, less that at the centre.

cimport cython
from libc.math cimport fabs, fmax, fmin

from .arena cimport take


cdef enum:
    REACH = 4  # of the fine stencil, whose order is 8; that of the coarse one is 1

cdef double[2 * REACH] STENCIL = [1, -1, 2, -2, 3, -3, 4, -4]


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


cdef void read_stencil(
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


cdef double truncation_in(int d, const double* changes) noexcept nogil:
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


@cython.final
cdef class ValueNewton(Newton):
    """For any objective. A Hessian takes d (d + 1) values, and a fine one REACH times as many."""

    def __init__(self, Objective objective):
        Newton.__init__(self, objective)
        self.changes = take(&self.arena, REACH * self.d * (self.d + 1))

    cdef int evaluate_stencil(self, int reach) except -1 nogil:
        cdef int i, j, k, d = self.d, waiting = 0, done = 0, lines = d * (d + 1) // 2
        for j in range(d):
            for k in range(j + 1):
                for i in range(d):
                    self.work[waiting * d + i] = self.axes[j * d + i] + (
                        self.axes[k * d + i] if k < j else 0.0
                    )
                waiting += 1
                if waiting == 2 * d + 8 or done + waiting == lines:
                    self.objective.along(
                        Lines(self.x, self.work, waiting, &STENCIL[0], 2 * reach, NULL),
                        self.changes + 2 * reach * done,
                        NULL,
                    )
                    done, waiting = done + waiting, 0
        for k in range(2 * reach * lines):
            self.changes[k] -= self.log_density
        return 0

    cdef int differentiate(self) except -1 nogil:
        cdef double odd = 0.5, even = 1.0
        self.evaluate_stencil(1)
        read_stencil(self.d, self.changes, 1, &odd, &even, self.gradient, self.precision)
        return 0

    cdef double differentiate_finely(self) except -1 nogil:
        cdef double[REACH] odd = [4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280]
        cdef double[REACH] even = [8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560]
        self.evaluate_stencil(REACH)
        read_stencil(self.d, self.changes, REACH, odd, even, self.gradient, self.precision)
        return truncation_in(self.d, self.changes)

    cdef Refinement refinement(self) noexcept nogil:
        return Refinement(
            curvature=fmin(fmax(3e-3, 1e7 * self.rounding), 0.1),
            tolerance=1e-8 * self.d,
            noise=2 * self.d * self.d * self.rounding,
            flattest=0.9,
        )
