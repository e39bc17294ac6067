"""Tail probabilities, as ufuncs of (x, *parameters, upper, log), where the last two are 0 or 1.

Nothing is checked, and x may lie outside the support.
"""

from libc.math cimport INFINITY

from ..simd.elementary cimport exp, log, log_ratio
from ..special.incomplete_beta cimport (
    Point, Shapes, Tail, beta_point, beta_terms, gamma_point, gamma_terms, outer_tail, set_shapes,
    shapes_in,
)
from ..simd.lanes cimport (
    Lanes, Mask, absolute, all_lanes, any_lane, floor, maximum, minimum, splat, where,
)
from ..special.log_gamma cimport deviance
from ..special.normal_tails cimport central_normal_mass, scaled_normal_tail
from ..special.saddle_point cimport EDGE, LOG_EDGE, deviance_from_product
from ..special.trigonometric cimport atan_pi
from ..simd.ufuncs cimport MAX_TERMS, make_ufunc


cdef extern from *:
    const double LOG_PI "1.1447298858494002"
    const double LOG_HALF_PI "0.4515827052894548"

cdef enum:
    FEW_TRIALS = 24


cdef void student_t_terms(Lanes* terms) noexcept nogil:
    set_shapes(shapes_in(terms), splat(0.5), 0.5 * terms[0])


cdef inline Lanes log_of_tail(
    Mask outer, Lanes value, Lanes rest, Lanes scale, Lanes divisor, Lanes depth
) noexcept nogil:
    # The outer tail is value = scale / divisor exp(-depth), and the other is `rest`.
    # Above 1/2 a tail is taken as 1 less the other, and the rounding of that is put back.
    cdef Lanes other = where(outer, rest, value), near_one = 1.0 - other
    cdef Mask large = other < 0.5
    return log_ratio(
        where(large, near_one, where(outer, scale, rest)), where(outer & ~large, divisor, 1.0)
    ) + where(large, ((1.0 - near_one) - other) * (1.0 + other), where(outer, -depth, 0.0))


cdef inline Lanes tail_at(const Shapes* shapes, Point point, const Lanes* flags) noexcept nogil:
    # The flags are `upper` and `log`.
    cdef Tail tail = outer_tail(shapes, &point, (2.0 * flags[0] - 1.0) * (1.0 - flags[1]))
    cdef Mask outer = where(tail.upper, 1.0, 0.0) == flags[0]
    if flags[1][0]:
        return log_of_tail(
            outer, tail.value, tail.rest, shapes.peak_density, tail.hazard, point.deviance
        )
    return where(outer, tail.value, tail.rest)


cdef inline Lanes either_tail(
    Mask upper, Lanes value, Lanes scale, Lanes divisor, Lanes depth, const Lanes* flags
) noexcept nogil:
    # Given the smaller tail, in the terms of `log_of_tail`, and whether that is the upper one.
    cdef Mask outer = where(upper, 1.0, 0.0) == flags[0]
    if flags[1][0]:
        return log_of_tail(outer, value, 1.0 - value, scale, divisor, depth)
    return where(outer, value, 1.0 - value)


cdef Lanes normal_tail(Lanes x, const Lanes* terms) noexcept nogil:  # mean, sd
    cdef Lanes z = (x - terms[0]) / terms[1]
    cdef Lanes scaled = scaled_normal_tail(absolute(z)), depth = 0.5 * z * z
    return either_tail(z > 0.0, scaled * exp(-depth), scaled, splat(1.0), depth, terms + 2)


cdef Lanes half_normal_tail(Lanes x, const Lanes* terms) noexcept nogil:  # scale
    x = maximum(0.0, x)
    cdef Lanes z = x / terms[0]
    cdef Mask upper = z > 0.6745, tiny = z < EDGE  # where z may have underflowed
    cdef Lanes scaled = 2.0 * scaled_normal_tail(z), depth = 0.5 * z * z
    cdef Lanes lower = central_normal_mass(z)
    return either_tail(
        upper, where(upper, scaled * exp(-depth), lower),
        where(upper, scaled, where(tiny, x, lower)), where(tiny, terms[0], 1.0),
        where(upper, depth, where(tiny, 0.5 * LOG_HALF_PI, 0.0)), terms + 1,
    )


