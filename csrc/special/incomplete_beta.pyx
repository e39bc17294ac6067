"""The regularized incomplete beta function, and as its limit at b = inf, the incomplete gamma."""

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, M_PI, NAN

from ..simd.elementary cimport (
    LN2_HIGH, LN2_LOW, exp, expm1, log, log1p, log1p_shortfall, split_exponent,
)
from ..simd.lanes cimport (
    Lanes, Mask, absolute, any_lane, maximum, minimum, root, splat, where,
)
from .log_gamma cimport deviance
from .normal_tails cimport scaled_normal_tail
from .saddle_point cimport deviance_from_product, product_minus
from .stirling cimport stirling_rational

include "uniform_expansion.pxi"


cdef enum:
    MOST_TERMS = 500  # of a continued fraction; the worst case, at a tiny shape, needs about 100


cdef extern from *:
    const double ROUNDING "5e-17"
    # Above this, 1 - tail loses too many digits. Only a shape below 1/2 gives such an outer tail.
    const double NEAR_ONE "0.92"


cdef inline Lanes stirling_excess(Lanes x, Lanes* width) noexcept nogil:
    # Writes x! as (x / e)**x sqrt(2 pi width) exp(excess). The width is x + 1 below 1, which keeps
    # the excess, and so its rounding error, small as x tends to 0.
    cdef Mask small = x < 1.0
    width[0] = where(small, x + 1.0, x)
    cdef Lanes excess = stirling_rational(1.0 / width[0])
    if any_lane(small):
        excess = excess + where(small, x * log1p(1.0 / x) - 1.0, 0.0)
    return excess


cdef void set_shapes(Shapes* shapes, Lanes a, Lanes b) noexcept nogil:
    # A shape that was itself drawn can underflow to 0, so the shapes are kept normal numbers.
    shapes.a = maximum(DBL_MIN, a)
    shapes.b = maximum(DBL_MIN, b)
    cdef Lanes lesser = minimum(shapes.a, shapes.b), greater = maximum(shapes.b, shapes.a)
    cdef Lanes width, greater_width, total_width, share = splat(1.0)
    cdef Lanes excess = stirling_excess(lesser, &width)
    if any_lane(greater != INFINITY):
        greater = minimum(DBL_MAX, greater)
        share = greater / (lesser + greater)
        excess = excess + (
            stirling_excess(greater, &greater_width)
            - stirling_excess(lesser + greater, &total_width)
        )
        width = width * (greater_width / total_width)
    shapes.peak_density = lesser * share * exp(-excess) / root((2 * M_PI) * width)
    shapes.expansion_limit = expand(shapes.a, shapes.b, shapes.expansion)


cdef Point beta_point(const Shapes* shapes, Lanes x, Lanes y, Lanes beyond) noexcept nogil:
    # The lesser of x and y is taken as exact.
    cdef Lanes a = shapes.a, b = shapes.b
    cdef Lanes total = a + b
    cdef Lanes lost = minimum(a, b) - (total - maximum(a, b))
    cdef Lanes lesser = minimum(x, y)
    cdef Mask from_x = x <= y
    cdef Lanes gap = product_minus(total, lesser, where(from_x, a, b)) + lost * lesser
    gap = where(from_x, -gap, gap)
    return Point(
        x, y, b * x, a * y, gap,
        deviance_from_product(a, total, x, -gap) + deviance_from_product(b, total, y, gap)
        + where(from_x, a, b) * beyond,
        beyond,
    )


cdef Point gamma_point(const Shapes* shapes, Lanes x, Lanes rate, Lanes beyond) noexcept nogil:
    cdef Lanes scaled = x * rate
    cdef Lanes gap = where(scaled < INFINITY, -product_minus(rate, x, shapes.a), -scaled)
    return Point(
        splat(0.0), splat(1.0), scaled, shapes.a, gap,
        deviance(shapes.a, scaled, -gap) + shapes.a * beyond, beyond,
    )


cdef inline Lanes lower_hazard(
    Lanes a, Lanes x, Lanes y, Lanes bx, Lanes gap, Mask moving
) noexcept nogil:
    # Didonato and Morris's continued fraction, in which nothing cancels at large shapes. Steed's
    # method sums all but its first level, which can vanish. Sums with `a` are in units of a + 1.
    cdef Lanes unit = 1.0 / (a + 1.0)
    cdef Lanes own = where(a < INFINITY, a * unit, 1.0)
    cdef Lanes total_x = own * x + unit * bx
    cdef Lanes first = gap + 1.0
    cdef Lanes over_width = splat(1.0), ratio = splat(1.0), change = splat(-1.0), total = splat(0.0)
    cdef Lanes before = splat(1.0), after, shared, numerator
    cdef double m = 0
    while any_lane(moving) and m < MOST_TERMS:
        m += 1
        shared = m * (bx - m * x) * over_width
        numerator = shared * ((total_x + (m - 1) * unit * x) * over_width) * before * ratio
        before = own + m * unit
        over_width = 1.0 / (own + (2 * m + 1) * unit)
        after = m + shared * unit + before * over_width * (first + m * (1.0 + y))
        if m == 1:
            ratio = 1.0 / after
            change = where(moving, numerator * ratio, 0.0)
        else:
            ratio = 1.0 / (after + numerator)
            change = where(moving, -(numerator * ratio) * change, 0.0)
        total = total + change
        moving = absolute(change) > ROUNDING * absolute(first + total)
    return where(moving, NAN, own * (first + total))


