# Logarithms and exponentials on lanes. The polynomials are Chebyshev fits.

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, M_LN2, M_LOG2E, NAN

from .lanes cimport (
    Bits, Lanes, Mask, absolute, all_lanes, as_bits, as_lanes, maximum, minimum, polynomial,
    where,
)


cdef extern from *:
    # log 2 in two parts; the first has 40 bits, so its product with any exponent is exact.
    const double LN2_HIGH "0.6931471805592082"
    const double LN2_LOW "7.371002565167799e-13"
    # Adding this rounds a small double to an integer and leaves that in the low bits.
    const double ROUNDER "0x1.8p52"
    const double TWO_52 "0x1p52"


cdef inline Lanes nearest_integer(Lanes x) noexcept nogil:
    # For |x| < 2**51.
    return (x + ROUNDER) - ROUNDER


cdef inline Mask is_normal(Lanes x) noexcept nogil:
    # Positive, finite and not subnormal.
    return (x >= DBL_MIN) & (x <= DBL_MAX)


cdef inline Lanes split_exponent(Lanes x, Lanes* exponent) noexcept nogil:
    # Returns m in [sqrt(1/2), sqrt(2)) with x = m 2**exponent, for positive normal x.
    cdef Bits shifted = as_bits(x) + (0x3FF0000000000000ULL - 0x3FE6A09E667F3BCDULL)
    exponent[0] = as_lanes((shifted >> 52) | 0x4330000000000000ULL) - (TWO_52 + 1023.0)
    return as_lanes((shifted & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)


cdef inline Lanes log1p_shortfall(Lanes f) noexcept nogil:
    # f - log(1 + f) for 1 + f in [sqrt(1/2), sqrt(2)], from log(1 + f) = 2 atanh(f / (2 + f)).
    cdef Lanes s = f / (2.0 + f)
    cdef Lanes z = s * s
    return s * (f - z * polynomial(
        z, 0.666666666666667, 0.39999999999899444, 0.2857142862600327, 0.22222211130259878,
        0.18182889455674947, 0.15331710618210773, 0.14616585424888623,
    ))


cdef inline Lanes log_of_parts(Lanes f, Lanes exponent) noexcept nogil:
    # log((1 + f) 2**exponent)
    return exponent * LN2_HIGH + (f - (log1p_shortfall(f) - exponent * LN2_LOW))


cdef inline Lanes log_of_normal(Lanes x) noexcept nogil:
    # The fastest logarithm: for positive normal numbers only.
    cdef Lanes exponent
    cdef Lanes f = split_exponent(x, &exponent) - 1.0
    return log_of_parts(f, exponent)


cdef inline Lanes with_log_limits(Lanes x, Lanes log_x) noexcept nogil:
    return where(x > 0.0, where(x < INFINITY, log_x, x), where(x == 0.0, -INFINITY, NAN))


cdef inline Lanes log(Lanes x) noexcept nogil:
    if all_lanes(is_normal(x)):
        return log_of_normal(x)
    cdef Mask subnormal = x < DBL_MIN
    return with_log_limits(
        x, log_of_normal(where(subnormal, x * TWO_52, x)) - where(subnormal, 52.0 * M_LN2, 0.0)
    )


cdef inline Lanes log1p(Lanes x) noexcept nogil:
    cdef Lanes exponent
    cdef Lanes rounded = 1.0 + x
    cdef Lanes mantissa = split_exponent(rounded, &exponent)
    # What 1 + x lost, scaled like the mantissa. The scale wraps to -inf at the top exponent.
    cdef Lanes scale = as_lanes(as_bits(mantissa) - as_bits(rounded) + 0x3FF0000000000000ULL)
    cdef Lanes lost = (x - (rounded - 1.0)) * maximum(0.0, scale)
    cdef Lanes result = log_of_parts((mantissa - 1.0) + lost, exponent)
    if all_lanes(is_normal(rounded)):
        return result
    return with_log_limits(rounded, result)


cdef inline Lanes log_ratio(Lanes numerator, Lanes denominator) noexcept nogil:
    # log(numerator / denominator), also where the quotient leaves the range of doubles.
    cdef Lanes ratio = numerator / denominator
    cdef Mask in_range = is_normal(ratio)
    if all_lanes(in_range):
        return log_of_normal(ratio)
    return where(in_range, log_of_normal(ratio), log(numerator) - log(denominator))


cdef inline Lanes power_of_two(Lanes exponent) noexcept nogil:
    # For integers in [-1022, 1023].
    return as_lanes(as_bits(exponent + (ROUNDER + 1023.0)) << 52)


cdef inline Lanes expm1_of_remainder(Lanes x, Lanes exponent) noexcept nogil:
    # exp(x) / 2**exponent - 1, where exponent is x / log 2 rounded.
    cdef Lanes r = (x - exponent * LN2_HIGH) - exponent * LN2_LOW
    return r + r * r * polynomial(
        r, 0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326136,
        0.0013888888888883748, 0.00019841269874820627, 2.4801587325547743e-05,
        2.7557255400206422e-06, 2.75572736431103e-07, 2.5105217004720745e-08,
        2.0914686968086876e-09,
    )


cdef inline Lanes exp(Lanes x) noexcept nogil:
    cdef Lanes bounded = minimum(710.0, maximum(-746.0, x))
    cdef Lanes exponent = nearest_integer(bounded * M_LOG2E)
    cdef Lanes mantissa = 1.0 + expm1_of_remainder(bounded, exponent)
    if all_lanes(absolute(x) < 708.0):
        return mantissa * power_of_two(exponent)
    # Two factors, since one power of two cannot reach the subnormals or overflow.
    cdef Lanes half = nearest_integer(0.5 * exponent)
    return mantissa * power_of_two(half) * power_of_two(exponent - half)


cdef inline Lanes expm1(Lanes x) noexcept nogil:
    # Past 40 either way, one of exp(x) and 1 is below the other's rounding.
    cdef Lanes bounded = minimum(40.0, maximum(-40.0, x))
    cdef Lanes exponent = nearest_integer(bounded * M_LOG2E)
    cdef Lanes scale = power_of_two(exponent)
    cdef Lanes result = scale * expm1_of_remainder(bounded, exponent) + (scale - 1.0)
    if all_lanes(x <= 40.0):
        return result
    return where(x <= 40.0, result, exp(x))


cdef inline Lanes log1p_exp(Lanes x) noexcept nogil:
    # log(1 + exp(x)), which is -log(expit(-x)).
    return maximum(0.0, x) + log1p(exp(-absolute(x)))
