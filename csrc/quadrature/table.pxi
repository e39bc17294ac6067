# A fit's whole table in one call: each parameter's mean, sd and quantiles on its own scale.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, exp, fabs, fmin, isfinite, sqrt

from ..simd.lanes cimport WIDTH, load_up_to, splat, store_up_to
from ..tape.bounds cimport Constrained, constrain

# A variance's estimated error tends to be a few times the evidence's on the same grid. A table's
# moments accept that, rather than pay for twice the nodes.
cdef double TABLE_SLACK = 5.0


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
    Quadrature fit, const double* levels, Py_ssize_t count, double* values, double* errors
) except -1 nogil:
    # The values and their errors both have the shape (2 + count, dimension). Returns the nodes that
    # they took, or 0 if any of them was not found.
    cdef int parameter, dimension = fit.posterior.landscape.dimension
    cdef double low, high, value, error
    cdef Grid grid, deep
    cdef Marginal marginal
    cdef Py_ssize_t i, cell
    if fit.deepen(&deep) != SETTLED:
        return 0
    cdef Py_ssize_t nodes = tabulate_moments(&fit.posterior, fit.density, &deep, values, errors)
    for parameter in range(dimension if nodes else 0):
        if axis_that_fixes(&deep.frame, parameter) != NONE:
            grid = deep
            nodes -= deep.lattice.size  # those are counted already
        if fit.fill_marginal(&marginal, &grid, parameter) != SETTLED:
            return 0
        nodes += grid.lattice.size
        low, high = fit.density.target.low[parameter], fit.density.target.high[parameter]
        for i in range(count):
            value, error = natural_quantile(&marginal, levels[i], low, high)
            cell = (2 + i) * dimension + parameter
            values[cell], errors[cell] = value, error
    return nodes