cdef Lanes small_complement(Lanes a, Lanes b, Lanes x, Lanes bx, Lanes beyond) noexcept nogil:
    # The upper tail at a small a, where the lower one is too near 1 to subtract. It is the upper
    # tail at the crossover (a + 1) / (a + b + 2) of the two continued fractions, plus the density's
    # power series integrated from x to there. Dividing by the whole mass normalises both.
    cdef Lanes crossover = (a + 1.0) / (a + b + 2.0)
    cdef Lanes b_crossover = (a + 1.0) / (1.0 + (a + 2.0) / b)
    cdef Lanes ratio = (bx + (a + 2.0) * x) / (a + 1.0)
    cdef Lanes shortfall = -expm1(a * (log(ratio) - beyond))  # 1 - ratio**(a + m)
    cdef Lanes term = splat(1.0), density = term, below = 1.0 / a, between = shortfall / a, share
    cdef double m = 0
    while any_lane(absolute(term) > ROUNDING / 8):
        m += 1
        term = where(absolute(term) > ROUNDING / 8, term * (crossover - b_crossover * (1 / m)), 0.0)
        shortfall = (1.0 - ratio) + ratio * shortfall
        share = term / (a + m)
        density = density + term
        below = below + share
        between = between + share * shortfall
    cdef Lanes y = 1.0 - crossover
    cdef Lanes above = y * density / lower_hazard(
        b, y, crossover, a * y, b_crossover - a * y, y > 0.0
    )
    return (above + between) / (above + below)


cdef inline Lanes deviance_rounding(
    Lanes rounded, Lanes a, Lanes b, Lanes ratio, Lanes gap
) noexcept nogil:
    # The rounding error of a large deviance, which exp would magnify, where x is a small `ratio`
    # of the mean. The deviance is -a log(ratio) - b log(1 + gap / b).
    cdef Lanes exponent, f = split_exponent(ratio, &exponent) - 1.0
    b = minimum(1e300, b)
    return -(
        product_minus(a, exponent * LN2_HIGH, -rounded)
        + a * (f - log1p_shortfall(f) + exponent * LN2_LOW) + b * log1p(gap / b)
    )


cdef Tail outer_tail(const Shapes* shapes, const Point* point, Lanes only) noexcept nogil:
    cdef Tail tail
    cdef Mask central = point.deviance <= shapes.expansion_limit
    cdef Mask empty = point.deviance == INFINITY
    cdef Mask upper = point.gap < where(central, 0.0, point.x - point.y)
    upper = upper | (point.y == 0.0)  # at x = 1 the gap can underflow to 0 and lose its sign
    # The upper tail of Beta(a, b) at x is the lower tail of Beta(b, a) at y.
    cdef Lanes a = where(upper, shapes.b, shapes.a), b = where(upper, shapes.a, shapes.b)
    cdef Lanes x = where(upper, point.y, point.x), y = where(upper, point.x, point.y)
    cdef Lanes bx = where(upper, point.ay, point.bx), z, sign = where(upper, 1.0, -1.0)
    cdef Lanes gap = -sign * point.gap
    cdef Lanes hazard = lower_hazard(a, x, y, bx, gap, ~(central | empty))
    cdef Lanes scaled = where(empty, 0.0, shapes.peak_density / hazard)
    if any_lane(central):
        z = root(2.0 * point.deviance)
        scaled = where(central, scaled_normal_tail(z) + sign * shapes.peak_density * correction(
            shapes.expansion, sign * z * root(1.0 / shapes.a + 1.0 / shapes.b)
        ), scaled)
        hazard = where(central, shapes.peak_density / scaled, hazard)
    cdef Mask deep = (point.deviance > 4.0) & (point.deviance < 750.0) & (point.beyond == 0.0)
    cdef Lanes ratio
    if any_lane(deep):
        ratio = x + bx / a
        scaled = scaled - scaled * where(
            deep & (ratio < 0.25) & (minimum(ratio, bx) > DBL_MIN),
            deviance_rounding(point.deviance, a, b, ratio, gap), 0.0,
        )
    tail.upper = upper
    tail.hazard = where(empty, 1.0, hazard)
    tail.value = where(
        (shapes.a == shapes.b) & (point.x == point.y), 0.5, scaled * exp(-point.deviance)
    )
    tail.rest = 1.0 - tail.value
    cdef Mask near_one = tail.value > where(sign == only, 1.0 - 1e-9, NEAR_ONE)
    if any_lane(near_one):
        tail.rest = where(near_one, small_complement(
            where(near_one, a, 0.5), where(near_one, b, 1.0), x, bx, point.beyond,
        ), tail.rest)
        tail.value = where(near_one, 1.0 - tail.rest, tail.value)
    return tail