cdef Lanes double_exponential_tail(Lanes x, const Lanes* terms) noexcept nogil:  # loc, scale
    cdef Lanes z = (x - terms[0]) / terms[1]
    return either_tail(
        z > 0.0, 0.5 * exp(-absolute(z)), splat(0.5), splat(1.0), absolute(z), terms + 2
    )


cdef inline Lanes logistic_tail(Lanes z, const Lanes* flags) noexcept nogil:
    cdef Lanes odds = exp(-absolute(z)), greater = 1.0 / (1.0 + odds)
    return either_tail(z > 0.0, odds * greater, greater, splat(1.0), absolute(z), flags)


cdef inline Lanes cauchy_tail(Lanes offset, Lanes scale, const Lanes* flags) noexcept nogil:
    cdef Lanes distance = absolute(offset)
    cdef Lanes angle = atan_pi(minimum(scale, distance) / maximum(scale, distance))
    cdef Lanes value = where(distance > scale, angle, 0.5 - angle)
    cdef Mask tiny = value < EDGE
    return either_tail(
        offset > 0.0, value, where(tiny, scale, value), where(tiny, distance, 1.0),
        where(tiny, LOG_PI, 0.0), flags,
    )


cdef Lanes half_cauchy_tail(Lanes x, const Lanes* terms) noexcept nogil:  # scale
    x = maximum(0.0, x)
    cdef Lanes lesser = minimum(terms[0], x), greater = maximum(terms[0], x)
    cdef Lanes value = 2.0 * atan_pi(lesser / greater)
    cdef Mask tiny = value < EDGE
    return either_tail(
        x > terms[0], value, where(tiny, lesser, value), where(tiny, greater, 1.0),
        where(tiny, LOG_HALF_PI, 0.0), terms + 1,
    )


cdef Lanes gamma_tail(Lanes x, const Lanes* terms) noexcept nogil:  # shape, rate
    cdef Lanes rate = terms[1], beyond = splat(0.0)
    cdef Mask tiny = (x * rate < EDGE) | (x <= 0.0)
    if any_lane(tiny):
        beyond = where(tiny, where(x > 0.0, LOG_EDGE - log(x) - log(rate), INFINITY), 0.0)
        x, rate = where(tiny, EDGE, x), where(tiny, 1.0, rate)
    return tail_at(shapes_in(terms), gamma_point(shapes_in(terms), x, rate, beyond), terms + 2)


cdef Lanes log_gamma_tail(Lanes u, const Lanes* terms) noexcept nogil:  # shape
    cdef Point point = gamma_point(
        shapes_in(terms), exp(maximum(LOG_EDGE, u)), splat(1.0), maximum(0.0, LOG_EDGE - u)
    )
    return tail_at(shapes_in(terms), point, terms + 1)


cdef inline Lanes binomial_tail(Lanes a, Lanes trials, Lanes x, Mask upper) noexcept nogil:
    # The beta's lower tail is the chance of `a` successes or more.
    cdef Lanes ways = splat(1.0), power = ways, below = splat(0.0), above = below, factor
    cdef double k = 0
    while any_lane(trials >= k):
        factor = where(trials >= k, 1.0 - x, 1.0)
        below = below * factor + where(a <= k, ways * power, 0.0)
        above = above * factor + where(a > k, ways * power, 0.0)
        ways = ways * (trials - k) / (k + 1)
        power = power * x
        k += 1
    return where(
        upper, where(above < 0.5, above, 1.0 - below), where(below < 0.5, below, 1.0 - above)
    )


