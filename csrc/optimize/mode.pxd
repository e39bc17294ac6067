# The record of a local maximum.

from libc.math cimport INFINITY, M_PI, fabs, fmax, log, nextafter, sqrt

from .arena cimport Arena, take
from .matrices cimport factorize, solve


cdef enum Top:
    SMOOTH
    ROUGH  # a kink, a wall or a flat top: the axes are as long as the log density takes to fall 1/2
    ENDLESS  # the density never falls along `escape`
    UNFINISHED  # the search was still rising when it gave up


cdef struct Mode:
    Top top
    double log_density, rounding
    double* point
    double* axes  # conjugate directions in rows, each one sd long
    double* escape
    # `describe` sets these.
    double log_mass  # by Laplace's approximation
    bint sound  # whether the density falls on every side, and doubles can resolve that
    double* sds
    double* lu
    int* pivots
    # The search's own.
    bint explored, scanned
    Mode* next


cdef inline Mode* new_mode(Arena* arena, int d) except NULL nogil:
    cdef Mode* mode = <Mode*>take(arena, sizeof(Mode) // sizeof(double) + 1)
    mode.point = take(arena, 4 * d + 2 * d * d)
    mode.escape, mode.sds = mode.point + d, mode.point + 2 * d
    mode.pivots, mode.axes = <int*>(mode.point + 3 * d), mode.point + 4 * d
    mode.lu = mode.axes + d * d
    return mode


cdef inline void describe(Mode* mode, int d) noexcept nogil:
    cdef double log_volume = factorize(d, mode.axes, mode.sds, mode.lu, mode.pivots)
    cdef double size
    cdef int i
    mode.log_mass = mode.log_density + log_volume + 0.5 * d * log(2 * M_PI)
    # Rounding of more than a few hundredths makes local maxima of its own.
    mode.sound = mode.top in (SMOOTH, ROUGH) and mode.rounding < 0.03 and log_volume > -INFINITY
    for i in range(d if mode.top == ROUGH else 0):
        size = fabs(mode.point[i])
        mode.sound &= mode.sds[i] >= nextafter(size, INFINITY) - size


cdef inline bint is_within(
    const double* point, const Mode* mode, double sds, int d, double* work
) noexcept nogil:
    # Whether the point is within so many sds of a sound mode, along each of its axes.
    cdef double distance = 0.0
    cdef int i
    for i in range(d):
        work[i] = point[i] - mode.point[i]
        if not fabs(work[i]) <= sds * sqrt(d) * mode.sds[i]:
            return False
    solve(d, mode.sds, mode.lu, mode.pivots, work)
    for i in range(d):
        distance = fmax(distance, fabs(work[i]))
    return distance < sds


cdef inline bint repeats(const Mode* mode, const Mode* other, int d, double* work) noexcept nogil:
    if not other.sound or not (mode.sound or mode.log_density <= other.log_density):
        return False
    if mode.top == other.top == SMOOTH:  # a spike may stand near the top of a wide mode
        return is_within(mode.point, other, 0.1, d, work) and is_within(
            other.point, mode, 1, d, work
        )
    return is_within(mode.point, other, 1, d, work)
