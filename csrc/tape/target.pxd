# A log posterior on R^d, as the searches and the quadrature see it.

from libc.stdint cimport uint64_t


cdef enum:
    MAX_DIMENSION = 20


cdef enum Reading:
    STRICT
    LENIENT
    NATURAL  # strict, of natural values, and without the Jacobian


# Some points, a row for each parameter. The rows are `stride` apart, and padded to whole lanes.
cdef struct Batch:
    const double* free  # the unconstrained coordinates
    const double* natural  # these rows follow those of `free`
    const double* room  # the upper bound less the natural value, with all its digits
    Py_ssize_t count, stride
    int dimension
    bint strict  # if not, a point that raises an arithmetic error may be given NaN


cdef class Term:
    cdef uint64_t rows_read  # bit i is set if it may read row i of `free`; all are by default
    # Adds one part of the log density, without any Jacobian, to `total` (padded like a row).
    cdef int add(self, const Batch* batch, double* total) except -1 nogil


cdef class Target:
    cdef readonly int dimension
    cdef readonly bint jacobian
    cdef readonly long long evaluations  # may fall short if threads share the target
    cdef readonly tuple coordinates, terms
    cdef uint64_t rows_read  # by any term
    cdef double[MAX_DIMENSION] low, high  # the bounds of the natural values
    cdef double log_widths  # what those between two bounds add to the log Jacobian
    cdef double[MAX_DIMENSION] lowest, highest  # the same, within the finite doubles
    # The range of each coordinate in which the density can be trusted; `trusted` in Python.
    # Beyond it the natural value would round onto a bound or leave the doubles. There no term is
    # called and the result is -inf, so a caller must bound the mass past an end that it reaches.
    cdef double[MAX_DIMENSION] least, most

    # `points` has the shape (dimension, count). -inf is a legal result; NaN, +inf and exceptions
    # raise an error that names the parameter values. Any number of threads may call it at once.
    cdef int evaluate(self, const double* points, Py_ssize_t count, double* out) except -1 nogil
    # The same for guesses far from the mass, where a formula may overflow: NaN gives -inf.
    cdef int probe(self, const double* points, Py_ssize_t count, double* out) except -1 nogil

    cdef run_on_array(self, points, Reading reading)
    cdef int run(
        self, const double* points, Py_ssize_t count, double* out, Reading reading
    ) except -1 nogil
    cdef int add_terms(self, const Batch* batch, double* total, bint natural) except -1 nogil
    cdef void fill_natural(self, const Batch* batch, int i, double* total) noexcept nogil
    cdef void fill_free(self, const Batch* batch, int i) noexcept nogil
    cdef bint on_bound(self, const Batch* batch, Py_ssize_t k) noexcept nogil
    cdef refuse(self, double value, natural)
