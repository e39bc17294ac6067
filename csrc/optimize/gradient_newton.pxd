cimport cython

from .newton cimport Newton


@cython.final
cdef class GradientNewton(Newton):
    cdef double* slope  # the gradient at x, in the coordinates themselves
    cdef double* trial
    cdef double* trial_slope
    cdef double* scaled
    cdef double* moves  # L-BFGS's history: the latest steps, and the falls of the gradient in them
    cdef double* falls

    cdef void precondition(self, double* vector, double factor) noexcept nogil
    cdef void find_quasi_newton_step(self, int pairs, double factor) noexcept nogil
    cdef int backtrack(self, double longest) except -1 nogil
    cdef int polish(self) except -1 nogil
    cdef int read_differences(self, const double* steps, int length) except -1 nogil
