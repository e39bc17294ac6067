from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from .continuation cimport ContinuedDensity
from .frame cimport Axis
from .grid cimport Grid


# The law of one unconstrained parameter. Cell i lies between rows i and i + 1 of a grid. Beyond the
# last row that counts, the density is 0.
cdef struct Marginal:
    Axis axis
    double origin
    int64_t first_row  # the index of an empty row before the grid's first
    vector[double] coefficients  # of the log density in each cell, by the position within it
    vector[double] below, above  # the mass of the first n cells, and of the last n
    double error  # of any probability
    Py_ssize_t evaluations


# The mass in each row across an axis, with an empty row at each end. `first_row` gets the index of
# the first.
cdef int sum_rows(Grid* grid, int axis, vector[double]& sums, int64_t* first_row) except -1 nogil

# Follows the grid's tails as far as a marginal needs. Returns an Outcome.
cdef int deepen(Grid* grid, ContinuedDensity density, double tolerance) except -1 nogil
cdef double marginal_depth() noexcept nogil

# Refines a deepened grid, along the axis that fixes a parameter, until probabilities are within
# `rtol`, and fills in the marginal. Returns an Outcome.
cdef int find_marginal(
    Marginal* marginal, Grid* grid, ContinuedDensity density, int axis, double rtol, double rounding
) except -1 nogil

cdef double log_density_at(Marginal* marginal, double u) noexcept nogil
# The u that leaves the probability q above it if `upper`, and otherwise below it.
cdef double quantile_at(Marginal* marginal, double q, bint upper) noexcept nogil


cdef class MarginalTable:
    cdef Marginal marginal
