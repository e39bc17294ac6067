# Numbers the doubles in increasing order, so that neighbouring doubles have consecutive ranks.
# Bisecting or bucketing by rank takes at most 64 halvings, whatever the spread of magnitudes.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef extern from *:
    const uint64_t SIGN_BIT "(1ULL << 63)"  # also the rank of zero


cdef inline uint64_t rank_among_doubles(double x) noexcept nogil:
    # 0 and -0 have the same rank.
    cdef uint64_t bits
    memcpy(&bits, &x, sizeof(x))
    return 0 - bits if bits & SIGN_BIT else bits | SIGN_BIT


cdef inline double double_of_rank(uint64_t rank) noexcept nogil:
    cdef uint64_t bits = rank ^ SIGN_BIT if rank & SIGN_BIT else 0 - rank
    cdef double x
    memcpy(&x, &bits, sizeof(x))
    return x


cdef inline double middle_double(double low, double high) noexcept nogil:
    # The double whose rank is the mean of the two ranks, rounded down. Either end may be infinite.
    cdef uint64_t first = rank_among_doubles(low), last = rank_among_doubles(high)
    return double_of_rank((first >> 1) + (last >> 1) + (first & last & 1))
