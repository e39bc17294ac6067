cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from libcpp.vector cimport vector

from ..distributions.likelihoods cimport Total
from .instructions cimport Op


cdef extern from "numpy/ufuncobject.h":
    ctypedef void (*Loop "PyUFuncGenericFunction")(
        char**, const cnp.npy_intp*, const cnp.npy_intp*, void*
    ) noexcept nogil

    ctypedef struct PyUFuncObject:
        Loop* functions
        void** data


cdef struct Operand:
    # Where a value is: at `constant`, or else `offset` doubles into the workspace.
    const double* constant
    Py_ssize_t offset
    int entry  # doubles from one entry to the next; 0 for a scalar
    int advance  # the same for the start of a tile; 0 if only that tile is kept, or all is read
    int step  # with `repeats`, its Stream in an elementwise loop
    bint repeats


cdef struct Step:
    Op op
    int arity
    int by_row  # a bit for each of the first operands that is no scalar
    int loop_length  # if it is the first of some steps that run a tile at a time, how many
    Py_ssize_t extent, size, row
    const Operand* operands
    Py_ssize_t out  # its result's offset in the workspace
    Py_ssize_t advance  # as for an Operand
    const void* table  # the array in its payload, or its loop's data
    double number
    Loop loop
    Total total
    PyObject* value


@cython.final
cdef class Plan:
    cdef Py_ssize_t width  # the points of one pass; a value holds that many doubles an entry
    cdef Py_ssize_t tile  # the entries of a tile
    cdef Py_ssize_t size  # the doubles of the workspace
    cdef Py_ssize_t scratch, scratch_size  # offset and length of the tiles for ufuncs' operands
    cdef vector[Step] steps
    cdef vector[Operand] operands
    cdef list instructions

    cdef int write_step(self, value, Step* step) except -1


cdef Plan make_plan(list instructions, Py_ssize_t width, Py_ssize_t tile)
