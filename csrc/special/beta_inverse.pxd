# The inverse of the incomplete beta and gamma functions.

from libc.math cimport INFINITY, NAN

from ..simd.elementary cimport exp, expm1, log, log1p, log_ratio
from ..simd.lanes cimport (
    Lanes, Mask, absolute, all_lanes, any_lane, maximum, minimum, root, splat, where,
)
from .incomplete_beta cimport Point, Shapes, Tail, beta_point, gamma_point, outer_tail
from .normal_tails cimport half_normal_score, normal_score
from .saddle_point cimport EDGE
from .trigonometric cimport atan_pi, sin_pi


cdef enum:
    MOST_STEPS = 40  # two or three are usual


cdef extern from *:
    # With both shapes above this, the log of the odds is normal to within rounding.
    const double NORMAL_FROM "1e22"


cdef struct Odds:
    # The odds x / (1 - x), or a standard gamma variable, as near * exp(step). The product is not
    # formed here, since it may leave the range of doubles while its log does not.
    Lanes near, step


cdef inline Lanes within_edges(Lanes odds) noexcept nogil:
    return minimum(1.0 / EDGE, maximum(EDGE, odds))


cdef inline Lanes paulson_odds(Lanes a, Lanes b, Lanes z) noexcept nogil:
    # Paulson's approximation, which takes the cube root of a gamma variable as normal. It gives 0
    # or inf where the normal score z is too extreme for it.
    a, b = maximum(0.25, a), maximum(0.25, b)
    cdef Lanes u = (1.0 / 9) / a, v = (1.0 / 9) / b
    cdef Lanes top = (1.0 - u) * (1.0 - u) - u * z * z, bottom = (1.0 - v) * (1.0 - v) - v * z * z
    cdef Lanes numerator = (1.0 - u) * (1.0 - v) + absolute(z) * root(
        maximum(0.0, u * (1.0 - v) * (1.0 - v) + v * top)
    )
    cdef Lanes cube_root = where(
        z > 0.0, numerator / maximum(0.0, bottom), maximum(0.0, top) / numerator
    )
    return where(b == INFINITY, a, a / b) * (cube_root * cube_root * cube_root)


cdef inline Lanes power_odds(Lanes a, Lanes b, Lanes peak_density, Lanes below) noexcept nogil:
    # Solves below = odds**a / (a B(a, b)), for a lower bound that is exact far in the tail.
    # The margin covers rounding, which a tiny shape magnifies.
    cdef Lanes log_odds = (log(below) + log_ratio(a, peak_density) - 1e-12) / a
    if all_lanes(b == INFINITY):
        return a * exp(log_odds - 1.0)
    cdef Lanes ratio = within_edges(a / b)
    return a / (a + b) * exp(log_odds - log1p(ratio) / ratio)


cdef inline Lanes first_guess(
    const Shapes* shapes, Lanes below, Lanes above, Lanes z
) noexcept nogil:
    cdef Lanes a = shapes.a, b = shapes.b
    cdef Lanes least = power_odds(a, b, shapes.peak_density, below)
    cdef Lanes guess = maximum(least, paulson_odds(a, b, z))
    if all_lanes(b == INFINITY):
        return where(least < 0.1 * (a + 1.0), least, guess)
    cdef Lanes most = 1.0 / power_odds(b, a, shapes.peak_density, above)
    # A bound is the better guess where the next term of its series is small.
    cdef Mask low = least * (a + b) < 0.1 * (a + 1.0), high = a + b < 0.1 * (b + 1.0) * most
    return where(low & ~high, least, where(high & ~low, most, minimum(most, guess)))


cdef inline Lanes log_shortfall(
    const Tail* tail, Lanes peak_density, Lanes deviance, Lanes level, Lanes rest
) noexcept nogil:
    # log(level / tail.value), also where the tail underflows or is nearly 1.
    cdef Lanes result = log_ratio(level, tail.value)
    cdef Mask tiny = tail.value < EDGE, near_one = (level > 0.5) & (tail.value > 0.5)
    if any_lane(tiny):
        result = where(tiny, log(level) + deviance - log_ratio(peak_density, tail.hazard), result)
    if any_lane(near_one):
        result = where(near_one, log1p((tail.rest - rest) / tail.value), result)
    return result


