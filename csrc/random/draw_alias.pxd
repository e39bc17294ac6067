# Walker's alias method, for long runs of counts with one parameter set.

from libc.math cimport INFINITY, floor, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ..simd.elementary cimport TWO_52
from ..simd.lanes cimport Bits, Lanes, Mask, Slot, as_bits, as_lanes, gather, signed_less, where
from .chunks cimport AHEAD, CHUNK, VECTORS, draw_picks, vectors_in
from .stream cimport GROUP, Stream


cdef enum:
    MAX_COLUMNS = 4096


# Writes any number of draws, or returns false if they are too few to pay for a table.
ctypedef bint (*FillRun)(Stream*, double* out, Py_ssize_t count, const double*) noexcept nogil


cdef inline void build_table(
    double* weights, int span, int columns, uint64_t* table
) noexcept nogil:
    # Vose's construction; it overwrites the weights. An entry holds the column's own share in its
    # upper bits, shifted to compare as a signed number, and the alias in its lowest 12.
    cdef int[MAX_COLUMNS] order  # short columns from the front, tall ones from the back
    cdef int i, column, donor, n_short = 0, first_tall = columns
    cdef double total = 0.0, left
    cdef uint64_t share
    for i in range(span):
        total += weights[i]
    cdef double scale = columns / total
    for i in range(columns):
        weights[i] = weights[i] * scale if i < span else 0.0
        table[i] = i
    for i in range(columns):
        if weights[i] < 1.0:
            order[n_short] = i
            n_short += 1
        else:
            first_tall -= 1
            order[first_tall] = i
    # A donor that falls below 1 joins the queue of short columns, which ends at `first_tall`.
    i = 0
    while i < first_tall < columns:
        donor = order[first_tall]
        left = weights[donor]
        while left >= 1.0 and i < first_tall:
            column = order[i]
            share = <int64_t>(weights[column] * TWO_52)
            table[column] = (share << 12) ^ (1ULL << 63) | donor
            left -= 1.0 - weights[column]
            i += 1
        weights[donor] = left
        first_tall += left < 1.0


cdef inline void draw_from_table(
    Stream* stream, Slot* out, int count, const uint64_t* table, int columns, uint64_t first
) noexcept nogil:
    # `columns` is a power of two, and column 0 stands for the value `first`.
    cdef Bits[VECTORS] words, picks
    cdef Stream local = stream[0]
    cdef Bits entry
    cdef Mask own
    cdef Py_ssize_t group, i, v, groups = vectors_in(count) // GROUP
    for group in range(min(groups, <Py_ssize_t>AHEAD)):
        draw_picks(&local, words, picks, columns, group)
    for group in range(groups):
        if group + AHEAD < groups:
            draw_picks(&local, words, picks, columns, group + AHEAD)
        for i in range(GROUP):
            v = group * GROUP + i
            entry = as_bits(gather(table, <uint64_t*>&picks[v]))
            own = signed_less(words[v] | 0xFFFULL, entry)
            entry = as_bits(where(own, as_lanes(picks[v]), as_lanes(entry & 0xFFFULL)))
            out[v] = as_lanes(entry + first)
    stream[0] = local


cdef inline void draw_weighted(
    Stream* stream, double* out, Py_ssize_t count, double* weights, int span, uint64_t first
) noexcept nogil:
    # Draws first + i in proportion to weights[i], which holds MAX_COLUMNS and is overwritten.
    cdef uint64_t[MAX_COLUMNS] table
    cdef Lanes[VECTORS] padded
    cdef int columns = 1
    while columns < span:
        columns *= 2
    build_table(weights, span, columns, table)
    while count > CHUNK:
        draw_from_table(stream, <Slot*>out, CHUNK, table, columns, first)
        out, count = out + CHUNK, count - CHUNK
    draw_from_table(stream, padded, count, table, columns, first)
    memcpy(out, padded, count * sizeof(double))


cdef inline bint draw_tabulated(
    Stream* stream, double* out, Py_ssize_t count, double base, double slope, double largest
) noexcept nogil:
    # Tabulates a law with mass(k + 1) / mass(k) = (base - slope k) / (k + 1), and draws from it.
    # By Bernstein's inequality, a mass of less than 1e-18 lies beyond either end of the table.
    cdef double[MAX_COLUMNS] weights
    cdef double mean = base / (1.0 + slope), dispersion = 1.0 / (1.0 + slope)
    cdef double half_width = 9.2 * sqrt(mean * dispersion) + 15.0
    cdef double first = floor(max(0.0, mean - half_width))
    cdef double last = floor(mean + half_width + (42.0 * dispersion if slope < 0.0 else 0.0))
    cdef double span = min(largest, last) - first + 1.0
    cdef int i, centre
    if not (0.0 < mean < 1e6 and base > 0.0 and span <= MAX_COLUMNS and 14.0 * span <= count):
        return False
    centre = <int>(mean - first)
    weights[centre] = 1.0
    for i in range(centre, <int>span - 1):
        weights[i + 1] = weights[i] * ((base - slope * (first + i)) / (first + i + 1.0))
    for i in reversed(range(centre)):
        weights[i] = weights[i + 1] * ((first + i + 1.0) / (base - slope * (first + i)))
    draw_weighted(stream, out, count, weights, <int>span, <uint64_t>first)
    return True


cdef inline bint poisson_run(
    Stream* stream, double* out, Py_ssize_t count, const double* p
) noexcept nogil:
    return draw_tabulated(stream, out, count, p[0], 0.0, INFINITY)


cdef inline bint binomial_run(
    Stream* stream, double* out, Py_ssize_t count, const double* p
) noexcept nogil:
    cdef double n = p[0], odds = p[1] / (1.0 - p[1])
    return n == floor(n) and odds > 0.0 and draw_tabulated(stream, out, count, n * odds, odds, n)


cdef inline bint negative_binomial_run(
    Stream* stream, double* out, Py_ssize_t count, const double* p
) noexcept nogil:
    cdef double mean = p[0], shape = p[1], chance = mean / (mean + shape)
    return shape > 0.0 and draw_tabulated(stream, out, count, shape * chance, -chance, INFINITY)
