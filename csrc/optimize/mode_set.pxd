cimport cython

from .arena cimport Arena
from .mode cimport Mode
from .newton cimport Newton
from .objective cimport Objective


@cython.final
cdef class ModeSet:
    cdef Objective objective
    cdef Newton newton
    cdef int d
    cdef double* generators  # of quasi-random points
    cdef Mode* first  # a list, the greatest mass first
    cdef Mode* best  # the first sound one, if any
    cdef double highest  # the log density of the highest sound one
    cdef double record  # and of the highest of all
    cdef int count  # of those that mattered when they were found
    cdef int maxima  # that were reached, counting those too low to keep
    cdef int discoveries  # of sound modes whose mass was near the best, or above it
    cdef int dead_ends  # the number of unsound maxima

    cdef Arena arena
    cdef Mode* spare
    cdef double* work

    cdef int maximize_from(
        self, const double* point, double log_density, const double* widths, bint trusting
    ) except -1 nogil
    cdef bint matters(self, const Mode* mode) noexcept nogil
    cdef bint is_full(self) noexcept nogil
    cdef list to_list(self)

    cdef int run_newton(self, const double* widths) except -1 nogil
    cdef int leads_to_known(self, double sds) except -1 nogil
    cdef void read_newton(self, Mode* mode) noexcept nogil
    cdef bint is_worth_finishing(self, Mode* mode, bint converged) noexcept nogil
    cdef int finish(self, Mode* mode) except -1 nogil
    cdef void add(self, Mode* mode) noexcept nogil
