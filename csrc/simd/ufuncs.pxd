# Turns a function on lanes into a NumPy ufunc of doubles, which brings broadcasting and strides
# and releases the GIL.

from .lanes cimport Lanes


cdef enum:
    MAX_TERMS = 40

# `terms` starts with the arguments after the first. A Prepare function appends what depends on
# those alone, and runs only once while they stay the same.
ctypedef void (*Prepare)(Lanes* terms) noexcept nogil
ctypedef Lanes (*Evaluate)(Lanes x, const Lanes* terms) noexcept nogil


cdef struct Definition:
    int arguments
    Prepare prepare
    Evaluate evaluate


cdef object make_ufunc(const char* name, int arguments, Prepare prepare, Evaluate evaluate)
# For a ufunc from `make_ufunc`, which compiled code can then call on lanes.
cdef const Definition* definition_of(object ufunc) except NULL
