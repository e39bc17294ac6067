# Ufuncs that run a search in each lane: the quantiles of counts, and shapes from two quantiles.

from libc.math cimport INFINITY, NAN

from ..optimize.roots cimport Search, secant_step, start_search, start_whole_search, whole_step
from ..simd.lanes cimport WIDTH, load
from ..simd.ufuncs cimport MAX_TERMS, Evaluate
from .tails cimport tail_of_binomial, tail_of_negative_binomial, tail_of_poisson


cdef struct Searches:
    Search[WIDTH] each
    bint[WIDTH] running
    double[WIDTH] x  # the next points, and in the end the roots
    bint whole  # whether they are among whole numbers


cdef void start_lanes(
    Searches* searches, bint whole, Lanes guess, double slope, Lanes low, Lanes high
) noexcept nogil:
    # A lane with an empty bracket does not search, and gives `high`.
    cdef int lane
    searches.whole = whole
    for lane in range(WIDTH):
        if whole:
            searches.each[lane] = start_whole_search(guess[lane], low[lane], high[lane])
        else:
            searches.each[lane] = start_search(guess[lane], slope, low[lane], high[lane])
        searches.running[lane] = low[lane] < high[lane]
        searches.x[lane] = searches.each[lane].x if searches.running[lane] else high[lane]


cdef bint step_lanes(Searches* searches, Lanes values, double tolerance) noexcept nogil:
    # Takes the function's values at `searches.x`. Returns whether any search goes on.
    cdef bint any_running = False
    cdef int lane
    for lane in range(WIDTH):
        if searches.running[lane]:
            if searches.whole:
                searches.running[lane] = whole_step(searches.each + lane, values[lane])
            else:
                searches.running[lane] = secant_step(searches.each + lane, values[lane], tolerance)
            searches.x[lane] = searches.each[lane].x
            any_running |= searches.running[lane]
    return any_running


# Counts

cdef Lanes count_quantile(
    Lanes q, Lanes upper, Evaluate tail, const Lanes* terms, Lanes most,
    Lanes mean, Lanes variance, Lanes third,
) noexcept nogil:
    # The least count up to `most` whose tail reaches q. `third` is the third cumulant over the
    # variance. The guess is Wilson and Hilferty's, for a shifted gamma with those moments.
    cdef Lanes sign = 1.0 - 2.0 * upper, sd = root(variance), skew = third / (6.0 * sd)
    cdef Lanes z = sign * normal_score(q) - skew
    cdef Lanes guess = mean - 0.5 + sd * z * (1.0 + z * skew * (1.0 + z * skew / 3.0))
    cdef Searches searches
    cdef Lanes low = where(q == 1.0 - upper, most, 0.0), high = where(q == upper, 0.0, most)
    start_lanes(&searches, True, guess, 1.0, low, high)
    while step_lanes(&searches, sign * (tail(load(searches.x), terms) - q), 0.0):
        pass
    return load(searches.x)


cdef void plain_tail_of_one(Lanes* terms) noexcept nogil:
    terms[2] = splat(0.0)  # the tail's flag `log`


cdef void plain_tail_of_two(Lanes* terms) noexcept nogil:
    terms[3] = splat(0.0)


cdef Lanes poisson_quantile(Lanes q, const Lanes* terms) noexcept nogil:  # rate
    return count_quantile(
        q, terms[1], tail_of_poisson, terms, splat(INFINITY), terms[0], terms[0], splat(1.0)
    )


cdef Lanes binomial_quantile(Lanes q, const Lanes* terms) noexcept nogil:  # n, p
    cdef Lanes n = terms[0], p = terms[1]
    return count_quantile(
        q, terms[2], tail_of_binomial, terms, n, n * p, n * p * (1.0 - p), 1.0 - 2.0 * p
    )


cdef Lanes negative_binomial_quantile(Lanes q, const Lanes* terms) noexcept nogil:  # mean, shape
    cdef Lanes mean = terms[0], excess = mean / terms[1]
    return count_quantile(
        q, terms[2], tail_of_negative_binomial, terms, splat(INFINITY),
        mean, mean * (1.0 + excess), 1.0 + 2.0 * excess,
    )


