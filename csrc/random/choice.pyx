"""Random choices among a mixture's components, or among the rows of stored draws."""

cimport numpy as cnp

from .draw_alias cimport MAX_COLUMNS, draw_weighted
from ..simd.lanes cimport Lanes, where
from .stream cimport Key, Stream, seed_stream
from ..simd.ufuncs cimport make_ufunc

import numpy as np

from posterity._kernels.random.samplers import uniform

cnp.import_array()

MAX_CATEGORIES = MAX_COLUMNS


def categorical(Key key not None, tuple shape, list weights):
    """Indices into `weights`, drawn in proportion to them."""
    cdef double[MAX_COLUMNS] copied
    cdef int i, span = len(weights)
    if not 0 < span <= MAX_COLUMNS:
        raise ValueError(f"there must be 1 to {MAX_CATEGORIES} weights, not {span}")
    for i in range(span):
        copied[i] = weights[i]
    cdef cnp.ndarray out = np.empty(shape, np.int64)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(out)
    cdef Stream stream
    with nogil:
        seed_stream(&stream, key.low, key.high, 0)
        draw_weighted(&stream, <double*>out.data, count, copied, span, 0)
    return out


cdef class RowPicker:
    """Picks among any number of rows, by Chen and Asau's guide table if they have weights.

    The weights are positive and sum to 1. About `picks` rows will be wanted in all.
    """

    cdef Py_ssize_t cells  # tickets run from 0 to this
    cdef cnp.ndarray cumulative  # the last ticket of each row
    cdef cnp.ndarray guide  # where the search for a ticket from i to i + 1 starts

    def __cinit__(self, Py_ssize_t count, cnp.ndarray weights, Py_ssize_t picks):
        self.cells = count
        if weights is None:
            return
        self.cells = min(count, 16 * picks + 1)  # a finer guide would not repay its making
        self.cumulative, self.guide = weights * self.cells, np.empty(self.cells + 1, np.intp)
        cdef double* cumulative = <double*>self.cumulative.data
        cdef Py_ssize_t* guide = <Py_ssize_t*>self.guide.data
        cdef Py_ssize_t row, ticket = 0
        cdef double total = 0.0
        for row in range(count):
            total += cumulative[row]
            cumulative[row] = total if row < count - 1 else self.cells
            while ticket <= cumulative[row] and ticket <= self.cells:
                guide[ticket] = row
                ticket += 1

    def pick(self, Key key, Py_ssize_t size):
        cdef cnp.ndarray drawn = uniform.draw(key, (size,), (0.0, <double>self.cells), 1)
        cdef cnp.ndarray picked = drawn.astype(np.intp)
        if self.guide is None:
            return np.minimum(picked, self.cells - 1)  # a ticket can round up
        cdef const double* tickets = <double*>drawn.data
        cdef const double* cumulative = <double*>self.cumulative.data
        cdef Py_ssize_t* rows = <Py_ssize_t*>picked.data
        cdef Py_ssize_t i
        with nogil:
            for i in range(size):  # apart from the search, so that the cache misses overlap
                rows[i] = (<Py_ssize_t*>self.guide.data)[rows[i]]
            for i in range(size):
                while cumulative[rows[i]] < tickets[i]:
                    rows[i] += 1
        return picked


cdef Lanes if_below_kernel(Lanes ticket, const Lanes* terms) noexcept nogil:
    return where(ticket < terms[0], terms[1], terms[2])


# np.where(ticket < limit, first, second), without its branch, which random tickets defeat.
if_below = make_ufunc("if_below", 4, NULL, if_below_kernel)
