"""Random choices among a mixture's components."""

cimport numpy as cnp

from .draw_alias cimport MAX_COLUMNS, draw_weighted
from .lanes cimport Lanes, where
from .stream cimport Key, Stream, seed_stream
from .ufuncs cimport make_ufunc

import numpy as np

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


cdef Lanes if_below_kernel(Lanes ticket, const Lanes* terms) noexcept nogil:
    return where(ticket < terms[0], terms[1], terms[2])


# np.where(ticket < limit, first, second), without its branch, which random tickets defeat.
if_below = make_ufunc("if_below", 4, NULL, if_below_kernel)