# Shapes from two quantiles

cdef double LOG_LEAST_SHAPE = -23.025850929940457  # of 1e-10
cdef double LOG_MOST_SHAPE = 34.538776394910684  # of 1e15


cdef Lanes logit_quantile(Lanes q, Lanes a, Lanes b) noexcept nogil:
    # A beta's quantile on the logit scale. With an infinite b, it is a gamma's on the log scale.
    cdef Lanes[MAX_TERMS] terms
    terms[0], terms[1], terms[2] = a, b, splat(0.0)
    beta_terms(terms)
    return logit_beta_quantile(q, terms)


cdef Lanes second_shape(Lanes a, Lanes level, Lanes logit, Lanes ratio) noexcept nogil:
    # The b for which Beta(a, b) has this quantile. The search starts at b / a = ratio.
    cdef Searches searches
    cdef Lanes gap
    start_lanes(&searches, False, log(a * ratio), 1.0, splat(-700.0), splat(700.0))
    while True:
        gap = logit - logit_quantile(level, a, exp(load(searches.x)))
        # The log of the gap is nearly straight in log b far from the root.
        if not step_lanes(&searches, where(gap < 0.0, -1.0, 1.0) * log1p(absolute(gap)), 1e-15):
            return exp(load(searches.x))


cdef Lanes first_shape(Lanes width, const Lanes* terms, bint is_beta) noexcept nogil:
    # The shape at which the quantiles at the levels terms[:2] lie `width` apart, on the scale of
    # `logit_quantile`. A beta's upper one is terms[2]. It is NaN if no shape in range gives that.
    cdef Lanes z = normal_score(terms[1]), z_width = z - normal_score(terms[0])
    cdef Lanes guess = log(z_width / width * (z_width / width + 0.5))
    cdef Lanes a, b = splat(INFINITY), ratio = b, top
    cdef Searches searches
    if is_beta:
        ratio = exp(width * z / z_width - terms[2])
    guess = minimum(LOG_MOST_SHAPE - 1, maximum(LOG_LEAST_SHAPE + 1, guess))
    start_lanes(&searches, False, guess, 0.6, splat(LOG_LEAST_SHAPE), splat(LOG_MOST_SHAPE))
    while True:
        a = exp(load(searches.x))
        if is_beta:
            b, top = second_shape(a, terms[1], terms[2], ratio), terms[2]
            ratio = b / a
        else:
            top = logit_quantile(terms[1], a, b)
        if not step_lanes(
            &searches, log(width / maximum(0.0, top - logit_quantile(terms[0], a, b))), 1e-14
        ):
            a = load(searches.x)
            return where((a > LOG_LEAST_SHAPE + 1e-6) & (a < LOG_MOST_SHAPE - 1e-6), exp(a), NAN)


cdef Lanes gamma_shape_kernel(Lanes width, const Lanes* terms) noexcept nogil:
    return first_shape(width, terms, False)


cdef Lanes beta_first_shape_kernel(Lanes width, const Lanes* terms) noexcept nogil:
    return first_shape(width, terms, True)


cdef Lanes beta_second_shape_kernel(Lanes a, const Lanes* terms) noexcept nogil:  # level, logit
    return second_shape(a, terms[0], terms[1], exp(-terms[1]))


poisson = make_ufunc("poisson", 3, plain_tail_of_one, poisson_quantile)
binomial = make_ufunc("binomial", 4, plain_tail_of_two, binomial_quantile)
negative_binomial = make_ufunc(
    "negative_binomial", 4, plain_tail_of_two, negative_binomial_quantile
)
gamma_shape = make_ufunc("gamma_shape", 3, NULL, gamma_shape_kernel)
beta_first_shape = make_ufunc("beta_first_shape", 4, NULL, beta_first_shape_kernel)
beta_second_shape = make_ufunc("beta_second_shape", 3, NULL, beta_second_shape_kernel)
