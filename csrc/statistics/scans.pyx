"""Single passes over an array of doubles."""

cimport numpy as cnp
from libc.math cimport INFINITY, floor

from ..simd.elementary cimport TWO_52
from ..simd.lanes cimport WIDTH, Lanes, Mask, absolute, all_lanes, load_up_to, minimum

import numpy as np

cnp.import_array()


cdef enum:
    TILE = 32  # rows that are transposed together


cpdef bint is_doubles(value):
    """Whether it is a plain NumPy array of aligned, native float64."""
    return (
        cnp.PyArray_CheckExact(value)
        and cnp.PyArray_TYPE(value) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISBEHAVED_RO(value)
    )


def all_within(numbers, double low, double high, bint whole):
    """Whether a number, or each of an array, lies in [low, high] and, if `whole`, is whole."""
    cdef double number
    if isinstance(numbers, float):
        number = numbers
        return low <= number <= high and (not whole or floor(number) == number)
    cdef cnp.ndarray values = numbers if is_doubles(numbers) else np.array(numbers, float)
    if not cnp.PyArray_ISONESEGMENT(values):
        values = values.copy("K")
    cdef const double* x = <double*>cnp.PyArray_DATA(values)
    cdef Py_ssize_t step, n = cnp.PyArray_SIZE(values)
    cdef Lanes value, size
    cdef Mask inside
    for step in range((n + WIDTH - 1) // WIDTH):
        value = load_up_to(x + step * WIDTH, n - step * WIDTH)
        inside = (value >= low) & (value <= high)
        if whole:
            size = minimum(TWO_52, absolute(value))
            inside = inside & ((size + TWO_52) - TWO_52 == size)
        if not all_lanes(inside):
            return False
    return True


def transposed(const double[:, ::1] table):
    """A contiguous copy of table.T. Unlike NumPy's, it writes whole cache lines at a time."""
    cdef Py_ssize_t tile, column, row, rows = table.shape[0]
    result = np.empty((table.shape[1], rows))
    cdef double[:, ::1] out = result
    with nogil:
        for tile in range((rows + TILE - 1) // TILE):
            for column in range(table.shape[1]):
                for row in range(tile * TILE, min((tile + 1) * TILE, rows)):
                    out[column, row] = table[row, column]
    return result


def valleys(cnp.ndarray at_least, cnp.ndarray at_most):
    """The significant local minima of a curve, from contiguous lower and upper bounds on it.

    A minimum counts if its upper bound is below the lower bound of a peak on each side.
    """
    cdef const double* least = <double*>at_least.data
    cdef const double* most = <double*>at_most.data
    cdef double peak = -INFINITY
    cdef Py_ssize_t at, valley = -1
    found = []
    for at in range(len(at_least)):
        if valley < 0:
            peak = max(peak, least[at])
            valley = at if most[at] < peak else -1
        elif most[at] < most[valley]:
            valley = at
        elif least[at] > most[valley]:
            found.append(valley)
            peak, valley = least[at], -1
    return found
