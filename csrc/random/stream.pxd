# Random bits: eight interleaved SFC64 generators, whatever the machine's vector width, so that
# every build sees the same stream.

from libc.stdint cimport uint64_t

from ..simd.lanes cimport WIDTH, Bits, load_bits, store_bits


cdef enum:
    STREAM_LANES = 8


cdef struct Stream:
    uint64_t[STREAM_LANES] a, b, c, counter


cdef class Key:
    cdef readonly uint64_t low, high
    cpdef Key child(self, uint64_t index)


cpdef Key key_from(rng)

cdef void seed_stream(Stream* stream, uint64_t low, uint64_t high, uint64_t block) noexcept nogil


cdef inline void fill_bits(Stream* stream, uint64_t* out, Py_ssize_t count) noexcept nogil:
    # Writes `count` words, rounded up to a multiple of STREAM_LANES.
    cdef Bits a, b, c, counter, word
    cdef Py_ssize_t group, first_lane, position
    for group in range(STREAM_LANES // WIDTH):
        first_lane = group * WIDTH
        a = load_bits(stream.a + first_lane)
        b = load_bits(stream.b + first_lane)
        c = load_bits(stream.c + first_lane)
        counter = load_bits(stream.counter + first_lane)
        position = 0
        while position < count:
            word = a + b + counter
            counter = counter + 1ULL
            a = b ^ (b >> 11)
            b = c + (c << 3)
            c = ((c << 24) | (c >> 40)) + word
            store_bits(out + position + first_lane, word)
            position += STREAM_LANES
        store_bits(stream.a + first_lane, a)
        store_bits(stream.b + first_lane, b)
        store_bits(stream.c + first_lane, c)
        store_bits(stream.counter + first_lane, counter)
