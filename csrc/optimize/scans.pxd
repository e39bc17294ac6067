cimport cython

from .arena cimport Arena
from .mode cimport Mode
from .objective cimport Objective
from .shortlist cimport Shortlist


cdef enum:
    MOST_STARTS = 128
    LONGEST_LINE = 4096


@cython.final
cdef class Scanner:
    cdef Objective objective
    cdef int d
    cdef Shortlist starts  # each scan offers its starts here
    cdef double* centres  # of the priors, roughly
    cdef double* spreads
    cdef double* scales  # of the logistic distributions that stand in for the priors
    cdef const double* generators

    cdef Arena arena
    cdef double* rows  # room for BATCH points or directions
    cdef double* values
    cdef double* reach
    cdef Py_ssize_t drawn  # the number of quasi-random points so far

    cdef int around_centre(self) except -1 nogil
    cdef int at_any_distance(self, bint far) except -1 nogil
    cdef int over_priors(self, const Mode* mode, int count) except -1 nogil
    cdef int along_rays(self, const Mode* mode, int pairs, int length) except -1 nogil
    cdef int along_coordinate(self, const Mode* mode, int i, int length) except -1 nogil
    cdef int at_landmark(self, const Mode* mode, int i, double u) except -1 nogil
    cdef int keeps_digits(self, const Mode* mode, const double* point) except -1 nogil

    cdef int offer_rows(self, int count) except -1 nogil
    cdef void find_direction(self, int k, int pairs, double* unit) noexcept nogil
    cdef void limit_reach(self, const Mode* mode) noexcept nogil
    cdef int read_ray(
        self, const Mode* mode, const double* direction, const double* radii, const double* values,
        int length,
    ) except -1 nogil
