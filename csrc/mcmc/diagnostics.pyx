"""Rank-normalised split R-hat and effective sample size (Vehtari et al. 2021)."""

from libc.math cimport INFINITY, log10, sqrt
from libcpp.vector cimport vector

from ..simd.lanes cimport WIDTH, Lanes, lane_sum, load, splat, store
from ..special.normal_tails cimport normal_score
from ..statistics.sorting cimport Draws, sort_draws

import numpy as np


cdef struct Variances:
    double within, pooled


cdef Variances centre(double* x, Py_ssize_t length, Py_ssize_t chains) noexcept nogil:
    # `x` has the shape (length, chains), and is left with each chain's mean taken off.
    cdef Lanes mean, deviation, squares = splat(0.0), means = splat(0.0), between = splat(0.0)
    cdef Py_ssize_t t, v
    for v in range(chains // WIDTH):
        mean = splat(0.0)
        for t in range(length):
            mean = mean + load(x + t * chains + v * WIDTH)
        mean = mean / <double>length
        for t in range(length):
            deviation = load(x + t * chains + v * WIDTH) - mean
            store(x + t * chains + v * WIDTH, deviation)
            squares = squares + deviation * deviation
        means, between = means + mean, between + mean * mean
    cdef double spread = (lane_sum(between) - lane_sum(means) ** 2 / chains) / (chains - 1)
    cdef double within = lane_sum(squares) / (chains * length)
    return Variances(within * length / (length - 1), within + spread)


cdef double correlation(
    const double* x, Py_ssize_t length, Py_ssize_t chains, Py_ssize_t lag, Variances variances
) noexcept nogil:
    cdef Lanes even = splat(0.0), odd = splat(0.0)
    cdef const double* later = x + lag * chains
    cdef Py_ssize_t k
    for k in range((length - lag) * chains // (2 * WIDTH)):
        even = even + load(x + 2 * k * WIDTH) * load(later + 2 * k * WIDTH)
        odd = odd + load(x + (2 * k + 1) * WIDTH) * load(later + (2 * k + 1) * WIDTH)
    return 1.0 - (variances.within - lane_sum(even + odd) / (chains * length)) / variances.pooled


cdef double effective_draws(
    const double* x, Py_ssize_t length, Py_ssize_t chains, Variances variances
) noexcept nogil:
    # By Geyer's initial monotone sequence. Far out, every few pairs stand for those between them.
    cdef double pair = 1.0 + correlation(x, length, chains, 1, variances), even = 0.0
    cdef double time = 2.0 * pair - 1.0, least = pair
    cdef Py_ssize_t pairs, lag = 2
    while lag < length - 3:
        even = correlation(x, length, chains, lag, variances)
        pair = even + correlation(x, length, chains, lag + 1, variances)
        if pair <= 0.0:
            time += max(even, 0.0)
            break
        least, pairs = min(least, pair), 1 + lag // 64
        time += 2.0 * pairs * least
        lag += 2 * pairs
    return chains * length / max(time, 1.0 / log10(chains * length))


cdef void write_scores(
    Draws ordered, Py_ssize_t n, const double* table, double* out
) noexcept nogil:
    # Equal draws share their mean rank. The "weights" are the draws' places in `out`.
    cdef Py_ssize_t k, end, first = 0
    while first < n:
        end = first + 1
        while end < n and ordered.values[end] == ordered.values[first]:
            end += 1
        for k in range(first, end):
            out[<Py_ssize_t>ordered.weights[k]] = table[first + end - 1]
        first = end


cdef void fold(Draws ordered, Py_ssize_t n, Draws out) noexcept nogil:
    # The distances from the median in order, by merging the two halves.
    cdef Py_ssize_t k, source, below = n // 2 - 1, above = n // 2
    cdef double down, up, median = 0.5 * (ordered.values[below] + ordered.values[above])
    cdef bint lower
    for k in range(n):
        down = median - ordered.values[below] if below >= 0 else INFINITY
        up = ordered.values[above] - median if above < n else INFINITY
        lower = above == n or down < up
        source = above + lower * (below - above)
        out.values[k], out.weights[k] = min(down, up), ordered.weights[source]
        below, above = below - lower, above + 1 - lower


def diagnose(const double[:, :, ::1] draws):
    """The bulk effective draws and R-hat of finite draws (quantities, chains, an even length).

    The chains must be a multiple of 8. R-hat is the greater of those for the bulk and the tails.
    """
    cdef Py_ssize_t i, k, chains = 2 * draws.shape[1], length = draws.shape[2] // 2
    cdef Py_ssize_t n = chains * length
    cdef double[:, ::1] found = np.empty((2, draws.shape[0]))
    cdef vector[double] room = vector[double](8 * n)
    cdef double* table = room.data()  # the normal score of each whole and half rank
    cdef double* places = table + 2 * n
    cdef double* scores = places + n
    cdef Draws ordered = Draws(scores + n, scores + 2 * n)
    cdef Draws spare = Draws(scores + 3 * n, scores + 4 * n)
    cdef Variances bulk, tails
    with nogil:
        for k in range(2 * n):
            table[k] = min((0.5 * k + 0.625) / (n + 0.25), 1.0 - 0.5 / n)
        for k in range(2 * n // WIDTH):
            store(table + k * WIDTH, normal_score(load(table + k * WIDTH)))
        for i in range(chains):
            for k in range(length):
                places[i * length + k] = k * chains + i
        for i in range(draws.shape[0]):
            sort_draws(Draws(<double*>&draws[i, 0, 0], places), n, ordered, spare)
            write_scores(ordered, n, table, scores)
            bulk = centre(scores, length, chains)
            found[0, i], found[1, i] = 0.0, INFINITY
            if bulk.within > 1e-20:
                found[0, i] = effective_draws(scores, length, chains, bulk)
                fold(ordered, n, spare)
                write_scores(spare, n, table, scores)
                tails = centre(scores, length, chains)
                found[1, i] = sqrt(max(bulk.pooled / bulk.within, tails.pooled / tails.within))
    return found.base
