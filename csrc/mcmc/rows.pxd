# A group of chains holds each coordinate as a row, with one chain in each of its LANES places.
# Their number is fixed, so that every build runs the same chains on the same random words.

from libc.math cimport INFINITY
from libc.string cimport memcpy

from ..optimize.arena cimport Arena, take
from ..random.chunks cimport CHUNK, GRAIN, draw_words, open_uniform, view
from ..random.stream cimport Stream
from ..random.ziggurat cimport draw_normals
from ..simd.lanes cimport WIDTH, Bits, Lanes, Slot, splat, store
from ..tape.target cimport Target
from .linear cimport Matrix, row


cdef enum:
    LANES = 8
    PARTS = LANES // WIDTH  # the machine's vectors in a row
    # This far from the mass in a log or a logit, users' formulas may be all rounding error.
    FAR_LOG = 15


cdef inline bint is_bounded(Target target, Py_ssize_t i) noexcept nogil:
    return target.low[i] > -INFINITY or target.high[i] < INFINITY


cdef inline Slot* take_rows(Arena* arena, Py_ssize_t count) except NULL nogil:
    # Rows of zeros, aligned to cache lines, with room for the padding of `fill_normal`.
    cdef size_t start = <size_t>take(arena, (count + 1) * LANES + GRAIN)
    return <Slot*>((start + 63) // 64 * 64)


cdef inline void copy_rows(void* to, const void* source, Py_ssize_t count) noexcept nogil:
    memcpy(to, source, count * LANES * sizeof(double))


cdef inline void load_columns(Slot* rows, const Matrix* source, Py_ssize_t block) noexcept nogil:
    # A block is LANES columns.
    cdef Py_ssize_t i
    for i in range(source.rows):
        copy_rows(rows + i * PARTS, row(source, i) + block * LANES, 1)


cdef inline void store_columns(Matrix* to, Py_ssize_t block, const Slot* rows) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(to.rows):
        copy_rows(row(to, i) + block * LANES, rows + i * PARTS, 1)


cdef inline void fill_normal(Stream* stream, Slot* rows, Py_ssize_t count) noexcept nogil:
    cdef Lanes zero = splat(0.0), one = splat(1.0)
    cdef Py_ssize_t first = 0
    while first < count * LANES:
        draw_normals(
            stream, rows + first // WIDTH, min(count * LANES - first, <Py_ssize_t>CHUNK),
            view(&zero, 0), view(&one, 0),
        )
        first += CHUNK


cdef inline void fill_uniform(Stream* stream, double* out, Py_ssize_t count) noexcept nogil:
    # `count` is a multiple of two rows.
    cdef Bits[2 * PARTS] words
    cdef Py_ssize_t k, v
    for k in range(count // (2 * LANES)):
        draw_words(stream, words, 2 * LANES)
        for v in range(2 * PARTS):
            store(out + (2 * k * PARTS + v) * WIDTH, open_uniform(words[v]))
