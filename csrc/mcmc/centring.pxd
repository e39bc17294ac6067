cimport cython
from cpython.object cimport PyObject
from libcpp.vector cimport vector

from ..optimize.arena cimport Arena
from ..simd.lanes cimport Slot
from ..tape.target cimport Target


# Some coordinates whose priors' locations and scales are functions of earlier coordinates.
cdef struct Level:
    PyObject* link  # the Target of `Level.link` in Python
    Py_ssize_t size, parent_count, slot_count
    const Py_ssize_t* rows
    const Py_ssize_t* parents
    const Py_ssize_t* location_slots
    const Py_ssize_t* scale_slots
    Slot* inputs  # of the link: the parents, and then a weight for each slot
    Slot* slopes  # of the link
    Slot* partials  # four rows for each entry, which the forward pass leaves for the backward one


@cython.final
cdef class Centred:
    cdef Target target
    cdef object owners
    cdef Py_ssize_t d
    cdef vector[Level] levels
    cdef double* information
    cdef double* estimates
    cdef Arena arena

    # Gives the model's coordinates `u` at `z`, the log density of z, and its gradient unless that
    # is NULL. An instance serves one thread at a time.
    cdef int evaluate(
        self, const Slot* z, Slot* u, double* log_density, Slot* gradient
    ) except -1 nogil
    cdef int standardize(self, const Slot* u, Slot* z) except -1 nogil
    cdef int read_link(self, Level* level, const Slot* u) except -1 nogil
    cdef int forward(self, Level* level, Slot* u, Slot* log_jacobian) except -1 nogil
    cdef int backward(self, Level* level, Slot* gradient) except -1 nogil
    cdef int refit_level(self, Level* level, const double[:, :, ::1] draws) except -1
