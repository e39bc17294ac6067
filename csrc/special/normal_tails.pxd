# The tails and quantiles of the standard normal law on lanes. The polynomials are Chebyshev fits.

from libc.math cimport INFINITY, M_LN2

from ..simd.elementary cimport log, log_of_normal
from ..simd.lanes cimport (
    Lanes, Mask, any_lane, long_polynomial, minimum, polynomial, reciprocal_root, root, where,
)


cdef inline Lanes scaled_normal_tail(Lanes z) noexcept nogil:
    # P(Z > z) exp(z**2 / 2), for z >= 0.
    cdef Lanes bounded = minimum(1e200, z)
    cdef Lanes share = bounded / (bounded + 5.0)
    return (0.5 + share * long_polynomial(
        2.0 * share - 1.0,
        -0.07696834029992446, -0.10613622336809345, 0.16819696022002342, -0.14819225544957895,
        0.09539016951684058, -0.046316243029111775, 0.015975412226354617, -0.00293141089524485,
        -0.0004207338157781675, 0.00043631704031700725, -7.164862541737811e-05,
        -3.556665785447953e-05, 1.5774012780055705e-05, 2.345953154138346e-06,
        -2.485578970153262e-06, -1.2986092800415317e-07, 3.8392783202430243e-07,
        9.234907076818711e-09, -6.004047843651189e-08, -2.28919927557045e-09, 8.372252490093137e-09,
        6.003237938259925e-10, -7.183799587701274e-10, -7.439321347807708e-11,
    )) / (1.0 + bounded)


cdef inline Lanes central_normal_mass(Lanes z) noexcept nogil:
    # P(|Z| < z), for z in [0, 0.7].
    return z * polynomial(
        z * z, 0.7978845608028654, -0.13298076013381005, 0.01994711402002585,
        -0.0023746564300003827, 0.00023086936512909965, -1.8889252751187013e-05,
        1.3317305861569794e-06, -8.202930359000503e-08, 4.076530339145348e-09,
    )


cdef inline Lanes inverse_erf_score(Lanes y, Lanes one_plus, Lanes one_minus) noexcept nogil:
    # The z with erf(z / sqrt(2)) = y, given 1 + y and 1 - y, which hold the digits of the tails.
    # The central fit is in Giles's variable w = -log(1 - y**2), in which z / y is nearly linear.
    cdef Lanes w = -log_of_normal(one_plus * one_minus), outside = minimum(one_plus, one_minus)
    cdef Lanes score = y * long_polynomial(
        w - 3.0,
        2.2960351246249897, 0.3417169946534735, -0.008114948652277345, -0.0011825396095146471,
        0.0002758583704802144, -1.798373735980076e-05, -2.4720482719762018e-06,
        6.363754905553296e-07, -3.3500918169810284e-08, -7.731757928323051e-09,
        1.5709048897926036e-09, -4.4442775648846905e-11, -2.4506289573214947e-11,
        3.817010625258459e-12, 8.76235070950232e-15, -7.487249439822016e-14, 8.963736869285429e-15,
        3.8988569550631725e-16, -2.2979680009060136e-16, 1.8027145454986706e-17,
        2.882864101571273e-18, -5.458219189887617e-19, -1.4361918501359293e-20,
        5.977990918629546e-21,
    )
    cdef Mask far = outside < 0.00124015  # the fit ends at w = 6
    if not any_lane(far):
        return score
    cdef Lanes depth = root(M_LN2 - log(outside))
    cdef Lanes distance = depth * long_polynomial(
        reciprocal_root(depth) - 0.40625,
        1.3544335143345152, -0.4981405392861965, -1.4057015964813109, -1.2951005750433575,
        0.2923434631745629, 0.28092053334470285, -0.342396059241001, 0.19111526332899387,
        -0.2795627245137906, 0.46935116668051763, -0.19021638389406462, -0.26437864630922137,
        -0.37037103102870206, 1.832494096169349, -1.380515769004807, -1.2322127741087243,
        -1.332277769718857, 16.394817734208672, -24.291501228759962,
    )
    distance = where(depth == INFINITY, depth, distance)
    return where(far, where(y < 0.0, -distance, distance), score)


cdef inline Lanes half_normal_score(Lanes inside, Lanes outside) noexcept nogil:
    # The z with P(|Z| < z) = inside and P(|Z| > z) = outside.
    return inverse_erf_score(inside, 2.0 - outside, outside)


cdef inline Lanes normal_score(Lanes q) noexcept nogil:
    # The quantile at probability q.
    return inverse_erf_score(2.0 * q - 1.0, 2.0 * q, 2.0 - 2.0 * q)
