# Random bits: eight interleaved SFC64 generators, whatever the machine's vector width, so that
# every build sees the same stream.

from libc.stdint cimport uint64_t

from ..simd.lanes cimport WIDTH, Bits, BitsSlot, rotate_24


cdef enum:
    STREAM_LANES = 8
    GROUP = STREAM_LANES // WIDTH  # the vectors that hold one word of each generator


cdef struct Stream:
    BitsSlot[GROUP] a, b, c
    BitsSlot counter


cdef class Key:
    cdef readonly uint64_t low, high
    cpdef Key child(self, uint64_t index)


cpdef Key key_from(rng)

cdef void seed_stream(Stream* stream, uint64_t low, uint64_t high, uint64_t block) noexcept nogil


cdef inline void next_words(Stream* stream, BitsSlot* out) noexcept nogil:
    # Writes one word of each generator. A loop should call this on a local copy of the stream,
    # which the compiler can keep in registers.
    cdef Bits word
    cdef int i
    for i in range(GROUP):
        word = (stream.a[i] + stream.counter) + stream.b[i]
        stream.a[i] = stream.b[i] ^ (stream.b[i] >> 11)
        stream.b[i] = stream.c[i] + (stream.c[i] << 3)
        stream.c[i] = rotate_24(stream.c[i]) + word
        out[i] = word
    stream.counter = stream.counter + 1ULL


cdef inline void fill_bits(Stream* stream, uint64_t* out, Py_ssize_t count) noexcept nogil:
    # Writes `count` words, rounded up to a multiple of STREAM_LANES.
    cdef Stream local = stream[0]
    cdef Py_ssize_t group
    for group in range((count + (STREAM_LANES - 1)) // STREAM_LANES):
        next_words(&local, <BitsSlot*>out + group * GROUP)
    stream[0] = local
