# Binomial and Poisson draws of large mean, by inversion at a normal draw z (Giles's method).
#
# The draw is the least k with cdf(k) >= Phi(z). A Cornish-Fisher expansion in z gives a number
# whose floor is k, with an error below (0.025 + 0.0012 z**6) / sd**3. That bound is numerical: at
# means from 10, any chance up to 1/2 and |z| up to 13, the largest error found at a jump of the cdf
# is 87% of it. Where it leaves the floor in doubt, the cdf itself decides.

from libc.math cimport INFINITY, NAN

from ..simd.elementary cimport ROUNDER, exp
from ..simd.lanes cimport (
    WIDTH, Bits, Lanes, Mask, Slot, absolute, any_lane, as_bits, as_integers, as_lanes, floor,
    maximum, minimum, reciprocal_root, splat, store, where,
)
from ..special.incomplete_beta cimport (
    Point, Shapes, Tail, beta_point, gamma_point, outer_tail, set_shapes,
)
from ..special.normal_tails cimport scaled_normal_tail
from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, distinct_vectors, mark, picked, vectors_in, view,
)
from .stream cimport Stream
from .ziggurat cimport draw_normals


cdef extern from *:
    const double EXPANSION_FROM "10.0"  # below this mean, a search from 0 is quicker
    const double LARGEST_MEAN "9.2e18"  # draws from means up to here fit in an int64


cdef struct Expansion:
    # It gives offsets from floor(mean), so that draws stay exact beyond 2**53.
    Bits origin  # floor(mean) as an integer, less the bits of ROUNDER
    Lanes c0, c1, c2, c3, c4  # the coefficients of the powers of z
    Lanes error0, error6  # those of the error bound


cdef inline Mask is_large(Lanes mean) noexcept nogil:
    return (mean >= EXPANSION_FROM) & (mean <= LARGEST_MEAN)


cdef inline Lanes reciprocal_sd(Lanes mean, Lanes chance) noexcept nogil:
    # NaN where the method does not apply, so that no such draw is ever in doubt.
    return where(is_large(mean), reciprocal_root(mean * (1.0 - chance)), NAN)


cdef inline Expansion expand(Lanes mean, Lanes chance, Lanes over_sd) noexcept nogil:
    cdef Lanes skew = 1.0 - 2.0 * chance, pq = chance * (1.0 - chance)
    cdef Lanes third_order = skew * (2.0 + pq) * (over_sd * over_sd)
    return Expansion(
        as_integers(floor(mean)) - as_bits(splat(ROUNDER)),
        (mean - floor(mean)) + (0.5 - (1.0 / 6.0) * skew - (16.0 / 1620.0) * third_order),
        (mean * (1.0 - chance) + ((14.0 / 72.0) * pq - 2.0 / 72.0)) * over_sd,
        (1.0 / 6.0) * skew + (7.0 / 1620.0) * third_order,
        (-1.0 / 72.0 - (2.0 / 72.0) * pq) * over_sd,
        (3.0 / 1620.0) * third_order,
        (0.025 * over_sd) * (over_sd * over_sd),
        (0.0012 * over_sd) * (over_sd * over_sd),
    )


cdef inline Lanes upper_bound(const Expansion* e, Lanes z, Lanes* width) noexcept nogil:
    # The offset is the floor of a number that is at most `width` below the result.
    cdef Lanes square = z * z, fourth = square * square
    cdef Lanes error = e.error0 + (e.error6 * square) * fourth
    width[0] = error + error
    return ((e.c0 + e.c1 * z) + (e.c2 + e.c3 * z) * square + e.c4 * fourth) + error


cdef inline Lanes as_draws(const Expansion* e, Lanes offset) noexcept nogil:
    return as_lanes(e.origin + as_bits(offset + ROUNDER))


cdef inline Mask cdf_reaches(
    Lanes k, Lanes mean, Lanes chance, Lanes trials, Lanes z
) noexcept nogil:
    # Whether cdf(k) >= Phi(z), compared in the smaller tail. The cdf is the upper tail of
    # Beta(k + 1, trials - k) at the chance, or for a Poisson of Gamma(k + 1) at the mean.
    cdef Shapes shapes
    cdef Point point
    set_shapes(&shapes, k + 1.0, trials - k)
    if any_lane(trials == INFINITY):
        point = gamma_point(&shapes, mean, splat(1.0), splat(0.0))
    else:
        point = beta_point(&shapes, chance, 1.0 - chance, splat(0.0))
    cdef Tail tail = outer_tail(&shapes, &point, splat(0.0))
    cdef Lanes normal_tail = scaled_normal_tail(absolute(z)) * exp(-0.5 * z * z)
    return where(
        z < 0.0,
        where(tail.upper, tail.value, tail.rest) - normal_tail,
        normal_tail - where(tail.upper, tail.rest, tail.value),
    ) >= 0.0


cdef inline Lanes bisect(Lanes mean, Lanes chance, Lanes trials, Lanes z) noexcept nogil:
    # The exact draw. The bounds usually leave two candidates, and so one step.
    cdef Expansion expansion = expand(mean, chance, reciprocal_sd(mean, chance))
    cdef Lanes whole = floor(mean), width, middle
    cdef Lanes top = upper_bound(&expansion, z, &width)
    cdef Lanes high = minimum(trials - whole, floor(top))
    cdef Lanes low = minimum(high, maximum(-whole, floor(top - width)))
    cdef Mask reached
    while any_lane(low < high):
        middle = floor(0.5 * (low + high))
        reached = (low == high) | cdf_reaches(whole + middle, mean, chance, trials, z)
        low, high = where(reached, low, middle + 1.0), where(reached, middle, high)
    return as_draws(&expansion, low)


cdef inline void draw_by_expansion(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    # Where the mean is not large, the draw is arbitrary.
    cdef Parameter mean = p[0], chance = p[1], trials = p[2]
    cdef Lanes zero = splat(0.0), one = splat(1.0), top, width
    cdef Lanes[VECTORS] normals, over_sds
    cdef Positions undecided
    cdef double[WIDTH] exact
    cdef int v, i, listed = 0
    draw_normals(stream, normals, count, view(&zero, 0), view(&one, 0))
    for v in range(distinct_vectors(mean.varies, count)):
        over_sds[v] = reciprocal_sd(mean.values[v], at(chance, v))
    cdef Expansion expansion = expand(mean.values[0], chance.values[0], over_sds[0])
    for v in range(vectors_in(count)):
        if mean.varies:
            expansion = expand(mean.values[v], at(chance, v), over_sds[v])
        top = upper_bound(&expansion, normals[v], &width)
        out[v] = as_draws(&expansion, floor(top))
        if any_lane(top - floor(top) < width):
            listed = mark(&undecided, listed, top - floor(top) < width, v)
    close(&undecided, listed, count)
    for v in range((undecided.count + WIDTH - 1) // WIDTH):
        store(exact, bisect(
            picked(mean, &undecided, v), picked(chance, &undecided, v),
            picked(trials, &undecided, v), picked(view(normals, -1), &undecided, v),
        ))
        for i in range(WIDTH):
            (<double*>out)[undecided.index[v * WIDTH + i]] = exact[i]
