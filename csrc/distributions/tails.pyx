"""Tail probabilities, as ufuncs of (x, *parameters, upper, log), where the last two are 0 or 1.

Nothing is checked, and x may lie outside the support.
"""

from libc.math cimport INFINITY

from ..simd.elementary cimport exp, log, log1p, log_ratio
from ..special.incomplete_beta cimport (
    Point, Shapes, Tail, beta_point, beta_terms, gamma_point, gamma_terms, outer_tail, set_shapes,
    shapes_in,
)
from ..simd.lanes cimport (
    Lanes, Mask, absolute, all_lanes, any_lane, floor, maximum, minimum, splat, where,
)
from ..special.log_gamma cimport deviance
from ..special.normal_tails cimport scaled_normal_tail
from ..special.saddle_point cimport EDGE, LOG_EDGE, deviance_from_product
from ..simd.ufuncs cimport make_ufunc


cdef enum:
    FEW_TRIALS = 24


cdef void student_t_terms(Lanes* terms) noexcept nogil:
    set_shapes(shapes_in(terms), splat(0.5), 0.5 * terms[0])


cdef inline Lanes log_of_tail(
    Mask outer, Lanes value, Lanes rest, Lanes scale, Lanes divisor, Lanes depth
) noexcept nogil:
    # The outer tail is value = scale / divisor exp(-depth), and the other is `rest`.
    cdef Lanes other = where(outer, rest, value), result = other
    cdef Mask large = other < 0.5
    if not all_lanes(large):
        result = log_ratio(where(outer, scale, rest), where(outer, divisor, 1.0))
        result = result - where(outer, depth, 0.0)
    return where(large, log1p(-other), result) if any_lane(large) else result


cdef inline Lanes tail_at(const Shapes* shapes, Point point, const Lanes* flags) noexcept nogil:
    # The flags are `upper` and `log`.
    cdef Tail tail = outer_tail(shapes, &point, (2.0 * flags[0] - 1.0) * (1.0 - flags[1]))
    cdef Mask outer = where(tail.upper, 1.0, 0.0) == flags[0]
    if flags[1][0]:
        return log_of_tail(
            outer, tail.value, tail.rest, shapes.peak_density, tail.hazard, point.deviance
        )
    return where(outer, tail.value, tail.rest)


cdef inline Lanes symmetric_tail(
    Lanes z, Lanes value, Lanes scale, Lanes divisor, Lanes depth, const Lanes* flags
) noexcept nogil:
    cdef Mask outer = where(z > 0.0, 1.0, 0.0) == flags[0]
    if flags[1][0]:
        return log_of_tail(outer, value, 1.0 - value, scale, divisor, depth)
    return where(outer, value, 1.0 - value)


cdef Lanes normal_tail(Lanes x, const Lanes* terms) noexcept nogil:  # mean, sd
    cdef Lanes z = (x - terms[0]) / terms[1]
    cdef Lanes scaled = scaled_normal_tail(absolute(z)), depth = 0.5 * z * z
    return symmetric_tail(z, scaled * exp(-depth), scaled, splat(1.0), depth, terms + 2)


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


cdef Lanes logit_beta_tail(Lanes u, const Lanes* terms) noexcept nogil:  # a, b
    cdef Lanes odds = exp(maximum(LOG_EDGE, -absolute(u)))
    cdef Lanes greater = 1.0 / (1.0 + odds), lesser = odds / (1.0 + odds)
    cdef Point point = beta_point(
        shapes_in(terms), where(u > 0.0, greater, lesser), where(u > 0.0, lesser, greater),
        maximum(0.0, LOG_EDGE + absolute(u)),
    )
    return tail_at(shapes_in(terms), point, terms + 2)


cdef Lanes student_t_tail(Lanes at, const Lanes* terms) noexcept nogil:  # df, loc, scale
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
    return symmetric_tail(
        t, 0.5 * where(tail.upper, tail.value, tail.rest),
        0.5 * where(tail.upper, shapes.peak_density, tail.rest),
        where(tail.upper, tail.hazard, 1.0), where(tail.upper, point.deviance, 0.0), terms + 3,
    )


normal = make_ufunc("normal", 5, NULL, normal_tail)
gamma = make_ufunc("gamma", 5, gamma_terms, gamma_tail)
log_gamma = make_ufunc("log_gamma", 4, gamma_terms, log_gamma_tail)
beta = make_ufunc("beta", 5, beta_terms, beta_tail)
logit_beta = make_ufunc("logit_beta", 5, beta_terms, logit_beta_tail)
student_t = make_ufunc("student_t", 6, student_t_terms, student_t_tail)

include "count_tails.pxi"
