# A recursive bucket sort of draws and their weights. Draws have a density, so a value's place in
# their range nearly gives its rank, and the sort takes linear time with few comparisons.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..simd.lanes cimport WIDTH, Lanes, load_up_to, maximum, minimum
from ..simd.ordering cimport rank_among_doubles


cdef enum:
    MOST_BUCKETS = 4096
    SHORT = 20  # a bucket up to this size is left to the insertion sort


cdef struct Draws:
    double* values
    double* weights  # or NULL


cdef struct Buckets:
    Py_ssize_t count
    double low, scale
    # If not -1, the buckets cut the doubles' bits instead, which suits any spread of magnitudes.
    int shift


cdef inline Draws after(Draws draws, Py_ssize_t count) noexcept nogil:
    draws.values += count
    if draws.weights:
        draws.weights += count
    return draws


cdef inline void copy_draws(Draws to, Draws source, Py_ssize_t n) noexcept nogil:
    if to.values != source.values:
        memcpy(to.values, source.values, n * sizeof(double))
        if source.weights:
            memcpy(to.weights, source.weights, n * sizeof(double))


cdef inline size_t bucket_of(double x, Buckets buckets) noexcept nogil:
    if buckets.shift < 0:
        return <Py_ssize_t>((x - buckets.low) * buckets.scale)
    return (rank_among_doubles(x) - rank_among_doubles(buckets.low)) >> buckets.shift


cdef inline Py_ssize_t find_starts(
    const double* x, Py_ssize_t n, Buckets buckets, Py_ssize_t* starts
) noexcept nogil:
    # Returns the size of the largest bucket.
    cdef Py_ssize_t i, size, total = 0, largest = 0
    memset(starts, 0, buckets.count * sizeof(Py_ssize_t))
    for i in range(n):
        starts[bucket_of(x[i], buckets)] += 1
    for i in range(buckets.count):
        size, starts[i] = starts[i], total
        total += size
        largest = max(largest, size)
    return largest


cdef inline void insertion_sort(Draws draws, Py_ssize_t n) noexcept nogil:
    cdef double value, weight = 0.0
    cdef Py_ssize_t i, at
    for i in range(1, n):
        at, value = i, draws.values[i]
        if draws.weights:
            weight = draws.weights[i]
        while at and draws.values[at - 1] > value:
            draws.values[at] = draws.values[at - 1]
            if draws.weights:
                draws.weights[at] = draws.weights[at - 1]
            at -= 1
        draws.values[at] = value
        if draws.weights:
            draws.weights[at] = weight


cdef inline Buckets even_buckets(const double* x, Py_ssize_t n, double* high) noexcept nogil:
    cdef Lanes least = load_up_to(x, n), most = least, value
    # Few draws get two buckets each. Many get buckets small enough to be sorted within the cache.
    cdef Py_ssize_t step, count = 2 * n if n <= MOST_BUCKETS else 64 + n // 800
    count = min(count, <Py_ssize_t>MOST_BUCKETS)
    for step in range((n + WIDTH - 1) // WIDTH):
        value = load_up_to(x + step * WIDTH, n - step * WIDTH)
        least, most = minimum(least, value), maximum(most, value)
    cdef double low = x[0]
    high[0] = x[0]
    for step in range(WIDTH):
        low, high[0] = min(low, least[step]), max(high[0], most[step])
    return Buckets(count, low, (count - 1) / (high[0] - low), -1)


cdef inline void deal(Draws source, Py_ssize_t n, Draws out, Draws spare) noexcept nogil:
    # Leaves each draw within SHORT places of its rank. Each level of the recursion halves the
    # number of draws, or takes several bits off their range.
    cdef Py_ssize_t[MOST_BUCKETS] places
    cdef Py_ssize_t i, place, start = 0, largest = n
    cdef double high
    cdef Buckets buckets = even_buckets(source.values, n, &high)
    if n <= SHORT or buckets.low == high:
        copy_draws(out, source, n)
        return
    if source.values == out.values:
        copy_draws(spare, source, n)
        source = spare
    if 0.0 < buckets.scale < INFINITY:
        largest = find_starts(source.values, n, buckets, places)
    cdef uint64_t span = rank_among_doubles(high) - rank_among_doubles(buckets.low)
    if 2 * largest > n:
        buckets.shift = 0
        while span >> buckets.shift >= <uint64_t>buckets.count:
            buckets.shift += 1
        largest = find_starts(source.values, n, buckets, places)
    for i in range(n):
        place = places[bucket_of(source.values[i], buckets)]
        places[bucket_of(source.values[i], buckets)] = place + 1
        out.values[place] = source.values[i]
        if source.weights:
            out.weights[place] = source.weights[i]
    for i in range(buckets.count if largest > SHORT else 0):
        if places[i] - start > SHORT:
            deal(after(out, start), places[i] - start, after(out, start), spare)
        start = places[i]


cdef inline void bubble(double* x, Py_ssize_t n) noexcept nogil:
    # Two passes of bubble sort in one. They take no branch, and finish most buckets.
    cdef double top, second, lower
    cdef Py_ssize_t i
    if n < 2:
        return
    second, top = min(x[0], x[1]), max(x[0], x[1])
    for i in range(2, n):
        lower, top = min(top, x[i]), max(top, x[i])
        x[i - 2], second = min(second, lower), max(second, lower)
    x[n - 2], x[n - 1] = second, top


cdef inline void sort_draws(Draws source, Py_ssize_t n, Draws out, Draws spare) noexcept nogil:
    # For at least one draw, and no NaN. `spare` has room for them all, and may be the source.
    deal(source, n, out, spare)
    if out.weights:
        insertion_sort(out, n)
    else:  # a separate call, so that the compiler can drop the weights
        bubble(out.values, n)
        insertion_sort(Draws(out.values, NULL), n)
