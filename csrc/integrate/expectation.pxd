from libcpp.vector cimport vector

from .continuation cimport ContinuedDensity
from .grid cimport Grid

# Writes the values of some functions at the grid's nodes, in the shape (functions, nodes).
ctypedef int (*Functions)(void* context, Grid* grid, vector[double]& values) except -1 nogil


# The bits of `Means.failures`.
cpdef enum Failure:
    IS_NAN = 1
    OVERFLOWS = 2


cdef struct Means:
    # The question.
    Functions functions
    void* context
    double rtol, rounding  # the second is that of the log density
    double tol  # the absolute error wanted, or infinity
    # So many of the last functions only guide the grid to narrow features of the others. They are
    # positive, need few digits, and count further out than the mass does.
    Py_ssize_t guides
    # The answer, with an entry for each function but the guides.
    vector[double] means, errors
    vector[double] spreads  # the mean absolute deviations
    vector[int] failures
    vector[double] allowed  # the errors aimed at


# The posterior means of any functions, on a grid that adapts to them. Returns an Outcome.
cdef int find_means(Means* job, Grid* grid, ContinuedDensity density) except -1 nogil

# The mean of `values` over the nodes as they are.
cdef double weighted_mean(Grid* grid, const double* values) noexcept nogil
