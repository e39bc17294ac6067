"""The log likelihoods of the ready-made models, at a cost that does not grow with the groups.

The arrays are contiguous doubles of one length, and are not checked.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fmax
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .condense cimport Condensed, Node, condense
from .densities cimport (
    beta_binomial_kernel, beta_binomial_terms, negative_binomial_kernel, negative_binomial_terms,
    poisson_kernel,
)
from .elementary cimport is_normal, log, log1p, log1p_exp
from .lanes cimport (
    WIDTH, Lanes, Mask, all_lanes, any_lane, first_lanes, lane_sum, load, load_up_to, mask_bits,
    maximum, minimum, splat, store, store_up_to, where,
)
from .log_gamma cimport HALF_LOG_2PI, factorial_remainder
from .rising_sums cimport Counts, log1p_with_shortfall, rising_sum, tally
from .saddle_point cimport binomial_deviance, deviance_from_product, product_minus
from .target cimport Batch, Term
from .ufuncs cimport MAX_TERMS

ctypedef Lanes (*LogMass)(Lanes count, Lanes size, double first, double second) noexcept nogil

cnp.import_array()


cdef inline const double* doubles(cnp.ndarray array) noexcept:
    return <const double*>cnp.PyArray_DATA(array)


cdef inline double sum_up_to(Lanes x, Py_ssize_t count) noexcept nogil:
    return lane_sum(first_lanes(x, count))


cdef inline Mask is_large(Lanes x, Lanes squares, double groups) noexcept nogil:
    # Which form of rising_sum rounds less, given the sum of the squared counts.
    return (squares / x < 3 * groups * x) & (x >= 1.0)


cdef inline Mask is_rough(Lanes x, Lanes squares, double groups) noexcept nogil:
    # Whether both forms would err by over about 1e-10 plus 1e-11 a group; that takes huge counts.
    return minimum(squares / x, 3 * groups * x) > 1e6 + 5e4 * groups


cdef Lanes group_by_group(
    LogMass log_mass, const double* counts, const double* sizes, Py_ssize_t groups,
    Lanes first, Lanes second, Mask chosen, Lanes otherwise,
) noexcept nogil:
    # The plain sum, at the chosen points.
    cdef double[WIDTH] results
    cdef long double total
    cdef Py_ssize_t i
    cdef int lane
    store(results, otherwise)
    for lane in range(WIDTH):
        if lane and first[lane] == first[lane - 1] and second[lane] == second[lane - 1]:
            results[lane] = results[lane - 1]  # padding
        elif mask_bits(chosen) >> lane & 1:
            total, i = 0.0, 0
            while i < groups:
                total += sum_up_to(log_mass(
                    load_up_to(counts + i, groups - i), load_up_to(sizes + i, groups - i),
                    first[lane], second[lane],
                ), groups - i)
                i += WIDTH
            results[lane] = total
    return load(results)


cdef Lanes beta_binomial_mass(Lanes successes, Lanes trials, double a, double b) noexcept nogil:
    cdef Lanes[MAX_TERMS] terms
    terms[0], terms[1], terms[2] = trials, splat(a), splat(b)
    beta_binomial_terms(terms)
    return beta_binomial_kernel(successes, terms)


cdef Lanes gamma_poisson_mass(Lanes events, Lanes size, double mean, double shape) noexcept nogil:
    cdef Lanes[MAX_TERMS] terms
    terms[0], terms[1] = mean * size, splat(shape)
    negative_binomial_terms(terms)
    return negative_binomial_kernel(events, terms)


cdef struct BetaBinomialData:
    const double* successes
    const double* trials
    Py_ssize_t groups
    Counts[3] counts  # of successes, failures and trials
    double successes_total, failures_total
    double pooled  # the binomial log likelihood at the pooled proportion


cdef bint read_trials(
    BetaBinomialData* data, const double* successes, const double* trials, Py_ssize_t groups
) noexcept nogil:
    cdef double* failures = <double*>malloc(8 * groups + 8)
    cdef long double pooled = 0.0, won = 0.0, lost = 0.0
    cdef Lanes y, f
    cdef Py_ssize_t i
    memset(data, 0, sizeof(BetaBinomialData))
    if not failures:
        return False
    for i in range(groups):
        failures[i] = trials[i] - successes[i]
        won += successes[i]
        lost += failures[i]
    cdef double p = won / fmax(won + lost, 1.0), q = lost / fmax(won + lost, 1.0)
    i = 0
    while i < groups:
        y, f = load_up_to(successes + i, groups - i), load_up_to(failures + i, groups - i)
        pooled += sum_up_to(
            factorial_remainder(y + f) - factorial_remainder(y) - factorial_remainder(f)
            - binomial_deviance(y, f, splat(p), splat(q)),
            groups - i,
        )
        i += WIDTH
    data.successes, data.trials, data.groups, data.pooled = successes, trials, groups, pooled
    data.successes_total, data.failures_total = won, lost
    cdef bint done = (
        tally(&data.counts[0], successes, groups) and tally(&data.counts[1], failures, groups)
        and tally(&data.counts[2], trials, groups)
    )
    free(failures)
    return done


cdef void release_trials(BetaBinomialData* data) noexcept nogil:
    cdef int i
    for i in range(3):
        free(data.counts[i].clusters)


cdef Lanes beta_binomial_at(const BetaBinomialData* data, Lanes p, Lanes q, Lanes K) noexcept nogil:
    cdef Lanes squares = splat(data.counts[2].squares)
    cdef Mask large = is_large(K, squares, data.groups), rough = is_rough(K, squares, data.groups)
    cdef Lanes log_K = log(K), result = splat(0.0)
    if any_lane(large):
        result = where(large, data.pooled - binomial_deviance(
            splat(data.successes_total), splat(data.failures_total), p, q
        ), 0.0)
    result += (
        rising_sum(&data.counts[1], q * K, log(q) + log_K, large)
        - rising_sum(&data.counts[2], K, log_K, large)
    ) + rising_sum(&data.counts[0], p * K, log(p) + log_K, large)
    if not any_lane(rough):
        return result
    return group_by_group(
        beta_binomial_mass, data.successes, data.trials, data.groups, p * K, q * K, rough, result
    )


cdef int beta_binomial_sum(
    const double* successes, const double* trials, Py_ssize_t groups,
    const double* eta, const double* precision, Py_ssize_t count, double* out,
) noexcept nogil:
    cdef BetaBinomialData data
    cdef bint ready = read_trials(&data, successes, trials, groups)
    cdef Py_ssize_t k = 0
    cdef Lanes p
    while ready and k < count:
        p = load_up_to(eta + k, count - k)
        store_up_to(out + k, count - k, beta_binomial_at(
            &data, p, 1.0 - p, load_up_to(precision + k, count - k)
        ))
        k += WIDTH
    release_trials(&data)
    return 0 if ready else -1


cdef class GroupSum(Term):
    """A log likelihood of two parameters."""

    cdef tuple arrays  # keeps the data alive
    cdef Py_ssize_t groups  # if it may have to sum them one by one

    cdef Lanes at(self, Lanes first, Lanes room, Lanes second) noexcept nogil:
        return first

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        cdef Py_ssize_t k = 0
        while k < batch.count:
            store(total + k, load(total + k) + self.at(
                load(batch.natural + k), load(batch.room + k),
                load(batch.natural + batch.stride + k),
            ))
            k += WIDTH
            if self.groups > 10_000:
                with gil:
                    PyErr_CheckSignals()
        return 0


cdef class BetaBinomialSum(GroupSum):
    """Of the mean, whose upper bound is `high`, and the precision."""

    cdef BetaBinomialData data
    cdef double high

    def __init__(self, cnp.ndarray successes, cnp.ndarray trials, double high):
        self.arrays, self.groups, self.high = (successes, trials), len(trials), high
        if not read_trials(&self.data, doubles(successes), doubles(trials), len(trials)):
            raise MemoryError

    def __dealloc__(self):
        release_trials(&self.data)

    cdef Lanes at(self, Lanes eta, Lanes room, Lanes precision) noexcept nogil:
        return beta_binomial_at(&self.data, eta, (1.0 - self.high) + room, precision)


cdef class GammaPoissonSum(GroupSum):
    """Of the mean rate and the shape."""

    cdef const double* events
    cdef const double* exposure
    cdef Counts counts
    cdef Condensed exposures  # with the events as a second weight
    cdef double events_total, exposure_total
    cdef double concentration  # the sum of the squared shares of the exposure
    cdef double pooled  # the Poisson log likelihood at the pooled rate

    def __init__(self, cnp.ndarray events, cnp.ndarray exposure):
        cdef long double pooled = 0.0
        cdef Py_ssize_t i = 0, groups = len(events)
        cdef Lanes mean
        self.arrays, self.groups = (events, exposure), groups
        self.events, self.exposure = doubles(events), doubles(exposure)
        self.events_total, self.exposure_total = events.sum(), exposure.sum()
        shares = exposure / self.exposure_total
        self.concentration = shares @ shares
        while i < groups:
            mean = self.events_total * load_up_to(doubles(shares) + i, groups - i)
            pooled += sum_up_to(
                poisson_kernel(load_up_to(self.events + i, groups - i), &mean), groups - i
            )
            i += WIDTH
        self.pooled = pooled
        if not (
            tally(&self.counts, self.events, groups)
            and condense(&self.exposures, self.exposure, self.events, NULL, groups)
        ):
            raise MemoryError

    def __dealloc__(self):
        free(self.counts.clusters)
        free(self.exposures.nodes)

    cdef Lanes at(self, Lanes mean, Lanes _, Lanes shape) noexcept nogil:
        cdef Lanes events = splat(self.events_total), exposure = splat(self.exposure_total)
        cdef Lanes expected = mean * exposure, log_shape = log(shape)
        cdef Lanes squares = self.counts.squares + expected * (expected * self.concentration)
        cdef Mask large = is_large(shape, squares, self.groups)
        cdef Lanes result = rising_sum(&self.counts, shape, log_shape, large) + where(
            large,
            self.pooled - deviance_from_product(
                events, exposure, mean, product_minus(exposure, mean, events)
            ),
            0.0,
        )
        cdef Lanes ratio = mean / shape, log_odds, z, forward, backward, shortfall
        cdef const Node* node
        cdef Py_ssize_t i
        for i in range(self.exposures.size):
            node = &self.exposures.nodes[i]
            z = node.value * ratio
            forward, backward = log1p_with_shortfall(z, &shortfall), log1p(1.0 / z)
            if not all_lanes(is_normal(z) & is_normal(ratio)):
                log_odds = log(splat(node.value)) + (log(mean) - log_shape)
                forward = where(is_normal(z) & is_normal(ratio), forward, log1p_exp(log_odds))
                backward = where(is_normal(z) & is_normal(ratio), backward, log1p_exp(-log_odds))
            result += where(
                large,
                node.weights[0] * (shape * shortfall) - node.weights[1] * forward,
                -node.weights[0] * (minimum(1e290, shape) * forward) - node.weights[1] * backward,
            )
        cdef Mask rough = is_rough(shape, squares, self.groups) & (expected < 1e20)
        if not any_lane(rough):
            return result
        return group_by_group(
            gamma_poisson_mass, self.events, self.exposure, self.groups, mean, shape, rough, result
        )


cdef class NormalNormalSum(GroupSum):
    """Of the mean and the standard deviation of the groups' effects."""

    cdef Condensed errors  # with the deviations from the centre, and their squares, as weights
    cdef double centre, unit

    def __init__(self, cnp.ndarray estimates, cnp.ndarray se, double centre):
        deviations = estimates - centre
        self.centre, self.unit = centre, abs(deviations).max() or se.min()
        deviations /= self.unit
        squares = deviations * deviations
        if not condense(&self.errors, doubles(se), doubles(deviations), doubles(squares), len(se)):
            raise MemoryError

    def __dealloc__(self):
        free(self.errors.nodes)

    cdef Lanes at(self, Lanes mu, Lanes _, Lanes tau) noexcept nogil:
        cdef Lanes total = splat(0.0), wider, ratio, shift, unit
        cdef const Node* node
        cdef Py_ssize_t i
        for i in range(self.errors.size):
            node = &self.errors.nodes[i]
            wider = maximum(node.value, tau)
            ratio = minimum(node.value, tau) / wider
            # The caps keep the squares finite, since the weights differ in sign.
            shift = minimum(1e140, maximum(-1e140, (mu - self.centre) / wider))
            unit = minimum(1e140, self.unit / wider)
            total -= node.weights[0] * (HALF_LOG_2PI + log(wider) + 0.5 * log1p(ratio * ratio))
            total -= 0.5 / (1.0 + ratio * ratio) * (
                node.weights[2] * unit * unit
                + shift * (node.weights[0] * shift - 2 * node.weights[1] * unit)
            )
        return total
