"""Quantiles, as ufuncs of (q, *parameters, upper), where the last is 0 or 1. Nothing is checked."""

from ..special.beta_inverse cimport Odds, find_odds, find_t_odds
from ..simd.elementary cimport exp, expm1, log, log1p
from ..special.incomplete_beta cimport Shapes, beta_terms, gamma_terms, set_shapes, shapes_in
from ..simd.lanes cimport (
    Lanes, Mask, absolute, all_lanes, any_lane, maximum, minimum, root, splat, where,
)
from ..special.normal_tails cimport half_normal_score, normal_score
from ..special.trigonometric cimport sin_pi
from ..simd.ufuncs cimport make_ufunc


cdef extern from *:
    const double MOST_DF "1e30"  # more change no quantile


cdef inline Lanes lower_tail(Lanes q, Lanes upper) noexcept nogil:
    return where(upper == 1.0, 1.0 - q, q)


cdef inline Lanes upper_tail(Lanes q, Lanes upper) noexcept nogil:
    return where(upper == 1.0, q, 1.0 - q)


cdef inline Odds odds_at(Lanes q, const Lanes* terms, Lanes upper) noexcept nogil:
    return find_odds(shapes_in(terms), lower_tail(q, upper), upper_tail(q, upper))


# A symmetric law's quantile is found as a distance from its centre, from the chances of lying
# nearer and further, which are both exact where they are small.

cdef inline Lanes inside(Lanes q) noexcept nogil:
    return absolute(1.0 - 2.0 * q)


cdef inline Lanes outside(Lanes q) noexcept nogil:
    return 2.0 * minimum(q, 1.0 - q)


cdef inline Lanes signed_distance(Lanes distance, Lanes q, Lanes upper) noexcept nogil:
    return where(where(q < 0.5, 1.0, 0.0) == upper, distance, -distance)


cdef inline Lanes half_cauchy_distance(Lanes nearer, Lanes further, Lanes scale) noexcept nogil:
    # The tangent as a ratio of sines, which keeps its digits at both ends.
    return scale * sin_pi(0.5 * nearer) / sin_pi(0.5 * further)


cdef inline Lanes grown(Lanes x, Lanes step, Lanes scale) noexcept nogil:
    # x exp(step) scale, where only the whole need be in range.
    cdef Lanes result = (x + x * expm1(step)) * scale
    cdef Mask far = absolute(step) > 0.5
    return where(far, exp(log(x) + step + log(scale)), result) if any_lane(far) else result


cdef Lanes normal_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    return terms[0] + where(terms[2] == 1.0, -terms[1], terms[1]) * normal_score(q)


cdef Lanes half_normal_quantile(Lanes q, const Lanes* terms) noexcept nogil:  # scale
    return terms[0] * half_normal_score(lower_tail(q, terms[1]), upper_tail(q, terms[1]))


cdef Lanes half_cauchy_quantile(Lanes q, const Lanes* terms) noexcept nogil:  # scale
    return half_cauchy_distance(lower_tail(q, terms[1]), upper_tail(q, terms[1]), terms[0])


cdef Lanes double_exponential_quantile(Lanes q, const Lanes* terms) noexcept nogil:  # loc, scale
    return terms[0] + signed_distance(-terms[1] * log(outside(q)), q, terms[2])


cdef Lanes triangular_quantile(Lanes q, const Lanes* terms) noexcept nogil:  # low, mode, high
    cdef Mask upper = terms[3] == 1.0
    cdef Lanes near = where(upper, terms[2], terms[0]), far = where(upper, terms[0], terms[2])
    cdef Lanes width = far - near
    cdef Lanes share = (terms[1] - near) / width, rest = (far - terms[1]) / width
    cdef Mask rising = q <= share
    cdef Lanes side = root(where(rising, q * share, rest * (1.0 - q)))
    # Past the mode, 1 - side is rearranged so that it does not cancel.
    cdef Lanes x = near + width * where(rising, side, (share + q * rest) / (1.0 + side))
    return where(q == 1.0, far, minimum(terms[2], maximum(terms[0], x)))


cdef Lanes gamma_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    cdef Odds found = odds_at(q, terms, terms[2])
    return grown(found.near, found.step, 1.0 / terms[1])


cdef Lanes log_gamma_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    cdef Odds found = odds_at(q, terms, terms[1])
    return log(found.near) + found.step


cdef Lanes beta_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    cdef Odds found = odds_at(q, terms, terms[2])
    cdef Lanes odds = grown(found.near, found.step, splat(1.0))
    return where(odds < 1.0, odds / (1.0 + odds), 1.0 - 1.0 / (1.0 + odds))


cdef Lanes logit_beta_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    # The logistic's formula overflows at a subnormal q.
    cdef Mask logistic = (terms[0] == 1.0) & (terms[1] == 1.0) & (outside(q) > 1e-300)
    cdef Lanes result = q, distance
    cdef Odds found
    if not all_lanes(logistic):
        found = odds_at(q, terms, terms[2])
        result = log(found.near) + found.step
    if any_lane(logistic):
        distance = log1p(2.0 * inside(q) / outside(q))
        return where(logistic, signed_distance(distance, q, terms[2]), result)
    return result


cdef void student_t_terms(Lanes* terms) noexcept nogil:
    set_shapes(shapes_in(terms), splat(0.5), 0.5 * minimum(MOST_DF, terms[0]))


cdef Lanes student_t_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    cdef const Shapes* shapes = shapes_in(terms)
    cdef Mask cauchy = terms[0] == 1.0
    cdef Lanes distance = q
    cdef Odds found
    if not all_lanes(cauchy):
        found = find_t_odds(shapes, inside(q), outside(q))
        distance = grown(root(2.0 * shapes.b) * root(found.near), 0.5 * found.step, terms[2])
    if any_lane(cauchy):
        distance = where(cauchy, half_cauchy_distance(inside(q), outside(q), terms[2]), distance)
    return terms[1] + signed_distance(distance, q, terms[3])


normal = make_ufunc("normal", 4, NULL, normal_quantile)
half_normal = make_ufunc("half_normal", 3, NULL, half_normal_quantile)
half_cauchy = make_ufunc("half_cauchy", 3, NULL, half_cauchy_quantile)
double_exponential = make_ufunc("double_exponential", 4, NULL, double_exponential_quantile)
triangular = make_ufunc("triangular", 5, NULL, triangular_quantile)
gamma = make_ufunc("gamma", 4, gamma_terms, gamma_quantile)
log_gamma = make_ufunc("log_gamma", 3, gamma_terms, log_gamma_quantile)
beta = make_ufunc("beta", 4, beta_terms, beta_quantile)
logit_beta = make_ufunc("logit_beta", 4, beta_terms, logit_beta_quantile)
student_t = make_ufunc("student_t", 5, student_t_terms, student_t_quantile)

include "searches.pxi"
