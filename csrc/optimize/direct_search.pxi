# The search without derivatives, for a maximum that has no usable Hessian.

from libc.math cimport INFINITY, fabs, fmax, fmin, ldexp, sqrt

from .arena cimport Arena, release, take
from .quasi_random cimport logit, uniform


cdef enum:
    POLL_LENGTH = 42  # the steps along each direction: 4**-20 to 1, both ways
    BLOCK = 64  # the most distances that are tried at once


cdef double distance_to_fall(
    Objective objective, const Maximum* mode, const double* direction, double sign
) except -1 nogil:
    # The multiple of a direction at which the log density has fallen by 1/2; inf if it never does.
    cdef double[BLOCK] steps, values
    cdef double move, end, edge = INFINITY
    cdef int i, r, length = 58, power = -60
    for i in range(objective.d):
        move = sign * direction[i]
        if move:
            end = objective.most[i] if move > 0 else objective.least[i]
            edge = fmin(edge, (end - mode.point[i]) / move)
    edge *= 1 - 1e-12
    while power < 1024:
        for r in range(length):
            steps[r] = sign * fmin(ldexp(1.0, min(power + r, 1023)), edge)
        objective.along(Lines(mode.point, direction, 1, &steps[0], length, NULL), values, NULL)
        for r in range(length):
            # Doubles may end before a steep singularity has fallen far.
            if values[r] < mode.log_density - (0.02 if fabs(steps[r]) > edge / 4 else 0.5):
                return ldexp(sqrt(0.5), min(power + r, 1023))
        if fabs(steps[length - 1]) >= edge:
            break
        # A little further each time, so that no formula is asked about needlessly wild values.
        power += length
        length = 6 if power < 16 else BLOCK
    return INFINITY


cdef int scale_to_fall(Objective objective, Maximum* mode, double* direction) except -1 nogil:
    # Scales a direction to the longer of its two distances. False, with `escape` set, if endless.
    cdef double sign, distance, longer = 0.0
    cdef int i
    for sign in (1.0, -1.0):
        distance = distance_to_fall(objective, mode, direction, sign)
        if distance == INFINITY:
            for i in range(objective.d):
                mode.escape[i] = sign * direction[i]
            return False
        longer = fmax(longer, distance)
    for i in range(objective.d):
        direction[i] *= longer
    return True


cdef int measure_axes(Objective objective, Maximum* mode, double* work) except -1 nogil:
    # Scales the axes to where the log density has fallen by 1/2. False if it never does.
    cdef int i, k, longest = 0, d = objective.d
    cdef double* upright = work
    cdef double* oblique = work + d * d
    cdef double elongation = 0.0
    # A ridge with a greater length over width counts as level: rounding ends one at about 1e15.
    cdef double flat_ridge = 1e11
    copy(oblique, mode.axes, d * d)
    for i in range(d):
        for k in range(d):
            upright[i * d + k] = 0.0
        for k in range(d):
            upright[i * d + i] = fmax(upright[i * d + i], fabs(oblique[k * d + i]))
    for k in range(2 * d):
        if not scale_to_fall(objective, mode, work + k * d):
            return False
    for k in range(d):
        for i in range(d):
            if fabs(oblique[k * d + i]) > elongation * upright[i * d + i]:
                longest, elongation = k, fabs(oblique[k * d + i]) / upright[i * d + i]
    if elongation > flat_ridge:
        for i in range(d):
            if fabs(oblique[longest * d + i]) > sqrt(flat_ridge) * upright[i * d + i]:
                mode.escape[i] = oblique[longest * d + i]
        return False
    # Newton's axes may have collapsed against a wall, so those that span more are the better.
    cdef double log_volume = equilibrate(d, upright, mode.sds, mode.scaled_axes)
    if log_volume + 1 > equilibrate(d, oblique, mode.sds, mode.scaled_axes):
        oblique = upright
    copy(mode.axes, oblique, d * d)
    return True


cdef int move_along(Objective objective, Maximum* mode, double* direction) except -1 nogil:
    # Takes the best of a wide range of steps, if that is an improvement.
    cdef double[POLL_LENGTH] steps, values
    cdef double best = 0.0
    cdef int k
    for k in range(POLL_LENGTH):
        steps[k] = ldexp(-1.0 if k % 2 else 1.0, -2 * (k // 2))
    objective.along(Lines(mode.point, direction, 1, &steps[0], POLL_LENGTH, NULL), values, NULL)
    for k in range(POLL_LENGTH):
        if values[k] > mode.log_density:
            best, mode.log_density = steps[k], values[k]
    for k in range(objective.d if best else 0):
        mode.point[k] += best * direction[k]
    return 0


cdef int pattern_search(
    Objective objective, Maximum* mode, const double* generators, double* work
) except -1 nogil:
    # Searches in turn along the coordinates, the axes, quasi-random blends of the axes and the
    # total move so far. So it can follow the kinks and walls that stop Newton's method. False
    # if it does not converge.
    cdef int i, k, sweep, misses = 0, d = objective.d, count = 4 * d - 1
    cdef double* direction = work
    cdef double* origin = work + d
    cdef double* blend = work + 2 * d
    cdef double before
    copy(origin, mode.point, d)
    for sweep in range(min(300, 4 + 20_000 // d)):
        before = mode.log_density
        for k in range(count):
            if k < d:
                for i in range(d):
                    direction[i] = 0.0
                for i in range(d):
                    direction[k] += fabs(mode.axes[i * d + k])
            elif k < 2 * d:
                copy(direction, mode.axes + (k - d) * d, d)
            elif k < count - 1:
                for i in range(d):
                    blend[i] = 0.6 * logit(uniform(generators[i], sweep * count + k))
                apply(d, mode.axes, True, blend, direction)
            else:
                for i in range(d):
                    direction[i] = mode.point[i] - origin[i]
            move_along(objective, mode, direction)
        misses = 0 if mode.log_density > before + 1e-12 * (1 + fabs(before)) else misses + 1
        if misses == 3:
            return True
    return False


cdef int finish_directly(
    Objective objective, Maximum* mode, const double* generators, bint exhausted
) except -1 nogil:
    # Takes a mode from where Newton's method stopped, and sets its `kind`.
    cdef int d = objective.d
    cdef Arena arena = NULL
    cdef double* work = take(&arena, 2 * d * (d + 1))
    try:
        if not measure_axes(objective, mode, work):
            mode.kind = ENDLESS
        elif not pattern_search(objective, mode, generators, work) or exhausted:
            mode.kind = UNFINISHED
        else:
            mode.kind = ROUGH if measure_axes(objective, mode, work) else ENDLESS
    finally:
        release(arena)
    return 0
