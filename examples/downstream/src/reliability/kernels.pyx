"""A Gibbs sampler and a log posterior, neither with any Python in its loop."""

from libc.math cimport log
from posterity.capi cimport (
    Stream, fill_gamma, fill_gamma_each, free_stream, gamma_sum, new_stream,
)

import numpy as np

from posterity.capi import key


def gibbs_rates(events, exposure, double shape, Py_ssize_t sweeps, rng=None):
    """Draws of the units' failure rates, one row a sweep.

    The rates are Gamma(shape, rate=beta), and beta is Exponential(rate=1).
    """
    cdef const double[::1] shapes = np.add(events, shape, dtype=float)
    cdef const double[::1] times = np.array(exposure, dtype=float)
    cdef Py_ssize_t sweep, i, units = len(shapes)
    if len(times) != units or not (np.min(shapes) > 0 and np.min(times) >= 0):
        raise ValueError("each unit needs a count and an exposure, neither of them negative")
    draws = np.empty((sweeps, units))
    cdef double[:, ::1] rows = draws
    cdef double[::1] rates = np.empty(units)
    cdef double total, beta = 1.0

    low, high = key(rng)
    cdef Stream* stream = new_stream(low, high, 0)
    if not stream:
        raise MemoryError
    with nogil:
        for sweep in range(sweeps):
            for i in range(units):
                rates[i] = times[i] + beta
            fill_gamma_each(stream, &rows[sweep, 0], units, &shapes[0], &rates[0])
            total = 0.0
            for i in range(units):
                total += rows[sweep, i]
            fill_gamma(stream, &beta, 1, 1.0 + units * shape, 1.0 + total)
    free_stream(stream)
    return draws


cdef api double lifetime_log_posterior(int _n, double* point, void* data) noexcept nogil:
    # Gamma lifetimes at point = (shape, rate), under the priors Gamma(5, 1) and Gamma(2, 1).
    # `data` holds the number of lifetimes and then the lifetimes, all as doubles.
    cdef double* values = <double*>data
    cdef double shape = point[0], rate = point[1], likelihood
    gamma_sum(values + 1, <Py_ssize_t>values[0], &shape, &rate, 1, &likelihood)
    return likelihood + 4 * log(shape) - shape - log(24.0) + log(rate) - rate
