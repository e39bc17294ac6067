cimport cython
from libcpp.vector cimport vector

from ..random.stream cimport Stream
from ..simd.lanes cimport Lanes
from .linear cimport Matrix


# Points are the columns of a matrix. Threads may share an instance while none of them changes it.
@cython.final
cdef class Proposal:
    cdef readonly double df
    cdef readonly Py_ssize_t d, count
    # Component k is centres[k] + roots[k] @ t, for a standard multivariate t and a lower root.
    cdef vector[double] shares  # in proportion
    cdef vector[double] centres, roots, inverses, log_peaks

    cdef Matrix root_of(self, Py_ssize_t k) noexcept nogil
    cdef int refresh(self) except -1 nogil
    # The number of columns must be a multiple of LANES.
    cdef int draw(self, Stream* stream, Matrix out) except -1 nogil
    cdef void standardize(
        self, Py_ssize_t k, const double* points, Py_ssize_t stride, Py_ssize_t n, double* work
    ) noexcept nogil
    cdef Lanes log_component(self, Py_ssize_t k, Lanes distance) noexcept nogil
    # `nearest`, unless it is NULL, gets each point's least squared distance from a component.
    cdef int evaluate(self, Matrix points, double* out, double* nearest) except -1 nogil
    cdef int fit(self, Matrix points, const double* weights) except -1 nogil
    cdef double fit_component(
        self, Py_ssize_t k, Matrix points, const double* weights, const double* log_densities
    ) except -1 nogil
    cdef int add_component(self, const double* point, Py_ssize_t stride) except -1 nogil
    cdef int fit_to_chains(
        self, Matrix points, const double* log_densities, Py_ssize_t more
    ) except -1 nogil


cdef Matrix matrix_of(array) except *
cdef double finite_median(const double* x, Py_ssize_t n) except? -1 nogil
