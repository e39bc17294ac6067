from libcpp.vector cimport vector

from .continuation cimport ContinuedDensity
from .frame cimport Frame
from .lattice cimport Lattice


cdef enum:
    MAX_NODES = 1 << 22


# How a function that changes a grid has ended. It returns -1 if the density raised.
cpdef enum Outcome:
    SETTLED = 0
    TOO_MANY_NODES
    TOO_MANY_STEPS
    UNBOUNDED  # the terms do not die away
    BEYOND_DOUBLES  # too much rests on the continued density


cdef struct Grid:
    Frame frame
    Lattice lattice
    Py_ssize_t most_nodes
    double error  # of the sum of the weights, relative; set by `settle_mass`
    # After UNBOUNDED or BEYOND_DOUBLES, the parameter at fault and the way that it goes.
    int escaping
    bint upwards


# Writes the terms of some sums, of shape (sums, nodes), each in units of its sum's tolerance.
ctypedef int (*Integrand)(void* context, Grid* grid, vector[double]& terms) except -1 nogil

# Evaluates the density at the patch's keys, and returns their greatest |z|.
cdef double weigh(Frame* frame, ContinuedDensity density, Lattice* patch) except -1 nogil

# Halves the step along an axis, wherever `importance` exceeds `threshold`.
cdef int halve(
    Grid* grid, ContinuedDensity density, int axis, const double* importance, double threshold
) except -1 nogil

# Grows and refines the grid until each sum's error is below 1, and writes those errors. A `depth`
# below 1 follows the tails that much further down. If `density` is None the grid stays as it is,
# whatever its errors.
cdef int settle(
    Grid* grid, ContinuedDensity density, Integrand integrand, void* context, double depth,
    vector[double]& errors,
) except -1 nogil

# The same for the sum of the weights themselves.
cdef int settle_mass(
    Grid* grid, ContinuedDensity density, double tolerance, double depth
) except -1 nogil
