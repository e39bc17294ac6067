"""Normal and exponential draws, by Marsaglia and Tsang's ziggurat.

Rectangular layers of equal area cover the density. A word's lowest 11 bits pick a layer, and its
upper 52 a point along it. Over 99.5% of these points lie under the next layer up, and so under the
density. The rest are finished one at a time.
"""

from libc.math cimport M_PI_2, M_SQRT1_2, copysign, erfc, exp, log, sqrt
from libc.stdint cimport uint8_t, uint64_t

from ..simd.lanes cimport (
    WIDTH, Bits, Lanes, as_bits, gather_pairs, mask_bits, signed_less, splat, splat_bits,
)
from .chunks cimport AHEAD, GRAIN, VECTORS, at, draw_picks, open_uniform, vectors_in, view
from .stream cimport GROUP, STREAM_LANES, fill_bits


cdef extern from * nogil:
    int lowest_set_bit "__builtin_ctzll"(uint64_t)


cdef enum:
    LAYERS = 2048


cdef struct Ziggurat:
    # Layer i spans [0, widths[i]] by [heights[i], heights[i + 1]]. The part of the lowest layer
    # that juts out beyond the next stands for the tail. The normal has `side` layers on the right,
    # followed by their mirror images, whose widths are negative.
    bint normal
    int side
    double[LAYERS + 1] widths, heights


cdef struct SpareWords:
    # Single words for the scalar code.
    Stream* stream
    int left
    uint64_t[GRAIN] words


cdef inline double density(const Ziggurat* table, double x) noexcept nogil:
    return exp(-0.5 * x * x if table.normal else -x)


cdef void stack_layers(Ziggurat* table, bint normal, double tail_from) noexcept:
    cdef double tail = sqrt(M_PI_2) * erfc(M_SQRT1_2 * tail_from) if normal else exp(-tail_from)
    cdef int i, side = LAYERS // 2 if normal else LAYERS
    table.normal, table.side = normal, side
    cdef double area = tail_from * density(table, tail_from) + tail, log_height
    table.widths[0], table.heights[0] = area / density(table, tail_from), 0.0
    for i in range(1, side):
        table.heights[i] = table.heights[i - 1] + area / table.widths[i - 1]
        log_height = log(table.heights[i])
        table.widths[i] = sqrt(-2.0 * log_height) if normal else -log_height
    table.heights[side] = 1.0
    for i in range(side, LAYERS):
        table.widths[i] = -table.widths[i - side]
    table.widths[LAYERS] = -0.0


# With the tails from here, the top layer ends at height 1 and has the same area as the others.
cdef Ziggurat NORMAL, EXPONENTIAL
stack_layers(&NORMAL, True, 4.0388498461095045)
stack_layers(&EXPONENTIAL, False, 10.02289706840504)


cdef inline uint64_t spare_word(SpareWords* spare) noexcept nogil:
    if spare.left == 0:
        fill_bits(spare.stream, spare.words, GRAIN)
        spare.left = GRAIN
    spare.left -= 1
    return spare.words[spare.left]


cdef inline double uniform(uint64_t word) noexcept nogil:
    return open_uniform(splat_bits(word))[0]


cdef double draw_tail(const Ziggurat* table, SpareWords* spare) noexcept nogil:
    # For the normal, by Marsaglia's rejection from an exponential.
    cdef double excess, start = table.widths[1]
    while True:
        excess = -log(uniform(spare_word(spare)))
        if not table.normal:
            return start + excess
        if uniform(spare_word(spare)) < density(table, excess / start):
            return start + excess / start


cdef inline double finish_draw(
    const Ziggurat* table, SpareWords* spare, uint64_t word
) noexcept nogil:
    # The magnitude of a draw whose first point, given by `word`, is not under the next layer.
    # Half of them are rejected, so the next point is drawn beforehand and chosen without a branch.
    cdef int layer = word & (table.side - 1)
    cdef double[2] points = [0.0, uniform(word) * table.widths[layer]]
    cdef double low, high
    cdef bint accepted
    while layer:
        low, high = table.heights[layer], table.heights[layer + 1]
        accepted = low + uniform(spare_word(spare)) * (high - low) < density(table, points[1])
        word = spare_word(spare)
        layer = word & (table.side - 1)
        points[0] = uniform(word) * table.widths[layer]
        if accepted + (points[0] < table.widths[layer + 1]):
            return points[accepted]
        points[1] = points[0]
    return draw_tail(table, spare)


cdef void draw_chunk(
    const Ziggurat* table, Stream* stream, Slot* out, int count, Lanes shift, Lanes scale
) noexcept nogil:
    cdef Bits[VECTORS] words, layers
    cdef uint8_t[VECTORS] unfinished  # for each group of draws, a bit for each lane
    cdef uint64_t pending = 0  # a bit for each group that has an unfinished draw, the last lowest
    cdef Stream local = stream[0]
    cdef Lanes width, next_width, x
    cdef unsigned lanes
    cdef Py_ssize_t group, i, v, groups = vectors_in(count) // GROUP
    for group in range(min(groups, <Py_ssize_t>AHEAD)):
        draw_picks(&local, words, layers, LAYERS, group)
    for group in range(groups):
        if group + AHEAD < groups:
            draw_picks(&local, words, layers, LAYERS, group + AHEAD)
        lanes = 0xFF
        for i in range(GROUP):
            v = group * GROUP + i
            gather_pairs(table.widths, <uint64_t*>&layers[v], &width, &next_width)
            x = open_uniform(words[v]) * width
            out[v] = shift + scale * x
            # As integers, doubles of one sign compare by magnitude.
            lanes ^= mask_bits(signed_less(as_bits(x), as_bits(next_width))) << (i * WIDTH)
        unfinished[group] = lanes
        pending = 2 * pending + (lanes != 0)
    stream[0] = local

    cdef SpareWords spare
    cdef uint64_t word
    spare.stream, spare.left = stream, 0
    while pending:
        group = groups - 1 - lowest_set_bit(pending)
        lanes = unfinished[group]
        while lanes:
            i = group * STREAM_LANES + lowest_set_bit(lanes)
            word = (<uint64_t*>words)[i]
            (<double*>out)[i] = shift[0] + scale[0] * copysign(
                finish_draw(table, &spare, word), table.widths[word % LAYERS]
            )
            lanes &= lanes - 1
        pending &= pending - 1


cdef inline void draw_scaled(
    const Ziggurat* table, Stream* stream, Slot* out, int count, Parameter shift, Parameter scale
) noexcept nogil:
    cdef int v
    if not (shift.varies or scale.varies):
        draw_chunk(table, stream, out, count, shift.values[0], scale.values[0])
        return
    draw_chunk(table, stream, out, count, splat(0.0), splat(1.0))
    for v in range(vectors_in(count)):
        out[v] = at(shift, v) + at(scale, v) * out[v]


cdef void draw_normals(
    Stream* stream, Slot* out, int count, Parameter mean, Parameter sd
) noexcept nogil:
    draw_scaled(&NORMAL, stream, out, count, mean, sd)


cdef void draw_exponentials(Stream* stream, Slot* out, int count, Parameter scale) noexcept nogil:
    cdef Lanes zero = splat(0.0)
    draw_scaled(&EXPONENTIAL, stream, out, count, view(&zero, 0), scale)
