# Samplers that are elementary functions of uniform, exponential and normal draws.

from ..simd.elementary cimport exp, expm1, log, log_of_normal
from ..simd.lanes cimport (
    Bits, Lanes, Slot, absolute, all_lanes, any_lane, as_bits, as_lanes, minimum, root, splat,
    where,
)
from ..special.trigonometric cimport sin_pi
from .chunks cimport (
    VECTORS, Parameter, at, distinct_vectors, draw_words, open_uniform, vectors_in, view,
)
from .stream cimport GROUP, Stream, next_words
from .ziggurat cimport draw_exponentials, draw_normals


cdef inline Parameter reciprocal(Lanes* room, int count, Parameter parameter) noexcept nogil:
    cdef int v
    for v in range(distinct_vectors(parameter.varies, count)):
        room[v] = 1.0 / parameter.values[v]
    return view(room, parameter.varies)


cdef inline void draw_unit_exponentials(Stream* stream, Slot* out, int count) noexcept nogil:
    cdef Lanes one = splat(1.0)
    draw_exponentials(stream, out, count, view(&one, 0))


cdef inline Lanes scaled_exp(Lanes scale, Lanes x) noexcept nogil:
    # scale * exp(x), also where exp(x) alone leaves the range of doubles.
    if all_lanes(absolute(x) < 700.0):
        return scale * exp(x)
    return where(absolute(x) < 700.0, scale * exp(x), where(scale == 0.0, 0.0, exp(x + log(scale))))


cdef inline void add_log(Slot* out, int count, Parameter factor, double sign) noexcept nogil:
    cdef Lanes[VECTORS] logs
    cdef int v
    for v in range(distinct_vectors(factor.varies, count)):
        logs[v] = sign * log(factor.values[v])
    for v in range(vectors_in(count)):
        out[v] = out[v] + logs[v & factor.varies]


cdef inline void fill_uniform(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Parameter low = p[0], high = p[1]
    cdef Bits[GROUP] words
    cdef Lanes[VECTORS] half_widths
    cdef Stream local = stream[0]
    cdef Lanes half
    cdef int group, i, v, varies = low.varies | high.varies
    # The offset is added in two halves, as high - low may overflow.
    for v in range(distinct_vectors(varies, count)):
        half_widths[v] = 0.5 * at(high, v) - 0.5 * at(low, v)
    for group in range(vectors_in(count) // GROUP):
        next_words(&local, words)
        for i in range(GROUP):
            v = group * GROUP + i
            half = open_uniform(words[i]) * half_widths[v & varies]
            out[v] = minimum(at(high, v), at(low, v) + half + half)
    stream[0] = local


cdef inline void fill_exponential(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes[VECTORS] scales
    draw_exponentials(stream, out, count, reciprocal(scales, count, p[0]))


cdef inline void fill_pareto(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Parameter scale = p[1]
    cdef int v
    fill_exponential(stream, out, count, p)
    for v in range(vectors_in(count)):
        out[v] = scaled_exp(at(scale, v), out[v])


cdef inline void unit_log_weibull(
    Stream* stream, Slot* out, int count, Parameter shape
) noexcept nogil:
    cdef Lanes[VECTORS] powers
    cdef Parameter power = reciprocal(powers, count, shape)
    cdef int v
    draw_unit_exponentials(stream, out, count)
    for v in range(vectors_in(count)):
        out[v] = log_of_normal(out[v]) * at(power, v)


cdef inline void fill_weibull(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Parameter scale = p[1]
    cdef int v
    unit_log_weibull(stream, out, count, p[0])
    for v in range(vectors_in(count)):
        out[v] = scaled_exp(at(scale, v), out[v])


cdef inline void fill_log_weibull(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    unit_log_weibull(stream, out, count, p[0])
    add_log(out, count, p[1], 1.0)


cdef inline void fill_normal(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    draw_normals(stream, out, count, p[0], p[1])


cdef inline void fill_box_muller(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    # Normal draws as the coordinates of points with a Rayleigh radius and a uniform direction. The
    # two of a pair land half a chunk apart.
    cdef int v, pairs = vectors_in(count) // 2
    cdef Bits[VECTORS] words
    cdef Lanes radius, angle
    draw_words(stream, words, count)
    for v in range(pairs):
        out[v] = root(-2.0 * log_of_normal(open_uniform(words[v])))
    for v in range(pairs):
        radius = as_lanes(as_bits(out[v]) | (words[pairs + v] << 63))  # the sign picks a half plane
        angle = open_uniform(words[pairs + v]) - 0.5
        out[v] = radius * sin_pi(angle)
        out[pairs + v] = radius * sin_pi(0.5 - absolute(angle))
    for v in range(2 * pairs):
        out[v] = at(p[0], v) + at(p[1], v) * out[v]


cdef inline void fill_half_normal(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes zero = splat(0.0)
    cdef int v
    draw_normals(stream, out, count, view(&zero, 0), p[0])
    for v in range(vectors_in(count)):
        out[v] = absolute(out[v])


cdef inline void fill_lognormal(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef int v
    fill_normal(stream, out, count, p)
    for v in range(vectors_in(count)):
        out[v] = exp(out[v])


cdef inline void fill_student_t(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    # Bailey's method: one coordinate of a bivariate t, whose direction is uniform and whose
    # squared radius is df expm1(2 E / df) for an exponential E.
    cdef Parameter loc = p[1], scale = p[2]
    cdef Lanes[VECTORS] dfs, rates, radii
    cdef Parameter df = view(dfs, p[0].varies)
    cdef Bits[VECTORS] words
    cdef int v
    for v in range(distinct_vectors(df.varies, count)):
        dfs[v] = minimum(1e30, p[0].values[v])  # from here up, the law is normal to rounding
        rates[v] = 2.0 / dfs[v]
    draw_exponentials(stream, out, count, view(rates, df.varies))
    for v in range(vectors_in(count)):
        radii[v] = at(df, v) * expm1(out[v])
    draw_words(stream, words, count)
    for v in range(vectors_in(count)):
        radii[v] = at(scale, v) * root(radii[v])
        if any_lane(out[v] > 700.0):  # the square overflows before the radius does
            radii[v] = where(
                out[v] > 700.0, scaled_exp(at(scale, v) * root(at(df, v)), 0.5 * out[v]), radii[v]
            )
        out[v] = at(loc, v) + radii[v] * sin_pi(open_uniform(words[v]) - 0.5)
