# Compensated sums, by Knuth's two-sum. The result is as accurate as if it had been accumulated in
# twice the precision and then rounded, on every platform, which `long double` does not give.
#
#     cdef Sum total = Sum(0.0, 0.0)
#     add_to(&total, x)
#     return sum_of(total)

from libc.math cimport INFINITY, isfinite

from .lanes cimport WIDTH, Lanes, absolute, splat, where


cdef struct Sum:
    double high  # the plain running sum
    double low  # the sum of its rounding errors


cdef inline void add_to(Sum* total, double x) noexcept nogil:
    cdef double high = total.high + x
    cdef double added = high - total.high
    total.low += (total.high - (high - added)) + (x - added)
    total.high = high


cdef inline double sum_of(Sum total) noexcept nogil:
    # An infinite term makes the rounding error NaN, and the plain sum is then the right one.
    return total.high + total.low if isfinite(total.high) else total.high


cdef struct LaneSum:
    # One Sum in each lane.
    Lanes high, low


cdef inline LaneSum zero_lane_sum() noexcept nogil:
    return LaneSum(splat(0.0), splat(0.0))


cdef inline void add_to_lanes(LaneSum* total, Lanes x) noexcept nogil:
    cdef Lanes high = total.high + x
    cdef Lanes added = high - total.high
    total.low = total.low + ((total.high - (high - added)) + (x - added))
    total.high = high


cdef inline Lanes sum_in_each_lane(LaneSum total) noexcept nogil:
    return where(absolute(total.high) < INFINITY, total.high + total.low, total.high)


cdef inline Sum merge_lanes(LaneSum total) noexcept nogil:
    # The sum of all the lanes, still unrounded.
    cdef Sum merged = Sum(0.0, 0.0)
    cdef int lane
    for lane in range(WIDTH):
        add_to(&merged, total.high[lane])
        merged.low += total.low[lane]
    return merged
