"""The rounding error of a log density, from high differences of values that lie close together.

A formula can lose all its digits far from the mass, as a difference of log gammas does.
"""

from libc.math cimport fabs, fmax, hypot, sqrt

from .arena cimport Arena, release, take
from .objective cimport Lines, Objective
from ..tape.target cimport Target

import numpy as np

cdef enum:
    POINTS = 7

cdef double SPACING = 1.37e-5  # of the offset; too fine for shape to show in fourth differences


cdef double noise_in(double* values, int count, int order) noexcept nogil:
    # The typical error of evenly spaced values, from the differences that replace them.
    cdef double total = 0.0, gain = 1.0  # in variance: 2 * order choose order
    cdef int j, k
    for j in range(1, order + 1):
        gain *= (order + j) / <double>j
        for k in range(count - j):
            values[k] = values[k + 1] - values[k]
    for k in range(count - order):
        total = hypot(total, values[k])
    return total / sqrt(gain * (count - order))


cdef int rounding_along(
    Objective objective, const double* origin, const double* offsets, Py_ssize_t count, double* out
) except -1 nogil:
    # The error at origin + each row of `offsets`, beyond what the size of the value explains.
    cdef double[POINTS] steps
    cdef Arena arena = NULL
    cdef double* values = take(&arena, count * POINTS)
    cdef double size
    cdef Py_ssize_t k, r
    for r in range(POINTS):
        steps[r] = 1 + SPACING * r
    try:
        objective.along(Lines(origin, offsets, count, &steps[0], POINTS, NULL), values, NULL)
        for k in range(count):
            size = 0.0
            for r in range(POINTS):
                size = fmax(size, fabs(values[k * POINTS + r]))
            out[k] = fmax(noise_in(values + k * POINTS, POINTS, 4) - 1e-12 * size, 0.0)
    finally:
        release(arena)
    return 0


def rounding_at(Target target, origin, offsets):
    """The rounding error at `origin` plus each column of `offsets`, of shape (d, n)."""
    cdef const double[::1] start = np.ascontiguousarray(origin, float)
    cdef const double[:, ::1] rows = np.ascontiguousarray(np.transpose(offsets), float)
    cdef Objective objective = Objective(target)
    if not start.shape[0] == rows.shape[1] == target.dimension:
        raise ValueError(f"origin and offsets must have {target.dimension} rows")
    errors = np.empty(rows.shape[0])
    cdef double[::1] out = errors
    if rows.shape[0]:
        with nogil:
            rounding_along(objective, &start[0], &rows[0, 0], rows.shape[0], &out[0])
    return errors
