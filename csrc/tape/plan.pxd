# A tape's instructions as they run, with every operand's place worked out.

from cpython.object cimport PyObject

from ..simd.loops cimport InnerLoop
from .instructions cimport Op


cdef struct Operand:
    # Where a value is: at `constant`, or else `offset` doubles into the workspace.
    const double* constant
    Py_ssize_t offset
    int entry  # doubles from one entry to the next; 0 for a scalar
    int advance  # the same for the start of a tile; 0 if only that tile is kept, or all is read
    int step  # with `repeats`, its Stream in an elementwise loop
    bint repeats


cdef struct Step:
    Op op
    int arity
    int loop_length  # if it is the first of some steps that run a tile at a time, how many
    int scalars  # how many ScalarSteps come just before it
    Py_ssize_t extent, size, row
    const Operand* operands
    Py_ssize_t out  # its result's offset in the workspace
    Py_ssize_t advance  # as for an Operand
    const void* table  # the array in its payload, or its loop's data
    InnerLoop loop
    PyObject* value


cdef struct ScalarStep:
    # An instruction on one entry. The fields are offsets in the workspace, except that INPUT has a
    # row as `a`, and OUTPUT has one as `out`.
    Op op
    int out, a, b, c
