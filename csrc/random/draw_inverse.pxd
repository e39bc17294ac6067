# Samplers that invert a distribution function.

from ..simd.elementary cimport exp, log, log_of_normal
from ..simd.lanes cimport Bits, Lanes, Slot, absolute, all_lanes, minimum, where
from .chunks cimport (
    VECTORS, Parameter, at, distinct_vectors, draw_words, open_uniform, vectors_in,
)
from .stream cimport Stream


cdef inline void log_uniforms(Stream* stream, Slot* out, int count) noexcept nogil:
    cdef Bits[VECTORS] words
    cdef int v
    draw_words(stream, words, count)
    for v in range(vectors_in(count)):
        out[v] = log_of_normal(open_uniform(words[v]))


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
    cdef Bits[VECTORS] words
    cdef Lanes half
    cdef int v
    draw_words(stream, words, count)
    for v in range(vectors_in(count)):
        # The offset is added in two halves, as high - low may overflow.
        half = open_uniform(words[v]) * (0.5 * at(high, v) - 0.5 * at(low, v))
        out[v] = minimum(at(high, v), at(low, v) + half + half)


cdef inline void fill_exponential(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Parameter rate = p[0]
    cdef Lanes[VECTORS] factors
    cdef int v
    for v in range(distinct_vectors(rate.varies, count)):
        factors[v] = -1.0 / rate.values[v]
    log_uniforms(stream, out, count)
    for v in range(vectors_in(count)):
        out[v] = out[v] * factors[v & rate.varies]


cdef inline void unit_log_weibull(
    Stream* stream, Slot* out, int count, Parameter shape
) noexcept nogil:
    cdef Lanes[VECTORS] powers
    cdef int v
    for v in range(distinct_vectors(shape.varies, count)):
        powers[v] = 1.0 / shape.values[v]
    log_uniforms(stream, out, count)
    for v in range(vectors_in(count)):
        out[v] = log_of_normal(-out[v]) * powers[v & shape.varies]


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
