"""A group's posterior as a small mixture of conjugate ones, over a Gauss rule for the fit.

Each lane holds one group. A rule is an array of shape (4, rows, columns): the first parameter, the
second, which is the same along a row, each node's share of its row, and the row's weight.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, isfinite
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from ..optimize.roots cimport Search, newton_step, start_search
from ..simd.elementary cimport exp
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, absolute, any_lane, lane_sum, load, minimum, root, splat, store, where,
)
from ..simd.ufuncs cimport MAX_TERMS, Definition, definition_of
from ..special.normal_tails cimport normal_score
from ..special.stirling cimport HALF_LOG_2PI
from .conjugates cimport (
    BETA, NORMAL, Law, Moments, Population, matching, moments_of, posterior_of, variance_function,
)

import numpy as np

from posterity._kernels.distributions import densities, quantiles, tails

include "gauss_rules.pxi"

POPULATIONS = "beta", "gamma", "normal"  # the names of their ufuncs, in the order of Population


cdef enum:
    SHARING = 8  # the most arguments for which a component is prepared once

# The root search ends within 1e-6, and a normal score needs only 1e-5 before its last Newton step.
cdef double SCORE_SCALE = 0.1
cdef double LEAST_WEIGHT = 1e-10  # lighter nodes, often half of a large rule, count only in moments


ctypedef int Question  # each has two answers, the second 0 unless it is named

cpdef enum:
    DENSITY
    TAIL
    QUANTILE  # and the density there
    ROUGH_QUANTILE  # that of the conjugate law with the same moments
    MOMENTS  # the mean and the sd
    OWN_SHARE  # the least sd of a component over the mixture's


cdef struct Arguments:
    int count
    Lanes[SHARING] x
    bint[SHARING][WIDTH] wanted


cdef struct Group:
    double size, observed, x
    Py_ssize_t number


cdef inline bint precedes(const Group& a, const Group& b) noexcept nogil:
    if a.size != b.size:
        return a.size < b.size
    return a.observed < b.observed if a.observed != b.observed else a.x < b.x


cdef int find_distinct(
    const double[:, :] data, const double[:, :] x, vector[Py_ssize_t]& distinct,
    Py_ssize_t[:] places,
) except -1 nogil:
    # Lists one of each set of groups with equal data and arguments, and writes each group's place
    # in that list. It is in order of size, so that neighbouring lanes take the same branches.
    cdef vector[Group] groups
    cdef Py_ssize_t i, row, own, last = 0
    cdef bint same
    for i in range(data.shape[1]):
        groups.push_back(Group(data[1, i], data[0, i], x[0, i] if x[0, i] == x[0, i] else 0.0, i))
    sort(groups.begin(), groups.end(), precedes)
    for i in range(data.shape[1]):
        own = groups[i].number
        same = i and data[0, own] == data[0, last] and data[1, own] == data[1, last]
        for row in range(x.shape[0] if same else 0):
            same &= x[row, own] == x[row, last]
        if not same:
            distinct.push_back(own)
        places[own], last = distinct.size() - 1, own
    return 0


cdef void prepare(const Definition* kernel, Law law, bint upper, Lanes* terms) noexcept nogil:
    terms[0], terms[1], terms[2], terms[3] = law.a, law.b, splat(upper), splat(0.0)
    if kernel.prepare:
        kernel.prepare(terms)


@cython.final
cdef class Mixture:
    """The mixtures over one rule, of a vector of groups at a time."""

    cdef Population population
    cdef const Definition* log_density
    cdef const Definition* tail
    cdef const Definition* quantile
    cdef const double[:, :, ::1] rule
    cdef vector[double] weights
    cdef vector[Law] components
    cdef vector[Moments] moments  # of the components
    cdef vector[Py_ssize_t] heavy  # the nodes over LEAST_WEIGHT
    cdef vector[double] shares  # their weights, scaled to sum to 1, and then a vector of zeros

    def __init__(self, str population, rule, /):
        self.population, self.rule = POPULATIONS.index(population), rule
        self.log_density = definition_of(getattr(densities, population))
        self.tail = definition_of(getattr(tails, population))
        self.quantile = definition_of(getattr(quantiles, population))
        weights = (rule[2] * rule[3]).ravel()
        heavy = np.flatnonzero(~(weights <= LEAST_WEIGHT))
        self.weights, self.heavy = weights.tolist(), heavy.tolist()
        self.shares = (weights[heavy] / weights[heavy].sum()).tolist() + [0.0] * WIDTH
        self.components.resize(self.weights.size())
        self.moments.resize(self.weights.size())

    cdef void set_groups(self, Lanes observed, Lanes size) noexcept nogil:
        cdef Py_ssize_t row, i, k, columns = self.rule.shape[2]
        for row in range(self.rule.shape[1]):
            for i in range(columns):
                k = row * columns + i
                self.components[k] = posterior_of(
                    self.population, self.rule[0, row, i], self.rule[1, row, i], observed, size
                )
                self.moments[k] = moments_of(self.population, self.components[k])
            self.widen(&self.rule[2, row, 0], row * columns, columns)

    cdef void widen(self, const double* shares, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        # Where groups hardly differ, each node gives a spike, and a sum of spikes is a staircase
        # that no rule of modest size smooths. So part of a row's variance moves from between its
        # components to within them. That keeps the row's mean, variance and nearly its skewness.
        cdef Moments* each = &self.moments[first]
        cdef Lanes mean = splat(0.0), unit = mean, between = mean, within = mean
        cdef Lanes kept = mean, shapes = mean, ratio, closer, shape
        cdef Lanes[LARGEST_RULE] variances
        cdef double resolved = count / 8.0  # the ratio of between to within that they can smooth
        cdef Py_ssize_t i
        for i in range(count):
            mean += shares[i] * each[i].mean
        for i in range(count):  # a unit that keeps the squares in range
            unit += shares[i] * (each[i].sd + absolute(each[i].mean - mean))
        for i in range(count):
            variances[i] = square(each[i].sd / unit)
            between += shares[i] * square((each[i].mean - mean) / unit)
            within += shares[i] * variances[i]
        ratio = square(square(resolved * within / between))
        cdef Lanes moved = 1.0 / ((1 + resolved) * (1.0 + ratio))
        cdef Mask widened = moved >= 1e-4
        if not any_lane(widened):
            return
        for i in range(count):
            closer = each[i].mean - (1.0 - root(1.0 - moved)) * (each[i].mean - mean)
            shape = variance_function(self.population, closer)
            variances[i] *= shape / variance_function(self.population, each[i].mean)
            each[i].mean = where(widened, closer, each[i].mean)
            kept += shares[i] * variances[i]
            shapes += shares[i] * shape
        cdef Law* laws = &self.components[first]
        cdef Law law
        for i in range(count):
            shape = variance_function(self.population, each[i].mean)
            variances[i] += (within + moved * between - kept) * (shape / shapes)
            each[i].sd = where(widened, unit * root(variances[i]), each[i].sd)
            law = matching(self.population, each[i])
            laws[i] = Law(where(widened, law.a, laws[i].a), where(widened, law.b, laws[i].b))

    cdef Moments overall(self) noexcept nogil:
        cdef Lanes mean = splat(0.0), unit = mean, variance = mean
        cdef size_t k
        for k in range(self.weights.size()):
            mean += self.weights[k] * self.moments[k].mean
            unit += self.weights[k] * self.moments[k].sd
        for k in range(self.weights.size()):
            variance += self.weights[k] * (
                square(self.moments[k].sd / unit) + square((self.moments[k].mean - mean) / unit)
            )
        return Moments(mean, unit * root(variance))

    cdef void add_up(
        self, const Definition* kernel, Arguments* at, bint upper, Lanes* totals
    ) noexcept nogil:
        # The tails or the densities. With a large rule the lanes take one group's components, so
        # that only the wanted arguments cost time.
        cdef double[SHARING][WIDTH] sums
        cdef Lanes[MAX_TERMS] terms
        cdef Py_ssize_t k, count = self.heavy.size()
        cdef bint by_group = count >= 2 * WIDTH, is_wanted
        cdef int i, lane
        for i in range(at.count):
            totals[i] = splat(0.0)
            store(sums[i], totals[i])
        for k in range(0 if by_group else count):
            prepare(kernel, self.components[self.heavy[k]], upper, terms)
            for i in range(at.count):
                totals[i] += self.shares[k] * self.value(kernel, at.x[i], terms)
        for lane in range(WIDTH if by_group else 0):
            is_wanted, k = False, 0
            for i in range(at.count):
                is_wanted |= at.wanted[i][lane]
            while is_wanted and k < count:
                prepare(kernel, self.components_from(k, lane), upper, terms)
                for i in range(at.count):
                    if at.wanted[i][lane]:
                        sums[i][lane] += lane_sum(
                            load(&self.shares[k]) * self.value(kernel, splat(at.x[i][lane]), terms)
                        )
                k += WIDTH
        for i in range(at.count):
            totals[i] = minimum(1.0 if kernel == self.tail else INFINITY, totals[i] + load(sums[i]))

    cdef Lanes value(self, const Definition* kernel, Lanes x, const Lanes* terms) noexcept nogil:
        return kernel.evaluate(x, terms) if kernel == self.tail else exp(kernel.evaluate(x, terms))

    cdef Law components_from(self, Py_ssize_t first, int lane) noexcept nogil:
        # A vector of the heavy components of the group in one lane.
        cdef double[WIDTH] a, b
        cdef Py_ssize_t i, k
        for i in range(WIDTH):
            k = self.heavy[min(first + i, <Py_ssize_t>self.heavy.size() - 1)]
            a[i], b[i] = self.components[k].a[lane], self.components[k].b[lane]
        return Law(load(a), load(b))

    cdef void invert(
        self, Arguments at, bint upper, Lanes* x, Lanes* density
    ) noexcept nogil:
        # Moves x to the quantiles at these probabilities, by Newton's method on the normal score.
        # With many groups, one step is usually enough.
        cdef Search[SHARING][WIDTH] searches
        cdef double[WIDTH] points, slopes
        cdef Lanes[SHARING] scores, reached
        cdef Lanes excess, slope
        cdef double sign = -1.0 if upper else 1.0
        cdef double low = -INFINITY if self.population == NORMAL else 0.0
        cdef double high = 1.0 if self.population == BETA else INFINITY
        cdef int i, lane, count = at.count, left = count
        for i in range(count):
            scores[i] = sign * normal_score(at.x[i])
            for lane in range(WIDTH):
                searches[i][lane] = start_search(x[i][lane], INFINITY, low, high)
                at.wanted[i][lane] &= isfinite(scores[i][lane])
                if not at.wanted[i][lane]:  # the rough quantile is the end of the support
                    searches[i][lane].x = x[i][lane]
        while True:
            for i in range(count):
                for lane in range(WIDTH):
                    points[lane], slopes[lane] = searches[i][lane].x, searches[i][lane].slope
                at.x[i] = x[i] = load(points)
                density[i] = load(slopes) / SCORE_SCALE * normal_density(scores[i])
                density[i] = where(absolute(scores[i]) == INFINITY, INFINITY, density[i])
            if not left:
                return
            self.add_up(self.tail, &at, upper, reached)
            self.add_up(self.log_density, &at, upper, density)
            left = 0
            for i in range(count):
                reached[i] = sign * normal_score(reached[i])
                excess = SCORE_SCALE * (reached[i] - scores[i])
                slope = SCORE_SCALE * density[i] / normal_density(reached[i])
                for lane in range(WIDTH):
                    at.wanted[i][lane] = at.wanted[i][lane] and newton_step(
                        &searches[i][lane], excess[lane], slope[lane], 1.0
                    )
                    left += at.wanted[i][lane]

    cdef void ask(
        self, Question question, Arguments* at, bint upper, Lanes* first, Lanes* second
    ) noexcept nogil:
        cdef Lanes[MAX_TERMS] terms
        cdef Lanes least = splat(INFINITY)
        cdef Moments whole
        cdef size_t k
        cdef int i
        for i in range(at.count):
            second[i] = splat(0.0)
        if question == DENSITY or question == TAIL:
            self.add_up(self.tail if question == TAIL else self.log_density, at, upper, first)
            return
        whole = self.overall()
        if question == MOMENTS:
            first[0], second[0] = whole.mean, whole.sd
        elif question == OWN_SHARE:
            for k in range(self.weights.size()):
                least = minimum(least, self.moments[k].sd)
            first[0] = least / whole.sd
        else:
            prepare(self.quantile, matching(self.population, whole), upper, terms)
            for i in range(at.count):
                first[i] = self.quantile.evaluate(at.x[i], terms)
            if question == QUANTILE:
                self.invert(at[0], upper, first, second)

    cdef void ask_vector(
        self, Question question, const double[:, :] data, const double[:, :] x, bint upper,
        const Py_ssize_t* groups, Py_ssize_t count, double[:, :, :] out,
    ) noexcept nogil:
        # Answers for the first WIDTH of these groups, in the same columns of `out`.
        cdef Lanes[SHARING] first, second
        cdef Arguments at
        cdef Py_ssize_t i, lane, start = 0
        self.set_groups(pick(data[0], groups, count), pick(data[1], groups, count))
        while start < x.shape[0]:
            at.count = min(x.shape[0] - start, <Py_ssize_t>SHARING)
            for i in range(at.count):
                at.x[i] = pick(x[start + i], groups, count)
                for lane in range(WIDTH):
                    at.wanted[i][lane] = lane < count
            self.ask(question, &at, upper, first, second)
            for i in range(at.count):
                for lane in range(min(count, <Py_ssize_t>WIDTH)):
                    out[0, start + i, lane] = first[i][lane]
                    out[1, start + i, lane] = second[i][lane]
            start += at.count


cdef inline Lanes square(Lanes x) noexcept nogil:
    return x * x


cdef inline Lanes normal_density(Lanes z) noexcept nogil:
    return exp(-0.5 * z * z - HALF_LOG_2PI)


cdef inline Lanes pick(const double[:] row, const Py_ssize_t* at, Py_ssize_t count) noexcept nogil:
    cdef double[WIDTH] values
    cdef Py_ssize_t lane
    for lane in range(WIDTH):
        values[lane] = row[at[min(lane, count - 1)]]
    return load(values)


def answer(str population, rule, Question question, data, x, bint upper=False, /):
    """The two answers to a question, of shape (2, *x.shape).

    `data` has two rows, what was observed and its size, and `x` has a row for each argument. Both
    have a column for each group.
    """
    cdef Mixture mixture = Mixture(population, rule)
    cdef const double[:, :] columns = data, arguments = x
    cdef vector[Py_ssize_t] groups
    places = np.empty(columns.shape[1], np.intp)
    find_distinct(columns, arguments, groups, places)
    cdef Py_ssize_t first = 0, count = groups.size()
    found = np.empty((2, arguments.shape[0], count))
    cdef double[:, :, :] out = found
    with nogil:
        while first < count:
            mixture.ask_vector(
                question, columns, arguments, upper, &groups[first], count - first,
                out[:, :, first:],
            )
            first += WIDTH
            if first % 1024 == 0:
                with gil:
                    PyErr_CheckSignals()
    return found.take(places, axis=2)
