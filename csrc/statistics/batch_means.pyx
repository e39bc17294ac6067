"""Correlation between the rows of stored draws: a test for it, and its effect on a sum."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, isinf, log, sqrt

from ..simd.lanes cimport (
    WIDTH, Lanes, first_lanes, lane_sum, load, load_up_to, splat, store, where,
)
from .screen cimport event_score, series_score

import numpy as np

cnp.import_array()


cdef extern from *:
    const double SLOW_SDS "2.0"  # how far long batches must vary beyond what short ones predict
    const double SLOW_SHARE "1.3"  # a rise in the variance by this factor shows a slow correlation
    const double SERIAL_SDS "3.3"  # independent draws score higher about once in 200 times


cdef enum:
    MOST_LONG_BATCHES = 256
    SHORTEST_SERIES = 16  # fewer rows cannot show that their order matters
    CHUNK = 1024  # the terms that are computed at once


cdef struct Variance:
    double value, degrees  # of freedom


def screen_order(cnp.ndarray draws):
    """Whether some row of draws (entries, n) looks correlated, and each row's count of events.

    The first is None if a draw is NaN or infinite, or their range overflows. The counts are None
    unless the draws are booleans.
    """
    cdef bint are_events = cnp.PyArray_TYPE(draws) == cnp.NPY_BOOL
    cdef cnp.ndarray rows = cnp.PyArray_FROM_OTF(
        draws, cnp.NPY_BOOL if are_events else cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY
    )
    cdef cnp.npy_intp entry, entries = rows.shape[0], n = rows.shape[1]
    hits = cnp.PyArray_EMPTY(1, &entries, cnp.NPY_DOUBLE, False) if are_events else None
    cdef double* counts = <double*>cnp.PyArray_DATA(hits) if are_events else NULL
    cdef double own, score = 0.0
    with nogil:
        for entry in range(entries):
            if are_events:
                own = event_score(<unsigned char*>rows.data + entry * n, n, counts + entry)
            else:
                own = series_score(<double*>rows.data + entry * n, n)
            score = max(score, own)
    if isinf(score):
        return None, hits
    # The limit allows for the highest of many scores.
    return n >= SHORTEST_SERIES and score > sqrt(SERIAL_SDS**2 + 2.0 * log(entries)), hits


cdef double lagged_product(const double* x, Py_ssize_t n, Py_ssize_t lag) noexcept nogil:
    cdef Lanes total = splat(0.0)
    cdef double rest = 0.0
    cdef Py_ssize_t i, steps = (n - lag) // WIDTH
    for i in range(steps):
        total += load(x + i * WIDTH) * load(x + i * WIDTH + lag)
    for i in range(steps * WIDTH, n - lag):
        rest += x[i] * x[i + lag]
    return lane_sum(total) + rest


cdef double total_of(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Lanes total = splat(0.0)
    cdef Py_ssize_t step
    for step in range((n + WIDTH - 1) // WIDTH):
        total += first_lanes(load_up_to(x + step * WIDTH, n - step * WIDTH), n - step * WIDTH)
    return lane_sum(total)


cdef Variance initial_sequence(const double* x, Py_ssize_t n) noexcept nogil:
    # Geyer's (1992) initial monotone sequence: autocovariances are summed in pairs, while those
    # are positive and fall. Centring takes about window / n of the variance, which is put back.
    cdef double pair, squares = lagged_product(x, n, 0), least = 2.0 * squares, total = -squares
    cdef Py_ssize_t lag = 0
    while lag < n // 2:
        pair = lagged_product(x, n, lag) + lagged_product(x, n, lag + 1)
        if pair <= 0.0:
            break
        least = min(least, pair)
        total += 2.0 * least
        lag += 2
    cdef double window = max(2.0 * lag - 1.0, 1.0)
    # Antithetic chains are credited with at most four times their length.
    total = max(total / max(1.0 - window / n, 0.5), squares / 4.0)
    return Variance(total, max(n / window, 2.0))


cdef Variance long_run(const double* x, Py_ssize_t n, Py_ssize_t chains) noexcept nogil:
    # Geyer's sum stops where noise hides a weak but slow correlation, as of chains that disagree
    # a little. So ever longer batches are tried, and taken if they vary significantly more.
    # Once that has shown a slow correlation, any further rise counts. Batches stop at the length
    # of chains that are known to be independent, since longer ones would only add noise.
    cdef Variance coarse, found = initial_sequence(x, n)
    cdef double[MOST_LONG_BATCHES] merged
    cdef Py_ssize_t batch, count = MOST_LONG_BATCHES
    cdef bint is_merged = False
    cdef double between, noise, margin = SLOW_SDS, quick = found.value
    while count >= 4 and count >= chains:
        if 2 * count <= n:
            for batch in range(count):
                if is_merged:
                    merged[batch] = merged[2 * batch] + merged[2 * batch + 1]
                else:
                    merged[batch] = total_of(
                        x + batch * n // count, (batch + 1) * n // count - batch * n // count
                    )
            is_merged = True
            between = lagged_product(merged, count, 0) * count / (count - 1.0)
            if found.value > SLOW_SHARE * quick:
                margin = 0.0
            noise = 2.0 / (9.0 * (count - 1))
            if between > found.value * (1.0 - noise + margin * sqrt(noise)) ** 3:
                coarse = initial_sequence(merged, count) if count > 2 * chains else Variance(0, 0)
                found = coarse if coarse.value > between else Variance(between, count - 1)
        count //= 2
    return found


def long_run_variance(const double[:, ::1] sums, Py_ssize_t chains=0):
    """The variance of each row's total and its degrees of freedom, from centred batch sums."""
    found = np.empty((2, sums.shape[0]))
    cdef double[:, ::1] out = found
    cdef Variance own
    cdef Py_ssize_t series
    with nogil:
        for series in range(sums.shape[0]):
            own = long_run(&sums[series, 0], sums.shape[1], chains)
            out[0, series], out[1, series] = own.value, own.degrees
    return found


