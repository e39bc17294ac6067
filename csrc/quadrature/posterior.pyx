"""A posterior of 1 to 3 parameters on a grid: its fit, and the questions that it answers."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, exp, fabs, fmin, isfinite, log, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from ..integrate.continuation cimport ContinuedDensity
from ..simd.lanes cimport WIDTH, load_up_to, splat, store_up_to
from ..tape.bounds cimport Constrained, constrain
from .frame cimport Frame, axis_that_fixes, log_cell_volume, place
from .lattice cimport LARGEST_INDEX, MOST_AXES, NONE, Lattice, double_indices, index_nodes

cnp.import_array()

include "grid.pxi"
include "layout.pxi"
include "expectation.pxi"
include "marginal.pxi"
include "joint_draws.pxi"
include "rows.pxi"

MOST_NODES = MAX_NODES
# A variance's estimated error tends to be a few times the evidence's on the same grid. A table's
# moments accept that, rather than pay for twice the nodes.
cdef double TABLE_SLACK = 5.0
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


cdef int fit_grid(
    Posterior* posterior, ContinuedDensity density, Py_ssize_t most_nodes, bint deep
) except -1 nogil:
    cdef double tolerance = posterior.rtol - posterior.rounding
    cdef Grid* grid = &posterior.grid
    posterior.deep, grid.most_nodes = deep, most_nodes
    cdef int outcome = build_grid(
        grid, density, &posterior.landscape, 0, tolerance, MARGINAL_DEPTH if deep else 1.0
    )
    if outcome != SETTLED:
        return outcome
    grid.most_nodes = MAX_NODES  # for later questions
    return check_far_walls(posterior, density)


cdef int regrid(
    Posterior* posterior, ContinuedDensity density, Grid* grid, int parameter, double depth
) except -1 nogil:
    # A new grid, whose first axis fixes this parameter.
    cdef double tolerance = posterior.rtol - posterior.rounding
    grid.most_nodes, grid.escaping, grid.upwards = MAX_NODES, 0, False
    return build_grid(grid, density, &posterior.landscape, parameter, tolerance, depth)


cdef void start_means(Means* job, Posterior* posterior, double tol) noexcept nogil:
    job.rtol, job.rounding, job.tol = posterior.rtol, posterior.rounding, tol
    job.guides, job.floor = 0, 0.0


cdef int parameters_and_squares(void* context, Grid* grid, vector[double]& values) except -1 nogil:
    # The parameters on their own scales, and then their squared deviations from their means.
    cdef Py_ssize_t i, size = grid.lattice.size
    cdef int parameter, dimension = grid.lattice.dimension
    cdef double low, high, mean
    cdef double* x
    cdef double* squares
    place(&grid.frame, grid.lattice.keys, values, NULL)
    values.resize(2 * dimension * size)
    for parameter in range(dimension):
        low = (<ContinuedDensity>context).target.low[parameter]
        high = (<ContinuedDensity>context).target.high[parameter]
        x, i = values.data() + parameter * size, 0
        while i < size:
            store_up_to(x + i, size - i, constrain(load_up_to(x + i, size - i), low, high).x)
            i += WIDTH
        mean, squares = weighted_mean(grid, x), x + dimension * size
        for i in range(size):
            squares[i] = (x[i] - mean) * (x[i] - mean)
    return 0


cdef Py_ssize_t tabulate_moments(
    Posterior* posterior, ContinuedDensity density, Grid* deep, double* values, double* errors
) except -1 nogil:
    cdef int i, dimension = deep.lattice.dimension
    cdef Grid grid = deep[0]
    cdef Means job
    start_means(&job, posterior, INFINITY)
    job.functions, job.context = parameters_and_squares, <void*>density
    job.rtol *= TABLE_SLACK
    # A moment that needs more is better found alone, without the others' nodes.
    grid.most_nodes = min(max(8 * grid.lattice.size, 1 << 15), <Py_ssize_t>MAX_NODES)
    if find_means(&job, &grid, density) != SETTLED:
        return 0
    for i in range(2 * dimension):
        if job.failures[i]:
            return 0
        values[i], errors[i] = job.means[i], job.errors[i]
        if i >= dimension:
            values[i] = sqrt(values[i])
            errors[i] = fmin(errors[i] / values[i], sqrt(errors[i]))
    return grid.lattice.size


cdef (double, double) natural_quantile(
    Marginal* marginal, double q, double low, double high
) noexcept nogil:
    # A quantile on the parameter's own scale, and its error.
    cdef double u = quantile_at(marginal, q, low == -INFINITY and high < INFINITY)
    cdef Constrained at = constrain(splat(u), low, high)
    cdef double width = high - low if isfinite(high - low) else 1.0
    cdef double density = exp(log_density_at(marginal, u) - at.log_jacobian[0]) / width
    return at.x[0], marginal.error / density + 2 * DBL_EPSILON * fabs(at.x[0])


cdef Py_ssize_t tabulate(
    Posterior* posterior, ContinuedDensity density, const double* levels, Py_ssize_t count,
    double* values, double* errors,
) except -1 nogil:
    # Each parameter's mean, sd and quantiles on its own scale, and their errors, both of shape
    # (2 + count, dimension). Returns the nodes that they took, or 0 if any of them was not found.
    cdef int parameter, axis, dimension = posterior.landscape.dimension
    cdef double value, error, rtol = posterior.rtol, rounding = posterior.rounding
    cdef Grid grid, deep = posterior.grid
    cdef Marginal marginal
    cdef Py_ssize_t i, cell
    if not posterior.deep:
        if settle_mass(&deep, density, rtol - rounding, MARGINAL_DEPTH) != SETTLED:
            return 0
    cdef Py_ssize_t evaluations = tabulate_moments(posterior, density, &deep, values, errors)
    for parameter in range(dimension if evaluations else 0):
        axis = axis_that_fixes(&deep.frame, parameter)
        if axis != NONE:
            grid = deep
        elif regrid(posterior, density, &grid, parameter, MARGINAL_DEPTH) != SETTLED:
            return 0
        if find_marginal(&marginal, &grid, density, max(axis, 0), rtol, rounding) != SETTLED:
            return 0
        evaluations += grid.lattice.size - (deep.lattice.size if axis != NONE else 0)
        for i in range(count):
            value, error = natural_quantile(
                &marginal, levels[i], density.target.low[parameter], density.target.high[parameter]
            )
            cell = (2 + i) * dimension + parameter
            values[cell], errors[cell] = value, error
    return evaluations


cdef cnp.ndarray array_of(const void* data, tuple shape, int kind):
    cdef cnp.npy_intp[2] lengths = [shape[0], shape[len(shape) - 1]]
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(len(shape), lengths, kind, 0)
    if data != NULL:
        memcpy(result.data, data, cnp.PyArray_NBYTES(result))
    return result


cdef cnp.ndarray doubles(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef cnp.ndarray points_of(Frame* frame, vector[int64_t]& keys):
    cdef vector[double] points
    place(frame, keys, points, NULL)
    return array_of(points.data(), (frame.axes.size(), keys.size()), cnp.NPY_DOUBLE)


# A Python function of points, with its values at the nodes that it has seen.
cdef struct Memo:
    PyObject* function
    double[MOST_AXES] steps  # of the grid then
    vector[int64_t] keys
    vector[double] values


cdef int call_function(void* context, Grid* grid, vector[double]& values) except -1 with gil:
    # Calls it only at the nodes that the grid has gained.
    cdef Memo* memo = <Memo*>context
    cdef Py_ssize_t i, row, old = 0, known = memo.keys.size(), size = grid.lattice.size
    cdef vector[Py_ssize_t] places  # of each node among the old ones, or -1 - that among the new
    cdef vector[int64_t] fresh
    cdef const double[:, ::1] latest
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
        latest = found.reshape(-1, fresh.size())
        values.resize(latest.shape[0] * size)
        for row in range(latest.shape[0]):
            for i in range(size):
                if places[i] < 0:
                    values[row * size + i] = latest[row, -1 - places[i]]
                else:
                    values[row * size + i] = memo.values[row * known + places[i]]
        memo.keys = grid.lattice.keys
        memo.values.swap(values)
    values.assign(memo.values.begin(), memo.values.end())
    return 0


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
        landscape.funnel_width = INFINITY
        if funnel is not None:
            landscape.funnel_centre, landscape.funnel_width = funnel
        for mode in modes:
            landscape.modes.push_back(peak_of(mode, landscape.dimension))

    def fit(self, Py_ssize_t most_nodes, bint deep):
        """If a table is sure to follow, a `deep` grid is the quicker way to it, if that settles."""
        cdef int outcome
        with nogil:
            outcome = fit_grid(&self.posterior, self.density, most_nodes, deep)
            if deep and outcome != SETTLED:
                outcome = fit_grid(&self.posterior, self.density, most_nodes, False)
        require_settled(outcome, &self.posterior.grid)

    def __reduce__(self):
        # The density is left out: see `with_density`.
        cdef Posterior* own = &self.posterior
        cdef Lattice* nodes = &own.grid.lattice
        return restore, (
            own.landscape, own.rtol, own.rounding, own.grid.frame, own.grid.error,
            array_of(nodes.keys.data(), (nodes.size,), cnp.NPY_INT64),
            array_of(nodes.logs.data(), (nodes.size,), cnp.NPY_DOUBLE),
            array_of(nodes.log_errors.data(), (nodes.size,), cnp.NPY_DOUBLE),
        )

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
        cdef tuple shape = (self.posterior.landscape.dimension,)
        return array_of(self.posterior.grid.frame.origin, shape, cnp.NPY_DOUBLE)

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
        cdef tuple shape = (job.means.size(),)
        return (
            array_of(job.means.data(), shape, cnp.NPY_DOUBLE),
            array_of(job.errors.data(), shape, cnp.NPY_DOUBLE),
            array_of(job.spreads.data(), shape, cnp.NPY_DOUBLE),
            array_of(job.failures.data(), shape, cnp.NPY_INT),
            grid.lattice.size,
        )

    cdef int grid_by(self, Grid* grid, int parameter, double depth) except -1:
        # Makes `grid` one in which an axis fixes this parameter, and returns that axis.
        cdef int outcome, axis = axis_that_fixes(&self.posterior.grid.frame, parameter)
        if axis != NONE:
            grid[0] = self.posterior.grid
            return axis
        with nogil:
            outcome = regrid(&self.posterior, self.density, grid, parameter, depth)
        return require_settled(outcome, grid)

    def marginal(self, int parameter):
        """An unconstrained parameter's law, or None if that needs a density and there is none."""
        cdef bint fixed = axis_that_fixes(&self.posterior.grid.frame, parameter) != NONE
        if not fixed and self.density is None:
            return None
        cdef double rtol = self.posterior.rtol, rounding = self.posterior.rounding
        cdef MarginalTable table = MarginalTable()
        cdef Grid grid
        cdef int outcome = SETTLED, axis = self.grid_by(&grid, parameter, MARGINAL_DEPTH)
        with nogil:
            if fixed:
                outcome = settle_mass(&grid, self.density, rtol - rounding, MARGINAL_DEPTH)
            if outcome == SETTLED:
                outcome = find_marginal(&table.marginal, &grid, self.density, axis, rtol, rounding)
        require_settled(outcome, &grid)
        return table


