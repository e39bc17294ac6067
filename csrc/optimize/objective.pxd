cimport cython

from .arena cimport Arena
from ..tape.target cimport Target


# Points origin + steps[r] * directions[k], numbered k * length + r. A direction is a row.
cdef struct Lines:
    const double* origin
    const double* directions
    Py_ssize_t count
    const double* steps
    Py_ssize_t length
    const double* reach  # if given, a point with a larger offset in a coordinate counts as -inf


@cython.final
cdef class Objective:
    cdef Target target
    cdef int d  # the number of free coordinates, which all arrays below and all arguments have
    cdef double* low  # the bounds of the natural values
    cdef double* high
    cdef double* least  # the range in which each coordinate can be evaluated
    cdef double* most
    cdef double* zeros

    cdef Arena arena
    cdef int* rows  # the target's row for each free coordinate
    cdef double* held  # each of the target's rows is held at this value, or is free if it is NaN
    cdef Py_ssize_t capacity
    cdef double* points
    cdef double* gradients
    cdef double next_signal_check

    cdef bint is_bounded(self, int i) noexcept nogil
    # In these three, NaN and overflow give -inf. A point, and a gradient, is a row.
    cdef int along(self, Lines lines, double* values, double* gradients) except -1 nogil
    cdef int at(self, const double* points, Py_ssize_t count, double* values) except -1 nogil
    cdef int gradient_at(self, const double* point, double* value, double* gradient) except -1 nogil
    # Here NaN raises an error that names the parameters' values.
    cdef double strictly_at(self, const double* point) except? -1 nogil

    cdef void lay(self, Lines lines, Py_ssize_t first, Py_ssize_t count) noexcept nogil
    cdef int check_signals(self) except -1 nogil
