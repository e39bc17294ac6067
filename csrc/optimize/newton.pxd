from .arena cimport Arena
from .objective cimport Objective


cdef enum Progress:
    RISING
    CONVERGED
    STALLED  # at a wall, a kink or a level stretch


# How the last refinement of a mode takes its differences.
cdef struct Refinement:
    double curvature  # the first second difference to try
    double tolerance  # the truncation error allowed, as a share of the second difference
    double noise  # the part of that error which rounding explains
    double flattest  # the least eigenvalue, as such a share, at which the axes need no second look


cdef class Newton:
    cdef Objective objective
    cdef int d, most_steps, stalls
    cdef double* x
    cdef double log_density, rounding
    cdef double* axes  # a row is one step of the differences
    cdef double curvature  # the second difference that the axes are scaled to
    cdef double slack  # the factor by which the true one may differ from that, at convergence
    cdef double* gradient  # this and `precision` are in units of the axes
    cdef double* precision  # minus the Hessian
    cdef double* eigenvalues
    cdef double* step

    cdef Arena arena
    cdef double* changes  # at the points of a stencil
    cdef double* shrinkage
    cdef double* saved  # x and the axes, from before a refinement
    cdef double* work

    cdef void start(self, const double* x, double log_density, const double* widths) noexcept nogil
    cdef int iterate(self, double curvature) except -1 nogil
    cdef int measure_rounding(self) except -1 nogil
    cdef double refine(self) except -1 nogil

    # A subclass replaces these four.
    cdef int advance(self) except -1 nogil
    cdef int differentiate(self) except -1 nogil
    cdef double differentiate_finely(self) except -1 nogil
    cdef Refinement refinement(self) noexcept nogil

    cdef void stretch(self, int k, double factor) noexcept nogil
    cdef double headroom(self, const double* step) noexcept nogil
    cdef int evaluate_stencil(self, int reach) except -1 nogil
    cdef int fit_axes(self) except -1 nogil
    cdef bint find_step(self, double* decrement, double floor) noexcept nogil
    cdef int take_whole_step(self, double decrement) except -1 nogil
    cdef int search_line(self) except -1 nogil