cdef Lanes beta_tail(Lanes x, const Lanes* terms) noexcept nogil:  # a, b
    cdef Lanes a = terms[0], b = terms[1], result = x
    x = minimum(1.0, maximum(0.0, x))
    # A short sum is exact where doubles can be, so that the ties of small counts fall rightly.
    cdef Mask few = (a + b <= FEW_TRIALS + 1.0) & (terms[3] == 0.0) & (minimum(a, b) >= 1.0)
    few = few & (floor(a) == a) & (floor(b) == b)
    if not all_lanes(few):
        result = tail_at(
            shapes_in(terms), beta_point(shapes_in(terms), x, 1.0 - x, splat(0.0)), terms + 2
        )
    if any_lane(few):
        result = where(
            few, binomial_tail(a, where(few, a + b - 1.0, 0.0), x, terms[2] == 1.0), result
        )
    return result


cdef Lanes general_logit_beta_tail(Lanes u, const Lanes* terms) noexcept nogil:
    cdef Lanes odds = exp(maximum(LOG_EDGE, -absolute(u)))
    cdef Lanes greater = 1.0 / (1.0 + odds), lesser = odds / (1.0 + odds)
    cdef Point point = beta_point(
        shapes_in(terms), where(u > 0.0, greater, lesser), where(u > 0.0, lesser, greater),
        maximum(0.0, LOG_EDGE + absolute(u)),
    )
    return tail_at(shapes_in(terms), point, terms + 2)


cdef Lanes logit_beta_tail(Lanes u, const Lanes* terms) noexcept nogil:  # a, b
    cdef Mask logistic = (terms[0] == 1.0) & (terms[1] == 1.0)
    cdef Lanes result = u if all_lanes(logistic) else general_logit_beta_tail(u, terms)
    return where(logistic, logistic_tail(u, terms + 2), result) if any_lane(logistic) else result


cdef Lanes general_t_tail(Lanes at, const Lanes* terms) noexcept nogil:
    # t**2 / (df + t**2) is beta, with the shapes 1/2 and df / 2.
    cdef const Shapes* shapes = shapes_in(terms)
    cdef Lanes df = terms[0], t = (at - terms[1]) / terms[2], beyond = splat(0.0)
    cdef Lanes odds = where(df < INFINITY, t / df * t, 0.0)
    cdef Mask huge = odds > 1.0 / EDGE
    if any_lane(huge):
        beyond = 2.0 * log_ratio(absolute(at - terms[1]), terms[2]) - log(df) + LOG_EDGE
        beyond = where(huge, beyond, 0.0)
        odds = minimum(1.0 / EDGE, odds)
    cdef Lanes y = 1.0 / (1.0 + odds)
    cdef Lanes x = odds * y
    cdef Lanes bx = where(odds > 1.0, shapes.b * x, 0.5 * t * y * t)
    cdef Lanes gap = 0.5 * y - bx
    cdef Point point = Point(
        x, y, bx, 0.5 * y, gap,
        deviance(shapes.a, bx + 0.5 * x, -gap) + where(
            df < INFINITY,
            deviance_from_product(shapes.b, shapes.b + 0.5, y, gap) + shapes.b * beyond, 0.0,
        ),
        beyond,
    )
    cdef Tail tail = outer_tail(shapes, &point, splat(1.0))
    return either_tail(
        t > 0.0, 0.5 * where(tail.upper, tail.value, tail.rest),
        0.5 * where(tail.upper, shapes.peak_density, tail.rest),
        where(tail.upper, tail.hazard, 1.0), where(tail.upper, point.deviance, 0.0), terms + 3,
    )


cdef Lanes student_t_tail(Lanes x, const Lanes* terms) noexcept nogil:  # df, loc, scale
    cdef Mask cauchy = terms[0] == 1.0
    cdef Lanes result = x if all_lanes(cauchy) else general_t_tail(x, terms)
    if any_lane(cauchy):
        return where(cauchy, cauchy_tail(x - terms[1], terms[2], terms + 3), result)
    return result


