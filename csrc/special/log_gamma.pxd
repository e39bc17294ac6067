# The log-gamma function and its relatives on lanes, for non-negative arguments.

from libc.math cimport INFINITY

from ..simd.elementary cimport (
    LN2_HIGH, LN2_LOW, TWO_52, is_normal, log, log1p, log1p_shortfall, log_ratio,
    nearest_integer, split_exponent,
)
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, all_lanes, any_lane, maximum, minimum, polynomial, where,
)
from .stirling cimport HALF_LOG_2PI, STIRLING_FROM, stirling_series


cdef inline Lanes stirling(Lanes x, double shift, Lanes log_x, Lanes series) noexcept nogil:
    # lgamma(x + shift) for x >= STIRLING_FROM and a shift of 0 or 1.
    return (x + (shift - 0.5)) * (log_x - 1.0) + (series + (HALF_LOG_2PI + shift - 0.5))


cdef struct Reduced:
    # The value rest + sign log(factors). The logarithm is put off, so that callers can merge two.
    Lanes rest, sign, factors


cdef inline Reduced small_lgamma(Lanes x, double shift) noexcept nogil:
    # lgamma(x + shift) for x < STIRLING_FROM and a shift of 0 or 1. The shift is never added to
    # x, which would round it. A polynomial gives lgamma(2 + t) for |t| <= 1/2, and the recurrence
    # gamma(x + 1) = x gamma(x) supplies the factors.
    cdef Reduced value
    cdef Lanes nearest = nearest_integer(x)
    cdef Lanes t = x - nearest
    cdef int step
    nearest += shift
    value.sign = where(nearest < 2.0, -1.0, 1.0)
    value.factors = where(nearest < 2.0, where(nearest < 1.0, t, 1.0) * (1.0 + t), 1.0)
    for step in range(2, 11):
        # The test for an early exit pays only on two lanes; more are seldom all done early.
        if WIDTH == 2 and not any_lane(nearest > <double>step):
            break
        value.factors *= where(nearest > <double>step, t + <double>step, 1.0)
    # lgamma vanishes at 1, so near there the rounding error of the factor 1 + t is put back.
    cdef Lanes lost = where(nearest == 1.0, t - ((1.0 + t) - 1.0), 0.0)
    value.rest = lost * (t - 1.0) + t * polynomial(
        t, 0.42278433509846713, 0.3224670334241132, -0.06735230105319563, 0.02058080842778338,
        -0.007385551028935545, 0.002890510330865901, -0.0011927539009983087,
        0.0005096695196526673, -0.00022315497746292723, 9.945761692157133e-05,
        -4.4923727564247656e-05, 2.050601970174762e-05, -9.45628851510172e-06,
        4.3828545383846665e-06, -1.9743106888421067e-06, 9.242852225162277e-07,
        -5.811277768921246e-07, 2.7475390051909663e-07,
    )
    return value


cdef inline Lanes shifted_lgamma(Lanes x, double shift) noexcept nogil:
    cdef Mask small = x < STIRLING_FROM
    cdef Reduced reduced = Reduced(x, x, x)
    if any_lane(small):
        reduced = small_lgamma(minimum(STIRLING_FROM, x), shift)
    cdef Lanes logs = log(where(small, reduced.factors, x))
    cdef Lanes result = reduced.rest + reduced.sign * logs
    if all_lanes(small):
        return result
    return where(small, result, stirling(x, shift, logs, stirling_series(1.0 / x)))


cdef inline Lanes lgamma(Lanes x) noexcept nogil:
    return shifted_lgamma(x, 0.0)


cdef inline Lanes log_factorial(Lanes x) noexcept nogil:
    return shifted_lgamma(x, 1.0)


