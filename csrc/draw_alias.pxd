# Walker's alias method, for long runs of counts with one parameter set.

from libc.math cimport floor, sqrt
from libc.stdint cimport int64_t, uint64_t

from .chunks cimport CHUNK, VECTORS, draw_words
from .elementary cimport TWO_52
from .lanes cimport WIDTH, Bits, as_bits, as_lanes, gather, signed_less, store_up_to, where
from .stream cimport Stream


cdef enum:
    MAX_COLUMNS = 4096


# Writes any number of draws, or returns false if a table would not repay its cost.
ctypedef bint (*FillRun)(Stream*, double* out, Py_ssize_t count, const double*) noexcept nogil


cdef inline void build_table(double* weights, int columns, uint64_t* table) noexcept nogil:
    # Vose's construction; it uses up the weights. An entry holds the column's own share in its
    # upper bits, shifted to compare as a signed number, and the alias in its lowest 12.
    cdef int[MAX_COLUMNS] order  # short columns from the front, tall ones from the back
    cdef int i, column, donor, n_short = 0, first_tall = columns
    cdef double total = 0.0
    for i in range(columns):
        total += weights[i]
    total /= columns
    for i in range(columns):
        weights[i] /= total
        table[i] = i
        if weights[i] < 1.0:
            order[n_short] = i
            n_short += 1
        else:
            first_tall -= 1
            order[first_tall] = i
    # A donor that becomes short is thereby at the end of the queue.
    i = 0
    while i < first_tall < columns:
        column, donor = order[i], order[first_tall]
        table[column] = (<uint64_t><int64_t>(weights[column] * TWO_52) << 12) ^ (1ULL << 63) | donor
        weights[donor] -= 1.0 - weights[column]
        first_tall += weights[donor] < 1.0
        i += 1


cdef inline void draw_from_table(
    Stream* stream, double* out, Py_ssize_t count, const uint64_t* table, int columns,
    uint64_t first,
) noexcept nogil:
    # `columns` is a power of two, and column 0 stands for the value `first`.
    cdef Bits[VECTORS] words
    cdef Bits column, entry
    cdef int v, size
    while count > 0:
        size = min(count, <Py_ssize_t>CHUNK)
        draw_words(stream, words, size)
        for v in range((size + WIDTH - 1) // WIDTH):
            column = words[v] & <uint64_t>(columns - 1)
            entry = as_bits(gather(table, column))
            store_up_to(out + v * WIDTH, size - v * WIDTH, where(
                signed_less(words[v] | 0xFFFULL, entry),
                as_lanes(column + first),
                as_lanes((entry & 0xFFFULL) + first),
            ))
        out += size
        count -= size


cdef inline bint draw_tabulated(
    Stream* stream, double* out, Py_ssize_t count, double mean, double sd, double largest,
    double base, double slope,
) noexcept nogil:
    # For mass(k + 1) / mass(k) = (base - slope k) / (k + 1). Less than 1e-18 lies beyond the reach.
    cdef double[MAX_COLUMNS] weights
    cdef uint64_t[MAX_COLUMNS] table
    cdef double reach = 9.0 * sd + 15.0
    cdef double first = floor(max(0.0, mean - reach))
    cdef double span = min(largest, floor(mean + reach)) - first + 1.0
    cdef int i, centre, columns = 1
    if not (sd > 0.0 and span <= MAX_COLUMNS and 8.0 * span <= count):
        return False
    while columns < span:
        columns *= 2
    centre = <int>(mean - first)
    weights[centre] = 1.0
    for i in range(centre, <int>span - 1):
        weights[i + 1] = weights[i] * ((base - slope * (first + i)) / (first + i + 1.0))
    for i in reversed(range(centre)):
        weights[i] = weights[i + 1] * ((first + i + 1.0) / (base - slope * (first + i)))
    for i in range(<int>span, columns):
        weights[i] = 0.0
    build_table(weights, columns, table)
    draw_from_table(stream, out, count, table, columns, <uint64_t>first)
    return True


cdef inline bint poisson_run(
    Stream* stream, double* out, Py_ssize_t count, const double* p
) noexcept nogil:
    cdef double rate = p[0]
    return rate < 1e6 and draw_tabulated(stream, out, count, rate, sqrt(rate), 1e7, rate, 0.0)


cdef inline bint binomial_run(
    Stream* stream, double* out, Py_ssize_t count, const double* p
) noexcept nogil:
    cdef double n = p[0], chance = p[1], odds = chance / (1.0 - chance)
    return 0.0 < chance < 1.0 and n < 1e9 and n == floor(n) and draw_tabulated(
        stream, out, count, n * chance, sqrt(n * chance * (1.0 - chance)), n, n * odds, odds
    )
