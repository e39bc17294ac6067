"""Keys, which name random streams, and the seeding of a stream from a key."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint64_t
from numpy.random cimport bitgen_t

from ..simd.lanes cimport WIDTH, load_bits, splat_bits

from os import urandom
from struct import unpack

import numpy as np
from numpy.random import Generator, default_rng

cnp.import_array()


cdef extern from *:
    const uint64_t GOLDEN "0x9E3779B97F4A7C15ULL"


cdef inline uint64_t mix(uint64_t word) noexcept nogil:
    # SplitMix64's output function: a bijection in which every bit reaches every bit.
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBULL
    return word ^ (word >> 31)


cdef class Key:
    """128 bits that name a family of random streams."""

    def __init__(self, uint64_t low, uint64_t high):
        self.low = low
        self.high = high

    def __reduce__(self):
        return Key, (self.low, self.high)

    def words(self, uint64_t block, Py_ssize_t count):
        """The first raw words of one stream, as the samplers get them."""
        cdef cnp.ndarray out = np.empty(count + STREAM_LANES, np.uint64)
        cdef Stream stream
        seed_stream(&stream, self.low, self.high, block)
        fill_bits(&stream, <uint64_t*>out.data, count)
        return out[:count]

    cpdef Key child(self, uint64_t index):
        """A key unrelated to this one and to its other children."""
        cdef Key child = Key.__new__(Key)
        child.low = mix(self.low + mix(self.high + (index + 1) * GOLDEN))
        child.high = mix(self.high ^ child.low)
        return child


cpdef Key key_from(rng):
    """A Key itself, or one taken from anything that `numpy.random.default_rng` accepts."""
    if isinstance(rng, Key):
        return rng
    if rng is None:  # a new Generator would take longer than thousands of draws
        return Key(*unpack("QQ", urandom(16)))
    try:
        bit_generator = (rng if type(rng) is Generator else default_rng(rng)).bit_generator
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng = {rng!r} must be a whole number from 0 up, a numpy.random.Generator or None"
        ) from None
    cdef bitgen_t* source = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    cdef Key key = Key.__new__(Key)
    lock = bit_generator.lock
    lock.acquire()  # quicker than `with`, and nothing in between can raise
    key.low = source.next_uint64(source.state)
    key.high = source.next_uint64(source.state)
    lock.release()
    return key


cdef void seed_stream(Stream* stream, uint64_t low, uint64_t high, uint64_t block) noexcept nogil:
    # Every word is a hash of all the inputs, so the generators need no warming up.
    cdef uint64_t[STREAM_LANES] a, b, c
    cdef int i
    for i in range(STREAM_LANES):
        a[i] = mix(low ^ mix(high + (block * STREAM_LANES + i + 1) * GOLDEN))
        b[i] = mix(a[i] + high)
        c[i] = mix(b[i] + low)
    for i in range(GROUP):
        stream.a[i] = load_bits(a + i * WIDTH)
        stream.b[i] = load_bits(b + i * WIDTH)
        stream.c[i] = load_bits(c + i * WIDTH)
    stream.counter = splat_bits(1)
