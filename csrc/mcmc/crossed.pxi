# A centring for small groups of effects that the data confound, as crossed or nested ones are.
#
# The data may fix the differences within a group and leave its mean to the prior, so that no weight
# for each entry removes the funnel. Here each group is turned onto the axes of its information,
# with the later groups and the other coordinates integrated out, and those follow it by regression.
# For a linear model with one group, that makes the scores independent of the group's scale.
#
# The first levels of the density are those groups, and then one for the other coordinates. Each has
# the rows of those before it as its sources.

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ..optimize.arena cimport Arena, take
from ..simd.lanes cimport Lanes, Slot
from .level cimport Level, location_and_scale, prepare
from .linear cimport (
    LOWER, PLAIN, TRANSPOSED, Matrix, add_multiple, cholesky, dot, invert_lower,
    mean_and_variance, new_matrix, product, rescale, row,
)
from .proposal cimport finite_median
from .rows cimport LANES, PARTS, load_columns

cdef double HESSIAN_NUDGE = 1e-3  # in sds


cdef int fit_crossed(
    Centred density, Py_ssize_t blocks, Arena* arena, const Matrix* draws
) except -1 nogil:
    # Fits all the levels, of which the first `blocks` are the turned ones, to draws of u.
    cdef double* priors = take(arena, blocks)
    density.skipped = blocks
    density.refit(arena, draws)
    cdef Matrix* system = likelihood_system(density, blocks, arena, draws, priors)
    density.skipped = 0
    cdef Py_ssize_t k
    if dot(system.values, system.values, system.rows * system.columns) < INFINITY:
        for k in range(blocks - 1, -1, -1):
            if not eliminate(&density.levels[k], arena, system, priors[k]):
                break
    return 0


