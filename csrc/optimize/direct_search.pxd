# The search without derivatives, for a maximum that has no usable Hessian.

from libc.math cimport INFINITY, fabs, fmax, fmin, ldexp, sqrt

from .arena cimport Arena, release, take
from .matrices cimport apply, copy, factorize
from .mode cimport ENDLESS, ROUGH, UNFINISHED, Mode
from .objective cimport Lines, Objective
from .quasi_random cimport logit, uniform


cdef enum:
    POLL_LENGTH = 42  # the steps along each direction: 4**-20 to 1, both ways
    BLOCK = 64


cdef inline double distance_to_fall(
    Objective objective, const Mode* mode, const double* direction, double sign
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


cdef inline int scale_to_fall(Objective objective, Mode* mode, double* direction) except -1 nogil:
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


cdef inline int measure_axes(Objective objective, Mode* mode, double* work) except -1 nogil:
    # Gives the axes the lengths that ROUGH describes. False if the density is endless.
    cdef int i, k, longest = 0, d = objective.d
    cdef double* upright = work
    cdef double* oblique = work + d * d
    cdef double elongation = 0.0
    # In length over width. Rounding makes an endless ridge look about 1e15 long.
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
    cdef double log_volume = factorize(d, upright, mode.sds, mode.lu, mode.pivots)
    if log_volume + 1 > factorize(d, oblique, mode.sds, mode.lu, mode.pivots):
        oblique = upright
    copy(mode.axes, oblique, d * d)
    return True


cdef inline int pattern_search(
    Objective objective, Mode* mode, const double* generators, double* work
) except -1 nogil:
    # Polls the coordinates, the axes, quasi-random blends of them and the way come so far, which
    # lets it follow the kinks and walls that stop Newton's method. False if it does not converge.
    cdef int i, k, poll, best, misses = 0, d = objective.d, count = 4 * d - 1
    cdef double* directions = work
    cdef double* origin = directions + count * d
    cdef double* blend = origin + d
    cdef double* values = blend + d
    cdef double[POLL_LENGTH] steps
    cdef double gain
    for k in range(POLL_LENGTH):
        steps[k] = ldexp(-1.0 if k % 2 else 1.0, -2 * (k // 2))
    for i in range(d):
        for k in range(d):
            directions[i * d + k] = 0.0
        for k in range(d):
            directions[i * d + i] += fabs(mode.axes[k * d + i])
    copy(directions + d * d, mode.axes, d * d)
    copy(origin, mode.point, d)
    for poll in range(min(300, 4 + 20_000 // d)):
        for k in range(2 * d, count - 1):
            for i in range(d):
                blend[i] = 0.6 * logit(uniform(generators[i], poll * count + k))
            apply(d, mode.axes, True, blend, directions + k * d)
        for i in range(d):
            directions[(count - 1) * d + i] = mode.point[i] - origin[i]
        objective.along(
            Lines(mode.point, directions, count, &steps[0], POLL_LENGTH, NULL), values, NULL
        )
        best = 0
        for k in range(count * POLL_LENGTH):
            if values[k] > values[best]:
                best = k
        gain = values[best] - mode.log_density
        misses = 0 if gain > 1e-12 * (1 + fabs(mode.log_density)) else misses + 1
        if gain > 0:
            mode.log_density = values[best]
            for i in range(d):
                mode.point[i] += steps[best % POLL_LENGTH] * directions[best // POLL_LENGTH * d + i]
        if misses == (8 if d > 1 else 3):
            return True
    return False


cdef inline int finish_directly(
    Objective objective, Mode* mode, const double* generators, bint exhausted
) except -1 nogil:
    # Takes a mode from where Newton's method stopped, and sets its `top`.
    cdef int d = objective.d
    cdef Arena arena = NULL
    cdef double* work = take(&arena, 4 * d * (d + POLL_LENGTH + 1))
    try:
        if not measure_axes(objective, mode, work):
            mode.top = ENDLESS
        elif exhausted or not pattern_search(objective, mode, generators, work):
            mode.top = UNFINISHED
        else:
            mode.top = ROUGH if measure_axes(objective, mode, work) else ENDLESS
    finally:
        release(arena)
    return 0
