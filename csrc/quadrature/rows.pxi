# A posterior of two parameters as the marginal of one, and the other's law given that one.

cimport numpy as cnp
from libc.math cimport log
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from .frame cimport Axis, slope, to_positions
from .lattice cimport index_range

import numpy as np


cdef cnp.ndarray positions(Axis* axis, t):
    cdef cnp.ndarray z = np.array(t, float)
    to_positions(axis, <double*>z.data, cnp.PyArray_SIZE(z))
    return z


cdef class Rows:
    """At least `least` rows that each fix `parameter`, with their `masses`.

    They lie at even steps of `t`, the stretched coordinate, in which even a long-tailed marginal
    is nearly normal.
    """

    cdef readonly cnp.ndarray t, masses
    cdef object density
    cdef Axis across, along
    cdef double[2] origin
    cdef int64_t first_column, last_column

    def __init__(self, Quadrature quadrature not None, int parameter, Py_ssize_t least):
        cdef Grid grid
        cdef vector[double] sums
        cdef int64_t first_row
        cdef int outcome = SETTLED
        cdef int axis = axis_that_fixes(&quadrature.posterior.grid.frame, parameter)
        if axis == NONE:
            with nogil:
                axis, outcome = 0, quadrature.build(&grid, parameter, 1.0, MAX_NODES)
            require_settled(outcome, &grid)
        else:
            grid = quadrature.posterior.grid
        with nogil:
            sum_rows(&grid, axis, sums, &first_row)
            while outcome == SETTLED and <Py_ssize_t>sums.size() - 2 < least:
                outcome = halve(&grid, quadrature.density, axis, grid.lattice.weights.data(), 0)
                sum_rows(&grid, axis, sums, &first_row)
        self.masses = array_of(sums.data() + 1, sums.size() - 2)
        self.t = (first_row + 1 + np.arange(len(self.masses))) * grid.frame.axes[axis].step
        self.density = quadrature.density
        self.across, self.along = grid.frame.axes[axis], grid.frame.axes[1 - axis]
        self.origin = [grid.frame.origin[0], grid.frame.origin[1]]
        self.first_column, self.last_column = index_range(grid.lattice.keys, 1 - axis)

    def conditionals(self, t, int per_step):
        """Rows at any `t`, with `per_step` nodes to each step of the grid along them.

        Returns the fixed parameter, of shape (rows,), and the other one and its conditional
        weights, of shape (rows, columns). Both parameters are unconstrained.
        """
        columns = np.arange(self.first_column * per_step, self.last_column * per_step + 1)
        across = positions(&self.across, t)[:, None]
        along = positions(&self.along, columns * (self.along.step / per_step))
        points = np.array([
            self.origin[i] + (self.across.direction[i] * across + self.along.direction[i] * along)
            for i in range(2)
        ])
        logs = self.density(points.reshape(2, -1))[0].reshape(-1, len(along))
        logs -= np.array([log(slope(&self.along, z)) for z in along.tolist()])
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return points[self.across.parameter, :, 0], points[self.along.parameter], weights
