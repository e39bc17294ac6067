"""The log density of each family, as a ufunc of (x, *parameters).

Parameters are not checked. Each `*_terms` function appends to the parameters what does not
depend on x.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, M_PI_2

from ..simd.elementary cimport TWO_52, exp, is_normal, log, log1p, log_of_normal, log_ratio
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, absolute, all_lanes, any_lane, load_strided, maximum, minimum, splat,
    store_up_to, where,
)
from ..special.log_gamma cimport HALF_LOG_2PI, deviance, factorial_remainder
from ..special.saddle_point cimport (
    LOG_EDGE, beta_peak, binomial_deviance, deviance_from_product, gamma_peak, product_minus,
    student_t_peak,
)
from ..simd.ufuncs cimport make_ufunc

cnp.import_array()


cdef enum:
    MOST_ENTRIES = 32  # of a multivariate normal; for more, BLAS is as quick

LONGEST_VECTOR = MOST_ENTRIES


cdef inline Lanes within(Mask support, Lanes log_density) noexcept nogil:
    return where(support, log_density, -INFINITY)


cdef inline Mask is_positive(Lanes x) noexcept nogil:
    return (x > 0.0) & (x < INFINITY)


cdef inline Mask is_count(Lanes x) noexcept nogil:
    cdef Lanes capped = minimum(TWO_52, x)
    return (x >= 0.0) & (x < INFINITY) & ((capped + TWO_52) - TWO_52 == capped)


cdef inline Lanes at_edge(Lanes shape, Lanes if_one) noexcept nogil:
    # The limit at 0 of a log density that goes like (shape - 1) log x.
    return where(shape == 1.0, if_one, where(shape < 1.0, INFINITY, -INFINITY))


cdef void uniform_terms(Lanes* terms) noexcept nogil:  # low, high
    terms[2] = -log(terms[1] - terms[0])


cdef Lanes uniform_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    return within((x >= terms[0]) & (x <= terms[1]), terms[2])


cdef void normal_terms(Lanes* terms) noexcept nogil:  # mean, sd
    terms[2] = -HALF_LOG_2PI - log(terms[1])


cdef Lanes normal_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes z = (x - terms[0]) / terms[1]
    return terms[2] - 0.5 * z * z


cdef Lanes lognormal_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes log_x = log(x)
    return within(is_positive(x), normal_kernel(log_x, terms) - log_x)


cdef void half_normal_terms(Lanes* terms) noexcept nogil:  # scale
    terms[1] = (M_LN2 - HALF_LOG_2PI) - log(terms[0])


cdef Lanes half_normal_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes z = x / terms[0]
    return within(x >= 0.0, terms[1] - 0.5 * z * z)


cdef void half_cauchy_terms(Lanes* terms) noexcept nogil:  # scale
    terms[1] = -log(splat(M_PI_2)) - log(terms[0])


cdef Lanes half_cauchy_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes z = x / terms[0], log_base = log_of_normal(1.0 + z * z)
    if any_lane(z > 1e150):
        log_base = where(z > 1e150, 2.0 * log_ratio(x, terms[0]), log_base)
    return within(x >= 0.0, terms[1] - log_base)


cdef void double_exponential_terms(Lanes* terms) noexcept nogil:  # loc, scale
    terms[2] = -M_LN2 - log(terms[1])


cdef Lanes double_exponential_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    return terms[2] - absolute(x - terms[0]) / terms[1]


cdef void pareto_terms(Lanes* terms) noexcept nogil:  # shape, scale
    terms[2] = log_ratio(terms[0], terms[1])


cdef Lanes pareto_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    return within(x >= terms[1], terms[2] - (terms[0] + 1.0) * log_ratio(x, terms[1]))


cdef void student_t_terms(Lanes* terms) noexcept nogil:  # df, loc, scale
    cdef Lanes df = terms[0]
    terms[3] = 1.0 / df
    terms[4] = student_t_peak(df) - log(terms[2])


cdef Lanes student_t_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes df = terms[0]
    cdef Lanes z = (x - terms[1]) / terms[2]
    cdef Lanes log_base = log1p(z * z * terms[3])
    cdef Mask overflow = log_base == INFINITY
    if any_lane(overflow):
        log_base = where(
            overflow, 2.0 * log_ratio(absolute(x - terms[1]), terms[2]) - log(df), log_base
        )
    return terms[4] - 0.5 * where(df < INFINITY, (df + 1.0) * log_base, z * z)


cdef void log_of_first(Lanes* terms) noexcept nogil:
    terms[2] = log(terms[0])


cdef Lanes exponential_kernel(Lanes x, const Lanes* terms) noexcept nogil:  # rate
    return within(x >= 0.0, terms[2] - terms[0] * x)


cdef Lanes weibull_kernel(Lanes x, const Lanes* terms) noexcept nogil:  # shape, scale
    cdef Lanes log_hazard = terms[0] * log_ratio(x, terms[1])
    cdef Lanes result = (terms[2] - log(x)) + (minimum(800.0, log_hazard) - exp(log_hazard))
    if all_lanes(is_positive(x)):
        return result
    return where(x == 0.0, at_edge(terms[0], -log(terms[1])), within(is_positive(x), result))


cdef void gamma_terms(Lanes* terms) noexcept nogil:  # shape, and rate or scale
    terms[2] = gamma_peak(terms[0])
    terms[3] = log(terms[1])
    terms[4] = terms[0] * (log(terms[0]) - 1.0) - terms[2]  # lgamma


cdef inline bint is_plain_gamma(Lanes scaled, Lanes shape) noexcept nogil:
    # Up to this shape the textbook formula, with its one logarithm, loses under 1e-13.
    return all_lanes(is_normal(scaled) & (shape <= 50.0))


cdef inline Lanes log_gamma_density(Lanes x, const Lanes* terms) noexcept nogil:
    # The density of log x, not of x.
    cdef Lanes gap = product_minus(terms[1], x, terms[0])
    return terms[2] - deviance_from_product(terms[0], terms[1], x, gap)


cdef Lanes gamma_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes scaled = terms[1] * x
    if is_plain_gamma(scaled, terms[0]):
        return ((terms[0] - 1.0) * log_of_normal(scaled) - scaled - terms[4]) + terms[3]
    cdef Lanes result = log_gamma_density(x, terms) - log(x)
    if all_lanes(is_positive(x)):
        return result
    return where(x == 0.0, at_edge(terms[0], terms[3]), within(is_positive(x), result))


cdef Lanes inverse_gamma_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes scaled = terms[1] / x
    if is_plain_gamma(scaled, terms[0]):
        return ((terms[0] + 1.0) * log_of_normal(scaled) - scaled - terms[4]) - terms[3]
    return within(is_positive(x), log_gamma_density(1.0 / x, terms) - log(x))


cdef void log_gamma_terms(Lanes* terms) noexcept nogil:  # shape
    terms[1] = gamma_peak(terms[0])


cdef Lanes log_gamma_kernel(Lanes u, const Lanes* terms) noexcept nogil:
    cdef Lanes a = terms[0], x = exp(maximum(LOG_EDGE, u))
    return terms[1] - deviance(a, x, x - a) + a * minimum(0.0, u - LOG_EDGE)


cdef void beta_terms(Lanes* terms) noexcept nogil:  # a, b
    terms[2] = beta_peak(terms[0], terms[1])


cdef Lanes beta_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes a = terms[0], b = terms[1]
    cdef Mask inside = (x > 0.0) & (x < 1.0)
    cdef Lanes result = terms[2] - binomial_deviance(a, b, x, 1.0 - x) - log(x * (1.0 - x))
    if all_lanes(inside):
        return result
    result = where(x == 0.0, at_edge(a, log(b)), within(inside, result))
    return where(x == 1.0, at_edge(b, log(a)), result)


cdef inline Lanes general_logit_beta(Lanes u, const Lanes* terms) noexcept nogil:
    # This reflects x to below a half, where x does not round to 1.
    cdef Lanes a = where(u > 0.0, terms[1], terms[0]), b = where(u > 0.0, terms[0], terms[1])
    cdef Lanes odds = exp(maximum(LOG_EDGE, -absolute(u)))
    cdef Lanes x = odds / (1.0 + odds)
    return terms[2] - binomial_deviance(a, b, x, 1.0 - x) - a * maximum(0.0, absolute(u) + LOG_EDGE)


cdef Lanes logit_beta_kernel(Lanes u, const Lanes* terms) noexcept nogil:
    # The density of logit x.
    cdef Mask logistic = (terms[0] == 1.0) & (terms[1] == 1.0)
    cdef Lanes result = u if all_lanes(logistic) else general_logit_beta(u, terms)
    if any_lane(logistic):
        return where(logistic, -absolute(u) - 2.0 * log(1.0 + exp(-absolute(u))), result)
    return result


cdef Lanes beta_at_logit_kernel(Lanes u, const Lanes* terms) noexcept nogil:
    # The density of x itself, given its logit.
    cdef Lanes distance = absolute(u)
    cdef Lanes result = logit_beta_kernel(u, terms) + (distance + 2.0 * log1p(exp(-distance)))
    if all_lanes(distance < INFINITY):
        return result
    result = where(u == -INFINITY, at_edge(terms[0], log(terms[1])), result)
    return where(u == INFINITY, at_edge(terms[1], log(terms[0])), result)


cdef Lanes poisson_kernel(Lanes k, const Lanes* rate) noexcept nogil:
    return within(is_count(k), -deviance(k, rate[0], rate[0] - k) - factorial_remainder(k))


cdef inline Lanes choose_remainder(Lanes k, Lanes rest, Lanes total_remainder) noexcept nogil:
    return total_remainder - factorial_remainder(k) - factorial_remainder(rest)


cdef void binomial_terms(Lanes* terms) noexcept nogil:  # n, p
    terms[2] = factorial_remainder(terms[0])


cdef Lanes binomial_kernel(Lanes k, const Lanes* terms) noexcept nogil:
    cdef Lanes rest = terms[0] - k
    return within(
        is_count(k) & (rest >= 0.0),
        choose_remainder(k, rest, terms[2]) - binomial_deviance(k, rest, terms[1], 1.0 - terms[1]),
    )


cdef void negative_binomial_terms(Lanes* terms) noexcept nogil:  # mean, shape
    terms[2] = factorial_remainder(terms[1])


cdef Lanes negative_binomial_kernel(Lanes k, const Lanes* terms) noexcept nogil:
    # A binomial mass of `shape` successes and k failures, at p = shape / (shape + mean).
    cdef Lanes mean = terms[0], shape = terms[1]
    cdef Lanes stretch = (shape + k) / (shape + mean)
    cdef Lanes gap = (k - mean) * (shape / (shape + mean))
    return within(
        is_count(k),
        (factorial_remainder(shape + k) - terms[2]) - factorial_remainder(k)
        + log_ratio(shape, shape + k)
        - deviance_from_product(shape, shape, stretch, gap)
        - deviance_from_product(k, mean, stretch, -gap),
    )


cdef void beta_binomial_terms(Lanes* terms) noexcept nogil:  # n, a, b
    cdef Lanes total = terms[0] + terms[1] + terms[2]
    terms[3] = factorial_remainder(terms[0])
    terms[4] = beta_peak(terms[1], terms[2])
    terms[5] = terms[0] / total
    terms[6] = (terms[1] + terms[2]) / total
    terms[7] = terms[1] / total
    terms[8] = terms[2] / total


cdef Lanes beta_binomial_kernel(Lanes k, const Lanes* terms) noexcept nogil:
    # Likelihood times prior over posterior, at the posterior mean of p.
    cdef Lanes rest = terms[0] - k, a = terms[1], b = terms[2]
    cdef Lanes data_share = terms[5], prior_share = terms[6]
    cdef Lanes gap = rest * terms[7] - k * terms[8]
    return within(
        is_count(k) & (rest >= 0.0),
        choose_remainder(k, rest, terms[3]) + (terms[4] - beta_peak(a + k, b + rest))
        - deviance_from_product(k, a + k, data_share, gap)
        - deviance_from_product(rest, b + rest, data_share, -gap)
        - deviance_from_product(a, a + k, prior_share, -gap)
        - deviance_from_product(b, b + rest, prior_share, gap),
    )


def multivariate_normal(cnp.ndarray x, cnp.ndarray mean, cnp.ndarray whitening, double peak):
    """The log density at each row of x, which is `peak` at the mean.

    `whitening` is the inverse of the covariance's Cholesky factor. It and `mean` are contiguous.
    """
    cdef cnp.ndarray out = cnp.PyArray_SimpleNew(1, x.shape, cnp.NPY_DOUBLE)
    cdef const double* matrix = <double*>whitening.data
    cdef Lanes[MOST_ENTRIES] deviations
    cdef Lanes score, result
    cdef Py_ssize_t i, j, row = 0, rows = x.shape[0], length = x.shape[1]
    with nogil:
        while row < rows:
            result = splat(peak)
            for i in range(length):
                deviations[i] = load_strided(
                    x.data + row * x.strides[0] + i * x.strides[1], x.strides[0], rows - row
                ) - (<double*>mean.data)[i]
                score = splat(0.0)
                for j in range(i + 1):
                    score += matrix[i * length + j] * deviations[j]
                result -= 0.5 * score * score
            # An infinite x can give NaN.
            store_up_to(<double*>out.data + row, rows - row, within(result == result, result))
            row += WIDTH
    return out


uniform = make_ufunc("uniform", 3, uniform_terms, uniform_kernel)
normal = make_ufunc("normal", 3, normal_terms, normal_kernel)
lognormal = make_ufunc("lognormal", 3, normal_terms, lognormal_kernel)
half_normal = make_ufunc("half_normal", 2, half_normal_terms, half_normal_kernel)
half_cauchy = make_ufunc("half_cauchy", 2, half_cauchy_terms, half_cauchy_kernel)
double_exponential = make_ufunc(
    "double_exponential", 3, double_exponential_terms, double_exponential_kernel
)
pareto = make_ufunc("pareto", 3, pareto_terms, pareto_kernel)
student_t = make_ufunc("student_t", 4, student_t_terms, student_t_kernel)
exponential = make_ufunc("exponential", 2, log_of_first, exponential_kernel)
weibull = make_ufunc("weibull", 3, log_of_first, weibull_kernel)
gamma = make_ufunc("gamma", 3, gamma_terms, gamma_kernel)
inverse_gamma = make_ufunc("inverse_gamma", 3, gamma_terms, inverse_gamma_kernel)
beta = make_ufunc("beta", 3, beta_terms, beta_kernel)
log_gamma = make_ufunc("log_gamma", 2, log_gamma_terms, log_gamma_kernel)
logit_beta = make_ufunc("logit_beta", 3, beta_terms, logit_beta_kernel)
beta_at_logit = make_ufunc("beta_at_logit", 3, beta_terms, beta_at_logit_kernel)
poisson = make_ufunc("poisson", 2, NULL, poisson_kernel)
binomial = make_ufunc("binomial", 3, binomial_terms, binomial_kernel)
negative_binomial = make_ufunc(
    "negative_binomial", 3, negative_binomial_terms, negative_binomial_kernel
)
beta_binomial = make_ufunc("beta_binomial", 4, beta_binomial_terms, beta_binomial_kernel)
