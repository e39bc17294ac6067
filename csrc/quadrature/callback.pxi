# A Python function as the integrand of a mean. It is called only at nodes that are new to it.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from .lattice cimport MOST_AXES, double_indices


# A Python function of points, with its values at the nodes that it has seen.
cdef struct Memo:
    PyObject* function
    double[MOST_AXES] steps  # of the grid then
    vector[int64_t] keys
    vector[double] values


cdef int call_function(void* context, Grid* grid, vector[double]& values) except -1 with gil:
    cdef Memo* memo = <Memo*>context
    cdef Py_ssize_t i, row, rows, old = 0, known = memo.keys.size(), size = grid.lattice.size
    cdef vector[Py_ssize_t] places  # of each node among the old ones, or -1 - that among the new
    cdef vector[int64_t] fresh
    cdef cnp.ndarray found
    cdef const double* latest
    cdef int axis
    for axis in range(grid.lattice.dimension):
        if memo.steps[axis] != grid.frame.axes[axis].step:
            double_indices(memo.keys, axis)
        memo.steps[axis] = grid.frame.axes[axis].step
    for i in range(size):
        if old < known and memo.keys[old] == grid.lattice.keys[i]:
            places.push_back(old)
            old += 1
        else:
            fresh.push_back(grid.lattice.keys[i])
            places.push_back(-<Py_ssize_t>fresh.size())
    if not fresh.empty():
        found = doubles((<object>memo.function)(points_of(&grid.frame, fresh)))
        rows = cnp.PyArray_SIZE(found) // fresh.size()
        values.resize(rows * size)
        for row in range(rows):
            latest = <double*>found.data + row * fresh.size()
            for i in range(size):
                if places[i] < 0:
                    values[row * size + i] = latest[-1 - places[i]]
                else:
                    values[row * size + i] = memo.values[row * known + places[i]]
        memo.keys = grid.lattice.keys
        memo.values.swap(values)
    values.assign(memo.values.begin(), memo.values.end())
    return 0
