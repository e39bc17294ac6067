# The error of Stirling's formula, lgamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2).
#
# There are two fits: a short polynomial for x >= 10, which needs no division, and a rational
# function for x >= 1.

from ..simd.elementary cimport log1p
from ..simd.lanes cimport Lanes, Mask, any_lane, polynomial, where


cdef extern from *:
    const double HALF_LOG_2PI "0.9189385332046728"
    const double STIRLING_FROM "10.0"  # from here up, stirling_series is exact to rounding


cdef enum:
    STIRLING_TERMS = 6


cdef inline double stirling_coefficient(int i) noexcept nogil:
    # The coefficient of x**-(2 i + 1). These are 1/12, -1/360, 1/1260..., adjusted to absorb the
    # omitted terms for x >= STIRLING_FROM.
    cdef double[STIRLING_TERMS] coefficients = [
        0.08333333333333333, -0.002777777777758028, 0.0007936507705360397,
        -0.0005952281678273074, 0.0008398119452648516, -0.0017404560390011845,
    ]
    return coefficients[i]


cdef inline Lanes stirling_series(Lanes reciprocal) noexcept nogil:
    # The error at x >= STIRLING_FROM, given 1 / x.
    return reciprocal * polynomial(
        reciprocal * reciprocal, stirling_coefficient(0), stirling_coefficient(1),
        stirling_coefficient(2), stirling_coefficient(3), stirling_coefficient(4),
        stirling_coefficient(5),
    )


cdef inline Lanes stirling_rational(Lanes reciprocal) noexcept nogil:
    # The error at x >= 1, given 1 / x: a minimax fit with a relative error of 6e-16.
    cdef Lanes square = reciprocal * reciprocal
    return reciprocal * polynomial(
        square, 0.08333333333333333, 1.2751143846351045, 6.438559177076041, 13.469250073945902,
        12.025397186675908, 4.236407234485826, 0.4660197987319773, 0.007614029198694458,
    ) / polynomial(
        square, 1.0, 15.334705948954136, 77.76434318047058, 164.0842436880713,
        149.13306133957576, 54.66884060235976, 6.657017163191672, 0.15876985622309842,
    )


cdef inline Lanes stirling_correction(Lanes x, Lanes log_x) noexcept nogil:
    # The error at any x > 0. Below 1, one step of the recurrence moves x up.
    cdef Mask small = x < 1.0
    if not any_lane(small):
        return stirling_rational(1.0 / x)
    return stirling_rational(1.0 / where(small, x + 1.0, x)) + where(
        small, (x + 0.5) * (log1p(x) - log_x) - 1.0, 0.0
    )
