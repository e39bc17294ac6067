# Binomial and Poisson draws of mean 32 and up, by Hörmann's transformed rejection with a squeeze
# (BTRS), whose hat also covers the Poisson limit. His bounds are relative to the mass at the mode,
# which at these means is within 0.7% of 1 / (sd sqrt(2 pi)); widening them saves computing it.

from libc.math cimport INFINITY, M_PI

from ..simd.elementary cimport log_of_normal
from ..simd.lanes cimport (
    WIDTH, Bits, Lanes, Slot, absolute, any_lane, as_integers, as_lanes, floor, maximum,
    minimum, root, where,
)
from ..special.log_gamma cimport deviance
from ..special.stirling cimport HALF_LOG_2PI, STIRLING_FROM, stirling_rational, stirling_series
from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, close_subset, distinct_vectors, draw_words, mark,
    open_uniform, picked, vectors_in, view,
)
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
    const Positions* undecided, const Parameter* p, const Lanes* steps, const Lanes* ordinates,
    Positions* rejected,
) noexcept nogil:
    # The exact acceptance test. The log masses are in Loader's form, so no large terms cancel.
    cdef bint binomial = any_lane(p[2].values[0] < INFINITY)
    cdef Lanes[VECTORS] means, trials, counts, gaps, excess
    cdef Lanes step, whole, spread
    cdef int v, listed = 0, vectors = (undecided.count + WIDTH - 1) // WIDTH
    for v in range(vectors):
        means[v] = picked(p[0], undecided, v)
        trials[v] = picked(p[2], undecided, v)
        whole = floor(means[v])
        step = picked(view(steps, -1), undecided, v)
        counts[v] = whole + step
        gaps[v] = (means[v] - whole) - step
        spread = (2.0 * M_PI) * maximum(1.0, counts[v])
        if binomial:
            spread *= maximum(1.0, trials[v] - counts[v]) / trials[v]
        excess[v] = picked(view(ordinates, -1), undecided, v)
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
    close_subset(rejected, listed, undecided)


cdef inline void attempt_transformed(
    Stream* stream, Slot* out, int count, const Parameter* p, Positions* rejected
) noexcept nogil:
    # Candidates are held as offsets from floor(mean), so that they stay exact beyond 2**53.
    cdef Parameter mean = p[0], chance = p[1], trials = p[2]
    cdef Lanes[VECTORS] widths, steps, ordinates
    cdef Bits[VECTORS] across, up
    cdef Positions undecided
    cdef Lanes width, tail, whole, u, margin, uniform, step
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
        uniform = open_uniform(up[v])
        steps[v] = (2.0 * tail / margin + width) * u
        margin *= margin
        ordinates[v] = (
            uniform * (1.1291 * width + 2.12) * margin / (width * (tail + width * margin))
        )
        listed = mark(
            &undecided, listed, minimum(margin - 0.0049, (0.92 - uniform) * width - 4.35) < 0.0, v
        )
    close(&undecided, listed, count)
    for v in range(vectors_in(count)):
        whole = floor(at(mean, v))
        step = floor(steps[v] + (at(mean, v) - whole + 0.5))
        # A candidate outside the support, or absurdly far out, gets the ordinate 2 and is rejected.
        steps[v] = maximum(-whole, minimum(minimum(1e15, at(trials, v) - whole), step))
        ordinates[v] = where(steps[v] == step, ordinates[v], 2.0)
        out[v] = as_lanes(as_integers(whole) + as_integers(steps[v]))
    test_candidates(&undecided, p, steps, ordinates, rejected)
