"""The variance of a sum over a Markov chain, from the sums of its batches."""

cimport numpy as cnp
from libc.math cimport sqrt

import numpy as np

cnp.import_array()


cdef extern from *:
    const double SLOW_SDS "2.0"  # how far long batches must vary beyond what short ones predict
    const double SLOW_SHARE "1.3"  # a rise in the variance by this factor shows a slow correlation


cdef enum:
    MOST_LONG_BATCHES = 256


cdef struct Variance:
    double value, degrees  # of freedom


def add_by_batch(double[:, ::1] sums, const double[:, ::1] terms, const cnp.npy_intp[::1] batches):
    """Adds terms[series, i] to sums[series, batches[i]]."""
    cdef Py_ssize_t series, i, batch
    cdef double run
    with nogil:
        for series in range(terms.shape[0]):
            batch, run = batches[0], 0.0
            for i in range(terms.shape[1]):
                if batches[i] != batch:
                    sums[series, batch] += run
                    batch, run = batches[i], 0.0
                run += terms[series, i]
            sums[series, batch] += run


cdef double lagged_product(const double* x, Py_ssize_t n, Py_ssize_t lag) noexcept nogil:
    cdef double total = 0.0
    cdef Py_ssize_t i
    for i in range(n - lag):
        total += x[i] * x[i + lag]
    return total


cdef Variance initial_sequence(const double* x, Py_ssize_t n) noexcept nogil:
    # Geyer's (1992) initial monotone sequence: autocovariances are summed in pairs, while those
    # are positive and fall. Centring takes about window / n of the variance, which is put back.
    cdef double pair, squares = lagged_product(x, n, 0), least = 2.0 * squares, total = -squares
    cdef Py_ssize_t lag = 0
    while lag < n // 2:
        pair = lagged_product(x, n, lag) + lagged_product(x, n, lag + 1)
        if pair <= 0.0:
            break
        least = min(least, pair)
        total += 2.0 * least
        lag += 2
    cdef double window = max(2.0 * lag - 1.0, 1.0)
    # Antithetic chains are credited with at most four times their length.
    total = max(total / max(1.0 - window / n, 0.5), squares / 4.0)
    return Variance(total, max(n / window, 2.0))


cdef Variance long_run(const double* x, Py_ssize_t n, Py_ssize_t chains) noexcept nogil:
    # Geyer's sum stops where noise hides a weak but slow correlation, as of chains that disagree
    # a little. So ever longer batches are tried, and taken if they vary significantly more.
    # Once that has shown a slow correlation, any further rise counts. Batches stop at the length
    # of chains that are known to be independent, since longer ones would only add noise.
    cdef Variance coarse, found = initial_sequence(x, n)
    cdef double[MOST_LONG_BATCHES] merged
    cdef Py_ssize_t batch, i, count = MOST_LONG_BATCHES
    cdef double between, noise, margin = SLOW_SDS, quick = found.value
    while count >= 4 and count >= chains:
        if 2 * count <= n:
            for batch in range(count):
                merged[batch] = 0.0
                for i in range(batch * n // count, (batch + 1) * n // count):
                    merged[batch] += x[i]
            between = lagged_product(merged, count, 0) * count / (count - 1.0)
            if found.value > SLOW_SHARE * quick:
                margin = 0.0
            noise = 2.0 / (9.0 * (count - 1))
            if between > found.value * (1.0 - noise + margin * sqrt(noise)) ** 3:
                coarse = initial_sequence(merged, count) if count > 2 * chains else Variance(0, 0)
                found = coarse if coarse.value > between else Variance(between, count - 1)
        count //= 2
    return found


def long_run_variance(const double[:, ::1] sums, Py_ssize_t chains=0):
    """The variance of each row's total and its degrees of freedom, from centred batch sums."""
    found = np.empty((2, sums.shape[0]))
    cdef double[:, ::1] out = found
    cdef Variance own
    cdef Py_ssize_t series
    with nogil:
        for series in range(sums.shape[0]):
            own = long_run(&sums[series, 0], sums.shape[1], chains)
            out[0, series], out[1, series] = own.value, own.degrees
    return found
