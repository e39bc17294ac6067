"""Quantiles, as ufuncs of (q, *parameters, upper), where the last is 0 or 1. Nothing is checked."""

from ..special.beta_inverse cimport Odds, find_odds
from ..simd.elementary cimport exp, expm1, log
from ..special.incomplete_beta cimport Shapes, beta_terms, gamma_terms, set_shapes, shapes_in
from ..simd.lanes cimport Lanes, Mask, absolute, any_lane, minimum, root, splat, where
from ..special.normal_tails cimport normal_score
from ..simd.ufuncs cimport make_ufunc


cdef extern from *:
    const double MOST_DF "1e30"  # more change no quantile


cdef inline Odds odds_at(Lanes q, const Lanes* terms, Lanes upper) noexcept nogil:
    return find_odds(
        shapes_in(terms), where(upper == 1.0, 1.0 - q, q), where(upper == 1.0, q, 1.0 - q)
    )


cdef inline Lanes grown(Lanes x, Lanes step, Lanes scale) noexcept nogil:
    # x exp(step) scale, where only the whole need be in range.
    cdef Lanes result = (x + x * expm1(step)) * scale
    cdef Mask far = absolute(step) > 0.5
    return where(far, exp(log(x) + step + log(scale)), result) if any_lane(far) else result


cdef Lanes normal_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    return terms[0] + where(terms[2] == 1.0, -terms[1], terms[1]) * normal_score(q)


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
    cdef Odds found = odds_at(q, terms, terms[2])
    return log(found.near) + found.step


cdef void student_t_terms(Lanes* terms) noexcept nogil:
    set_shapes(shapes_in(terms), splat(0.5), 0.5 * minimum(MOST_DF, terms[0]))


cdef Lanes student_t_quantile(Lanes q, const Lanes* terms) noexcept nogil:
    cdef const Shapes* shapes = shapes_in(terms)
    cdef Odds found = find_odds(shapes, absolute(1.0 - 2.0 * q), 2.0 * minimum(q, 1.0 - q))
    cdef Lanes distance = grown(root(2.0 * shapes.b) * root(found.near), 0.5 * found.step, terms[2])
    return terms[1] + where(where(q < 0.5, 1.0, 0.0) == terms[3], distance, -distance)


normal = make_ufunc("normal", 4, NULL, normal_quantile)
gamma = make_ufunc("gamma", 4, gamma_terms, gamma_quantile)
log_gamma = make_ufunc("log_gamma", 3, gamma_terms, log_gamma_quantile)
beta = make_ufunc("beta", 4, beta_terms, beta_quantile)
logit_beta = make_ufunc("logit_beta", 4, beta_terms, logit_beta_quantile)
student_t = make_ufunc("student_t", 5, student_t_terms, student_t_quantile)

include "searches.pxi"
