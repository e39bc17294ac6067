from .objective cimport Objective


cdef double noise_in(double* values, int count, int order) noexcept nogil
cdef int rounding_along(
    Objective objective, const double* origin, const double* offsets, Py_ssize_t count, double* out
) except -1 nogil