cdef inline Lanes corrected_newton_step(
    Lanes excess, Lanes slope, Lanes log_slope_1, Lanes log_slope_2
) noexcept nogil:
    # The step that raises a function by `excess`, given its slope and the first two derivatives of
    # the log of its slope. It is exact for an exponential, and otherwise of the fourth order.
    cdef Lanes newton = excess / slope
    cdef Lanes growth = maximum(-0.9, log_slope_1 * newton)
    cdef Lanes step = newton * where(absolute(growth) > 1e-100, log1p(growth) / growth, 1.0)
    return step * (1.0 + maximum(-0.3, minimum(0.3, log_slope_2 * step * step * (-1.0 / 6))))


cdef inline Odds refine_odds(
    const Shapes* shapes, Lanes below, Lanes above, Odds start, Mask moving
) noexcept nogil:
    # Moves these lanes from start.near to the odds at which the tails are `below` and `above`, of
    # which the lesser is taken as exact. Newton's method runs on the log of the outer tail, which
    # is concave in the log odds.
    cdef Mask at_end = ~((below > 0.0) & (above > 0.0))
    cdef Lanes odds = where(at_end, 1.0, within_edges(start.near))
    cdef Lanes step = where(
        at_end, where(below == 0.0, -INFINITY, where(above == 0.0, INFINITY, NAN)), start.step
    )
    moving = moving & ~at_end
    cdef Point point
    cdef Tail tail
    cdef Lanes zero = splat(0.0), excess, slope, log_slope_1, curvature, change, moved
    for _ in range(MOST_STEPS):
        if not any_lane(moving):
            break
        if all_lanes(shapes.b == INFINITY):
            point = gamma_point(shapes, odds, splat(1.0), zero)
        else:
            point = beta_point(shapes, odds / (1.0 + odds), 1.0 / (1.0 + odds), zero)
        tail = outer_tail(shapes, &point, zero)
        excess = log_shortfall(
            &tail, shapes.peak_density, point.deviance,
            where(tail.upper, above, below), where(tail.upper, below, above),
        )
        slope = where(tail.upper, -tail.hazard, tail.hazard)
        curvature = point.ay * point.x + point.bx * point.y
        # Far in a tail, gap - slope cancels to rounding error, so its limit is used instead.
        log_slope_1 = where(
            curvature > 1e-8 * slope * slope, point.gap - slope, -curvature / slope
        )
        # Beyond EDGE the log tail is linear in the log odds, so the plain Newton step is exact.
        change = where(
            (odds == EDGE) | (odds == 1.0 / EDGE),
            excess / slope,
            corrected_newton_step(excess, slope, log_slope_1, -curvature - slope * log_slope_1),
        )
        moved = within_edges(odds * exp(change))
        step = where(moving, change, step)
        # The error after a step is about the fourth power of this scaled step, so 1e-4 is enough.
        moving = moving & (moved != odds) & (
            absolute(change) * (1.0 + absolute(log_slope_1) + root(curvature)) > 1e-4
        )
        odds = where(moving, moved, odds)
    return Odds(odds, where(moving, NAN, step))


cdef inline Lanes unit_shape_odds(Lanes a, Lanes b, Lanes below, Lanes above) noexcept nogil:
    # The upper tail is (1 - x)**b where a is 1, and the lower one is x**a where b is 1. The result
    # is NaN where expm1 would magnify the rounding of a large exponent.
    cdef Mask from_above = a == 1.0
    cdef Lanes level = where(from_above, above, below), rest = where(from_above, below, above)
    cdef Lanes depth = -(log(level) + where(rest < 0.5, ((1.0 - level) - rest) / level, 0.0))
    cdef Lanes exponent = depth / where(from_above, b, a)
    cdef Lanes odds = where(from_above & (b == INFINITY), depth, expm1(exponent))
    return where(exponent < 4.0, where(from_above, odds, 1.0 / odds), NAN)


