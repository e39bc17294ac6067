"""Quick looks at arrays: their type, their shapes, and single passes over their values."""

cimport numpy as cnp
from libc.math cimport floor

from ..simd.elementary cimport TWO_52
from ..simd.lanes cimport LINE, WIDTH, Lanes, Mask, absolute, all_lanes, load, load_up_to, minimum

import numpy as np

cnp.import_array()


cpdef bint is_doubles(value):
    """Whether it is a plain NumPy array of aligned, native float64."""
    return (
        cnp.PyArray_CheckExact(value)
        and cnp.PyArray_TYPE(value) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISBEHAVED_RO(value)
    )


def joint_shape(*values):
    """The shape to which floats, and things that have a `shape`, broadcast."""
    cdef tuple own, shape = ()
    for each in values:
        own = () if isinstance(each, float) else getattr(each, "shape", ())
        if own and own != shape:
            shape = np.broadcast_shapes(shape, own) if shape else own
    return shape


cdef inline Mask inside(Lanes value, double low, double high, bint whole) noexcept nogil:
    cdef Mask within = (value >= low) & (value <= high)
    if not whole:
        return within
    cdef Lanes size = minimum(TWO_52, absolute(value))
    return within & ((size + TWO_52) - TWO_52 == size)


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
    cdef Py_ssize_t step, n = cnp.PyArray_SIZE(values), done = n - n % (4 * WIDTH)
    cdef const double* at
    for step in range(n // (4 * WIDTH)):  # four vectors to a branch
        at = x + 4 * WIDTH * step
        if not all_lanes(
            inside(load(at), low, high, whole)
            & inside(load(at + WIDTH), low, high, whole)
            & inside(load(at + 2 * WIDTH), low, high, whole)
            & inside(load(at + 3 * WIDTH), low, high, whole)
        ):
            return False
    while done < n:
        if not all_lanes(inside(load_up_to(x + done, n - done), low, high, whole)):
            return False
        done += WIDTH
    return True


cdef inline void copy_columns(
    const double* table, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t row, column
    for row in range(rows):
        for column in range(count):
            out[column * rows + row] = table[row * columns + column]


cdef transposed(const double[:, ::1] table):
    # A contiguous copy of table.T. It reads each cache line once, where NumPy's reads it often.
    cdef Py_ssize_t first = 0, rows = table.shape[0], columns = table.shape[1]
    result = np.empty((columns, rows))
    cdef double[:, ::1] out = result
    with nogil:
        while columns - first > LINE:
            copy_columns(&table[0, first], rows, columns, LINE, &out[first, 0])
            first += LINE
        copy_columns(&table[0, first], rows, columns, columns - first, &out[first, 0])
    return result


def entry_rows(cnp.ndarray draws, bint copy, /):
    """Draws (n, ...) as contiguous rows (entries, n). Without `copy`, they may share memory."""
    cdef cnp.npy_intp[2] shape = [draws.shape[0], -1]
    cdef cnp.PyArray_Dims dims = cnp.PyArray_Dims(&shape[0], 2)
    cdef cnp.ndarray table = cnp.PyArray_Newshape(draws, &dims, cnp.NPY_CORDER)
    if table.shape[1] > 1 and cnp.PyArray_IS_C_CONTIGUOUS(table) and is_doubles(table):
        return transposed(table)
    cdef int needs = cnp.NPY_ARRAY_IN_ARRAY | (cnp.NPY_ARRAY_ENSURECOPY if copy else 0)
    return cnp.PyArray_FROM_OF(cnp.PyArray_Transpose(table, NULL), needs)