def tables(list quadratures, levels, Py_ssize_t most_nodes=0):
    """The values, errors and evaluations of `tabulate` for each, or None where it finds none.

    With `most_nodes`, each is first fitted on a deep grid. The GIL is released only once.
    """
    cdef const double[::1] given = doubles(levels)
    cdef Py_ssize_t i, count = len(quadratures)
    cdef vector[PyObject*] borrowed
    cdef vector[Py_ssize_t] evaluations = vector[Py_ssize_t](count)
    cdef vector[double*] cells
    cdef Posterior* own
    cdef Quadrature each
    cdef list found = []
    for each in quadratures:
        shape = 2 + len(given), each.posterior.landscape.dimension
        found.append((array_of(NULL, shape, cnp.NPY_DOUBLE), array_of(NULL, shape, cnp.NPY_DOUBLE)))
        borrowed.push_back(<PyObject*>each)
        for array in found[len(found) - 1]:
            cells.push_back(<double*>cnp.PyArray_DATA(array))
    with nogil:
        for i in range(count):
            own = &(<Quadrature>borrowed[i]).posterior
            if (<Quadrature>borrowed[i]).density is None or most_nodes and fit_grid(
                own, (<Quadrature>borrowed[i]).density, most_nodes, True
            ) != SETTLED:
                continue
            evaluations[i] = tabulate(
                own, (<Quadrature>borrowed[i]).density, &given[0], given.shape[0], cells[2 * i],
                cells[2 * i + 1],
            )
    return [(*found[i], evaluations[i]) if evaluations[i] else None for i in range(count)]


def restore(
    landscape, rtol, rounding, frame, error, cnp.ndarray keys, cnp.ndarray logs,
    cnp.ndarray log_errors,
):
    """Unpickles a Quadrature."""
    cdef Quadrature self = Quadrature.__new__(Quadrature)
    cdef Posterior* own = &self.posterior
    cdef Lattice* nodes = &own.grid.lattice
    cdef Py_ssize_t size = keys.shape[0]
    own.landscape, own.rtol, own.rounding = landscape, rtol, rounding
    own.grid.frame, own.grid.error, own.grid.most_nodes = frame, error, MAX_NODES
    nodes.dimension = own.landscape.dimension
    nodes.keys.assign(<cnp.int64_t*>keys.data, <cnp.int64_t*>keys.data + size)
    nodes.logs.assign(<double*>logs.data, <double*>logs.data + size)
    nodes.log_errors.assign(<double*>log_errors.data, <double*>log_errors.data + size)
    index_nodes(nodes)
    return self
