# Turns a function on lanes into a NumPy ufunc of doubles, which brings broadcasting and strides
# and releases the GIL.

cimport numpy as cnp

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
    # NumPy keeps pointers to these three.
    cnp.PyUFuncGenericFunction loop
    void* itself
    char[MAX_TERMS] types


cdef object make_ufunc(const char* name, int arguments, Prepare prepare, Evaluate evaluate)


cdef inline const Definition* definition_of(cnp.ufunc ufunc) noexcept:
    # For a ufunc from `make_ufunc`, which compiled code can then call on lanes.
    return <const Definition*>ufunc.data[0]
