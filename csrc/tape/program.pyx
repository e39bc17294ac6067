"""A weighted sum over observations of an expression in ufuncs, run without Python.

It calls the ufuncs' own inner loops on short tiles, so memory stays in cache at any size.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free, malloc
from libcpp.vector cimport vector

from ..simd.lanes cimport WIDTH, Lanes, lane_sum, load, splat
from ..distributions.likelihoods cimport Total, total_of
from .target cimport Batch, Term


cdef extern from "numpy/ufuncobject.h":
    ctypedef void (*Loop "PyUFuncGenericFunction")(
        char**, const cnp.npy_intp*, const cnp.npy_intp*, void*
    ) noexcept nogil

    ctypedef struct PyUFuncObject:
        Loop* functions
        void** data

cdef enum:
    TILE = 1024
    MAX_OPERANDS = 8
    LONG_ROWS = 64  # from here, loops along the observations repay hoisting the parameters' terms
    # The axes along which a value varies.
    BY_POINT = 1
    BY_ROW = 2

cnp.import_array()


cdef struct Slot:
    int varies
    Py_ssize_t coordinate  # among the free and then the natural rows; -1 if it is none
    const double* constant
    Loop loop
    void* loop_data
    int operands
    int by_row  # a bit for each operand that varies so
    Py_ssize_t[MAX_OPERANDS] inputs


cdef double weighted_sum(
    const double* x, const double* weights, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Lanes lanes = splat(0.0)
    cdef Py_ssize_t i = 0
    while i + WIDTH <= count:
        lanes += load(x + i) * load(weights + first + i) if weights else load(x + i)
        i += WIDTH
    cdef double total = lane_sum(lanes)
    for i in range(i, count):
        total += x[i] * weights[first + i] if weights else x[i]
    return total


cdef class Program(Term):
    """`offset` plus the sum over `rows` of `weights` (a float or an array) times the last slot.

    A slot is a coordinate's row (an int), a float, a contiguous array with a value for each row,
    or ((ufunc, the index of its loop on doubles), the indices of earlier slots).
    """

    cdef Slot* slots
    cdef Py_ssize_t size, rows
    cdef const double* weights
    cdef double factor, offset
    cdef Total last_total  # if there is one that computes the last slot and sums it
    cdef list arrays  # keeps the constants alive

    def __init__(self, list slots, Py_ssize_t rows, weights, double offset):
        cdef Slot* slot
        cdef PyUFuncObject* ufunc
        cdef Py_ssize_t i, index
        self.size, self.rows, self.offset, self.arrays = len(slots), rows, offset, [slots]
        self.slots = <Slot*>calloc(self.size, sizeof(Slot))
        if not self.slots:
            raise MemoryError
        if isinstance(weights, float):
            self.factor = weights
        else:
            self.factor, self.weights = 1.0, self.keep(weights)
        for i, given in enumerate(slots):
            slot = &self.slots[i]
            slot.coordinate = -1
            if isinstance(given, int):
                slot.varies, slot.coordinate = BY_POINT, given
            elif isinstance(given, tuple):
                (function, index), inputs = given
                ufunc = <PyUFuncObject*>function
                slot.loop = ufunc.functions[index]
                slot.loop_data = ufunc.data[index] if ufunc.data else NULL
                if len(inputs) >= MAX_OPERANDS or not slot.loop:
                    raise TypeError(f"{function.__name__} cannot be part of a model")
                for index in inputs:
                    if self.slots[index].varies & BY_ROW:
                        slot.by_row |= 1 << slot.operands
                    slot.varies |= self.slots[index].varies
                    slot.inputs[slot.operands] = index
                    slot.operands += 1
                if i == self.size - 1 and not self.weights:
                    self.last_total = total_of(function, slot.by_row)
            else:
                slot.varies = 0 if isinstance(given, float) else BY_ROW
                slot.constant = self.keep(given)

    cpdef bint reads(self, Py_ssize_t row):
        return any([self.slots[i].coordinate == row for i in range(self.size)])

    def __dealloc__(self):
        free(self.slots)

    cdef const double* keep(self, values) except NULL:
        array = cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
        self.arrays.append(array)
        return <const double*>cnp.PyArray_DATA(array)

    cdef const double** run(
        self, const Batch* batch, Py_ssize_t point, Py_ssize_t row, int along, Py_ssize_t length,
        bint afresh, double* tiles,
    ) noexcept nogil:
        # Each slot's values on one tile, from (point, row) along one axis. Unless `afresh`, the
        # previous call had the same tile elsewhere on the other axis, and what does not vary along
        # that still holds.
        cdef const double** values = <const double**>(tiles + self.size * TILE)
        cdef (char*)[MAX_OPERANDS] arguments
        cdef cnp.npy_intp[MAX_OPERANDS] steps
        cdef cnp.npy_intp count
        cdef const Slot* slot
        cdef Py_ssize_t i, j
        for i in range(self.size - (self.last_total != NULL and along == BY_ROW)):
            slot = &self.slots[i]
            if slot.constant:
                values[i] = slot.constant + (row if slot.varies else 0)
            elif slot.coordinate >= 0:
                values[i] = batch.free + slot.coordinate * batch.stride + point
            elif afresh or slot.varies & ~along:
                for j in range(slot.operands):
                    arguments[j] = <char*>values[slot.inputs[j]]
                    steps[j] = 8 if self.slots[slot.inputs[j]].varies & along else 0
                values[i] = tiles + i * TILE
                arguments[slot.operands], steps[slot.operands] = <char*>values[i], 8
                count = length if slot.varies & along else 1
                slot.loop(arguments, &count, steps, slot.loop_data)
        return values

    cdef void add_along_points(
        self, const Batch* batch, double* total, double* tiles
    ) noexcept nogil:
        cdef Py_ssize_t first, row, length, k, last = self.size - 1
        cdef bint by_point = self.slots[last].varies & BY_POINT
        cdef const double* values
        cdef double weight
        first = 0
        while first < batch.count:
            length = min(batch.count - first, <Py_ssize_t>TILE)
            for row in range(self.rows):
                values = self.run(batch, first, row, BY_POINT, length, row == 0, tiles)[last]
                weight = self.weights[row] if self.weights else self.factor
                for k in range(length):
                    total[first + k] += weight * values[k if by_point else 0]
            first += TILE

    cdef int add_along_rows(self, const Batch* batch, double* total, double* tiles) except -1 nogil:
        # The sums are wide, so that a million rows add no rounding.
        cdef vector[long double] sums
        cdef Py_ssize_t first, point, length, j, last = self.size - 1
        cdef (const double*)[MAX_OPERANDS] columns
        cdef const double** values
        sums.resize(batch.count)
        first = 0
        while first < self.rows:
            length = min(self.rows - first, <Py_ssize_t>TILE)
            for point in range(batch.count):
                values = self.run(batch, point, first, BY_ROW, length, point == 0, tiles)
                if self.last_total:
                    for j in range(self.slots[last].operands):
                        columns[j] = values[self.slots[last].inputs[j]]
                    sums[point] += self.last_total(columns, self.slots[last].by_row, length)
                else:
                    sums[point] += weighted_sum(values[last], self.weights, first, length)
            if (first + TILE) % (16 * TILE) == 0:
                with gil:
                    PyErr_CheckSignals()
            first += TILE
        for point in range(batch.count):
            total[point] += self.factor * <double>sums[point]
        return 0

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        cdef double* tiles = <double*>malloc(8 * self.size * (TILE + 1))
        cdef Py_ssize_t point
        if not tiles:
            raise MemoryError
        try:
            if self.rows < LONG_ROWS and self.rows <= batch.count:
                self.add_along_points(batch, total, tiles)
            else:
                self.add_along_rows(batch, total, tiles)
        finally:
            free(tiles)
        for point in range(batch.count):
            total[point] += self.offset
        return 0
