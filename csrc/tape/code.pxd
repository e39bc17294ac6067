cimport cython

from ..simd.loops cimport Routine
from .instructions cimport Op


@cython.final
cdef class Value:
    cdef Op op
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t extent  # how many entries its loop runs over
    cdef tuple operands
    cdef object payload  # see Op
    cdef double number
    cdef Py_ssize_t row
    cdef Py_ssize_t place  # in its list of instructions
    cdef bint differentiable  # whether a gradient can pass from it to an input
    cdef readonly bint is_linear  # whether it is known to be affine in the coordinates
    cdef public Value log  # its logarithm, if it is an input whose coordinate is that
    cdef bint reorderable  # whether it is a sum of a kernel's formula, whose terms may be regrouped


@cython.final
cdef class Kernel:
    cdef object function, ufunc, formula
    cdef tuple partials
    cdef Op op  # CALLBACK if it has no instruction and no loop
    cdef Routine routine  # the ufunc's loop for doubles
    cdef bint jumps