cdef inline Lanes log_rising_factorial(Lanes x, Lanes n) noexcept nogil:
    # lgamma(x + n) - lgamma(x) for x > 0, with the large terms cancelled analytically
    # (Didonato and Morris).
    cdef Lanes end = x + n
    cdef Mask small = x < STIRLING_FROM, small_end = end < STIRLING_FROM
    cdef Lanes result = x, log_end = x, end_series = x, reciprocal
    if not all_lanes(small_end):
        log_end, end_series = log(end), stirling_series(1.0 / end)
    if not all_lanes(small):
        reciprocal = 1.0 / x
        result = ((x - 0.5) * log1p(n * reciprocal) - n) + n * log_end + (
            end_series - stirling_series(reciprocal)
        )
    if not any_lane(small):
        return result
    cdef Reduced first = small_lgamma(minimum(STIRLING_FROM, x), 0.0), last = Reduced(x, x, x)
    if any_lane(small_end):
        last = small_lgamma(minimum(STIRLING_FROM, end), 0.0)
    # Both ends share the logarithm of one quotient, in which tiny factors cancel. Scaling its
    # two sides by 2**52 keeps them out of the subnormals.
    cdef Lanes above = where(first.sign < 0.0, first.factors, 1.0) * TWO_52
    cdef Lanes below = where(first.sign < 0.0, 1.0, first.factors) * TWO_52
    above *= where(small_end & (last.sign > 0.0), last.factors, 1.0)
    below *= where(small_end & (last.sign < 0.0), last.factors, 1.0)
    last.rest = where(small_end, last.rest, stirling(end, 0.0, log_end, end_series))
    return where(small, (last.rest - first.rest) + log_ratio(above, below), result)


cdef inline Lanes lbeta(Lanes a, Lanes b) noexcept nogil:
    # Fullerton's method: Stirling's formula where both arguments are large, and otherwise
    # lgamma(lesser) less a log rising factorial, so that no large terms cancel.
    cdef Lanes lesser = minimum(a, b)
    cdef Lanes greater = maximum(b, a)
    cdef Mask small = lesser < STIRLING_FROM
    cdef Lanes result = a
    cdef Lanes ratio, log_sum_ratio
    if not all_lanes(small):
        ratio = lesser / greater
        log_sum_ratio = log1p(ratio)
        result = (
            (lesser - 0.5) * (log(ratio) - log_sum_ratio) - greater * log_sum_ratio
            + (HALF_LOG_2PI - 0.5 * log(greater))
            + (stirling_series(1.0 / a) + stirling_series(1.0 / b) - stirling_series(1.0 / (a + b)))
        )
    if any_lane(small):
        result = where(small, lgamma(lesser) - log_rising_factorial(greater, lesser), result)
    return result


# Loader's saddle-point form writes a log density as deviances, which vanish at the mean, less
# factorial remainders, which grow only like log x. No large terms are left to cancel.

cdef inline Lanes factorial_remainder(Lanes x) noexcept nogil:
    # log x! - (x log x - x), which is 0 at 0.
    cdef Mask small = x < STIRLING_FROM
    cdef Lanes log_x = log(where(x == 0.0, 1.0, x))
    cdef Lanes result = HALF_LOG_2PI + 0.5 * log_x + stirling_series(1.0 / x)
    if any_lane(small):
        result = where(small, log_factorial(where(small, x, 1.0)) - x * (log_x - 1.0), result)
    return result


cdef inline Lanes deviance(Lanes x, Lanes mean, Lanes gap) noexcept nogil:
    # x log(x / mean) + mean - x. The caller gives gap = mean - x, as it often knows that more
    # exactly than it knows the mean.
    cdef Mask zero = x == 0.0
    cdef Lanes reciprocal = 1.0 / where(zero, 1.0, x)
    cdef Lanes ratio = where(zero, 1.0, mean * reciprocal)
    cdef Lanes exponent
    cdef Lanes mantissa = split_exponent(ratio, &exponent)
    cdef Mask near = exponent == 0.0
    cdef Lanes f = where(near, gap * reciprocal, mantissa - 1.0)
    cdef Lanes result = x * log1p_shortfall(f) + where(
        near, 0.0, gap - x * (exponent * LN2_HIGH + (f + exponent * LN2_LOW))
    )
    cdef Mask in_range = is_normal(ratio)
    if not all_lanes(in_range):
        result = where(
            in_range, result, where(mean == INFINITY, mean, gap - x * log_ratio(mean, x))
        )
    return where(zero, mean, result)
