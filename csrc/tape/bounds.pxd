# The bijector between a parameter x within (low, high) and an unconstrained u, on lanes.
# u is x without bounds, the log of the distance from a single bound, and a logit between two.

from libc.math cimport INFINITY

from ..simd.elementary cimport exp, expm1, log, log1p
from ..simd.lanes cimport Lanes, absolute, any_lane, splat, where


cdef struct Constrained:
    Lanes x
    Lanes room  # high - x, with all its digits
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
        # Between wide bounds either side of 0, a small x must be measured from the middle.
        if low < 0.0 < high and any_lane(absolute(u) < 1.0):
            odds = expm1(u)
            near = 0.5 * (low + high) + 0.5 * (high - low) * (odds / (odds + 2.0))
            at.x = where(absolute(u) < 1.0, near, at.x)
    return at


cdef inline Lanes unconstrain(Lanes x, double low, double high) noexcept nogil:
    if high == INFINITY:
        return x if low == -INFINITY else log(x - low)
    return log(high - x) if low == -INFINITY else log(x - low) - log(high - x)


cdef inline Lanes pull_back(
    Lanes u, Lanes adjoint, double low, double high, double jacobian
) noexcept nogil:
    # The derivative by u of f(x) + jacobian * log |dx / du|, where `adjoint` is df / dx.
    cdef Lanes odds, greater
    if low == -INFINITY and high == INFINITY:
        return adjoint
    if high == INFINITY or low == -INFINITY:
        adjoint = where(adjoint == 0.0, 0.0, adjoint * exp(u))
        return jacobian + (adjoint if high == INFINITY else -adjoint)
    odds = exp(-absolute(u))
    greater = 1.0 / (1.0 + odds)
    return greater * (
        adjoint * ((high - low) * odds * greater)
        + jacobian * where(u < 0.0, 1.0 - odds, odds - 1.0)
    )
