"""The log likelihoods of the ready-made models, at a cost that does not grow with the groups.

The arrays are contiguous doubles of one length, and are not checked.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free

from .beta_binomial cimport BetaBinomialData, beta_binomial_at, read_trials, release_trials
from ..distributions.condense cimport Condensed, Node, condense
from ..distributions.densities cimport poisson_kernel
from ..simd.elementary cimport is_normal, log, log1p, log1p_exp
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, all_lanes, any_lane, first_lanes, lane_sum, load, load_up_to, maximum,
    minimum, splat, store, store_up_to, where,
)
from ..simd.summation cimport Sum, add_to, sum_of
from ..special.stirling cimport HALF_LOG_2PI
from .plain_sums cimport gamma_poisson_mass, group_by_group
from .rising_sums cimport Counts, is_inexact, is_large, log1p_with_shortfall, rising_sum, tally
from ..special.saddle_point cimport deviance_from_product, product_minus
from ..tape.target cimport Batch, Term

cnp.import_array()


cdef inline const double* doubles(cnp.ndarray array) noexcept:
    return <const double*>cnp.PyArray_DATA(array)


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
    cdef Py_ssize_t groups  # their number, if `at` may sum them one by one; otherwise 0

    cdef Lanes at(self, Lanes first, Lanes room, Lanes second) noexcept nogil:
        # The log likelihood. `room` is the first parameter's distance below its upper bound.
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
    """The parameters are the mean, whose prior has the upper bound `high`, and the precision."""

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
    """The parameters are the mean rate and the shape."""

    cdef const double* events
    cdef const double* exposure
    cdef Counts counts
    cdef Condensed exposures  # with the events as a second weight
    cdef double events_total, exposure_total
    cdef double concentration  # the sum of the squared shares of the exposure
    cdef double pooled  # the Poisson log likelihood at the pooled rate

    def __init__(self, cnp.ndarray events, cnp.ndarray exposure):
        cdef Sum pooled = Sum(0.0, 0.0)
        cdef Py_ssize_t i = 0, groups = len(events)
        cdef Lanes mean
        self.arrays, self.groups = (events, exposure), groups
        self.events, self.exposure = doubles(events), doubles(exposure)
        self.events_total, self.exposure_total = events.sum(), exposure.sum()
        shares = exposure / self.exposure_total
        self.concentration = shares @ shares
        while i < groups:
            mean = self.events_total * load_up_to(doubles(shares) + i, groups - i)
            add_to(&pooled, lane_sum(first_lanes(
                poisson_kernel(load_up_to(self.events + i, groups - i), &mean), groups - i
            )))
            i += WIDTH
        self.pooled = sum_of(pooled)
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
        cdef Mask inexact = is_inexact(shape, squares, self.groups) & (expected < 1e20)
        if not any_lane(inexact):
            return result
        return group_by_group(
            gamma_poisson_mass, self.events, self.exposure, self.groups, mean, shape, inexact,
            result,
        )


cdef class NormalNormalSum(GroupSum):
    """The parameters are the mean and the standard deviation of the groups' effects."""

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
