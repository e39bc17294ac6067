"""Ufuncs for log posteriors: links in log space, whole samples, censoring. Nothing is checked."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdlib cimport free

from .condense cimport Condensed, condense
from ..simd.elementary cimport exp, expm1, log, log1p, log1p_exp, log_of_normal
from ..simd.elementary cimport log_ratio as lane_log_ratio
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, absolute, all_lanes, any_lane, load_up_to, maximum, minimum, splat,
    store_up_to, where,
)
from .gamma_statistics cimport mean_and_spread
from ..special.log_gamma cimport HALF_LOG_2PI, deviance
from ..special.saddle_point cimport binomial_deviance, deviance_from_product, product_minus
from ..special.stirling cimport stirling_correction
from ..simd.ufuncs cimport make_ufunc

import numpy as np

cnp.import_array()

cdef double LINEAR_FROM = 690.0  # past it a link's inverse underflows, and its log is linear


cdef inline Lanes times(Lanes count, Lanes x) noexcept nogil:
    # A count of 0 takes no part, even if x is infinite.
    return where(count == 0.0, 0.0, count * x)


cdef Lanes expit_kernel(Lanes x, const Lanes* _) noexcept nogil:
    cdef Lanes odds = exp(-absolute(x))
    return where(x < 0.0, odds, 1.0) / (1.0 + odds)


cdef Lanes log_expit_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return -log1p_exp(-x)


cdef Lanes log_ratio_kernel(Lanes numerator, const Lanes* denominator) noexcept nogil:
    return lane_log_ratio(numerator, denominator[0])


cdef Lanes log_quotient_kernel(Lanes x, const Lanes* scale) noexcept nogil:
    # log(x / scale), given (scale, log scale). The first is more exact; the second reaches further.
    return where(absolute(scale[1]) < LINEAR_FROM, lane_log_ratio(x, scale[0]), log(x) - scale[1])


cdef Lanes log1p_over_kernel(Lanes z, const Lanes* rate) noexcept nogil:
    # log1p(rate z) / rate, which is z at the rate 0, and infinite where rate z <= -1.
    cdef Lanes product = minimum(1e306, maximum(-1.0, rate[0] * z))
    cdef Mask linear = (absolute(product) < 1e-17) | (absolute(z) == INFINITY)
    return where(linear, z, log1p(product) / rate[0])


cdef Lanes binomial_logit_ratio_kernel(Lanes logit, const Lanes* counts) noexcept nogil:
    # The log likelihood ratio of (successes, failures): their log mass, less its maximum over p.
    cdef Lanes clipped = minimum(LINEAR_FROM, maximum(-LINEAR_FROM, logit))
    cdef Lanes odds = exp(-absolute(clipped))
    cdef Lanes greater = 1.0 / (1.0 + odds)
    cdef Mask low = clipped < 0.0
    cdef Lanes result = -binomial_deviance(
        counts[0], counts[1], where(low, odds * greater, greater),
        where(low, greater, odds * greater),
    )
    if all_lanes(clipped == logit):
        return result
    return result - times(where(low, counts[0], counts[1]), absolute(logit - clipped))


cdef Lanes poisson_log_ratio_kernel(Lanes log_rate, const Lanes* count) noexcept nogil:
    # The log likelihood ratio of a count: its log mass, less its maximum over the rate.
    cdef Lanes clipped = maximum(-LINEAR_FROM, log_rate)
    cdef Lanes rate = exp(clipped)
    return times(count[0], minimum(0.0, log_rate + LINEAR_FROM)) - deviance(
        count[0], rate, rate - count[0]
    )


cdef inline Lanes linear_part(Lanes logit, Lanes successes, Lanes failures) noexcept nogil:
    return times(where(logit < 0.0, successes, failures), absolute(logit))


cdef Lanes binomial_logit_kernel(Lanes logit, const Lanes* counts) noexcept nogil:
    # The log mass of (successes, failures) without the binomial coefficient. It is quicker than
    # the likelihood ratio, but rounds in proportion to the counts.
    return (
        -(counts[0] + counts[1]) * log_of_normal(1.0 + exp(-absolute(logit)))
        - linear_part(logit, counts[0], counts[1])
    )


cdef inline Lanes poisson_log_kernel(Lanes log_rate, const Lanes* count) noexcept nogil:
    # The log mass of a count without its factorial. It rounds in proportion to the count.
    return times(count[0], minimum(1e3, log_rate)) - exp(log_rate)


cdef Lanes clipped_product_kernel(Lanes coefficient, const Lanes* entry) noexcept nogil:
    # A product in a partial. It is 0 where `entry` is, and finite, so that no sum of them is NaN.
    return minimum(1e306, maximum(-1e306, times(entry[0], coefficient)))


cdef Lanes gamma_sample_kernel(Lanes shape, const Lanes* terms) noexcept nogil:
    # The average log density under (shape, rate) of the logs of a sample with this (mean, spread).
    cdef Lanes rate = terms[0], mean = terms[1], spread = terms[2]
    cdef Lanes gap = product_minus(rate, mean, shape)
    cdef Lanes log_shape = log(shape)
    cdef Lanes peak = (0.5 * log_shape - HALF_LOG_2PI) - stirling_correction(shape, log_shape)
    cdef Lanes result = peak - shape * spread - deviance_from_product(shape, rate, mean, gap)
    return where(rate * mean == INFINITY, -INFINITY, result)


cdef const double* doubles_or_null(cnp.ndarray array) noexcept:
    if array is None:
        return NULL
    return <double*>array.data


def gamma_statistics(cnp.ndarray values, cnp.ndarray weights):
    """The mean, and the log of its ratio to the geometric mean. `weights` sum to 1, or are None."""
    return mean_and_spread(<double*>values.data, doubles_or_null(weights), len(values))


def condensed(cnp.ndarray values, cnp.ndarray counts):
    """The nodes and weights of `condense`, for values seen `counts` times, or once for None."""
    cdef Condensed found = Condensed(NULL, 0, 0)
    cdef const double* column = doubles_or_null(counts)
    try:
        if not condense(&found, <double*>values.data, column, NULL, len(values)):
            raise MemoryError
        return (
            np.array([found.nodes[i].value for i in range(found.size)]),
            np.array([found.nodes[i].weights[column != NULL] for i in range(found.size)]),
        )
    finally:
        free(found.nodes)


cdef void gamma_sum(
    const double* values, Py_ssize_t size,
    const double* shape, const double* rate, Py_ssize_t count, double* out,
) noexcept nogil:
    cdef Lanes[3] terms
    cdef Py_ssize_t k = 0
    cdef double mean = 1.0, spread = 0.0
    if size:
        mean, spread = mean_and_spread(values, NULL, size)
    terms[1], terms[2] = splat(mean), splat(spread)
    cdef Lanes mean_log = log(terms[1]) - terms[2]
    while k < count:
        terms[0] = load_up_to(rate + k, count - k)
        store_up_to(out + k, count - k, times(
            splat(size), gamma_sample_kernel(load_up_to(shape + k, count - k), terms) - mean_log
        ))
        k += WIDTH


# B(2k) / (2k (2k)!) for k = 10 down to 1, where B are the Bernoulli numbers.
cdef double[10] LOG_SINH_SERIES = [
    -1.087434349279031e-17, 4.770034475709914e-16, -2.1185501852016142e-14,
    9.558954664774772e-13, -4.403491782239578e-11, 2.08767569878681e-09,
    -1.033399470899471e-07, 5.511463844797178e-06, -0.00034722222222222224, 0.041666666666666664,
]


cdef Lanes log_hazard_cdf_kernel(Lanes log_hazard, const Lanes* _) noexcept nogil:
    # log(1 - exp(-H)), given the log of the cumulative hazard H. Up to H = 1 it is taken as
    # log H - H / 2 + log(sinh(H / 2) / (H / 2)), whose series saves a logarithm.
    cdef Lanes hazard = exp(log_hazard), series = splat(0.0)
    cdef Lanes square = hazard * hazard
    cdef int k
    for k in range(10):
        series = (series + LOG_SINH_SERIES[k]) * square
    cdef Lanes result = log_hazard + (series - 0.5 * hazard)
    return where(hazard > 1.0, log1p(-exp(-hazard)), result) if any_lane(hazard > 1.0) else result


cdef Lanes log_between_kernel(Lanes below_lower, const Lanes* tails) noexcept nogil:
    # log P(lower < x <= upper) from the log tails below lower, below upper, above lower and above
    # upper. It subtracts the smaller pair of tails, which cancels less.
    cdef Mask from_below = tails[0] < tails[1]
    cdef Lanes wide = where(from_below, tails[0], tails[1])
    cdef Lanes narrow = where(from_below, below_lower, tails[2])
    return where(wide == -INFINITY, wide, wide + log(-expm1(minimum(0.0, narrow - wide))))


cdef Lanes guard_kernel(Lanes x, const Lanes* limits) noexcept nogil:
    # NaN outside 0 to limits[1]. What underflowed or overflowed comes back to limits[0] or 1e305.
    return where((x >= 0.0) & (x <= limits[1]), minimum(1e305, maximum(limits[0], x)), NAN)


expit = make_ufunc("expit", 1, NULL, expit_kernel)
log_expit = make_ufunc("log_expit", 1, NULL, log_expit_kernel)
log_ratio = make_ufunc("log_ratio", 2, NULL, log_ratio_kernel)
log_quotient = make_ufunc("log_quotient", 3, NULL, log_quotient_kernel)
log1p_over = make_ufunc("log1p_over", 2, NULL, log1p_over_kernel)
binomial_logit_ratio = make_ufunc("binomial_logit_ratio", 3, NULL, binomial_logit_ratio_kernel)
poisson_log_ratio = make_ufunc("poisson_log_ratio", 2, NULL, poisson_log_ratio_kernel)
binomial_logit = make_ufunc("binomial_logit", 3, NULL, binomial_logit_kernel)
poisson_log = make_ufunc("poisson_log", 2, NULL, poisson_log_kernel)
clipped_product = make_ufunc("clipped_product", 2, NULL, clipped_product_kernel)
gamma_sample = make_ufunc("gamma_sample", 4, NULL, gamma_sample_kernel)
log_hazard_cdf = make_ufunc("log_hazard_cdf", 1, NULL, log_hazard_cdf_kernel)
log_between = make_ufunc("log_between", 4, NULL, log_between_kernel)
guard = make_ufunc("guard", 3, NULL, guard_kernel)
