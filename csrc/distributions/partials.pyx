"""Partial derivatives of the log densities, tails and likelihood kernels. Nothing is checked.

Unless it says otherwise, each ufunc takes the arguments of the kernel of its name, and then the
place of the one to differentiate by, which is the same for all entries. Where the derivative is not
finite it is 0: a mixture gives such a term no weight, and 0 times NaN would spoil its gradient.
"""

from libc.math cimport INFINITY, M_LN2

from ..simd.elementary cimport exp, expm1, log, log1p, log1p_exp, log_ratio
from ..simd.lanes cimport Lanes, Mask, absolute, any_lane, minimum, polynomial, splat, where
from ..simd.ufuncs cimport make_ufunc
from .digamma cimport digamma_rise, log_minus_digamma


cdef extern from *:
    const double GAMMA_LIMIT "1e100"  # a second shape at which a beta is a gamma

cdef enum:
    MOST_TERMS = 100000  # of a continued fraction; enough for shapes up to about 1e12


cdef inline Lanes finite(Lanes slope) noexcept nogil:
    return where(absolute(slope) < INFINITY, slope, 0.0)


cdef inline Lanes over(Lanes count, Lanes x) noexcept nogil:
    # A count of 0 takes no part, even if x is 0.
    return where(count == 0.0, 0.0, count / x)


cdef inline Lanes expit(Lanes logit) noexcept nogil:
    return 1.0 / (1.0 + exp(-logit))


cdef inline Lanes logit_slope(Lanes logit, Lanes successes, Lanes failures) noexcept nogil:
    # successes (1 - p) - failures p
    cdef Lanes odds = exp(-absolute(logit))
    return where(logit < 0.0, successes - failures * odds, successes * odds - failures) / (
        1.0 + odds
    )


cdef inline Lanes beta_score(Lanes logit, Lanes a, Lanes b, bint by_a) noexcept nogil:
    # The slope in one shape of a beta's log density, on any scale.
    if by_a:
        return digamma_rise(a, b) - log1p_exp(-logit)
    return digamma_rise(b, a) - log1p_exp(logit)


cdef inline Lanes gamma_score(Lanes log_scaled, Lanes shape) noexcept nogil:
    return (log_scaled - log(shape)) + log_minus_digamma(shape)


# Log densities

cdef Lanes normal_partial(Lanes x, const Lanes* terms) noexcept nogil:  # mean, sd
    cdef Lanes per_sd = 1.0 / terms[1]
    cdef Lanes z = (x - terms[0]) * per_sd
    if terms[2][0] == 2:
        return finite((z * z - 1.0) * per_sd)
    return finite((z if terms[2][0] else -z) * per_sd)


cdef Lanes lognormal_partial(Lanes x, const Lanes* terms) noexcept nogil:
    cdef Lanes slope = normal_partial(log(x), terms)
    return slope if terms[2][0] else finite((slope - 1.0) / x)


cdef Lanes student_t_partial(Lanes x, const Lanes* terms) noexcept nogil:  # df, loc, scale
    cdef Lanes df = terms[0], z = (x - terms[1]) / terms[2]
    cdef Lanes odds = z * z / df
    cdef Lanes pull = z * ((1.0 + 1.0 / df) / (1.0 + odds))
    if terms[3][0] == 1:
        return finite(
            0.5 * (digamma_rise(0.5 * df, splat(0.5)) - log1p(odds) + (pull * z - 1.0) / df)
        )
    if terms[3][0] == 3:
        return finite((pull * z - 1.0) / terms[2])
    return finite((pull if terms[3][0] else -pull) / terms[2])


cdef Lanes weibull_partial(Lanes x, const Lanes* terms) noexcept nogil:  # shape, scale
    cdef Lanes shape = terms[0], log_scaled = log_ratio(x, terms[1])
    cdef Lanes excess = expm1(shape * log_scaled)
    if terms[2][0] == 1:
        return finite(1.0 / shape - log_scaled * excess)
    return finite(shape * excess / terms[1] if terms[2][0] else -(1.0 + shape * excess) / x)