cdef double* group_precisions(
    Centred density, Level* level, Arena* arena, const Matrix* draws
) except NULL nogil:
    # That of a group's prior, at each draw.
    cdef Slot* found = <Slot*>take(arena, draws.columns)
    cdef Lanes scale
    cdef Py_ssize_t k
    for k in range(draws.columns // LANES * PARTS):
        if k % PARTS == 0:
            load_columns(density.u, draws, k // PARTS)
            prepare(level, density.u)
        location_and_scale(level, 0, k % PARTS, &scale)
        found[k] = 1.0 / (scale * scale)
    return <double*>found


cdef Matrix* likelihood_system(
    Centred density, Py_ssize_t blocks, Arena* arena, const Matrix* draws, double* priors
) except NULL nogil:
    # The log likelihood near the draws is pull @ w - w @ precision @ w / 2, over the turned rows.
    # Returns the pull as a first column, and then the precision. `priors` gets the groups' own.
    cdef const Level* last = &density.levels[blocks - 1]
    cdef Py_ssize_t i, j, k, c, n = last.source_count + last.size, count = draws.columns
    cdef Py_ssize_t* rows = <Py_ssize_t*>take(arena, n)
    cdef double* sds = take(arena, n)
    cdef double* own_priors = take(arena, n * LANES)
    cdef double[LANES] unused
    cdef double* precisions
    cdef double mean
    cdef Standard at
    allocate_standard(&at, arena, draws, True)
    density.at(draws, 0, count // LANES, False, at)
    for k in range(blocks - 1):
        precisions = group_precisions(density, &density.levels[k], arena, draws)
        priors[k], j = finite_median(precisions, count), density.levels[k].source_count
        for i in range(j * LANES, (j + density.levels[k].size) * LANES):
            own_priors[i] = precisions[i % LANES]
    for i in range(n):
        rows[i] = last.sources[i] if i < last.source_count else last.rows[i - last.source_count]
        sds[i] = sqrt(mean_and_variance(row(at.z, rows[i]), count).variance)

    # The Hessian, by differences at the first LANES draws, with the groups' priors taken off.
    cdef Matrix* precision = new_matrix(arena, n, n)
    for i in range(n):
        load_columns(density.z, at.z, 0)
        for c in range(LANES):
            (<double*>density.z)[rows[i] * LANES + c] += HESSIAN_NUDGE * sds[i]
            row(precision, i)[i] -= own_priors[i * LANES + c] / LANES
        density.evaluate(density.z, density.u, unused, density.gradient)
        for j in range(n):
            mean = 0.0
            for c in range(LANES):
                mean += row(at.gradients, rows[j])[c]
                mean -= (<double*>density.gradient)[rows[j] * LANES + c]
            mean /= 2 * LANES * HESSIAN_NUDGE * sds[i]
            row(precision, i)[j] += mean
            row(precision, j)[i] += mean
    precision = made_definite(arena, precision, sds)

    cdef Matrix* system = new_matrix(arena, n, 1 + n)
    for i in range(n):
        memcpy(row(system, i) + 1, row(precision, i), n * sizeof(double))
        for c in range(LANES):
            mean = row(at.z, rows[i])[c] / LANES
            row(system, i)[0] += row(at.gradients, rows[i])[c] / LANES
            row(system, i)[0] += own_priors[i * LANES + c] * mean
            for j in range(n):
                row(system, j)[0] += row(precision, i)[j] * mean
    return system


cdef Matrix* made_definite(Arena* arena, Matrix* a, const double* sds) except NULL nogil:
    # The absolute value of a symmetric matrix, in units that make its diagonal 1.
    cdef Py_ssize_t i, j, n = a.rows
    cdef double* norms = take(arena, n)
    cdef double* values = take(arena, n)
    for i in range(n):
        norms[i] = sqrt(max(row(a, i)[i], 1e-6 / (sds[i] * sds[i])))
    for i in range(n):
        for j in range(n):
            row(a, i)[j] /= norms[i] * norms[j]
    if not dot(a.values, a.values, n * n) < INFINITY:
        return a
    a = principal_axes(arena, a, True, values)
    for i in range(n):
        for j in range(n):
            row(a, i)[j] *= sqrt(max(values[i], 1e-10)) * norms[j]
    return product(arena, a, TRANSPOSED, a)


cdef int eliminate(Level* level, Arena* arena, Matrix* system, double prior) except -1 nogil:
    # One step of block Gaussian elimination, which sets the level and integrates its rows out of
    # the system. False if rounding has left the block indefinite.
    cdef Py_ssize_t i, j, size = level.size, n = level.source_count
    cdef Matrix* own = new_matrix(arena, size, size)
    cdef Matrix* sides = new_matrix(arena, size, 1 + n)  # the pull, and the precision with sources
    cdef Matrix* inverse = new_matrix(arena, size, size)
    cdef Matrix* axes = NULL
    cdef double* information = take(arena, size)
    for i in range(size):
        memcpy(row(sides, i), row(system, n + i), (1 + n) * sizeof(double))
        memcpy(row(own, i), row(system, n + i) + 1 + n, size * sizeof(double))
    if level.axes:
        axes = principal_axes(arena, own, True, information)
    for i in range(size):
        row(own, i)[i] += prior
    if not cholesky(own):
        return False
    invert_lower(own[0], inverse.values)
    cdef Matrix* whitened = product(arena, inverse, LOWER, sides)
    cdef Matrix* explained = product(arena, whitened, TRANSPOSED, whitened)
    for i in range(n):
        add_multiple(row(system, i), -1.0, row(explained, 1 + i), 1 + n)

    cdef Matrix* estimates
    if axes:
        memcpy(level.axes, axes.values, size * size * sizeof(double))
        estimates = product(arena, axes, PLAIN, sides)
        for i in range(size):
            level.information[i] = max(information[i], 1e-12 * max(information[0], prior))
            rescale(row(estimates, i), 1.0 / level.information[i], 1 + n)
    else:
        estimates = product(arena, inverse, TRANSPOSED, whitened)
    for i in range(size):
        level.estimates[i] = row(estimates, i)[0]
        for j in range(n):
            level.coupling[i * n + j] = -row(estimates, i)[1 + j]
    return True
