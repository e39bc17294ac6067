# Samplers made of a radius and a direction: Box and Muller's normal and Bailey's Student t.

from ..simd.elementary cimport exp, expm1, log_of_normal
from ..simd.lanes cimport (
    Bits, Lanes, Mask, Slot, any_lane, as_bits, as_lanes, minimum, polynomial, root,
    signed_less, splat_bits, where,
)
from .chunks cimport VECTORS, Parameter, at, draw_words, one_to_two, open_uniform, vectors_in
from .draw_inverse cimport log_uniforms, scaled_exp
from .stream cimport Stream


cdef inline void on_circle(Lanes radius, Bits word, Lanes* x, Lanes* y) noexcept nogil:
    # A uniform point on a circle. The upper bits pick an angle within 45 degrees of an axis,
    # where short polynomials serve, and the two lowest pick the half-axis.
    cdef Lanes quarters = one_to_two(word | 0x1000ULL) - 1.5  # symmetric about 0, and never 0
    cdef Lanes square = quarters * quarters
    cdef Lanes signed_radius = as_lanes(as_bits(radius) ^ (word << 63))
    cdef Lanes sine = quarters * polynomial(
        square, 1.5707963267948966, -0.6459640975062443, 0.07969262624604301,
        -0.004681754132340976, 0.0001604411507421909, -3.59864335298231e-06,
        5.633933781537854e-08,
    )
    cdef Lanes cosine = polynomial(
        square, 1.0, -1.2337005501361513, 0.25366950789986475, -0.02086348073494657,
        0.000919259950041661, -2.520013526428479e-05, 4.6552961874867623e-07,
    )
    cdef Mask swapped = signed_less(word << 62, splat_bits(0))
    x[0] = signed_radius * where(swapped, sine, cosine)
    y[0] = signed_radius * where(swapped, cosine, sine)


cdef inline void draw_normals(
    Stream* stream, Slot* out, int count, Parameter mean, Parameter sd
) noexcept nogil:
    # The two normals of a pair land half a chunk apart.
    cdef int v, pairs = vectors_in(count) // 2
    cdef Bits[VECTORS] words
    cdef Lanes[VECTORS] squares
    cdef Lanes x, y
    draw_words(stream, words, count)
    for v in range(pairs):
        squares[v] = -2.0 * log_of_normal(open_uniform(words[v]))
    for v in range(pairs):
        on_circle(root(squares[v]), words[pairs + v], &x, &y)
        out[v] = at(mean, v) + at(sd, v) * x
        out[pairs + v] = at(mean, pairs + v) + at(sd, pairs + v) * y


cdef inline void fill_normal(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    draw_normals(stream, out, count, p[0], p[1])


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
    # One coordinate of a bivariate t, whose squared radius is df (u**(-2 / df) - 1).
    cdef Parameter loc = p[1], scale = p[2]
    cdef Lanes[VECTORS] radii
    cdef Bits[VECTORS] words
    cdef Lanes df, power, x, _y
    cdef int v
    log_uniforms(stream, out, count)
    for v in range(vectors_in(count)):
        df = minimum(1e30, at(p[0], v))  # from here up, the law is normal to rounding
        power = -2.0 * out[v] / df
        radii[v] = at(scale, v) * root(df * expm1(power))
        if any_lane(power > 700.0):  # the square overflows before the radius does
            radii[v] = where(
                power > 700.0, scaled_exp(at(scale, v) * root(df), 0.5 * power), radii[v]
            )
    draw_words(stream, words, count)
    for v in range(vectors_in(count)):
        on_circle(radii[v], words[v], &x, &_y)
        out[v] = at(loc, v) + x
