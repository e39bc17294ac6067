from libcpp.vector cimport vector

from .continuation cimport ContinuedDensity
from .grid cimport Grid
from .lattice cimport MOST_AXES

ctypedef double[MOST_AXES][MOST_AXES] Matrix


cdef struct Peak:
    double[MOST_AXES] point
    double log_density
    Matrix scale  # covariance = scale @ scale.T


# What is known of a posterior before it has a grid.
cdef struct Landscape:
    int dimension
    vector[Peak] modes  # the one with the most mass comes first
    # The centre and the sd to which the first parameter narrows as the second goes to one end.
    # The sd is infinite if there is no such funnel.
    double funnel_centre, funnel_width


# Lays out and settles a grid of at most `grid.most_nodes`, whose first axis alone moves the
# parameter number `first`. `tolerance`, `depth` and the result are those of `settle_mass`.
cdef int build_grid(
    Grid* grid, ContinuedDensity density, Landscape* landscape, int first, double tolerance,
    double depth,
) except -1 nogil
