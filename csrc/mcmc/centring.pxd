cimport cython
from libcpp.vector cimport vector

from ..optimize.arena cimport Arena
from ..simd.lanes cimport Slot
from ..tape.target cimport Target
from .level cimport Level


@cython.final
cdef class Centred:
    cdef Target target
    cdef object owners
    cdef Py_ssize_t d
    cdef vector[Level] levels
    cdef Arena arena

    # Gives the model's coordinates `u` at `z`, the log density of z, and its gradient unless that
    # is NULL. An instance serves one thread at a time.
    cdef int evaluate(
        self, const Slot* z, Slot* u, double* log_density, Slot* gradient
    ) except -1 nogil
    cdef int standardize(self, const Slot* u, Slot* z) except -1 nogil
    cdef int refit_column(
        self, Level* level, Py_ssize_t column, const double[:, :, ::1] draws
    ) except -1
