# The arrays that the kernels on arms take and give, of shape (arms, fields, problems).
# An arm's first five fields are a, b, below, stretch and above.

cimport numpy as cnp

from .arms cimport Arm, Family, prepare
from ..simd.lanes cimport Lanes, Mask, load_up_to, store_up_to


cdef struct Table:
    double* first
    Py_ssize_t fields, problems
    Py_ssize_t count  # the problems from `first` on


cdef inline double* field(Table table, Py_ssize_t arm, int number) noexcept nogil:
    return table.first + (arm * table.fields + number) * table.problems


cdef inline Lanes read(Table table, Py_ssize_t arm, int number) noexcept nogil:
    return load_up_to(field(table, arm, number), table.count)


cdef inline void write(Table table, Py_ssize_t arm, int number, Lanes values) noexcept nogil:
    store_up_to(field(table, arm, number), table.count, values)


cdef inline Table from_problem(Table table, Py_ssize_t first) noexcept nogil:
    return Table(table.first + first, table.fields, table.problems, table.problems - first)


cdef inline Table table_of(cnp.ndarray array) except *:
    cdef bint doubles = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
    if not (doubles and array.ndim == 3 and cnp.PyArray_ISCARRAY_RO(array)):
        raise TypeError("a table is a contiguous float64 array with three axes")
    return Table(<double*>array.data, array.shape[1], array.shape[2], array.shape[2])


cdef inline Mask load_arm(Arm* arm, Family family, Table table, Py_ssize_t number) noexcept nogil:
    arm.a, arm.b = read(table, number, 0), read(table, number, 1)
    arm.below, arm.above = read(table, number, 2), read(table, number, 4)
    arm.stretch = read(table, number, 3)
    return prepare(arm, family)
