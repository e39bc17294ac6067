"""Tables of the tails of laws with finitely many values, and searches in them."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, fabs, floor, fmax, fmin, log, log1p

from ..simd.lanes cimport Lanes, splat
from ..simd.ufuncs cimport MAX_TERMS
from .densities cimport beta_binomial_kernel, beta_binomial_terms

import numpy as np

cnp.import_array()


cdef inline Py_ssize_t count_short(
    const double* tails, Py_ssize_t length, double level, double sign
) noexcept nogil:
    # How many of these monotone tails fall short of the level; `sign` is -1 if they decrease.
    # The bisection has no branch, which random levels would mispredict.
    cdef Py_ssize_t half, first = 0
    level *= sign
    while length > 1:
        half = length >> 1
        first += half * (sign * tails[first + half - 1] < level)
        length -= half
    return first + (length > 0 and sign * tails[first] < level)


def search_rows(tails, levels, bint upper):
    """For each level, how many along the last axis of `tails` fall short of it.

    The other axes broadcast against `levels`. Upper tails decrease along that axis.
    """
    cdef const double[::1] table = np.ascontiguousarray(tails, float).reshape(-1)
    cdef Py_ssize_t i, length = tails.shape[tails.ndim - 1]
    cdef const cnp.npy_intp[::1] rows
    batch = tails.shape[:tails.ndim - 1]
    if batch:
        numbers = np.arange(np.prod(batch)).reshape(batch)
        shape = np.broadcast_shapes(batch, np.shape(levels))
        levels, rows = np.broadcast_to(levels, shape), np.broadcast_to(numbers, shape).ravel()
    result = np.zeros(np.shape(levels), np.intp)
    cdef const double[::1] wanted = np.ascontiguousarray(levels, float).reshape(-1)
    cdef cnp.npy_intp[::1] out = result.reshape(-1)
    cdef bint shared = not batch
    with nogil:
        for i in range(out.shape[0] if length else 0):
            out[i] = count_short(
                &table[0 if shared else rows[i] * length], length, wanted[i], 1.0 - 2.0 * upper
            )
    return result


cdef enum:
    RUN = 64  # masses that follow from one exact mass by their ratios, before rounding builds up


cdef void sum_lower_tails(
    Py_ssize_t n, double a, double b, double* sums, double* log_scales
) noexcept nogil:
    # A beta-binomial's P(X <= k) for each k below n is sums[k] exp(log_scales[k]). If `log_scales`
    # is NULL, it is sums[k] itself.
    cdef Lanes[MAX_TERMS] terms
    cdef double log_mass, mass, ratio, scale, total = 0.0, log_scale = -INFINITY
    cdef Py_ssize_t k = 0, end
    terms[0], terms[1], terms[2] = splat(<double>n), splat(a), splat(b)
    beta_binomial_terms(terms)
    while k < n:
        log_mass = fmax(beta_binomial_kernel(splat(<double>k), terms)[0], -1e300)
        if log_mass > log_scale:
            total, log_scale = total * exp(log_scale - log_mass), log_mass
        mass, end = exp(log_mass - log_scale), min(k + RUN, n)
        scale = 1.0 if log_scales else exp(log_scale)
        while k < end:
            total += mass
            sums[k] = total * scale
            if log_scales:
                log_scales[k] = log_scale
            ratio = (n - k) / (k + 1.0) * ((a + k) / (b + (n - k - 1)))
            mass *= ratio
            k += 1
            if not (1e-30 < ratio < 1e30 and mass < 1e10):
                break


cdef inline double log_share(double own, double other) noexcept nogil:
    # log(A / (A + B)), from the logs of A and B.
    return fmin(own - other, 0.0) - log1p(exp(-fabs(own - other)))


def beta_binomial(
    const double[:, ::1] at, const double[:, ::1] parameters, bint upper, bint is_log, bint inverse
):
    """Tails at the points `at`, or if `inverse` quantiles at those levels, a row for each entry.

    The rows of `parameters` are n, a and b. Each tail is divided by the sum of the two, which
    takes out the rounding of the masses and keeps the ties of a symmetric law exact.
    """
    result = np.empty((at.shape[0], at.shape[1]))
    cdef double[:, ::1] out = result
    cdef double[:, ::1] table = np.empty((2 + 2 * is_log, int(np.max(parameters[0], initial=1))))
    cdef double* near = &table[0, 0]  # from the lowest count
    cdef double* far = &table[1, 0]  # from the highest
    cdef double* near_scales = &table[2, 0] if is_log else NULL
    cdef double* far_scales = &table[3, 0] if is_log else NULL
    cdef double x, below, above
    cdef Py_ssize_t entry, i, k, n
    for entry in range(at.shape[0]):
        PyErr_CheckSignals()
        with nogil:
            n = <Py_ssize_t>parameters[0, entry]
            sum_lower_tails(n, parameters[1, entry], parameters[2, entry], near, near_scales)
            sum_lower_tails(n, parameters[2, entry], parameters[1, entry], far, far_scales)
            for k in range(0 if is_log else n):
                below, above = near[k], far[n - 1 - k]
                near[k] = (above if upper else below) / (below + above)
            for i in range(at.shape[1]):
                x = at[entry, i]
                if inverse:
                    out[entry, i] = n if x == 1 - upper else count_short(near, n, x, 1 - 2 * upper)
                elif not 0 <= x < n:
                    out[entry, i] = (x < 0) == upper
                    if is_log:
                        out[entry, i] = log(out[entry, i])
                elif is_log:
                    k = <Py_ssize_t>floor(x)
                    below = log(near[k]) + near_scales[k]
                    above = log(far[n - 1 - k]) + far_scales[n - 1 - k]
                    out[entry, i] = log_share(above, below) if upper else log_share(below, above)
                else:
                    out[entry, i] = near[<Py_ssize_t>x]
    return result