cdef struct Term:
    # ((x - point) * scale) ** power, or if the power is 0, whether x <= point.
    double point, scale, power


cdef struct Runs:
    # Stretches of consecutive draws that fall in one batch.
    Py_ssize_t count
    Py_ssize_t[CHUNK] stops, batches


cdef void weigh_terms(
    Term term, const double* x, const double* weights, Py_ssize_t n, double* out, double* powers
) noexcept nogil:
    # Writes each term times its weight. Adds to the sums of those times their weight, of their
    # squares and of their fourth powers.
    cdef Lanes t, w, crossed = splat(0.0), squares = crossed, fourth = crossed
    cdef Py_ssize_t step, left
    for step in range((n + WIDTH - 1) // WIDTH):
        left = n - step * WIDTH
        t = load_up_to(x + step * WIDTH, left)
        w = first_lanes(load_up_to(weights + step * WIDTH, left) if weights else splat(1.0), left)
        t = (t - term.point) * term.scale if term.power else where(t <= term.point, 1.0, 0.0)
        t = t * t * w if term.power == 2.0 else t * w
        store(out + step * WIDTH, t)
        crossed += t * w
        squares += t * t
        fourth += (t * t) * (t * t)
    powers[0] += lane_sum(crossed)
    powers[1] += lane_sum(squares)
    powers[2] += lane_sum(fourth)


cdef void add_runs(const double* terms, const Runs* runs, double* sums) noexcept nogil:
    cdef Py_ssize_t run, at = 0
    cdef double total
    cdef Lanes lanes
    for run in range(runs.count):
        total = 0.0
        if runs.stops[run] - at >= 2 * WIDTH:
            lanes = splat(0.0)
            while runs.stops[run] - at >= WIDTH:
                lanes += load(terms + at)
                at += WIDTH
            total = lane_sum(lanes)
        while at < runs.stops[run]:
            total += terms[at]
            at += 1
        sums[runs.batches[run]] += total


@cython.final
cdef class BatchSums:
    """Weighted sums of terms of the draws, over `count` equal runs of a table's `rows`.

    `terms` has the shape (entries, summaries, 3). Each is a point, a scale and a power of 1 or 2,
    for ((x - point) * scale) ** power, or has the power 0 for whether x <= point.
    """

    cdef const double[:, :, ::1] terms
    cdef double[:, ::1] sums, powers  # a row for each term, and a last one for the weights
    cdef Py_ssize_t rows, series

    def __cinit__(self, terms, Py_ssize_t rows, Py_ssize_t count):
        self.terms, self.rows = np.ascontiguousarray(terms, float), rows
        self.series = self.terms.shape[0] * self.terms.shape[1]
        self.sums, self.powers = np.zeros((self.series + 1, count)), np.zeros((self.series + 1, 3))

    def add(self, draws, weights, Py_ssize_t first, const cnp.npy_intp[::1] picks=None):
        """Adds draws (entries, n) of the rows from `first` on, or else of the rows `picks`."""
        cdef const double[:, ::1] x = np.ascontiguousarray(draws, float)
        cdef const double[::1] w = weights
        cdef Py_ssize_t start, size
        cdef Runs runs
        cdef const cnp.npy_intp* own_picks = NULL
        cdef const double* own_weights = NULL
        for start in range(0, x.shape[1], CHUNK):
            PyErr_CheckSignals()
            with nogil:
                size = min(x.shape[1] - start, <Py_ssize_t>CHUNK)
                if picks is not None:
                    own_picks = &picks[start]
                if w is not None:
                    own_weights = &w[start]
                self.find_runs(&runs, first + start, own_picks, size)
                self.add_chunk(x, start, own_weights, size, &runs)

    cdef void find_runs(
        self, Runs* runs, Py_ssize_t first, const cnp.npy_intp* picks, Py_ssize_t size
    ) noexcept nogil:
        cdef Py_ssize_t batch, at = 0, count = self.sums.shape[1]
        runs.count = 0
        while at < size:
            batch = (picks[at] if picks else first + at) * count // self.rows
            at = at + 1 if picks else min(((batch + 1) * self.rows - 1) // count + 1 - first, size)
            runs.stops[runs.count], runs.batches[runs.count] = at, batch
            runs.count += 1

    cdef void add_chunk(
        self, const double[:, ::1] x, Py_ssize_t start, const double* weights, Py_ssize_t size,
        const Runs* runs,
    ) noexcept nogil:
        cdef double[CHUNK] weighted
        cdef const Term* terms = <const Term*>&self.terms[0, 0, 0]
        cdef Py_ssize_t row, entry
        for row in range(self.series + 1 if self.series else 0):
            entry = row // self.terms.shape[1] if row < self.series else 0
            weigh_terms(
                terms[row] if row < self.series else Term(INFINITY, 1.0, 0.0),
                &x[entry, start], weights, size, weighted, &self.powers[row, 0],
            )
            add_runs(weighted, runs, &self.sums[row, 0])

    def variance_ratios(self, bint is_serial, Py_ssize_t chains):
        """Three arrays of shape (entries, summaries).

        The first is the variance of each sum over what independent draws would give, or NaN if its
        term is constant. The second is that variance's degrees of freedom. The third is about how
        many draws carry the variance, which for a rare event is its number of hits. Unless the rows
        are serial, the batches count as independent.
        """
        found = np.empty((3, self.series))
        cdef double[:, ::1] out = found
        cdef Py_ssize_t row, i, count = self.sums.shape[1]
        cdef double[::1] centred = np.empty(count)
        cdef const double* weights = &self.sums[self.series, 0]
        cdef double mean, independent, squares, weight = total_of(weights, count)
        cdef double unbiased = 1.0 / (1.0 - lagged_product(weights, count, 0) / weight**2)
        cdef Variance own
        with nogil:
            for row in range(self.series):
                mean, squares = total_of(&self.sums[row, 0], count) / weight, self.powers[row, 1]
                independent = squares - mean * (
                    2.0 * self.powers[row, 0] - mean * self.powers[self.series, 1]
                )
                out[0, row], out[1, row], out[2, row] = NAN, count - 1.0, 0.0
                if not independent > 1e-12 * squares:
                    continue
                for i in range(count):
                    centred[i] = self.sums[row, i] - mean * weights[i]
                if is_serial:
                    own = long_run(&centred[0], count, chains)
                else:
                    own = Variance(lagged_product(&centred[0], count, 0) * unbiased, count - 1.0)
                out[0, row], out[1, row] = own.value / independent, own.degrees
                out[2, row] = squares * squares / self.powers[row, 2]
        return found.reshape(3, self.terms.shape[0], self.terms.shape[1])