cdef Lanes gamma_partial(Lanes x, const Lanes* terms) noexcept nogil:  # shape, rate
    cdef Lanes shape = terms[0], rate = terms[1]
    if terms[2][0] == 1:
        return finite(gamma_score(log(x) + log(rate), shape))
    return finite(shape / rate - x if terms[2][0] else over(shape - 1.0, x) - rate)


cdef Lanes inverse_gamma_partial(Lanes x, const Lanes* terms) noexcept nogil:  # shape, scale
    if terms[2][0]:
        return gamma_partial(1.0 / x, terms)
    return finite((terms[1] / x - terms[0] - 1.0) / x)


cdef Lanes log_gamma_partial(Lanes u, const Lanes* terms) noexcept nogil:  # shape
    return finite(gamma_score(u, terms[0]) if terms[1][0] else terms[0] - exp(u))


cdef Lanes beta_partial(Lanes x, const Lanes* terms) noexcept nogil:  # a, b
    if terms[2][0]:
        return finite(beta_score(log_ratio(x, 1.0 - x), terms[0], terms[1], terms[2][0] == 1))
    return finite(over(terms[0] - 1.0, x) - over(terms[1] - 1.0, 1.0 - x))


cdef Lanes logit_beta_partial(Lanes u, const Lanes* terms) noexcept nogil:
    if terms[2][0]:
        return finite(beta_score(u, terms[0], terms[1], terms[2][0] == 1))
    return logit_slope(u, terms[0], terms[1])


cdef Lanes beta_at_logit_partial(Lanes u, const Lanes* terms) noexcept nogil:
    if terms[2][0]:
        return logit_beta_partial(u, terms)
    return logit_slope(u, terms[0] - 1.0, terms[1] - 1.0)


cdef Lanes poisson_partial(Lanes k, const Lanes* terms) noexcept nogil:  # only by the rate
    return finite(over(k, terms[0]) - 1.0)


cdef Lanes binomial_partial(Lanes k, const Lanes* terms) noexcept nogil:  # n, p; only by p
    return finite(over(k, terms[1]) - over(terms[0] - k, 1.0 - terms[1]))


cdef Lanes negative_binomial_partial(Lanes k, const Lanes* terms) noexcept nogil:  # mean, shape
    cdef Lanes mean = terms[0], shape = terms[1]
    if terms[2][0] == 1:
        return finite((over(k, mean) - 1.0) * (shape / (mean + shape)))
    cdef Lanes excess = (k - mean) / (mean + shape)
    cdef Lanes log_stretch = where(excess > -0.5, log1p(excess), log_ratio(k + shape, mean + shape))
    return finite(
        (log_stretch - excess) + (log_minus_digamma(shape) - log_minus_digamma(shape + k))
    )


cdef Lanes beta_binomial_partial(Lanes k, const Lanes* terms) noexcept nogil:  # n, a, b
    cdef Lanes own = (
        digamma_rise(terms[1], k) if terms[3][0] == 2 else digamma_rise(terms[2], terms[0] - k)
    )
    return finite(own - digamma_rise(terms[1] + terms[2], terms[0]))


# Likelihood kernels

cdef Lanes log1p_over_partial(Lanes z, const Lanes* terms) noexcept nogil:  # rate
    # With y = rate z, the slope in the rate is (y / (1 + y) - log1p(y)) / rate**2. Near y = 0
    # that cancels, and its series is used.
    cdef Lanes y = terms[0] * z, slope = 1.0 / (1.0 + y)
    if terms[1][0]:
        slope = where(
            absolute(y) < 1e-3,
            z * z * polynomial(y, -1.0 / 2, 2.0 / 3, -3.0 / 4, 4.0 / 5, -5.0 / 6),
            (y * slope - log1p(y)) / (terms[0] * terms[0]),
        )
    return finite(where(y > -1.0, slope, 0.0))


cdef Lanes binomial_logit_partial(Lanes logit, const Lanes* counts) noexcept nogil:
    return logit_slope(logit, counts[0], counts[1])


cdef Lanes gamma_sample_partial(Lanes shape, const Lanes* terms) noexcept nogil:
    if terms[3][0]:
        return finite(shape / terms[0] - terms[1])
    return finite(gamma_score(log(terms[0]) + log(terms[1]), shape) - terms[2])


