# The rounding error of a log density, from high differences of values that lie close together.
#
# A formula can lose all its digits far from the mass, as a difference of log gammas does.

from libc.math cimport fabs, fmax, hypot, pow, sqrt

from .arena cimport Arena, release, take
from ..tape.target cimport Target

import numpy as np

cdef enum:
    POINTS = 7
    TAIL_PROBES = 40

cdef double SPACING = 1.37e-5  # of the offset; too fine for shape to show in fourth differences
cdef double NEAREST_PROBE = 6.0, FARTHEST_PROBE = 100.0  # of a formula's tail, in sds
cdef double HARMLESS_DEPTH = 45.0  # this far below the peak, rounding no longer matters
cdef double NOISY = 1e-5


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


cdef double first_noisy_step(
    Objective objective, const double* origin, const double* direction, double least,
    double allowed, double* offsets,
) except -1 nogil:
    # The least multiple of a direction at which the rounding exceeds `allowed` before the log
    # density has fallen to `least`, or 0. `offsets` has room for TAIL_PROBES rows.
    cdef double[TAIL_PROBES] steps, values
    cdef int i, k, count = 0
    for k in range(TAIL_PROBES):
        steps[k] = NEAREST_PROBE * pow(FARTHEST_PROBE / NEAREST_PROBE, k / (TAIL_PROBES - 1.0))
    objective.along(Lines(origin, direction, 1, &steps[0], TAIL_PROBES, NULL), values, NULL)
    while count < TAIL_PROBES and values[count] > least:
        for i in range(objective.d):
            offsets[count * objective.d + i] = steps[count] * direction[i]
        count += 1
    rounding_along(objective, origin, offsets, count, values)
    for k in range(count):
        if values[k] > allowed:
            return steps[k]
    return 0.0


def noisy_ends(Target target, mode):
    """Where a formula begins to lose its digits, along each coordinate u outwards from a mode.

    Each end is (axis, sign, the value of sign * u, a gap between points that are still precise).
    """
    cdef Objective objective = Objective(target)
    cdef const double[::1] origin = mode.point, sds = mode.sds
    cdef double[:, ::1] rows = np.zeros((TAIL_PROBES + 1, objective.d))
    cdef double least = mode.log_density - HARMLESS_DEPTH, allowed = max(NOISY, 100 * mode.rounding)
    cdef double sign, distance
    cdef int axis
    ends = []
    for axis in range(objective.d):
        for sign in (-1.0, 1.0):
            with nogil:
                rows[0, axis] = sign * sds[axis]
                distance = sds[axis] * first_noisy_step(
                    objective, &origin[0], &rows[0, 0], least, allowed, &rows[1, 0]
                )
                rows[0, axis] = 0.0
            if distance:
                ends.append((axis, sign, sign * origin[axis] + distance, distance / 12))
    return ends
