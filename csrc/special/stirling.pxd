# What Stirling's formula lacks, at any argument and without a recurrence.

from ..simd.elementary cimport log1p
from ..simd.lanes cimport Lanes, Mask, any_lane, polynomial, where


cdef inline Lanes correction_from_one(Lanes reciprocal) noexcept nogil:
    # A rational minimax fit in 1 / x for x >= 1, with a relative error of 6e-16.
    cdef Lanes square = reciprocal * reciprocal
    return reciprocal * polynomial(
        square, 0.08333333333333333, 1.2751143846351045, 6.438559177076041, 13.469250073945902,
        12.025397186675908, 4.236407234485826, 0.4660197987319773, 0.007614029198694458,
    ) / polynomial(
        square, 1.0, 15.334705948954136, 77.76434318047058, 164.0842436880713,
        149.13306133957576, 54.66884060235976, 6.657017163191672, 0.15876985622309842,
    )


cdef inline Lanes stirling_correction(Lanes x, Lanes log_x) noexcept nogil:
    # lgamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), for x > 0.
    cdef Mask small = x < 1.0
    if not any_lane(small):
        return correction_from_one(1.0 / x)
    return correction_from_one(1.0 / where(small, x + 1.0, x)) + where(
        small, (x + 0.5) * (log1p(x) - log_x) - 1.0, 0.0
    )
