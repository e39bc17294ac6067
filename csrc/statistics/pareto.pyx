"""The generalized Pareto fit, which tells how heavy a tail is."""

cimport numpy as cnp
from libc.math cimport INFINITY, exp, log, sqrt

from ..simd.elementary cimport log1p
from ..simd.lanes cimport WIDTH, Lanes, first_lanes, lane_sum, load_up_to, splat

cnp.import_array()


cdef double shape_at(double theta, const double* x, Py_ssize_t n) noexcept nogil:
    # The likeliest shape k, given theta = -k / scale.
    cdef Lanes total = splat(0.0)
    cdef Py_ssize_t step, left
    for step in range((n + WIDTH - 1) // WIDTH):
        left = n - step * WIDTH
        total += first_lanes(log1p(-theta * load_up_to(x + step * WIDTH, left)), left)
    return lane_sum(total) / n


def fit_pareto(cnp.ndarray excesses):
    """The shape k and the scale for sorted positive `excesses` (Zhang and Stephens, 2009)."""
    cdef Py_ssize_t i, n = len(excesses), points = 30 + <Py_ssize_t>sqrt(n)
    cdef double quartile = excesses[max((n + 2) // 4 - 1, 0)]
    cdef cnp.ndarray scaled = excesses / quartile
    cdef const double* x = <double*>scaled.data
    cdef double theta, shape, log_likelihood, weight
    cdef double peak = -INFINITY, total = 0.0, mean = 0.0
    # The posterior mean of theta, over quantiles of the method's prior.
    for i in range(points):
        theta = 1.0 / x[n - 1] + (1.0 - sqrt(points / (i + 0.5))) / 3.0
        shape = shape_at(theta, x, n)
        log_likelihood = n * (log(-theta / shape) - shape - 1.0)
        if log_likelihood > peak:
            total, peak = total * exp(peak - log_likelihood), log_likelihood
        weight = exp(log_likelihood - peak)
        total += weight
        mean += (theta - mean) * weight / total
    shape = shape_at(mean, x, n)
    return shape, -shape / mean * quartile
