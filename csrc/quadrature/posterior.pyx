"""A posterior of 1 to 3 parameters on a grid: its fit, and the questions that it answers."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs, isfinite, log
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from ..integrate.continuation cimport ContinuedDensity
from .frame cimport Frame, axis_that_fixes, log_cell_volume, place
from .lattice cimport LARGEST_INDEX, MOST_AXES, NONE, Lattice

cnp.import_array()

include "grid.pxi"
include "layout.pxi"
include "expectation.pxi"
include "marginal.pxi"
include "joint_draws.pxi"
include "rows.pxi"
include "callback.pxi"
include "table.pxi"
include "archive.pxi"

MOST_NODES = MAX_NODES
cdef double FAR_WALL = 100.0  # in a log or a logit


# A posterior and its fitted grid. Questions work on copies of the grid, so no answer depends on
# what was asked before it, and threads may share it.
cdef struct Posterior:
    Landscape landscape
    double rtol
    double rounding  # of the log density
    bint deep  # whether the grid follows the tails as far as marginals need
    Grid grid


class Stopped(Exception):
    """A grid did not settle.

    The arguments are the Outcome, `Grid.escaping` and `upwards`, and the limit on nodes or steps.
    """


cdef int require_settled(int outcome, Grid* grid) except -1:
    if outcome != SETTLED:
        limit = grid.most_nodes if outcome == TOO_MANY_NODES else LARGEST_INDEX
        raise Stopped(outcome, grid.escaping, grid.upwards, limit)
    return 0


cdef int check_far_walls(Posterior* posterior, ContinuedDensity density) except -1 nogil:
    # A density that drops to 0 very far along a log has overflowed, and its tail goes on unseen.
    cdef Grid* grid = &posterior.grid
    cdef Lattice* nodes = &grid.lattice
    cdef vector[double] points
    cdef Py_ssize_t i, side, other
    cdef double offset, sd, least = 1e-3 * posterior.rtol * nodes.total
    cdef int p
    for i in range(nodes.size):
        for side in range(2 * nodes.dimension if nodes.logs[i] == -INFINITY else 0):
            other = nodes.neighbours[side * nodes.size + i]
            if other == NONE or not nodes.weights[other] > least:
                continue
            if points.empty():
                place(&grid.frame, nodes.keys, points, NULL)
            for p in range(nodes.dimension):
                offset = points[p * nodes.size + i] - grid.frame.origin[p]
                sd = norm(posterior.landscape.modes[0].scale[p], nodes.dimension)
                if fabs(offset) + sd > FAR_WALL and (
                    isfinite(density.target.low[p]) or isfinite(density.target.high[p])
                ):
                    grid.escaping, grid.upwards = p, offset > 0
                    return UNBOUNDED
    return SETTLED


cdef void start_means(Means* job, Posterior* posterior, double tol) noexcept nogil:
    job.rtol, job.rounding, job.tol = posterior.rtol, posterior.rounding, tol
    job.guides, job.floor = 0, 0.0


cdef cnp.ndarray array_of(const void* data, cnp.npy_intp count, int kind=cnp.NPY_DOUBLE):
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(1, &count, kind, 0)
    memcpy(result.data, data, cnp.PyArray_NBYTES(result))
    return result


cdef cnp.ndarray doubles(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef cnp.ndarray points_of(Frame* frame, vector[int64_t]& keys):
    cdef vector[double] points
    place(frame, keys, points, NULL)
    return array_of(points.data(), points.size()).reshape(frame.axes.size(), -1)


cdef Peak peak_of(mode, int dimension):
    cdef cnp.ndarray point = doubles(mode.point), scale = doubles(mode.scale)
    cdef Peak peak
    cdef int i
    memset(&peak, 0, sizeof(Peak))  # the unused entries are pickled too
    peak.log_density = mode.log_density
    memcpy(peak.point, point.data, dimension * sizeof(double))
    for i in range(dimension):
        memcpy(peak.scale[i], <double*>scale.data + i * dimension, dimension * sizeof(double))
    return peak


cdef class Quadrature:
    """A Posterior around `modes`, of which the heaviest comes first. `fit` gives it its grid.

    The methods raise Stopped if a grid does not settle.
    """

    cdef Posterior posterior
    cdef readonly ContinuedDensity density  # or None, if only the fitted nodes may be used

    def __init__(
        self, ContinuedDensity density not None, modes, funnel, double rtol, double rounding
    ):
        cdef Landscape* landscape = &self.posterior.landscape
        self.density, self.posterior.rtol, self.posterior.rounding = density, rtol, rounding
        landscape.dimension = density.target.dimension
        landscape.funnel.width = INFINITY
        if funnel is not None:
            landscape.funnel.centre, landscape.funnel.width = funnel
        for mode in modes:
            landscape.modes.push_back(peak_of(mode, landscape.dimension))

    def fit(self, Py_ssize_t most_nodes, bint deep):
        """If a table is sure to follow, a `deep` grid is the quicker way to it, if that settles."""
        cdef int outcome
        with nogil:
            outcome = self.fit_grid(most_nodes, deep)
            if deep and outcome != SETTLED:
                outcome = self.fit_grid(most_nodes, False)
        require_settled(outcome, &self.posterior.grid)

    cdef int fit_grid(self, Py_ssize_t most_nodes, bint deep) except -1 nogil:
        cdef Grid* grid = &self.posterior.grid
        cdef int outcome = self.build(grid, 0, MARGINAL_DEPTH if deep else 1.0, most_nodes)
        self.posterior.deep = deep
        if outcome != SETTLED:
            return outcome
        grid.most_nodes = MAX_NODES  # for later questions
        return check_far_walls(&self.posterior, self.density)

    cdef int build(
        self, Grid* grid, int parameter, double depth, Py_ssize_t most_nodes
    ) except -1 nogil:
        # A new grid, whose first axis fixes this parameter.
        cdef Posterior* own = &self.posterior
        cdef double tolerance = own.rtol - own.rounding
        grid.most_nodes, grid.escaping, grid.upwards = most_nodes, 0, False
        return build_grid(grid, self.density, &own.landscape, parameter, tolerance, depth)

    def __reduce__(self):
        # The density is left out: see `with_density`.
        return restore, (saved(&self.posterior),)

    def with_density(self, ContinuedDensity density):
        """The same fit on another copy of its density, or with None on its own nodes alone."""
        cdef Quadrature other = Quadrature.__new__(Quadrature)
        other.posterior, other.density = self.posterior, density
        return other

    @property
    def rtol(self):
        return self.posterior.rtol

    @property
    def size(self):
        return self.posterior.grid.lattice.size

    @property
    def origin(self):
        return array_of(self.posterior.grid.frame.origin, self.posterior.landscape.dimension)

    @property
    def points(self):
        """The nodes, of shape (dimension, size)."""
        cdef Grid grid = self.posterior.grid
        return points_of(&grid.frame, grid.lattice.keys)

    @property
    def log_evidence(self):
        """The log of the density's integral, and its error."""
        cdef Grid* grid = &self.posterior.grid
        cdef double log_sum = grid.lattice.peak + log(grid.lattice.total)
        return log_sum + log_cell_volume(&grid.frame), grid.error + self.posterior.rounding

    def means(
        self, function, Py_ssize_t guides, double tol, double floor, Py_ssize_t most_nodes,
        double rtol,
    ):
        """Those of the rows of `function(points)`, which must have a column for each point.

        The last `guides` rows are those of `Means.guides`. For the others it returns the means,
        their errors, the mean absolute deviations and the bits of Failure; and then the nodes.
        """
        cdef Grid grid = self.posterior.grid
        cdef Means job
        cdef Memo memo
        cdef int outcome
        memo.function, memo.steps = <PyObject*>function, [0, 0, 0]
        start_means(&job, &self.posterior, tol)
        job.functions, job.context, grid.most_nodes = call_function, &memo, most_nodes
        job.guides, job.floor, job.rtol = guides, floor, max(job.rtol, rtol)
        with nogil:
            outcome = find_means(&job, &grid, self.density)
        require_settled(outcome, &grid)
        cdef Py_ssize_t count = job.means.size()
        return (
            array_of(job.means.data(), count),
            array_of(job.errors.data(), count),
            array_of(job.spreads.data(), count),
            array_of(job.failures.data(), count, cnp.NPY_INT),
            grid.lattice.size,
        )

    cdef int deepen(self, Grid* grid) except -1 nogil:
        # Makes `grid` a copy of the fit's that follows the tails as far as marginals need.
        cdef Posterior* own = &self.posterior
        grid[0] = own.grid
        if own.deep:
            return SETTLED
        return settle_mass(grid, self.density, own.rtol - own.rounding, MARGINAL_DEPTH)

    cdef int fill_marginal(self, Marginal* marginal, Grid* grid, int parameter) except -1 nogil:
        # If one of the fit's axes fixes the parameter, `grid` must come from `deepen`.
        cdef Posterior* own = &self.posterior
        cdef int outcome, axis = axis_that_fixes(&own.grid.frame, parameter)
        if axis == NONE:
            axis, outcome = 0, self.build(grid, parameter, MARGINAL_DEPTH, MAX_NODES)
            if outcome != SETTLED:
                return outcome
        return find_marginal(marginal, grid, self.density, axis, own.rtol, own.rounding)

    def marginal(self, int parameter):
        """An unconstrained parameter's law, or None if its grid does not settle."""
        cdef bint found, fixed = axis_that_fixes(&self.posterior.grid.frame, parameter) != NONE
        cdef MarginalTable table = MarginalTable()
        cdef Grid grid
        with nogil:
            found = self.deepen(&grid) == SETTLED if fixed else self.density is not None
            found = found and self.fill_marginal(&table.marginal, &grid, parameter) == SETTLED
        return table if found else None

    def table(self, levels):
        """The values, errors and nodes of `tabulate`, or None if it misses any of them."""
        cdef cnp.ndarray given = doubles(levels)
        cdef Py_ssize_t nodes = 0, count = given.shape[0]
        cdef cnp.npy_intp[2] shape = [2 + count, self.posterior.landscape.dimension]
        cdef cnp.ndarray values = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef cnp.ndarray errors = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        if self.density is not None:
            with nogil:
                nodes = tabulate(
                    self, <double*>given.data, count, <double*>values.data, <double*>errors.data
                )
        return (values, errors, nodes) if nodes else None


def restore(bytes state not None):
    """Unpickles a Quadrature."""
    cdef Quadrature self = Quadrature.__new__(Quadrature)
    load_into(&self.posterior, state)
    return self
