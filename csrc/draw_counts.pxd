# Binomial and Poisson draws, and their mixtures. Both are given by a mean and a chance of at most
# 1/2, which is 0 for the Poisson. Draws are int64, or -1 where there is none.

from libc.math cimport INFINITY, M_PI

from .chunks cimport (
    VECTORS, Parameter, Positions, at, close, close_subset, distinct_vectors, draw_all,
    draw_at, draw_words, mark, open_uniform, picked, picked_words, vectors_in, view,
)
from .draw_gamma cimport Gammas, draw_gammas, draw_odds, share
from .draw_inverse cimport scaled_exp
from .elementary cimport TWO_52, exp, log1p, log_of_normal
from .lanes cimport (
    WIDTH, Bits, Lanes, Mask, Slot, absolute, any_lane, as_bits, as_integers, as_lanes, gather,
    maximum, minimum, root, splat, splat_bits, where,
)
from .log_gamma cimport deviance, factorial_remainder
from .stream cimport Stream


cdef extern from *:
    # Below this mean, a search from 0 is quicker than rejection.
    const double REJECTION_FROM "32.0"
    # Draws from means up to here fit in an int64.
    const double LARGEST_MEAN "9.2e18"


cdef enum:
    MEAN, CHANCE, TRIALS  # a Poisson has infinitely many trials
    ABREAST = 4  # searches that advance together, to hide each other's latency


cdef inline Lanes floor(Lanes x) noexcept nogil:
    cdef Lanes shift = where(x < 0.0, -TWO_52, TWO_52)
    cdef Lanes nearest = where(absolute(x) < TWO_52, (x + shift) - shift, x)
    return where(nearest > x, nearest - 1.0, nearest)


