# The sufficient statistics of positive values under a gamma distribution: their mean, and their
# spread, which is the log of the mean's ratio to the geometric mean.

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, NAN, M_LN2, ilogb, ldexp, log

from ..simd.elementary cimport log_of_normal, split_exponent
from ..simd.lanes cimport (
    WIDTH, Lanes, any_lane, first_lanes, lane_sum, load_up_to, minimum, splat, where,
)
from ..simd.summation cimport Sum, add_to, sum_of
from ..special.log_gamma cimport deviance


cdef enum:
    RUN = 256  # values that are totalled apart, so that rounding does not build up


cdef inline double weighted_average(
    const double* values, const double* weights, Py_ssize_t size, double mean
) noexcept nogil:
    # Of the values if `mean` is 0, and otherwise of their deviances from it.
    cdef Lanes x, run = splat(0.0)
    cdef Sum total = Sum(0.0, 0.0)
    cdef double share = 1.0 / size, per_mean = 1.0 / mean
    cdef Py_ssize_t i = 0
    while i < size:
        x = load_up_to(values + i, size - i)
        if mean:
            x = deviance(splat(mean), x, x - mean) * per_mean
        x *= load_up_to(weights + i, size - i) if weights else splat(share)
        run += first_lanes(x, size - i)
        i += WIDTH
        if i % RUN == 0:
            add_to(&total, lane_sum(run))
            run = splat(0.0)
    return sum_of(total) + lane_sum(run)


cdef inline (double, double) from_products(const double* values, Py_ssize_t size) noexcept nogil:
    # In one pass, with a logarithm for each run. NaN if the doubles' range is too short.
    cdef Sum total = Sum(0.0, 0.0), log_mantissas = Sum(0.0, 0.0)
    cdef Lanes x, exponent, run, product, exponents = splat(0.0), least = splat(INFINITY)
    cdef Py_ssize_t end, i = 0
    while i < size:
        run, product, end = splat(0.0), splat(1.0), min(i + RUN, size)
        while i < end:
            x = load_up_to(values + i, end - i)
            run += first_lanes(x, end - i)
            if end - i < WIDTH:
                x = where(first_lanes(x, end - i) > 0.0, x, 1.0)
            product *= split_exponent(x, &exponent)
            least = minimum(x, least)
            exponents += exponent
            i += WIDTH
        add_to(&total, lane_sum(run))
        add_to(&log_mantissas, lane_sum(log_of_normal(split_exponent(product, &exponent))))
        exponents += exponent
    if any_lane(least < DBL_MIN) or not sum_of(total) <= DBL_MAX:
        return NAN, NAN
    cdef double mean = sum_of(total) / size
    cdef int unit = ilogb(mean)
    cdef double log_product = sum_of(log_mantissas) + M_LN2 * (lane_sum(exponents) - unit * size)
    return mean, log(ldexp(mean, -unit)) - log_product / size


cdef inline (double, double) mean_and_spread(
    const double* values, const double* weights, Py_ssize_t size
) noexcept nogil:
    # `weights` sum to 1, or are NULL.
    cdef double mean, spread
    if not weights:
        mean, spread = from_products(values, size)
        # The shape, about 1 / (2 spread), multiplies an error of epsilon.
        if spread * spread * size > 1:
            return mean, spread
    mean = weighted_average(values, weights, size, 0.0)
    return mean, weighted_average(values, weights, size, mean)
