"""Draws from a proposal with their importance ratios, and Markov moves from them."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.string cimport memcpy

from ..integrate.continuation cimport ContinuedDensity
from ..optimize.arena cimport Arena, release
from ..random.stream cimport Key, Stream, seed_stream
from .linear cimport Matrix, new_matrix, row
from .proposal cimport Proposal, matrix_of
from .rows cimport FAR_LOG, LANES, fill_uniform, is_bounded

import numpy as np


cdef enum:
    PIECE_VALUES = 16384  # coordinates that are drawn at once, so that they stay in the cache
    MOVES = 4  # of each walker in a stage of the Markov check
    PATH = 17  # points from the mode to a NaN
    MOST_PATHS = 64

cdef double BULK = 12.0  # the fall of the log density, beyond a typical draw's, that is still high


def resample(Key key not None, weights, Py_ssize_t count):
    """`count` positions, picked by the weights, which need not sum to 1. It is systematic."""
    cdef Matrix given = matrix_of(weights)
    cdef Py_ssize_t[::1] picked = np.empty(count, np.intp)
    cdef double gap = weights.sum() / count, passed = given.values[0]
    cdef double offset = key.low * 2.0**-64
    cdef Py_ssize_t k, source = 0
    for k in range(count):
        while passed < (k + offset) * gap and source < given.columns - 1:
            source += 1
            passed += given.values[source]
        picked[k] = source
    return picked.base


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

    def walk(self, Key key not None, pool, points, log_densities):
        """Moves (d, n) `points` and their densities in place, by a few Metropolis steps.

        Each is the difference of two of the n points in `pool`, shortened by up to 20 times.
        """
        cdef Matrix now = matrix_of(points), others = matrix_of(pool)
        cdef Py_ssize_t i, k, one, other, _, d = self.d, n = now.columns
        room = np.empty((d + 10, n))
        cdef Matrix moved = matrix_of(room)
        cdef double* densities = matrix_of(log_densities).values
        cdef double* found = row(&moved, d)
        cdef double* uniform = row(&moved, d + 2)
        cdef double length
        cdef Stream stream
        seed_stream(&stream, key.low, key.high, 0)
        with nogil:
            for _ in range(MOVES):
                fill_uniform(&stream, uniform, (4 * n + 15) // 16 * 16)
                for k in range(n):
                    one, other = <int>(n * uniform[k]), <int>(n * uniform[n + k])
                    length = 2.0 / sqrt(d) * exp(-3.0 * uniform[2 * n + k])
                    for i in range(d):
                        row(&moved, i)[k] = row(&now, i)[k] + length * (
                            row(&others, i)[one] - row(&others, i)[other]
                        )
                self.probe(&moved, found, found + n)
                for k in range(n):
                    if log(uniform[3 * n + k]) < found[k] - densities[k]:
                        densities[k] = found[k]
                        for i in range(d):
                            row(&now, i)[k] = row(&moved, i)[k]