cdef Lanes log_between_partial(Lanes below_lower, const Lanes* tails) noexcept nogil:
    cdef Mask from_below = tails[0] < tails[1]
    cdef Lanes gap = where(from_below, tails[0] - below_lower, tails[1] - tails[2])
    cdef double place = tails[3][0]
    cdef Lanes slope = finite(-1.0 / expm1(-gap if place == 1 or place == 2 else gap))
    return where(from_below, slope, 0.0) if place < 2 else where(from_below, 0.0, slope)


# Tails. These take the tail's value and its two flags, `upper` and `log`, in that order.

cdef Lanes tail_slope_kernel(Lanes log_density, const Lanes* tail) noexcept nogil:
    # The slope in x, given the log density there.
    return finite((1.0 - 2.0 * tail[1]) * exp(log_density - where(tail[2] == 1.0, tail[0], 0.0)))


cdef Lanes fraction_slope(Lanes a, Lanes b, Lanes x, Lanes y, Lanes da) noexcept nogil:
    # The slope of log F in a (where da is 1) or in b (where it is 0). The lower tail of a beta is
    # x**a y**b / (B(a, b) F), for the continued fraction F of DiDonato and Morris (1992). Its
    # convergents p / q and their derivatives follow one recurrence, and q is rescaled to 1.
    cdef Lanes db = 1.0 - da, gap = a * y - b * x + 1.0, d_gap = da * y - db * x
    cdef Lanes p = a / (a + 1.0) * gap, dp = (da * gap / (a + 1.0) + a * d_gap) / (a + 1.0)
    cdef Lanes zero = splat(0.0), p_old = splat(1.0), dp_old = zero, q_old = zero, dq_old = zero
    cdef Lanes s, c, g, h, m, w, alpha, d_alpha, beta, d_beta, p_new, dp_new, dq_new, scale
    cdef Lanes dq = zero, slope = splat(INFINITY), last
    cdef double n = 1
    while n < MOST_TERMS:
        s, c, w = a + (2 * n - 1), a + b + (n - 1), (b - n) * x
        g, h, m = (a + (n - 1)) / s * (c * x / s) * n, (a + n) / (s + 2.0), gap + n * (1.0 + y)
        alpha, beta = g * w, n + n * w / s + h * m
        d_alpha = alpha * (da * (1.0 / (a + (n - 1)) - 2.0 / s) + 1.0 / c) + db * g * x
        d_beta = n * (db * x - da * w / s) / s + h * d_gap
        d_beta += da * (n + 1) / (s + 2.0) * m / (s + 2.0)
        p_new = beta * p + alpha * p_old
        dp_new = d_beta * p + beta * dp + d_alpha * p_old + alpha * dp_old
        dq_new = d_beta + beta * dq + d_alpha * q_old + alpha * dq_old
        scale = 1.0 / (beta + alpha * q_old)
        p_old, dp_old, q_old, dq_old = p * scale, dp * scale, scale, dq * scale
        p, dp, dq = p_new * scale, dp_new * scale, dq_new * scale
        last, slope = slope, dp / p - dq
        if not any_lane(absolute(slope - last) > 1e-15 * (absolute(slope) + absolute(dq))):
            break
        n += 1
    return slope


cdef inline Lanes outer_slope(
    Lanes a, Lanes b, Lanes x, Lanes y, bint by_a, Lanes score, Lanes* upper
) noexcept nogil:
    # The slope in one shape of the log of the tail whose fraction converges. `upper` says which.
    cdef Mask swap = x * (b + 1.0) > y * (a + 1.0)
    cdef double da = by_a
    upper[0] = where(swap, 1.0, 0.0)
    return score - fraction_slope(
        where(swap, b, a), where(swap, a, b), where(swap, y, x), where(swap, x, y),
        where(swap, 1.0 - da, da),
    )


cdef inline Lanes slope_of_value(Lanes slope, Mask same, Lanes value, Lanes is_log) noexcept nogil:
    # From the slope of one tail's log to that of `value`: that tail if `same`, or else the other.
    return finite(where(value == -INFINITY, 0.0, slope) * where(
        is_log == 1.0, where(same, 1.0, -expm1(-value)), where(same, value, value - 1.0)
    ))


