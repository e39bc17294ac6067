# The digamma function psi, in the two forms that the slopes of log densities take without
# cancellation.

from ..simd.elementary cimport log1p, log_ratio
from ..simd.lanes cimport Lanes, Mask, any_lane, polynomial, splat, where
from ..special.stirling cimport STIRLING_FROM, stirling_coefficient


cdef inline Lanes log_minus_digamma(Lanes x) noexcept nogil:
    # log x - psi(x) for x > 0, from the derivative of Stirling's series. The recurrence
    # psi(x + 1) = psi(x) + 1 / x first moves a small x up; its terms are summed as one fraction.
    cdef Mask small = x < STIRLING_FROM
    cdef Lanes shifted = where(small, x + STIRLING_FROM, x), above = splat(1.0), below = x
    cdef Lanes reciprocal = 1.0 / shifted
    cdef Lanes result = reciprocal * (0.5 + reciprocal * polynomial(
        reciprocal * reciprocal, stirling_coefficient(0), 3 * stirling_coefficient(1),
        5 * stirling_coefficient(2), 7 * stirling_coefficient(3), 9 * stirling_coefficient(4),
        11 * stirling_coefficient(5),
    ))
    cdef int step
    if not any_lane(small):
        return result
    for step in range(1, <int>STIRLING_FROM):
        above = above * (x + <double>step) + below
        below = below * (x + <double>step)
    return where(small, result + (above / below - log_ratio(shifted, x)), result)


cdef inline Lanes digamma_rise(Lanes x, Lanes n) noexcept nogil:
    # psi(x + n) - psi(x)
    return log1p(n / x) + (log_minus_digamma(x) - log_minus_digamma(x + n))