cdef inline Lanes four_df_odds(Lanes below, Lanes above) noexcept nogil:
    # At the shapes 1/2 and 2, the lower tail is sin(3 angle) where x is 4 sin(angle)**2.
    cdef Lanes cosine = root(above * (2.0 - above))
    cdef Lanes angle = atan_pi(minimum(below, cosine) / maximum(below, cosine))
    angle = (1.0 / 3.0) * where(below < cosine, angle, 0.5 - angle)
    return 4.0 * sin_pi(angle) * sin_pi(angle) * sin_pi(0.5 - angle) / cosine


cdef inline Lanes closed_odds(Lanes a, Lanes b, Lanes below, Lanes above) noexcept nogil:
    # The odds at those shapes that have a formula, and otherwise NaN.
    cdef Mask uniform = (a == 1.0) & (b == 1.0), two_df = (a == 0.5) & (b == 1.0)
    cdef Mask arcsine = (a == 0.5) & (b == 0.5), four_df = (a == 0.5) & (b == 2.0)
    cdef Mask power = ((a == 1.0) | (b == 1.0)) & ~(uniform | two_df)
    cdef Lanes odds = splat(NAN), tangent
    if any_lane(uniform | two_df):
        odds = below / above * where(uniform, 1.0, where(two_df, below / (1.0 + below), NAN))
    if any_lane(power):
        odds = where(power, unit_shape_odds(a, b, below, above), odds)
    if any_lane(arcsine):
        tangent = sin_pi(0.5 * below) / sin_pi(0.5 * above)
        odds = where(arcsine, tangent * tangent, odds)
    if any_lane(four_df):
        odds = where(four_df, four_df_odds(below, above), odds)
    return where(odds == within_edges(odds), odds, NAN)


cdef inline Odds find_odds(const Shapes* shapes, Lanes below, Lanes above) noexcept nogil:
    # The odds at which the tails are `below` and `above`, of which the lesser is taken as exact.
    cdef Lanes a = shapes.a, b = shapes.b
    cdef Odds start = Odds(closed_odds(a, b, below, above), splat(0.0))
    cdef Mask known = start.near > 0.0, narrow = minimum(a, b) > NORMAL_FROM
    if all_lanes(known):
        return start
    cdef Lanes z = normal_score(minimum(below, above))
    z = where(below < above, z, -z)
    start.near = where(known, start.near, first_guess(shapes, below, above, z))
    if any_lane(narrow):
        start.near = where(narrow, where(b == INFINITY, a, a / b), start.near)
        start.step = where(narrow, z * root(1.0 / a + 1.0 / b), 0.0)
    return refine_odds(shapes, below, above, start, ~(known | narrow))


cdef inline Odds find_t_odds(const Shapes* shapes, Lanes inside, Lanes outside) noexcept nogil:
    # t**2 / df, where |T| < t has the chance `inside`; the shapes are 1/2 and df / 2. Hill's
    # expansion of (df - 1/2) log1p(t**2 / df) usually leaves a single step to take.
    cdef Odds start = Odds(closed_odds(shapes.a, shapes.b, inside, outside), splat(0.0))
    cdef Mask known = start.near > 0.0
    if all_lanes(known):
        return start
    cdef Lanes z = half_normal_score(inside, outside), square = z * z
    cdef Lanes per_df = 1.0 / (2.0 * shapes.b - 0.5), small = (1.0 / 48) * per_df * per_df
    cdef Lanes w = z * (1.0 - small * (square + 3.0 - small * (
        94.5 + square * (36.0 + square * (6.3 + 0.4 * square))
    )))
    cdef Lanes guess = expm1(w * w * per_df)
    cdef Mask beyond = (shapes.b < 1.0) | (square * per_df > 2.0) | (guess < EDGE)
    if any_lane(beyond):
        z = normal_score(minimum(inside, outside))
        z = where(inside < outside, z, -z)
        guess = where(beyond, first_guess(shapes, inside, outside, z), guess)
    start.near = where(known, start.near, guess)
    return refine_odds(shapes, inside, outside, start, ~known)
