# Rank-normalised split R-hat and effective sample size (Vehtari et al. 2021), and an sd's error.

from libc.math cimport INFINITY, log10, sqrt

from ..optimize.arena cimport Arena, release, take
from ..simd.lanes cimport (
    WIDTH, Lanes, first_lanes, lane_sum, load, load_up_to, maximum, minimum, splat, store,
)
from ..special.normal_tails cimport normal_score
from ..statistics.sorting cimport Draws, sort_draws
from .linear cimport Matrix, Moments, mean_and_variance, row, vectors
from .proposal cimport matrix_of


cdef enum:
    GROUPS = 2
    CHAINS = GROUPS * LANES
    HALVES = 2 * CHAINS


cdef struct Variances:
    double within, pooled


cdef Variances centre(double* x, Py_ssize_t length) noexcept nogil:
    # `x` has the shape (length, HALVES), and is left with each chain's mean taken off.
    cdef Lanes mean, deviation, squares = splat(0.0), means = splat(0.0), between = splat(0.0)
    cdef Py_ssize_t t, v
    for v in range(HALVES // WIDTH):
        mean = splat(0.0)
        for t in range(length):
            mean = mean + load(x + t * HALVES + v * WIDTH)
        mean = mean / <double>length
        for t in range(length):
            deviation = load(x + t * HALVES + v * WIDTH) - mean
            store(x + t * HALVES + v * WIDTH, deviation)
            squares = squares + deviation * deviation
        means, between = means + mean, between + mean * mean
    cdef double spread = (lane_sum(between) - lane_sum(means) ** 2 / HALVES) / (HALVES - 1)
    cdef double within = lane_sum(squares) / (HALVES * length)
    return Variances(within * length / (length - 1), within + spread)


cdef double correlation(
    const double* x, Py_ssize_t length, Py_ssize_t lag, Variances variances
) noexcept nogil:
    cdef Lanes even = splat(0.0), odd = splat(0.0)
    cdef const double* later = x + lag * HALVES
    cdef Py_ssize_t k
    for k in range((length - lag) * HALVES // (2 * WIDTH)):
        even = even + load(x + 2 * k * WIDTH) * load(later + 2 * k * WIDTH)
        odd = odd + load(x + (2 * k + 1) * WIDTH) * load(later + (2 * k + 1) * WIDTH)
    return 1.0 - (variances.within - lane_sum(even + odd) / (HALVES * length)) / variances.pooled


cdef double effective_draws(const double* x, Py_ssize_t length, Variances variances) noexcept nogil:
    # By Geyer's initial monotone sequence. Far out, every few pairs stand for those between them.
    cdef double pair = 1.0 + correlation(x, length, 1, variances), even = 0.0
    cdef double time = 2.0 * pair - 1.0, least = pair
    cdef Py_ssize_t pairs, lag = 2
    while lag < length - 3:
        even = correlation(x, length, lag, variances)
        pair = even + correlation(x, length, lag + 1, variances)
        if pair <= 0.0:
            time += max(even, 0.0)
            break
        least, pairs = min(least, pair), 1 + lag // 64
        time += 2.0 * pairs * least
        lag += 2 * pairs
    return HALVES * length / max(time, 1.0 / log10(HALVES * length))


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


cdef double sd_error(const double* x, Py_ssize_t length, double low, double high) noexcept nogil:
    # The relative error of the sd, from the spread between half chains. A tail in a log or a logit
    # that leads to a bound, `low` or `high`, is short for the parameter, and is cut off.
    cdef Moments whole = mean_and_variance(x, HALVES * length)
    cdef double reach = 2.0 * sqrt(whole.variance)
    cdef double least = -reach if low > -INFINITY or high < INFINITY else -INFINITY
    cdef double most = reach if low > -INFINITY and high < INFINITY else INFINITY
    cdef double[HALVES] squares
    cdef Lanes offset, total
    cdef Py_ssize_t half, v
    for half in range(HALVES):
        total = splat(0.0)
        for v in range(vectors(length)):
            offset = load_up_to(x + half * length + v * WIDTH, length - v * WIDTH) - whole.mean
            offset = first_lanes(minimum(most, maximum(least, offset)), length - v * WIDTH)
            total += offset * offset
        squares[half] = lane_sum(total)
    whole = mean_and_variance(squares, HALVES)
    return sqrt(whole.variance / (4 * HALVES)) / whole.mean


cdef struct Diagnosis:
    Matrix draws  # a row for each quantity, which holds CHAINS chains of one even length
    double* ess  # of the bulk, for each quantity
    double* r_hat  # the greater of those for the bulk and the tails
    double* table  # the normal score of each whole and half rank
    double* places  # of the draws, when each half chain is a column
    double* room  # 5 rows for each thread


cdef int diagnose_one(void* context, Py_ssize_t i, int thread) except -1 nogil:
    cdef const Diagnosis* job = <Diagnosis*>context
    cdef Py_ssize_t n = job.draws.columns, length = n // HALVES
    cdef double* scores = job.room + 5 * n * thread
    cdef Draws ordered = Draws(scores + n, scores + 2 * n)
    cdef Draws spare = Draws(scores + 3 * n, scores + 4 * n)
    sort_draws(Draws(row(&job.draws, i), job.places), n, ordered, spare)
    write_scores(ordered, n, job.table, scores)
    cdef Variances tails, bulk = centre(scores, length)
    job.ess[i], job.r_hat[i] = 0.0, INFINITY
    if bulk.within > 1e-20:
        job.ess[i] = effective_draws(scores, length, bulk)
        fold(ordered, n, spare)
        write_scores(spare, n, job.table, scores)
        tails = centre(scores, length)
        job.r_hat[i] = sqrt(max(bulk.pooled / bulk.within, tails.pooled / tails.within))
    return 0


cdef int diagnose_all(
    Team team, Arena* arena, Matrix draws, double* ess, double* r_hat
) except -1 nogil:
    cdef Py_ssize_t half, k, n = draws.columns, length = n // HALVES
    cdef double* table = take(arena, (3 + 5 * (1 + team.has_helper)) * n)
    cdef Diagnosis job = Diagnosis(draws, ess, r_hat, table, table + 2 * n, table + 3 * n)
    for k in range(2 * n):
        table[k] = min((0.5 * k + 0.625) / (n + 0.25), 1.0 - 0.5 / n)
    for k in range(2 * n // WIDTH):
        store(table + k * WIDTH, normal_score(load(table + k * WIDTH)))
    for half in range(HALVES):
        for k in range(length):
            job.places[half * length + k] = k * HALVES + half
    return team.run(diagnose_one, &job, draws.rows)


def diagnose(draws):
    """The bulk effective draws and the R-hat of finite draws (quantities, 16, an even length)."""
    cdef Matrix out = matrix_of(found := np.empty((2, len(draws))))
    cdef Arena arena = NULL
    try:
        diagnose_all(Team(False), &arena, matrix_of(draws), row(&out, 0), row(&out, 1))
    finally:
        release(arena)
    return found
