# The maps of inference.coordinates.Coordinate, on lanes: between a parameter x within (low, high)
# and an unconstrained u. The room is high - x, with all its digits.

from libc.math cimport INFINITY

from ..simd.elementary cimport exp, expm1, log, log1p
from ..simd.lanes cimport Lanes, absolute, any_lane, splat, where


cdef struct Constrained:
    Lanes x, room
    Lanes log_jacobian  # less the log of the width between two bounds


cdef inline Constrained constrain(Lanes u, double low, double high) noexcept nogil:
    cdef Constrained at
    cdef Lanes odds, near
    at.x, at.room, at.log_jacobian = u, splat(INFINITY), u
    if low == -INFINITY and high == INFINITY:
        at.log_jacobian = splat(0.0)
    elif high == INFINITY:
        at.x = low + exp(u)
    elif low == -INFINITY:
        at.room = exp(u)
        at.x = high - at.room
    else:
        odds = exp(-absolute(u))
        near = (high - low) * (odds / (1.0 + odds))
        at.x = where(u < 0.0, low + near, high - near)
        at.room = where(u < 0.0, (high - low) - near, near)
        at.log_jacobian = -absolute(u) - 2.0 * log1p(odds)
        # Between wide bounds either side of 0, only the middle has the digits.
        if low < 0.0 < high and any_lane(absolute(u) < 1.0):
            odds = expm1(u)
            near = 0.5 * (low + high) + 0.5 * (high - low) * (odds / (odds + 2.0))
            at.x = where(absolute(u) < 1.0, near, at.x)
    return at


cdef inline Lanes unconstrain(Lanes x, double low, double high) noexcept nogil:
    if high == INFINITY:
        return x if low == -INFINITY else log(x - low)
    return log(high - x) if low == -INFINITY else log(x - low) - log(high - x)
