# Random choices among a mixture's components, or among the rows of stored draws.

from ..simd.lanes cimport where
from ..simd.ufuncs cimport make_ufunc
from .draw_alias cimport MAX_COLUMNS, draw_weighted

import numpy as np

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

    cdef Py_ssize_t cells  # the uniform draws run from 0 to this
    cdef cnp.ndarray cumulative  # the cumulative weights, scaled to end at `cells`
    cdef cnp.ndarray guide  # guide[i] is the first row that a draw from i to i + 1 can pick

    def __cinit__(self, Py_ssize_t count, cnp.ndarray weights, Py_ssize_t picks):
        self.cells = count
        if weights is None:
            return
        self.cells = min(count, 16 * picks + 1)  # a larger table costs more than it saves
        self.cumulative, self.guide = weights * self.cells, np.empty(self.cells + 1, np.intp)
        cdef double* cumulative = <double*>self.cumulative.data
        cdef Py_ssize_t* guide = <Py_ssize_t*>self.guide.data
        cdef Py_ssize_t row, cell = 0
        cdef double total = 0.0
        for row in range(count):
            total += cumulative[row]
            cumulative[row] = total if row < count - 1 else self.cells
            while cell <= cumulative[row] and cell <= self.cells:
                guide[cell] = row
                cell += 1

    def pick(self, Key key, Py_ssize_t size):
        cdef cnp.ndarray drawn = uniform.draw(key, (size,), (0.0, <double>self.cells), 1)
        cdef cnp.ndarray picked = drawn.astype(np.intp)
        if self.guide is None:
            return np.minimum(picked, self.cells - 1)  # a draw can round up to `cells`
        cdef const double* uniforms = <double*>drawn.data
        cdef const double* cumulative = <double*>self.cumulative.data
        cdef Py_ssize_t* rows = <Py_ssize_t*>picked.data
        cdef Py_ssize_t i
        with nogil:
            # The look-ups have a loop of their own, so that their cache misses overlap.
            for i in range(size):
                rows[i] = (<Py_ssize_t*>self.guide.data)[rows[i]]
            for i in range(size):
                while cumulative[rows[i]] < uniforms[i]:
                    rows[i] += 1
        return picked


cdef Lanes if_below_kernel(Lanes draw, const Lanes* terms) noexcept nogil:
    return where(draw < terms[0], terms[1], terms[2])


# np.where(draw < limit, first, second) without a branch, which random draws would mispredict.
if_below = make_ufunc("if_below", 4, NULL, if_below_kernel)
