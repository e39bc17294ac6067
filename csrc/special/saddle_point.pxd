# The pieces of Loader's saddle-point form that several log densities share.

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, M_PI

from ..simd.elementary cimport log, log_ratio
from ..simd.lanes cimport Lanes, Mask, any_lane, as_bits, as_lanes, maximum, minimum, splat, where
from .log_gamma cimport deviance, factorial_remainder, log_rising_factorial
from .stirling cimport HALF_LOG_2PI


cdef extern from *:
    # Below this a gamma or beta density is a pure power, so its log goes on as a straight line.
    const double EDGE "1e-305"
    const double LOG_EDGE "(-702.288453363184)"


cdef inline Lanes product_minus(Lanes a, Lanes b, Lanes c) noexcept nogil:
    # a b - c without rounding a b first: the product of two 26-bit halves is exact.
    cdef Lanes a_high = as_lanes(as_bits(a) & 0xFFFFFFFFF8000000ULL)
    cdef Lanes b_high = as_lanes(as_bits(b) & 0xFFFFFFFFF8000000ULL)
    return ((a_high * b_high - c) + a_high * (b - b_high)) + (a - a_high) * b


cdef inline Lanes deviance_from_product(Lanes x, Lanes a, Lanes b, Lanes gap) noexcept nogil:
    # The deviance of x from the mean a b, which may underflow.
    cdef Lanes mean = a * b
    cdef Lanes result = deviance(x, mean, gap)
    cdef Mask underflow = (mean < DBL_MIN) & (x > 0.0)
    if any_lane(underflow):
        result = where(underflow, gap + x * (log_ratio(x, a) - log(b)), result)
    return result


cdef inline Lanes binomial_deviance(
    Lanes successes, Lanes failures, Lanes p, Lanes q
) noexcept nogil:
    # The gap between the mean and the count is computed from the smaller of p and q = 1 - p, since
    # the larger one has been rounded.
    cdef Lanes total = successes + failures
    cdef Mask from_p = p <= q
    cdef Lanes gap = product_minus(total, minimum(p, q), where(from_p, successes, failures))
    gap = where(from_p, gap, -gap)
    return (
        deviance_from_product(successes, total, p, gap)
        + deviance_from_product(failures, total, q, -gap)
    )


cdef inline Lanes gamma_peak(Lanes shape) noexcept nogil:
    # The log density of the log of a gamma variable at its mode.
    return log(shape) - factorial_remainder(shape)


cdef inline Lanes beta_peak(Lanes a, Lanes b) noexcept nogil:
    # The log density of the logit of a beta variable at its mode.
    cdef Lanes total = a + b
    return (
        (factorial_remainder(total) - factorial_remainder(maximum(a, b)))
        - factorial_remainder(minimum(a, b)) + log(minimum(a, b) * (maximum(a, b) / total))
    )


cdef inline Lanes student_t_peak(Lanes df) noexcept nogil:
    # The log density of a standard Student t variable at 0.
    return where(
        df != INFINITY,
        log_rising_factorial(0.5 * df, splat(0.5)) - 0.5 * log(M_PI * df),
        -HALF_LOG_2PI,
    )
