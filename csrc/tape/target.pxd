# A log posterior on R^d, as the searches, the quadrature and the samplers see it.

from libcpp.vector cimport vector


# Some points, a row for each coordinate. The rows are `stride` apart, and padded to whole lanes.
cdef struct Batch:
    const double* free  # the unconstrained coordinates
    const double* natural  # these rows follow those of `free`
    const double* room  # the upper bound less the natural value, with all its digits
    Py_ssize_t count, stride
    int dimension
    bint strict  # if not, a point that raises an arithmetic error may be given NaN


cdef class Term:
    cdef readonly bint has_gradient  # whether it overrides `add_gradient`; false by default
    cdef readonly bint exact_gradient  # whether that takes no differences; false by default

    # Whether it may read this row, counting those of `free` and then those of `natural`.
    cpdef bint reads(self, Py_ssize_t row)
    # Adds one part of the log density, without any Jacobian, to `total` (padded like a row).
    cdef int add(self, const Batch* batch, double* total) except -1 nogil
    # Does the same, and adds the partial derivatives by the rows of `free` and of `natural` to
    # `adjoints`, which is laid out like those rows.
    cdef int add_gradient(self, const Batch* batch, double* total, double* adjoints) except -1 nogil


cdef class Target:
    cdef readonly int dimension
    cdef readonly bint jacobian
    cdef readonly bint exact_gradient  # if not, `gradient` takes differences of some part
    cdef readonly long long evaluations  # may fall short if threads share the target
    cdef readonly tuple coordinates, terms
    # Each of these vectors has an entry for each coordinate.
    cdef vector[double] low, high  # the bounds of the natural values
    cdef vector[double] finite_low, finite_high  # the same within the finite doubles
    # The range of each coordinate in which the density can be trusted: `Coordinate.trusted`.
    # Beyond it the natural value would round onto a bound or leave the doubles. There no term is
    # called and the result is -inf, so a caller must bound the mass past an end that it reaches.
    cdef vector[double] least, most
    # Whether a term reads the coordinate, and whether one reads its natural value.
    cdef vector[bint] free_is_read, natural_is_read
    cdef double log_widths  # what the coordinates between two bounds add to the log Jacobian

    # `points` has the shape (dimension, count). -inf is a legal result; NaN, +inf and exceptions
    # raise an error that names the parameter values. Any number of threads may call it at once.
    cdef int evaluate(self, const double* points, Py_ssize_t count, double* out) except -1 nogil
    # The same for guesses far from the mass, where a formula may overflow: NaN gives -inf.
    cdef int probe(self, const double* points, Py_ssize_t count, double* out) except -1 nogil
    # `probe`, with the gradients in `slopes`, which has the shape of `points`. A gradient is 0
    # where the value is -inf, and may be infinite or NaN where the formula overflows.
    cdef int gradient(
        self, const double* points, Py_ssize_t count, double* out, double* slopes
    ) except -1 nogil
