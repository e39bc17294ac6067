# A local maximum: the search's own record, and the Mode that Python gets.

cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, fabs, log, nextafter, sqrt

from .arena cimport Arena, take

from collections import namedtuple

Mode = namedtuple("Mode", [
    "point",  # in the unconstrained space
    "log_density",
    "scale",  # covariance = scale @ scale.T; the columns are conjugate axes, one sd long
    "sds",  # along each coordinate; they stay in range where the covariance overflows
    "log_mass",  # Laplace's approximation to the log of the integral around it
    "rounding",  # the typical absolute rounding error of the log density within one sd
    "smooth",  # whether its kind is SMOOTH
    "sound",  # whether the density falls on every side, and doubles can resolve that
    "converged",  # false if its kind is UNFINISHED
    "escape",  # a direction in which the density never falls, or None
], module=__name__)


cdef enum Kind:
    SMOOTH  # the Hessian is negative definite
    ROUGH  # a kink, a wall or a flat top: the axes are as long as the log density takes to fall 1/2
    ENDLESS  # the density never falls along `escape`
    UNFINISHED  # the search was still rising when it gave up


cdef struct Maximum:
    Kind kind
    double log_density, rounding
    double* point
    double* axes  # conjugate directions in rows, each one sd long
    double* escape
    # `describe` sets these.
    double log_mass
    bint sound
    double* sds
    double* scaled_axes  # in units of the sds
    # Whether the search has scanned rays from it, and whole lines through it.
    bint explored, scanned
    Maximum* next


cdef Maximum* new_maximum(Arena* arena, int d) except NULL nogil:
    cdef Maximum* mode = <Maximum*>take(arena, sizeof(Maximum) // sizeof(double) + 1)
    mode.point = take(arena, 3 * d + 2 * d * d)
    mode.escape, mode.sds = mode.point + d, mode.point + 2 * d
    mode.axes, mode.scaled_axes = mode.point + 3 * d, mode.point + 3 * d + d * d
    return mode


cdef void describe(Maximum* mode, int d) noexcept nogil:
    cdef double log_volume = equilibrate(d, mode.axes, mode.sds, mode.scaled_axes)
    cdef double size
    cdef int i
    mode.log_mass = mode.log_density + log_volume + 0.5 * d * log(2 * M_PI)
    # Rounding of more than a few hundredths makes local maxima of its own.
    mode.sound = mode.kind in (SMOOTH, ROUGH) and mode.rounding < 0.03 and log_volume > -INFINITY
    for i in range(d if mode.kind == ROUGH else 0):
        size = fabs(mode.point[i])
        mode.sound &= mode.sds[i] >= nextafter(size, INFINITY) - size


cdef bint is_within(
    const double* point, const Maximum* mode, double sds, int d, double* work
) noexcept nogil:
    # Whether the point is within so many sds of a sound mode, along each of its axes.
    cdef int i
    for i in range(d):
        work[i] = (point[i] - mode.point[i]) / mode.sds[i]
        if not fabs(work[i]) <= sds * sqrt(d):
            return False
    solve_in_rows(d, mode.scaled_axes, work)
    for i in range(d):
        if not fabs(work[i]) < sds:
            return False
    return True


cdef bint repeats(const Maximum* mode, const Maximum* other, int d, double* work) noexcept nogil:
    # Whether it is the same maximum as the other, reached from another start.
    if not other.sound or not (mode.sound or mode.log_density <= other.log_density):
        return False
    if mode.kind == other.kind == SMOOTH:  # a spike may stand near the top of a wide mode
        return is_within(mode.point, other, 0.1, d, work) and is_within(
            other.point, mode, 1, d, work
        )
    return is_within(mode.point, other, 1, d, work)


cdef cnp.ndarray vector_of(const double* values, cnp.npy_intp d):
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(1, &d, cnp.NPY_DOUBLE, 0)
    copy(<double*>result.data, values, d)
    return result


cdef to_python(const Maximum* mode, int d):
    cdef cnp.npy_intp[2] shape = [d, d]
    cdef cnp.ndarray scale = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef int i, k
    for i in range(d):
        for k in range(d):
            (<double*>scale.data)[i * d + k] = mode.axes[k * d + i]
    return Mode(
        vector_of(mode.point, d), mode.log_density, scale, vector_of(mode.sds, d), mode.log_mass,
        mode.rounding, mode.kind == SMOOTH, mode.sound, mode.kind != UNFINISHED,
        vector_of(mode.escape, d) if mode.kind == ENDLESS else None,
    )