# The tail of a count is a gamma's or a beta's, with the count in a shape.

# Past this many times the mean, a larger shape changes nothing, and mean / shape could underflow.
cdef double POISSON_FROM = 1e40


cdef inline Lanes within_counts(
    Lanes k, Mask inside, Lanes interior, const Lanes* flags
) noexcept nogil:
    # Below 0, and from the largest count on, a tail is 0 or 1.
    cdef Mask certain = where(k < 0.0, 1.0, 0.0) == flags[0]
    if flags[1][0]:
        return where(inside, interior, where(certain, 0.0, -INFINITY))
    return where(inside, interior, where(certain, 1.0, 0.0))


cdef Lanes beta_tail_at(Lanes x, Lanes a, Lanes b, Lanes upper, Lanes is_log) noexcept nogil:
    cdef Lanes[MAX_TERMS] terms
    terms[0], terms[1], terms[2], terms[3] = a, b, upper, is_log
    beta_terms(terms)
    return beta_tail(x, terms)


cdef Lanes tail_of_poisson(Lanes x, const Lanes* terms) noexcept nogil:  # rate
    cdef Lanes[MAX_TERMS] own
    cdef Lanes k = floor(x)
    cdef Mask inside = (k >= 0.0) & (k < INFINITY)
    own[0], own[1] = where(inside, k + 1.0, 1.0), splat(1.0)
    own[2], own[3] = 1.0 - terms[1], terms[2]
    gamma_terms(own)
    return within_counts(k, inside, gamma_tail(terms[0], own), terms + 1)


cdef Lanes tail_of_binomial(Lanes x, const Lanes* terms) noexcept nogil:  # n, p
    cdef Lanes k = floor(x)
    cdef Mask inside = (k >= 0.0) & (k < terms[0])
    cdef Lanes a = where(inside, k + 1.0, 1.0), b = where(inside, terms[0] - k, 1.0)
    return within_counts(
        k, inside, beta_tail_at(terms[1], a, b, 1.0 - terms[2], terms[3]), terms + 2
    )


cdef Lanes tail_of_negative_binomial(Lanes x, const Lanes* terms) noexcept nogil:  # mean, shape
    # The beta's tail is taken at the smaller of p and 1 - p, which does not round to 1.
    cdef Lanes k = floor(x), mean = terms[0], shape = minimum(POISSON_FROM * (1.0 + mean), terms[1])
    cdef Mask inside = (k >= 0.0) & (k < INFINITY), flipped = mean <= shape
    cdef Lanes following = where(inside, k + 1.0, 1.0)
    cdef Lanes interior = beta_tail_at(
        where(flipped, mean, shape) / (mean + shape), where(flipped, following, shape),
        where(flipped, shape, following), where(flipped, 1.0 - terms[2], terms[2]), terms[3],
    )
    return within_counts(k, inside, interior, terms + 2)


normal = make_ufunc("normal", 5, NULL, normal_tail)
half_normal = make_ufunc("half_normal", 4, NULL, half_normal_tail)
half_cauchy = make_ufunc("half_cauchy", 4, NULL, half_cauchy_tail)
double_exponential = make_ufunc("double_exponential", 5, NULL, double_exponential_tail)
gamma = make_ufunc("gamma", 5, gamma_terms, gamma_tail)
log_gamma = make_ufunc("log_gamma", 4, gamma_terms, log_gamma_tail)
beta = make_ufunc("beta", 5, beta_terms, beta_tail)
logit_beta = make_ufunc("logit_beta", 5, beta_terms, logit_beta_tail)
student_t = make_ufunc("student_t", 6, student_t_terms, student_t_tail)
poisson = make_ufunc("poisson", 4, NULL, tail_of_poisson)
binomial = make_ufunc("binomial", 5, NULL, tail_of_binomial)
negative_binomial = make_ufunc("negative_binomial", 5, NULL, tail_of_negative_binomial)
