"""How heavy a tail is, from its largest draws, by the generalized Pareto fit and Hill's estimate.

A tail with the Pareto shape k has the moments of order below 1 / k.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_LN2, M_PI, erfc, exp, fabs, hypot, log, pow, sqrt
from libc.string cimport memset

from ..simd.elementary cimport log1p
from ..simd.lanes cimport WIDTH, Lanes, first_lanes, lane_sum, load_up_to, splat
from ..special.normal_tails cimport normal_score

import numpy as np


cdef extern from *:
    # A mean's standard error needs the second moment, and a variance's the fourth. The limit for a
    # variance leaves room for the lognormal, whose shape falls to 0 only slowly.
    const double MEAN_LIMIT "0.5"
    const double VARIANCE_LIMIT "0.3"
    const double LEAST_MARGIN "0.25"  # below a shape of 1, since weights and ties bias the fit
    const double HEAVIEST_SHAPE "0.9"  # that an error allows for
    const double GAP_SURPRISE "12.0"  # minus the log of the chance of a gap in a power tail
    const double CROWDING "2.0"  # Hill's estimate from all the extremes over that from the top
    const double LOGNORMAL_SDS "4.0"  # how far draws must depart from a lognormal to reject it
    const double WEIGHTS_SLACK "0.25"  # how much weights may seem to raise its sd among the top


cdef enum:
    FEWEST_EXTREMES = 20  # fewer show nothing about a tail
    HILL_EXTREMES = 30


cdef struct Pareto:
    double shape, scale
    double noise  # the standard error of the shape, over 1 + shape


cdef double shape_at(double theta, const double* x, Py_ssize_t n) noexcept nogil:
    # The likeliest shape k, given theta = -k / scale.
    cdef Lanes total = splat(0.0)
    cdef Py_ssize_t step, left
    for step in range((n + WIDTH - 1) // WIDTH):
        left = n - step * WIDTH
        total += first_lanes(log1p(-theta * load_up_to(x + step * WIDTH, left)), left)
    return lane_sum(total) / n


cdef Pareto fit(const double* x, Py_ssize_t n, double* scaled) noexcept nogil:
    # Zhang and Stephens (2009): the posterior mean of theta, over quantiles of their prior.
    cdef Py_ssize_t i, points = 30 + <Py_ssize_t>sqrt(n)
    cdef double theta, shape, log_likelihood, weight, quartile = x[max((n + 2) // 4 - 1, 0)]
    cdef double peak = -INFINITY, total = 0.0, mean = 0.0
    for i in range(n):
        scaled[i] = x[i] / quartile
    for i in range(points):
        theta = 1.0 / scaled[n - 1] + (1.0 - sqrt(points / (i + 0.5))) / 3.0
        shape = shape_at(theta, scaled, n)
        log_likelihood = n * (log(-theta / shape) - shape - 1.0)
        if log_likelihood > peak:
            total, peak = total * exp(peak - log_likelihood), log_likelihood
        weight = exp(log_likelihood - peak)
        total += weight
        mean += (theta - mean) * weight / total
    shape = shape_at(mean, scaled, n)
    return Pareto(shape, -shape / mean * quartile, 1.0 / sqrt(n))


def fit_pareto(excesses):
    """The shape k and the scale for sorted positive `excesses`."""
    cdef double[::1] x = np.array(excesses, float)
    cdef Pareto found = fit(&x[0], x.shape[0], &x[0])
    return found.shape, found.scale


cdef Pareto fit_above_first(const double* extremes, Py_ssize_t n, double* room) noexcept nogil:
    # The shape is -inf if too few distinct values exceed the first.
    cdef Py_ssize_t i, count = 0, distinct = 0
    for i in range(1, n):
        distinct += extremes[i] != extremes[i - 1]
        room[count] = extremes[i] - extremes[0]
        count += extremes[i] > extremes[0]
    return fit(room, count, room) if distinct >= FEWEST_EXTREMES else Pareto(-INFINITY, 0.0, 0.0)


cdef bint exceeds(Pareto found, double limit, double sds) noexcept nogil:
    return found.shape > limit + sds * (1.0 + limit) * found.noise


cdef Py_ssize_t hill_count(const double* extremes, Py_ssize_t n) noexcept nogil:
    # Where most draws are 0, only the top quarter of the others counts as their tail.
    cdef Py_ssize_t zeros = 0, few = min(n, <Py_ssize_t>HILL_EXTREMES)
    while zeros < n and extremes[zeros] == 0.0:
        zeros += 1
    return min(few, (n - zeros) // 4) if zeros and n - zeros >= HILL_EXTREMES else few


cdef void clear_below_gap(double* extremes, Py_ssize_t n) noexcept nogil:
    # Rare losses on top of a small noise are judged as if it were 0, since a fit across the gap
    # between them would take it for a heavy tail. In a power tail, the k-th log spacing times k is
    # exponential, with the same mean for every k.
    cdef double spacing, total = 0.0
    cdef Py_ssize_t k, distinct = 0
    for k in range(1, n):
        spacing = k * log(extremes[n - k] / extremes[n - k - 1])
        if distinct >= 3 and spacing > k * M_LN2:
            if distinct * log(1.0 + spacing / total) > GAP_SURPRISE:
                memset(extremes, 0, (n - k) * sizeof(double))
                return
        total, distinct = total + spacing, distinct + (spacing > 0.0)


cdef double hill_estimate(const double* top, Py_ssize_t n) noexcept nogil:
    cdef double total = 0.0
    cdef Py_ssize_t i
    for i in range(1, n if top[0] > 0.0 else 0):
        total += log(top[i] / top[0])
    return total / (n - 1)


cdef double heavy_shape(
    const double* extremes, Py_ssize_t n, double hill, Pareto whole, int order, double* room
) noexcept nogil:
    # An upper bound on the shape, if that is clearly too high for a standard error; otherwise 0.
    cdef double limit = MEAN_LIMIT if order == 1 else VARIANCE_LIMIT
    if hill < 0.9 * limit:  # curvature in a light tail can deceive the Pareto fit, but not Hill's
        return 0.0
    if not exceeds(whole, limit, 2.0):
        return 0.0
    # A power tail keeps its shape among the very largest draws. A rare, wide component of a
    # mixture looks heavy too, but only from further back.
    cdef Py_ssize_t few = min(max(n // 20, 2 * FEWEST_EXTREMES), n)
    cdef Pareto top = fit_above_first(extremes + n - few, few, room)
    cdef bint is_alike = exceeds(top, whole.shape, -3.5)
    # So does a gamma with a tiny shape, whose log draws crowd ever closer towards the top.
    is_alike &= hill_estimate(extremes, n) < CROWDING * hill
    if not (is_alike or exceeds(top, limit, 2.0)):
        return 0.0
    cdef double margin = max(3.0 * (1.0 + whole.shape) * whole.noise, LEAST_MARGIN / order)
    return max(whole.shape + margin, 1.1 * hill)


cdef double tempered(
    double hill, const double* extremes, Py_ssize_t n, Pareto whole, int order
) noexcept nogil:
    # Hill's estimate overstates a light tail. It then falls towards the top, so that trend is
    # continued, and it exceeds the Pareto fit, which is trusted unless the moment is in doubt.
    cdef double from_all = hill_estimate(extremes, n) / 1.2  # a smaller fall may be noise
    if hill < from_all:
        hill *= max(sqrt(hill / from_all), 0.6)
    if order == 1 and not (hill > 0.9 * MEAN_LIMIT and exceeds(whole, MEAN_LIMIT, 0.5)):
        return 0.0
    return hill if order * hill > 1.0 else max(min(hill, whole.shape + whole.noise), 0.0)


cdef double sum_beyond(double threshold, Py_ssize_t n, double hill, int order) noexcept nogil:
    # What a run with no large draw lacks in its sum of powers, by a Pareto tail above the n-th
    # largest draw. It fades to 0 for tails light enough for the standard error to hold.
    cdef double shape = min(order * hill * (1.0 + 1.0 / sqrt(n)), HEAVIEST_SHAPE)
    cdef double share = min(max(4.0 * shape - 1.0, 0.0), 1.0)
    cdef double power = threshold if order == 1 else threshold * threshold
    return power * pow(n, shape) / (1.0 - shape) * share


cdef inline double mean_score_above(double share) noexcept nogil:
    # The mean of that share of a standard normal's highest values.
    return exp(-0.5 * normal_score(splat(share))[0] ** 2) / sqrt(2.0 * M_PI) / share


cdef double lognormal_median(const double[::1] x) noexcept nogil:
    # Their geometric mean, or 0 if the skewness or kurtosis of their logs is not that of a normal.
    cdef Py_ssize_t i, n = x.shape[0]
    cdef double d, mean = 0.0, second = 0.0, third = 0.0, fourth = 0.0
    for i in range(n):
        mean += log(x[i]) / n
    for i in range(n):
        d = log(x[i]) - mean
        second, third, fourth = second + d * d / n, third + d**3 / n, fourth + d**4 / n
    cdef double skewness = third / pow(second, 1.5), kurtosis = fourth / (second * second) - 3.0
    cdef double most = LOGNORMAL_SDS * sqrt(6.0 / n)
    return exp(mean) if fabs(skewness) < most and kurtosis < 2.0 * most else 0.0


cdef double lognormal_beyond(
    const double* extremes, Py_ssize_t n, double median, double draws, int order, bint is_weighted
) noexcept nogil:
    # The mean power beyond the largest draw of a lognormal with this median, or -1 if the top
    # draws show a significantly larger sd of the log than the lowest extreme does.
    cdef Py_ssize_t i, few = min(n // 4, <Py_ssize_t>HILL_EXTREMES)
    cdef double low_score = -normal_score(splat(n / draws))[0]
    cdef double top_score = mean_score_above(few / draws)
    cdef double sd = log(1.0 + extremes[0] / median) / low_score, top_sd = 0.0
    for i in range(n - few, n):
        top_sd += log(1.0 + extremes[i] / median) / (few * top_score)
    cdef double top_noise = sqrt(2.0 / few) / (top_score * top_score)
    cdef double noise = hypot(top_noise, 1.0 / (sqrt(n) * low_score * mean_score_above(n / draws)))
    if not log(top_sd / sd) < LOGNORMAL_SDS * noise + (WEIGHTS_SLACK if is_weighted else 0.0):
        return -1.0
    sd = order * top_sd * (1.0 + top_noise)
    cdef double share = erfc((-normal_score(splat(1.0 / draws))[0] - sd) / sqrt(2.0)) / 2.0
    return pow(median, order) * exp(sd * sd / 2.0) * share


def tail_allowance(
    double[:, ::1] extremes, exists, int order, double draws, bint is_weighted,
    const double[:, ::1] stored,
):
    """What each row of rising extremes adds to the error of a mean of their powers of this order.

    It is infinite where the moment seems not to exist, unless it is known to. No more draws can be
    had if they are stored, so those keep an answer if the moment itself clearly exists, or if they
    could be lognormal. Some of them are then given as `stored`, which is otherwise None.
    It overwrites `extremes`.
    """
    cdef const unsigned char[::1] is_known = exists.view(np.uint8)
    cdef Py_ssize_t row, few, n = extremes.shape[1]
    found = np.zeros(extremes.shape[0])
    cdef double[::1] out = found, room = np.empty(n)
    cdef double hill, shape, median, beyond
    cdef Pareto whole
    for row in range(extremes.shape[0]):
        PyErr_CheckSignals()
        with nogil:
            clear_below_gap(&extremes[row, 0], n)
            few = hill_count(&extremes[row, 0], n)
            hill, shape = hill_estimate(&extremes[row, n - few], few), 0.0
            if not is_known[row]:
                if n < FEWEST_EXTREMES:
                    continue
                whole = fit_above_first(&extremes[row, 0], n, &room[0])
                shape = heavy_shape(&extremes[row, 0], n, hill, whole, order, &room[0])
                if shape == 0.0:
                    hill = tempered(hill, &extremes[row, 0], n, whole, order)
            out[row] = sum_beyond(extremes[row, n - few], few, hill, order) / draws
            if shape > 0.0 and (stored is None or order * shape >= 1.0):
                median, beyond = 0.0 if stored is None else lognormal_median(stored[row]), -1.0
                if median > 0.0:
                    beyond = lognormal_beyond(
                        &extremes[row, 0], n, median, draws, order, is_weighted
                    )
                out[row] = max(out[row], beyond) if beyond >= 0.0 else INFINITY
    return found
