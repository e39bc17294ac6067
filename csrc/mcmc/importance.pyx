"""Draws from a proposal with their importance ratios, and a check on them by Markov moves."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, fabs, fmin, log, sqrt
from libc.string cimport memcpy

from ..integrate.continuation cimport ContinuedDensity
from ..optimize.arena cimport Arena, release, take
from ..random.stream cimport Key, Stream, seed_stream
from .linear cimport Matrix, new_matrix, row
from .proposal cimport Proposal, matrix_of
from .rows cimport FAR_LOG, LANES, fill_uniform, is_bounded

import numpy as np


cdef enum:
    PIECE_VALUES = 16384  # coordinates that are drawn at once, so that they stay in the cache
    MOVES = 24, MEASURES = 4  # of each walker, and how often their weights are taken on the way
    PATH = 17  # points from the mode to a NaN
    MOST_PATHS = 64

cdef double BULK = 12.0  # the fall of the log density, beyond a typical draw's, that is still high


cdef void pick_columns(
    Stream* stream, Matrix points, const double* weights, bint squared, Matrix* out,
    Py_ssize_t* picked,
) noexcept nogil:
    # Stratified resampling by the weights or by their squares.
    cdef double[2 * LANES] uniform
    cdef Py_ssize_t i, k, source = -1
    cdef double total = 0.0, passed = 0.0
    for k in range(points.columns):
        total += weights[k] * (weights[k] if squared else 1.0)
    for k in range(out.columns):
        if k % (2 * LANES) == 0:
            fill_uniform(stream, uniform, 2 * LANES)
        while passed < total * (k + uniform[k % (2 * LANES)]) / out.columns:
            source += 1
            passed += weights[source] * (weights[source] if squared else 1.0)
        picked[k] = source
        for i in range(points.rows):
            row(out, i)[k] = row(&points, i)[source]


@cython.final
cdef class Sampler:
    """Weighs draws against `density`, whose main mode is at `mode` and has the height `peak`."""

    cdef ContinuedDensity density
    cdef object owner
    cdef const double* mode
    cdef double peak
    cdef Py_ssize_t d

    def __init__(self, ContinuedDensity density not None, mode, double peak):
        self.density, self.owner, self.peak, self.d = density, mode, peak, len(mode)
        self.mode = matrix_of(mode).values

    def weigh(self, Proposal proposal not None, Key key not None, Py_ssize_t count, bint is_pilot):
        """The (d, count) draws, their log densities, and those less the proposal's."""
        found = np.empty((self.d, count)), np.empty(count), np.empty(count)
        cdef Matrix points = matrix_of(found[0])
        cdef double* log_densities = matrix_of(found[1]).values
        cdef double* log_ratios = matrix_of(found[2]).values
        cdef Py_ssize_t i, k, n, first = 0
        cdef Py_ssize_t size = LANES * (max(PIECE_VALUES // (LANES * (self.d + 6)), 30) | 1)
        cdef Arena arena = NULL
        cdef Stream stream
        cdef Matrix* piece
        cdef Matrix* own  # the log densities, the proposal's, and the distances from the proposal
        seed_stream(&stream, key.low, key.high, 0)
        try:
            piece, own = new_matrix(&arena, self.d, size), new_matrix(&arena, 4, size)
            while first < count:
                with nogil:
                    n = min(count - first, size)
                    piece.columns = own.columns = (n + LANES - 1) // LANES * LANES
                    proposal.draw(&stream, piece[0])
                    proposal.evaluate(piece[0], row(own, 1), row(own, 2))
                    for i in range(self.d):
                        memcpy(row(&points, i) + first, row(piece, i), n * sizeof(double))
                    if is_pilot:
                        self.drop_far_logs(piece, row(own, 2))
                    self.probe(piece, row(own, 0), row(own, 3))
                    if not first:
                        self.require_defined(piece, row(own, 0), row(own, 2), &arena)
                    for k in range(n):
                        log_densities[first + k] = row(own, 0)[k]
                        log_ratios[first + k] = row(own, 0)[k] - row(own, 1)[k]
                    first += n
                PyErr_CheckSignals()
        finally:
            release(arena)
        return found

    cdef int probe(self, const Matrix* points, double* out, double* spare) except -1 nogil:
        return self.density.evaluate(points.values, points.columns, out, spare, False)

    cdef bint is_near(self, double distance) noexcept nogil:
        return distance < 36 + 2 * self.d

    cdef void drop_far_logs(self, Matrix* points, const double* distances) noexcept nogil:
        # An infinite coordinate has a density of 0, for which no formula is called.
        cdef Py_ssize_t i, k
        for i in range(self.d):
            for k in range(points.columns if is_bounded(self.density.target, i) else 0):
                if fabs(row(points, i)[k] - self.mode[i]) > FAR_LOG:
                    if not self.is_near(distances[k]):
                        row(points, i)[k] = INFINITY

    cdef int require_defined(
        self, const Matrix* points, const double* log_densities, const double* distances,
        Arena* arena,
    ) except -1 nogil:
        # Raises if the density at a point is NaN, and is still high just before it. Where it has
        # fallen far on the way from the mode, a NaN is only an overflow in the formula.
        cdef Matrix* path = new_matrix(arena, self.d, PATH)
        cdef double[PATH] along, spare
        cdef Py_ssize_t i, j, k, tried = 0
        cdef bint is_high
        for k in range(points.columns):
            if log_densities[k] > -INFINITY or not self.is_near(distances[k]):
                continue
            for i in range(self.d):
                for j in range(PATH):
                    row(path, i)[j] = row(points, i)[k] + (
                        (self.mode[i] - row(points, i)[k]) * j / (PATH - 1)
                    )
            self.probe(path, along, spare)
            is_high, tried = True, tried + 1
            for j in range(PATH):
                is_high &= not -INFINITY < along[j] <= self.peak - 0.5 * self.d - BULK
            if is_high:
                for i in range(self.d):
                    path.values[i] = row(points, i)[k]
                self.density.evaluate(path.values, 1, along, spare, True)
            if tried == MOST_PATHS:
                break
        return 0

    def growth(self, Proposal proposal not None, Key key not None, sample, Py_ssize_t walkers):
        """How Metropolis moves raise the weights' mean square, and the worst point that they reach.

        Weights cannot show what was never drawn. Moves leave the posterior as it is, so the growth
        is 1 if the sample holds all of it. They start from draws picked by their squared weights,
        which lie at the edge of what the proposal covers, and go along differences of other draws.
        """
        cdef Matrix draws = matrix_of(sample.points)
        cdef const double* weights = matrix_of(sample.weights).values
        cdef const double* log_densities = matrix_of(sample.log_densities).values
        cdef double cap = sample.log_mean + log(draws.columns), total = 0.0
        cdef double* worst = matrix_of(worst_point := np.empty(self.d)).values
        cdef Py_ssize_t i, k, _, highest = 0, n = (walkers + LANES - 1) // LANES * LANES
        cdef Arena arena = NULL
        cdef Stream stream
        cdef Matrix* pool
        cdef Matrix* points
        cdef Matrix* logs  # of the densities, of the first ratios, and of the latest
        cdef Py_ssize_t* picked
        seed_stream(&stream, key.low, key.high, 0)
        try:
            with nogil:
                pool, points = new_matrix(&arena, self.d, n), new_matrix(&arena, self.d, n)
                logs, picked = new_matrix(&arena, 3, n), <Py_ssize_t*>take(&arena, n)
                pick_columns(&stream, draws, weights, False, pool, picked)
                pick_columns(&stream, draws, weights, True, points, picked)
                proposal.evaluate(points[0], row(logs, 1), NULL)
                for k in range(n):
                    logs.values[k] = log_densities[picked[k]]
                    row(logs, 1)[k] = fmin(logs.values[k] - row(logs, 1)[k], cap)
                for _ in range(MEASURES):
                    self.walk(&stream, pool, points, logs.values, &arena)
                    proposal.evaluate(points[0], row(logs, 2), NULL)
                    highest = 0
                    for k in range(n):
                        row(logs, 2)[k] = fmin(logs.values[k] - row(logs, 2)[k], cap)
                        total += exp(row(logs, 2)[k] - row(logs, 1)[k])
                        highest = k if row(logs, 2)[k] > row(logs, 2)[highest] else highest
                for i in range(self.d):
                    worst[i] = row(points, i)[highest]
        finally:
            release(arena)
        return total / (n * MEASURES), worst_point

    cdef int walk(
        self, Stream* stream, const Matrix* pool, Matrix* points, double* log_densities,
        Arena* arena,
    ) except -1 nogil:
        # Each step is the difference of two of the pool's points, shortened by up to 20 times.
        cdef Py_ssize_t i, k, one, other, _, n = points.columns
        cdef Matrix* moved = new_matrix(arena, self.d, n)
        cdef Matrix* uniform = new_matrix(arena, 4, n)
        cdef double* found = take(arena, 2 * n)
        cdef double length
        for _ in range(MOVES // MEASURES):
            fill_uniform(stream, uniform.values, 4 * n)
            for k in range(n):
                one, other = <int>(n * row(uniform, 0)[k]), <int>(n * row(uniform, 1)[k])
                length = 2.0 / sqrt(self.d) * exp(-3.0 * row(uniform, 2)[k])
                for i in range(self.d):
                    row(moved, i)[k] = row(points, i)[k] + length * (
                        row(pool, i)[one] - row(pool, i)[other]
                    )
            self.probe(moved, found, found + n)
            for k in range(n):
                if log(row(uniform, 3)[k]) < found[k] - log_densities[k]:
                    log_densities[k] = found[k]
                    for i in range(self.d):
                        row(points, i)[k] = row(moved, i)[k]
        return 0