cdef inline void attempt_search(
    Stream* stream, Slot* out, int count, const Parameter* p, Positions* rejected
) noexcept nogil:
    # Inversion, with mass(k) = mass(k - 1) * (growth / k - odds). Should rounding leave some of
    # the uniform when the masses have run out, the draw is rejected.
    cdef int varies = p[<int>MEAN].varies
    cdef Lanes[VECTORS] at_zero, growths, odds
    cdef Bits[VECTORS] words
    cdef Lanes[ABREAST] mass, left, found
    cdef Lanes chance
    cdef Mask searching
    cdef double reciprocal
    cdef int v, group, i, k, listed = 0, last = vectors_in(count) - 1
    for v in range(distinct_vectors(varies, count)):
        chance = at(p[<int>CHANCE], v)
        at_zero[v] = -at(p[<int>MEAN], v)
        growths[v] = at(p[<int>MEAN], v)
        odds[v] = chance
        if any_lane(chance > 0.0):
            at_zero[v] = at(p[<int>TRIALS], v) * log1p(-chance)
            odds[v] = chance / (1.0 - chance)
            growths[v] = (at(p[<int>TRIALS], v) + 1.0) * odds[v]
    for v in range(distinct_vectors(varies, count)):
        at_zero[v] = exp(at_zero[v])
    draw_words(stream, words, count)

    for group in range(last // ABREAST + 1):
        for i in range(ABREAST):
            v = min(group * ABREAST + i, last)
            mass[i] = at_zero[v & varies]
            left[i] = open_uniform(words[v]) - mass[i]
            found[i] = splat(0.0)
        k = 0
        while True:
            k += 1
            reciprocal = 1.0 / k
            for i in range(ABREAST):
                v = min(group * ABREAST + i, last) & varies
                found[i] = where(left[i] > 0.0, found[i] + 1.0, found[i])
                mass[i] = mass[i] * (growths[v] * reciprocal - odds[v])
                left[i] = left[i] - mass[i]
            if k % 2 == 0:
                searching = minimum(left[0], mass[0]) > 1e-30
                for i in range(1, ABREAST):
                    searching = searching | (minimum(left[i], mass[i]) > 1e-30)
                if not any_lane(searching):
                    break
        for i in range(ABREAST):
            v = group * ABREAST + i
            if v <= last:
                out[v] = as_lanes(as_integers(found[i]))
                listed = mark(
                    rejected, listed, (left[i] > 0.0) | (found[i] > at(p[<int>TRIALS], v)), v
                )
    close(rejected, listed, count)


cdef inline Lanes log_mass(Lanes k, Lanes gap, Lanes mean, Lanes trials) noexcept nogil:
    # Loader's form, given gap = mean - k.
    cdef Lanes result = -(deviance(k, mean, gap) + factorial_remainder(k))
    if not any_lane(trials < INFINITY):
        return result
    return result + factorial_remainder(trials) - (
        deviance(trials - k, trials - mean, -gap) + factorial_remainder(trials - k)
    )


cdef inline void attempt_transformed(
    Stream* stream, Slot* out, int count, const Parameter* p, Positions* rejected
) noexcept nogil:
    # Hörmann's transformed rejection with a squeeze (BTRS), whose hat also covers the Poisson
    # limit. His bounds are relative to the mass at the mode, which is within 0.7% of
    # 1 / (sd sqrt(2 pi)) at these means; widening them by that much saves computing it.
    # Candidates are steps from the mean's whole part, so they stay exact beyond 2**53.
    cdef int varies = p[<int>MEAN].varies
    cdef Lanes[VECTORS] tails, widths, wholes, steps, heights
    cdef Bits[VECTORS] across, up
    cdef Positions doubtful
    cdef Lanes mean, width, u, margin, height, whole, step, k, trials
    cdef Mask outside
    cdef int v, listed = 0
    for v in range(distinct_vectors(varies, count)):
        mean = at(p[<int>MEAN], v)
        widths[v] = 1.15 + 2.53 * root(mean * (1.0 - at(p[<int>CHANCE], v)))
        tails[v] = 0.0248 * widths[v] + 0.01 * at(p[<int>CHANCE], v) - 0.0873
        wholes[v] = floor(mean)
    draw_words(stream, across, count)
    draw_words(stream, up, count)
    for v in range(vectors_in(count)):
        width = widths[v & varies]
        whole = wholes[v & varies]
        u = open_uniform(across[v]) - 0.5
        margin = 0.5 - absolute(u)
        height = open_uniform(up[v])
        step = (2.0 * tails[v & varies] / margin + width) * u + (at(p[<int>MEAN], v) - whole + 0.5)
        # No mass that a double can tell from 0 lies further out than this.
        steps[v] = floor(minimum(1e15, maximum(-1e15, step)))
        out[v] = as_lanes(as_integers(whole) + as_integers(steps[v]))
        listed = mark(&doubtful, listed, (margin < 0.07) | ((0.92 - height) * width < 4.35), v)
    close(&doubtful, listed, count)

    for v in range((doubtful.count + WIDTH - 1) // WIDTH):
        width = picked(view(widths, varies), &doubtful, v)
        margin = 0.5 - absolute(open_uniform(picked_words(across, &doubtful, v)) - 0.5)
        heights[v] = log_of_normal(
            open_uniform(picked_words(up, &doubtful, v)) * (1.1291 * width + 2.12) * margin * margin
            / (width * (picked(view(tails, varies), &doubtful, v) + width * margin * margin))
        )
    listed = 0
    for v in range((doubtful.count + WIDTH - 1) // WIDTH):
        mean = picked(p[<int>MEAN], &doubtful, v)
        trials = picked(p[<int>TRIALS], &doubtful, v)
        whole = floor(mean)
        step = gather(steps, &doubtful.index[v * WIDTH])
        outside = (whole + step < 0.0) | (whole + step > trials)
        step = where(outside, 0.0, step)
        listed = mark(rejected, listed, outside | (
            heights[v] > log_mass(whole + step, (mean - whole) - step, mean, trials)
        ), v)
    close_subset(rejected, listed, &doubtful)


cdef inline void draw_counts(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    # Chance and trials vary only if the mean does.
    cdef Parameter mean = p[<int>MEAN]
    cdef Positions small, large
    cdef int v, n_small = 0, n_large = 0, distinct = count if mean.varies else 1
    for v in range(distinct_vectors(mean.varies, count)):
        n_small = mark(&small, n_small, (at(mean, v) >= 0.0) & (at(mean, v) < REJECTION_FROM), v)
        n_large = mark(
            &large, n_large, (at(mean, v) >= REJECTION_FROM) & (at(mean, v) <= LARGEST_MEAN), v
        )
    close(&small, n_small, distinct)
    close(&large, n_large, distinct)
    if small.count == distinct:
        draw_all(attempt_search, stream, out, count, p, 3)
    elif large.count == distinct:
        draw_all(attempt_transformed, stream, out, count, p, 3)
    else:
        for v in range(vectors_in(count)):
            out[v] = as_lanes(splat_bits(~0ULL))
        draw_at(attempt_search, stream, out, &small, p, 3)
        draw_at(attempt_transformed, stream, out, &large, p, 3)


cdef inline void poisson(Stream* stream, Slot* out, int count, const Parameter* p) noexcept nogil:
    cdef Lanes zero = splat(0.0), infinity = splat(INFINITY)
    cdef Parameter[3] terms = [p[0], view(&zero, 0), view(&infinity, 0)]
    draw_counts(stream, out, count, terms)


cdef inline void draw_binomials(
    Stream* stream, Slot* out, int count, Parameter trials, Parameter success, Parameter failure
) noexcept nogil:
    # Counts the rarer outcome. The two chances come apart, since either may be far below the
    # other's rounding.
    cdef int v, varies = trials.varies | success.varies
    cdef Lanes[VECTORS] means, chances
    cdef Parameter[3] terms = [view(means, varies), view(chances, success.varies), trials]
    cdef Lanes n, chance
    for v in range(distinct_vectors(varies, count)):
        n = at(trials, v)
        chance = minimum(at(success, v), at(failure, v))
        chances[v] = chance
        means[v] = where((chance >= 0.0) & (n <= 2.0 * TWO_52) & (n == floor(n)), n * chance, -1.0)
    draw_counts(stream, out, count, terms)
    for v in range(vectors_in(count)):
        n = where(means[v & varies] >= 0.0, at(trials, v), 0.0)
        out[v] = where(
            (at(success, v) > at(failure, v)) & (n > 0.0),
            as_lanes(as_integers(n) - as_bits(out[v])),
            out[v],
        )


cdef inline void binomial(Stream* stream, Slot* out, int count, const Parameter* p) noexcept nogil:
    cdef Lanes[VECTORS] failure
    cdef int v
    for v in range(distinct_vectors(p[1].varies, count)):
        failure[v] = 1.0 - p[1].values[v]
    draw_binomials(stream, out, count, p[0], p[1], view(failure, p[1].varies))


cdef inline void negative_binomial(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Lanes[VECTORS] shapes
    cdef Parameter mean = p[0], shape = view(shapes, p[1].varies)
    cdef Gammas gammas
    cdef Parameter rate = view(gammas.body, -1)
    cdef int v
    for v in range(distinct_vectors(shape.varies, count)):
        # Outside this range the law no longer changes, and the rate below would overflow.
        shapes[v] = where(
            p[1].values[v] < 0.0, p[1].values[v], minimum(1e100, maximum(1e-100, p[1].values[v]))
        )
    draw_gammas(stream, &gammas, count, shape)
    for v in range(vectors_in(count)):
        gammas.body[v] = gammas.body[v] * (at(mean, v) / at(shape, v))
    if gammas.boosted:
        for v in range(vectors_in(count)):
            gammas.body[v] = scaled_exp(gammas.body[v], gammas.boost[v])
    poisson(stream, out, count, &rate)


cdef inline void beta_binomial(
    Stream* stream, Slot* out, int count, const Parameter* p
) noexcept nogil:
    cdef Gammas success, failure
    cdef Lanes first, second
    cdef int v
    draw_odds(stream, &success, &failure, count, p + 1)
    for v in range(vectors_in(count)):
        first, second = success.body[v], failure.body[v]
        success.body[v], failure.body[v] = share(first, second), share(second, first)
    draw_binomials(
        stream, out, count, p[0], view(success.body, -1), view(failure.body, -1)
    )