cdef Lanes logit_beta_tail_partial(Lanes u, const Lanes* terms) noexcept nogil:
    # By a shape, given (a, b, *tail, place).
    cdef bint by_a = terms[5][0] == 1
    cdef Lanes upper, score = beta_score(u, terms[0], terms[1], by_a)
    cdef Lanes slope = outer_slope(terms[0], terms[1], expit(u), expit(-u), by_a, score, &upper)
    return slope_of_value(slope, upper == terms[3], terms[2], terms[4])


cdef Lanes log_gamma_tail_partial(Lanes u, const Lanes* terms) noexcept nogil:
    # By the shape, given (shape, *tail).
    cdef Lanes upper, x = minimum(1e-20, exp(u) / GAMMA_LIMIT)
    cdef Lanes slope = outer_slope(
        terms[0], splat(GAMMA_LIMIT), x, splat(1.0), True, gamma_score(u, terms[0]), &upper
    )
    return slope_of_value(slope, upper == terms[2], terms[1], terms[3])


cdef Lanes student_t_tail_partial(Lanes t, const Lanes* terms) noexcept nogil:
    # By df at a fixed t**2 / df, given (df, *tail). The smaller tail is half the upper tail of
    # t**2 / (df + t**2), which is beta with the shapes 1/2 and df / 2.
    cdef Lanes half = splat(0.5), b = 0.5 * terms[0], value = terms[1], upper
    cdef Lanes u = 2.0 * log(absolute(t)) - log(terms[0])
    cdef Mask smaller = where(t > 0.0, 1.0, 0.0) == terms[2]
    cdef Lanes log_smaller = where(
        terms[3] == 1.0,
        where(smaller, value, log(-expm1(value))), where(smaller, log(value), log1p(-value)),
    )
    cdef Lanes slope = outer_slope(
        half, b, expit(u), expit(-u), False, beta_score(u, half, b, False), &upper
    )
    slope = slope_of_value(slope, upper == 1.0, log_smaller + M_LN2, splat(1.0))
    return 0.5 * slope_of_value(slope, smaller, value, terms[3])


normal = make_ufunc("normal", 4, NULL, normal_partial)
lognormal = make_ufunc("lognormal", 4, NULL, lognormal_partial)
student_t = make_ufunc("student_t", 5, NULL, student_t_partial)
weibull = make_ufunc("weibull", 4, NULL, weibull_partial)
gamma = make_ufunc("gamma", 4, NULL, gamma_partial)
inverse_gamma = make_ufunc("inverse_gamma", 4, NULL, inverse_gamma_partial)
log_gamma = make_ufunc("log_gamma", 3, NULL, log_gamma_partial)
beta = make_ufunc("beta", 4, NULL, beta_partial)
logit_beta = make_ufunc("logit_beta", 4, NULL, logit_beta_partial)
beta_at_logit = make_ufunc("beta_at_logit", 4, NULL, beta_at_logit_partial)
poisson = make_ufunc("poisson", 3, NULL, poisson_partial)
binomial = make_ufunc("binomial", 4, NULL, binomial_partial)
negative_binomial = make_ufunc("negative_binomial", 4, NULL, negative_binomial_partial)
beta_binomial = make_ufunc("beta_binomial", 5, NULL, beta_binomial_partial)
log1p_over = make_ufunc("log1p_over", 3, NULL, log1p_over_partial)
binomial_logit = make_ufunc("binomial_logit", 4, NULL, binomial_logit_partial)
gamma_sample = make_ufunc("gamma_sample", 5, NULL, gamma_sample_partial)
log_between = make_ufunc("log_between", 5, NULL, log_between_partial)
tail_slope = make_ufunc("tail_slope", 4, NULL, tail_slope_kernel)
logit_beta_tail = make_ufunc("logit_beta_tail", 7, NULL, logit_beta_tail_partial)
log_gamma_tail = make_ufunc("log_gamma_tail", 5, NULL, log_gamma_tail_partial)
student_t_tail = make_ufunc("student_t_tail", 5, NULL, student_t_tail_partial)
