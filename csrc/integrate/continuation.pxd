from libcpp.vector cimport vector

from ..tape.target cimport Target


# One end of a coordinate u, in terms of sign * u.
cdef struct End:
    int axis
    double sign
    double plain  # up to here the density is taken as it comes
    double trusted  # beyond here it cannot be evaluated
    bint rounded  # whether the parameter's doubles are coarse there, as they are next to 1
    double gap  # between the anchors, unless they are rounded


cdef class ContinuedDensity:
    cdef readonly Target target
    cdef vector[End] ends

    # As Target.evaluate, or Target.probe if not `strict`. `errors` are those of the continuation.
    cdef int evaluate(
        self, const double* points, Py_ssize_t count, double* out, double* errors, bint strict
    ) except -1 nogil
    cdef int evaluate_from(
        self, size_t first_end, const double* points, Py_ssize_t count, double* out,
        double* errors, bint strict,
    ) except -1 nogil
    cdef int add_end(self, End end) except -1 nogil
    cdef double anchor(self, const End* end, double u, int number) noexcept nogil
