from .continuation cimport ContinuedDensity
from .grid cimport Grid
from .layout cimport Landscape


# A posterior and its fitted grid. Questions work on copies of the grid, so no answer depends on
# what was asked before it, and threads may share it.
cdef struct Posterior:
    Landscape landscape
    double rtol
    double rounding  # of the log density
    bint deep  # whether the grid follows the tails as far as marginals need
    Grid grid


# Fits `posterior.grid`, with at most so many nodes. Returns an Outcome.
cdef int fit_grid(
    Posterior* posterior, ContinuedDensity density, Py_ssize_t most_nodes
) except -1 nogil

# Each parameter's mean, sd and quantiles on its own scale, and their errors, both of shape
# (2 + count, dimension). Returns the nodes that they took, or 0 if any of them was not found.
cdef Py_ssize_t tabulate(
    Posterior* posterior, ContinuedDensity density, const double* levels, Py_ssize_t count,
    double* values, double* errors,
) except -1 nogil


cdef class Quadrature:
    cdef Posterior posterior
    cdef readonly ContinuedDensity density  # or None, if only the fitted nodes may be used

    # Makes `grid` one in which an axis fixes this parameter, and returns that axis.
    cdef int grid_by(self, Grid* grid, int parameter, double depth) except -1
