# Maxima with some coordinates held fixed, and those that lie on the parameters' bounds.

from libc.math cimport INFINITY, fmax, fmin, isinf

from ..tape.target cimport Target

import numpy as np

cdef double INWARDS = 3.0  # in a log or a logit: how far from a bound the density's growth is read
cdef double GROWING = 1e-3  # a greater rise of the log density over that distance has no limit


class EndlessSpike(Exception):
    """The density grows as 1 / distance, or faster. The arguments are a row and which end of it."""


def maximize(Target target, start, widths, dict held):
    """The Mode that a start leads to, or None if the density is 0 there.

    The rows in `held` stay at its values. They count in the result's `point` and `escape` only.
    """
    rows = [row for row in range(target.dimension) if row not in held]
    cdef const double[::1] x = start[rows], steps = widths[rows]
    cdef Objective objective = Objective(target, held)
    cdef ModeSet modes = ModeSet(objective, False)
    cdef double log_density
    with nogil:
        log_density = objective.strictly_at(&x[0])
        if log_density > -INFINITY:
            modes.maximize_from(&x[0], log_density, &steps[0], False)
    if not modes.first:
        return None
    mode = to_python(modes.first, objective.d)
    point, escape = start.copy(), None if mode.escape is None else np.zeros(len(start))
    point[rows], point[list(held)] = mode.point, list(held.values())
    if escape is not None:
        escape[rows] = mode.escape
    return mode._replace(point=point, escape=escape)


cdef int hold_at_bounds(
    Objective objective, double* point, double* log_density, double tolerance, double* ends,
    bint* unlimited,
) except -1 nogil:
    # Moves the first coordinate whose bound is no lower onto it, and then any others that the
    # density cannot tell from a bound. Marks them in `ends` by -inf or inf, and counts them.
    cdef int row, upper, moved = 0
    cdef double own, end, there, inside
    for row in range(objective.d):
        own = point[row]
        for upper in range(2 if objective.is_bounded(row) else 0):
            # Beside a single bound, the coordinate is the log of the distance from it.
            if ends[row] or (upper and isinf(objective.high[row] - objective.low[row])):
                continue
            end = point[row] = objective.most[row] if upper else objective.least[row]
            objective.at(point, 1, &there)
            if there < log_density[0] - tolerance or (moved and there > log_density[0] + tolerance):
                point[row] = own
                continue
            point[row] += -INWARDS if upper else INWARDS
            objective.at(point, 1, &inside)
            if there - inside > INWARDS - GROWING:
                raise EndlessSpike(row, bool(upper))
            point[row], ends[row], log_density[0] = end, INFINITY if upper else -INFINITY, there
            unlimited[0] |= there - inside > GROWING
            moved += 1
    return moved


def follow_to_bounds(Target target, mode, widths):
    """A maximum that is not smooth may lie on bounds: holds coordinates there, one by one.

    In the result's `point` such coordinates are -inf or inf. Its `log_density` is inf if that grows
    without limit, and its `sound` and `escape` are those of the other coordinates.
    """
    cdef Objective objective = Objective(target)
    point, ends = mode.point.copy(), np.zeros(objective.d)
    cdef double[::1] x = point, marks = ends
    cdef double log_density, tolerance, highest = mode.log_density
    cdef bint unlimited = False
    while not mode.smooth:
        log_density, tolerance = mode.log_density, fmin(1e-11 + 10 * mode.rounding, 1e-6)
        if not hold_at_bounds(objective, &x[0], &log_density, tolerance, &marks[0], &unlimited):
            break
        held = {row: x[row] for row in range(objective.d) if marks[row]}
        if len(held) < objective.d:
            mode = maximize(target, point, widths, held)
            point[:] = mode.point
        else:
            mode = mode._replace(sound=True, smooth=True)
        highest = fmax(highest, fmax(log_density, mode.log_density))
    return mode._replace(
        point=np.where(ends, ends, point), log_density=INFINITY if unlimited else highest
    )
