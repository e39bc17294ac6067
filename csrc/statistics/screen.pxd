# A quick test of whether a series of stored draws could be independent.
#
# It costs one pass. Its statistics are the variance between batch sums, at three batch lengths, and
# the lag-one autocorrelation in a window. Each is taken of the draws and of their distance from the
# centre, since Hamiltonian chains are often correlated in that alone. The score is the largest of
# them, in standard deviations under independence.

from libc.math cimport INFINITY, cbrt, fabs, isfinite, sqrt

from ..simd.lanes cimport (
    WIDTH, Lanes, absolute, first_lanes, lane_sum, load, load_up_to, splat, where,
)
from .events cimport count_events


cdef extern from *:
    const double LEAST_VARIANCE "1e-12"  # of scaled deviations; anything less may be rounding


cdef enum:
    BATCHES = 128
    EVENT_BATCHES = 32
    STEP = 16  # batches and windows are multiples of this on every build, so that builds agree


cdef inline double batch_score(double* sums, Py_ssize_t count, double variance) noexcept nogil:
    # Compares the spread of batch sums with `variance`, that of a sum of independent draws, by
    # Wilson and Hilferty's approximation to the chi-square. Then it merges batches in fours.
    cdef double mean, squares, noise, score = 0.0
    cdef Py_ssize_t i
    while count >= 4 and variance > 0.0:
        mean = squares = 0.0
        for i in range(count):
            mean += sums[i]
            squares += sums[i] * sums[i]
        squares = (squares - mean * mean / count) / ((count - 1) * variance)
        if squares > 1.0:
            noise = 2.0 / (9.0 * (count - 1))
            score = max(score, (cbrt(squares) - 1.0 + noise) / sqrt(noise))
        count, variance = count // 4, 4.0 * variance
        for i in range(count):
            sums[i] = sums[4 * i] + sums[4 * i + 1] + sums[4 * i + 2] + sums[4 * i + 3]
    return score


cdef inline double runs_score(double n, double hits, double changes) noexcept nogil:
    # Wald and Wolfowitz's runs test. Where one outcome is rare, the number of its adjacent pairs
    # is Poisson, so that its own size adds to its variance.
    cdef double spread = hits / n * (1.0 - hits / n)
    cdef double excess = fabs(n * spread - changes / 2.0), variance = n * spread * spread
    return excess / sqrt(variance + (excess if spread < 0.1 else 0.0)) if spread else 0.0


cdef inline Py_ssize_t window_of(Py_ssize_t n) noexcept nogil:
    # Long enough to show a correlation that would move an error by 7%.
    return min(n - 1, max(2048, min(n // 16, 16384)))


cdef inline double middle(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline double rough_median(const double* x, Py_ssize_t n, double* scale) noexcept nogil:
    # Tukey's median of medians on 27 draws. `scale` gets a factor that brings deviations near 1.
    cdef double[27] picked
    cdef double least = INFINITY, most = -INFINITY
    cdef Py_ssize_t i, count = 27
    for i in range(count):
        picked[i] = x[(7 * i % 27) * n // 27]
        least, most = min(least, picked[i]), max(most, picked[i])
    while count > 1:
        count //= 3
        for i in range(count):
            picked[i] = middle(picked[3 * i], picked[3 * i + 1], picked[3 * i + 2])
    scale[0] = 1.0 / (most - least) if most - least > 1e-300 else 1.0
    return picked[0]


cdef inline double lag_score(
    const double* x, Py_ssize_t n, double centre, double scale, double* means, double* variances
) noexcept nogil:
    # `means` and `variances` are those of the deviations, and of their sizes.
    cdef double variance, mean = means[0], mean_size = means[1]
    cdef Lanes zero = splat(0.0), d, following, term, above
    cdef Lanes[6] sums = [zero, zero, zero, zero, zero, zero]
    cdef Py_ssize_t step, left, k
    for step in range((n + WIDTH - 1) // WIDTH):
        left = n - step * WIDTH
        d = (load_up_to(x + step * WIDTH, left) - centre) * scale
        following = (load_up_to(x + step * WIDTH + 1, left) - centre) * scale
        term = first_lanes((d - mean) * (following - mean), left)
        sums[0] += term
        sums[1] += term * term
        term = first_lanes((absolute(d) - mean_size) * (absolute(following) - mean_size), left)
        sums[2] += term
        sums[3] += term * term
        above = where(d > 0.0, 1.0, 0.0)
        sums[4] += first_lanes(above, left)
        sums[5] += first_lanes(where(following > 0.0, 1.0 - above, above), left)
    cdef double score = runs_score(n, lane_sum(sums[4]), lane_sum(sums[5]))
    for k in range(2):
        # Under heavy tails, the products' own squares can far exceed their expected sum.
        variance = max(lane_sum(sums[2 * k + 1]), n * variances[k] ** 2)
        if variances[k] > LEAST_VARIANCE:
            score = max(score, fabs(lane_sum(sums[2 * k])) / sqrt(variance))
    return score


cdef inline double series_score(const double* x, Py_ssize_t n) noexcept nogil:
    cdef double[BATCHES] sums, sizes
    cdef double scale, centre = rough_median(x, n, &scale), total = 0.0, total_size = 0.0
    cdef Py_ssize_t length = STEP * (n // (STEP * BATCHES) + 1), count = n // length
    cdef Py_ssize_t batch, step, at
    cdef Lanes zero = splat(0.0), squares = zero, more_squares = zero, own, own_size, d, second
    for batch in range(count):
        own = own_size = zero
        for step in range(length // (2 * WIDTH)):
            at = batch * length + 2 * WIDTH * step
            d, second = (load(x + at) - centre) * scale, (load(x + at + WIDTH) - centre) * scale
            own += d + second
            own_size += absolute(d) + absolute(second)
            squares += d * d
            more_squares += second * second
        sums[batch], sizes[batch] = lane_sum(own), lane_sum(own_size)
        total += sums[batch]
        total_size += sizes[batch]
    cdef double last, square = lane_sum(squares + more_squares)
    for at in range(count * length, n):
        last = (x[at] - centre) * scale
        total, total_size, square = total + last, total_size + fabs(last), square + last * last
    if not isfinite(square * square):
        return INFINITY
    cdef double[2] means = [total / n, total_size / n]
    cdef double[2] variances = [square / n - means[0] ** 2, square / n - means[1] ** 2]
    cdef Py_ssize_t window = window_of(n)
    return max(
        batch_score(sums, count, length * variances[0]),
        batch_score(sizes, count, length * variances[1]) if variances[1] > LEAST_VARIANCE else 0.0,
        lag_score(x + (n - 1 - window) // 2, window, centre, scale, means, variances),
    )


cdef inline double event_score(
    const unsigned char* happened, Py_ssize_t n, double* hits
) noexcept nogil:
    cdef double[EVENT_BATCHES] sums
    cdef Py_ssize_t length = 64 * (n // (64 * EVENT_BATCHES) + 1), count = n // length
    cdef Py_ssize_t at, window = window_of(n)
    cdef unsigned short changes = 0
    hits[0] = count_events(happened + count * length, n - count * length)
    for at in range(count):
        sums[at] = count_events(happened + at * length, length)
        hits[0] += sums[at]
    happened += (n - 1 - window) // 2
    for at in range(window):
        changes += (happened[at] != 0) != (happened[at + 1] != 0)
    return max(
        batch_score(sums, count, length * hits[0] / n * (1.0 - hits[0] / n)),
        runs_score(window, count_events(happened, window), changes) if window else 0.0,
    )
