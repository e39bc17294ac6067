# Hands the values at some points to Python.

cimport numpy as cnp


cdef inline cnp.ndarray as_columns(
    const double* values, Py_ssize_t size, Py_ssize_t stride, Py_ssize_t points
):
    # A new (size, points) array of rows that are `stride` apart.
    cdef cnp.npy_intp[2] shape = [size, points]
    cdef cnp.ndarray columns = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t i, k
    for i in range(size):
        for k in range(points):
            (<double*>columns.data)[i * points + k] = values[i * stride + k]
    return columns
