from .broadcast cimport Broadcast
from .chunks cimport Fill
from .draw_alias cimport FillRun
from .stream cimport Stream


cdef struct Method:
    Fill fill
    FillRun fill_run  # or NULL
    int arity  # the number of parameters
    bint counts  # whether the draws are int64


cdef class Sampler:
    cdef Method method


cdef bint fill_range(
    const Method* method, Stream* stream, double* out, Py_ssize_t start, Py_ssize_t stop,
    const Broadcast* sources,
) noexcept nogil
