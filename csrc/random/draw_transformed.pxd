# Binomial and Poisson draws of mean 32 and up, by Hörmann's transformed rejection with a squeeze
# (BTRS), whose hat also covers the Poisson limit. His bounds are relative to the mass at the mode,
# which at these means is within 0.7% of 1 / (sd sqrt(2 pi)); widening them saves computing it.

from libc.math cimport INFINITY, M_PI

from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, close_subset, distinct_vectors, draw_words, mark,
    open_uniform, picked, vectors_in, view,
)
from ..simd.elementary cimport log_of_normal
from ..simd.lanes cimport (
    WIDTH, Bits, Lanes, Slot, absolute, any_lane, as_integers, as_lanes, floor, maximum,
    minimum, root, where,
)
from ..special.log_gamma cimport deviance
from ..special.stirling cimport HALF_LOG_2PI, STIRLING_FROM, stirling_rational, stirling_series
from .stream cimport Stream


cdef inline Lanes stirling_error(Lanes k) noexcept nogil:
    # log k! - (k log k - k + log(2 pi max(k, 1)) / 2), for whole k.
    cdef Lanes reciprocal = 1.0 / k, result = stirling_series(reciprocal)
    if any_lane(k < STIRLING_FROM):
        return where(
            k < STIRLING_FROM, where(k == 0.0, -HALF_LOG_2PI, stirling_rational(reciprocal)), result
        )
    return result


cdef inline void test_candidates(
    const Positions* doubtful, const Parameter* p, const Lanes* steps, const Lanes* heights,
    Positions* rejected,
) noexcept nogil:
    # Compares heights with masses in Loader's form, in which nothing large cancels.
    cdef bint binomial = any_lane(p[2].values[0] < INFINITY)
    cdef Lanes[VECTORS] means, trials, counts, gaps, excess
    cdef Lanes step, whole, spread
    cdef int v, listed = 0, vectors = (doubtful.count + WIDTH - 1) // WIDTH
    for v in range(vectors):
        means[v] = picked(p[0], doubtful, v)
        trials[v] = picked(p[2], doubtful, v)
        whole = floor(means[v])
        step = picked(view(steps, -1), doubtful, v)
        counts[v] = whole + step
        gaps[v] = (means[v] - whole) - step
        spread = (2.0 * M_PI) * maximum(1.0, counts[v])
        if binomial:
            spread *= maximum(1.0, trials[v] - counts[v]) / trials[v]
        excess[v] = picked(view(heights, -1), doubtful, v)
        excess[v] = excess[v] * excess[v] * spread
    for v in range(vectors):
        excess[v] = 0.5 * log_of_normal(excess[v]) + stirling_error(counts[v])
    if binomial:
        for v in range(vectors):
            excess[v] += stirling_error(trials[v] - counts[v]) - stirling_series(1.0 / trials[v])
        for v in range(vectors):
            excess[v] += deviance(trials[v] - counts[v], trials[v] - means[v], -gaps[v])
    for v in range(vectors):
        listed = mark(rejected, listed, excess[v] + deviance(counts[v], means[v], gaps[v]) > 0.0, v)
    close_subset(rejected, listed, doubtful)


cdef inline void attempt_transformed(
    Stream* stream, Slot* out, int count, const Parameter* p, Positions* rejected
) noexcept nogil:
    # Candidates are steps from the mean's whole part, so they stay exact beyond 2**53.
    cdef Parameter mean = p[0], chance = p[1], trials = p[2]
    cdef Lanes[VECTORS] widths, steps, heights
    cdef Bits[VECTORS] across, up
    cdef Positions doubtful
    cdef Lanes width, tail, whole, u, margin, height, step
    cdef int v, listed = 0
    for v in range(distinct_vectors(mean.varies, count)):
        widths[v] = 1.15 + 2.53 * root(at(mean, v) * (1.0 - at(chance, v)))
    draw_words(stream, across, count)
    draw_words(stream, up, count)
    for v in range(vectors_in(count)):
        width = widths[v & mean.varies]
        tail = 0.0248 * width + (0.01 * at(chance, v) - 0.0873)
        u = open_uniform(across[v]) - 0.5
        margin = 0.5 - absolute(u)
        height = open_uniform(up[v])
        steps[v] = (2.0 * tail / margin + width) * u
        margin *= margin
        heights[v] = height * (1.1291 * width + 2.12) * margin / (width * (tail + width * margin))
        listed = mark(
            &doubtful, listed, minimum(margin - 0.0049, (0.92 - height) * width - 4.35) < 0.0, v
        )
    close(&doubtful, listed, count)
    for v in range(vectors_in(count)):
        whole = floor(at(mean, v))
        step = floor(steps[v] + (at(mean, v) - whole + 0.5))
        # A candidate outside the support, or past all mass, gets a height that no mass reaches.
        steps[v] = maximum(-whole, minimum(minimum(1e15, at(trials, v) - whole), step))
        heights[v] = where(steps[v] == step, heights[v], 2.0)
        out[v] = as_lanes(as_integers(whole) + as_integers(steps[v]))
    test_candidates(&doubtful, p, steps, heights, rejected)
