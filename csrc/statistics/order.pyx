"""Order statistics of rows of draws."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals

from .cells cimport Cell, Cells, find_cells, most_cells
from .order_quantiles cimport find_quantile
from .order_shortest cimport shortest_continuous, shortest_discrete
from .ordered cimport Z, Ordered, sort_all
from .region cimport find_pieces

import numpy as np

cnp.import_array()

ERROR_SDS = Z


cdef enum:
    MOST_WINDOWS = 8  # past this many passes over the draws, sorting them all is quicker


cdef cnp.ndarray doubles(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef cnp.ndarray empty(int axes, cnp.npy_intp* shape):
    return cnp.PyArray_EMPTY(axes, shape, cnp.NPY_DOUBLE, False)


cdef inline double factor_at(cnp.ndarray factors, Py_ssize_t place) noexcept nogil:
    return 1.0 if factors is None else (<double*>factors.data)[place]


@cython.final
cdef class Rows:
    """Draws of shape (entries, n), none of them NaN, with weights that sum to 1 or None.

    Answers are stacked as (values and errors, entries, ...). What has been sorted of the last row
    serves the next question too. An `inflation` is how many draws are worth one independent draw,
    for each answer.
    """

    cdef cnp.ndarray rows, weights, room
    cdef Py_ssize_t entries, current
    cdef Ordered draws

    def __cinit__(self, rows, weights):
        self.rows, self.current = doubles(rows), -1
        self.entries, self.draws.count = self.rows.shape[0], self.rows.shape[1]
        # Selection touches few pages of this workspace, and the others cost nothing.
        self.room = empty(2, [3 if weights is None else 7, self.draws.count + 1])
        self.draws.sorted.values, self.draws.spare.values = self.part(0), self.part(1)
        self.draws.subsample = self.part(2)
        if weights is not None:
            self.weights = doubles(weights)
            self.draws.given.weights = <double*>self.weights.data
            self.draws.sorted.weights, self.draws.spare.weights = self.part(3), self.part(4)
            self.draws.cumulative, self.draws.cumulative_squares = self.part(5), self.part(6)

    cdef double* part(self, int number) noexcept:
        return <double*>self.room.data + number * (self.draws.count + 1)

    cdef Ordered* row(self, Py_ssize_t entry, bint whole) except NULL:
        PyErr_CheckSignals()
        if entry != self.current:
            self.current, self.draws.all_sorted, self.draws.sampled = entry, False, 0
            self.draws.given.values = <double*>self.rows.data + entry * self.draws.count
        if whole:
            with nogil:
                sort_all(&self.draws)
        return &self.draws

    def sorted(self, Py_ssize_t entry):
        """One row in order, and its weights or None: views that last until another row is read."""
        n = self.row(entry, True).count
        return self.room[0, :n], None if self.weights is None else self.room[3, :n]

    def quantiles(self, levels, bint discrete, inflation=None):
        """Each row's quantiles at these levels; `inflation` has the shape (entries, levels)."""
        cdef cnp.ndarray factors = None if inflation is None else doubles(inflation)
        cdef cnp.ndarray qs = doubles(levels)
        cdef Py_ssize_t entry, i, count = qs.shape[0]
        cdef cnp.ndarray found = empty(3, [2, self.entries, count])
        cdef double* value = <double*>found.data
        cdef Ordered* draws
        for entry in range(self.entries):
            draws = self.row(entry, count > MOST_WINDOWS)
            with nogil:
                for i in range(count):
                    draws.inflation = factor_at(factors, entry * count + i)
                    find_quantile(
                        draws, (<double*>qs.data)[i], discrete, value, value + self.entries * count
                    )
                    value += 1
        return found

    def shortest(self, double prob, bint discrete, inflation=None):
        """The ends of each row's shortest interval; `inflation` has one number a row."""
        cdef cnp.ndarray factors = None if inflation is None else doubles(inflation)
        cdef cnp.ndarray found = empty(3, [2, self.entries, 2])
        cdef double* ends = <double*>found.data
        cdef Ordered* draws
        cdef Py_ssize_t entry
        for entry in range(self.entries):
            draws = self.row(entry, self.weights is not None)
            draws.inflation = factor_at(factors, entry)
            with nogil:
                if discrete:  # this sorts all the draws, so the subsample's memory is free
                    shortest_discrete(draws, prob, draws.subsample, ends, ends + 2 * self.entries)
                else:
                    shortest_continuous(draws, prob, ends, ends + 2 * self.entries)
            ends += 2
        return found

    def region(self, double prob, bint discrete, double inflation):
        """The first row's highest-density region, as (values and errors, pieces, 2).

        Its draws must be finite.
        """
        interval = self.shortest(prob, discrete, [inflation] * self.entries)[:, :1]
        cdef Ordered* draws = self.row(0, False)
        cdef Py_ssize_t valleys, pieces, room = most_cells(draws) + 1
        cdef cnp.ndarray records = np.empty(room * sizeof(Cell), np.uint8)
        cdef cnp.ndarray scratch = empty(2, [4, room])
        cdef Cells cells = Cells(<Cell*>records.data, 0, False, 0.0, <double*>scratch.data)
        draws.inflation = inflation
        with nogil:
            valleys = find_cells(&cells, draws, discrete)
        if not valleys:
            return interval
        cdef cnp.ndarray found = empty(3, [2, valleys + 1, 2])
        cdef double* ends = <double*>found.data
        with nogil:
            pieces = find_pieces(&cells, prob, valleys + 1, ends, ends + 2 * (valleys + 1))
        found = found[:, :pieces]
        # No region is longer than an interval, unless smoothing has blurred a jump.
        is_shorter = discrete or np.diff(found[0]).sum() < np.diff(interval[0]).sum()
        return found if is_shorter else interval
