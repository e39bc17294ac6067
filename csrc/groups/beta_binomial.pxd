# The beta-binomial log likelihood of many groups, as three rising sums. It needs no Python object,
# so the compiled API can use it too.

from libc.math cimport fmax
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from ..simd.elementary cimport log
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, any_lane, first_lanes, lane_sum, load_up_to, splat, where,
)
from ..simd.summation cimport Sum, add_to, sum_of
from ..special.log_gamma cimport factorial_remainder
from .plain_sums cimport beta_binomial_mass, group_by_group
from .rising_sums cimport Counts, is_inexact, is_large, rising_sum, tally
from ..special.saddle_point cimport binomial_deviance


cdef struct BetaBinomialData:
    const double* successes
    const double* trials
    Py_ssize_t groups
    Counts[3] counts  # of successes, failures and trials
    double successes_total, failures_total
    double pooled  # the binomial log likelihood at the pooled proportion


cdef inline bint read_trials(
    BetaBinomialData* data, const double* successes, const double* trials, Py_ssize_t groups
) noexcept nogil:
    # Fills in `data`, which `release_trials` frees. Returns False if memory ran out.
    cdef double* failures = <double*>malloc(8 * groups + 8)
    cdef Sum pooled = Sum(0.0, 0.0), all_successes = pooled, all_failures = pooled
    cdef Lanes y, f
    cdef Py_ssize_t i
    memset(data, 0, sizeof(BetaBinomialData))
    if not failures:
        return False
    for i in range(groups):
        failures[i] = trials[i] - successes[i]
        add_to(&all_successes, successes[i])
        add_to(&all_failures, failures[i])
    cdef double won = sum_of(all_successes), lost = sum_of(all_failures)
    cdef double p = won / fmax(won + lost, 1.0), q = lost / fmax(won + lost, 1.0)
    i = 0
    while i < groups:
        y, f = load_up_to(successes + i, groups - i), load_up_to(failures + i, groups - i)
        add_to(&pooled, lane_sum(first_lanes(
            factorial_remainder(y + f) - factorial_remainder(y) - factorial_remainder(f)
            - binomial_deviance(y, f, splat(p), splat(q)),
            groups - i,
        )))
        i += WIDTH
    data.successes, data.trials, data.groups = successes, trials, groups
    data.pooled = sum_of(pooled)
    data.successes_total, data.failures_total = won, lost
    cdef bint done = (
        tally(&data.counts[0], successes, groups) and tally(&data.counts[1], failures, groups)
        and tally(&data.counts[2], trials, groups)
    )
    free(failures)
    return done


cdef inline void release_trials(BetaBinomialData* data) noexcept nogil:
    cdef int i
    for i in range(3):
        free(data.counts[i].clusters)


cdef inline Lanes beta_binomial_at(
    const BetaBinomialData* data, Lanes p, Lanes q, Lanes K
) noexcept nogil:
    # The log likelihood at the mean p = 1 - q and the precision K.
    cdef Lanes squares = splat(data.counts[2].squares)
    cdef Mask large = is_large(K, squares, data.groups)
    cdef Mask inexact = is_inexact(K, squares, data.groups)
    cdef Lanes log_K = log(K), result = splat(0.0)
    if any_lane(large):
        result = where(large, data.pooled - binomial_deviance(
            splat(data.successes_total), splat(data.failures_total), p, q
        ), 0.0)
    result += (
        rising_sum(&data.counts[1], q * K, log(q) + log_K, large)
        - rising_sum(&data.counts[2], K, log_K, large)
    ) + rising_sum(&data.counts[0], p * K, log(p) + log_K, large)
    if not any_lane(inexact):
        return result
    return group_by_group(
        beta_binomial_mass, data.successes, data.trials, data.groups, p * K, q * K, inexact, result
    )
