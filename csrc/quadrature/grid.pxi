# The adaptive trapezoid rule: a grid grows at its ends and halves its steps until sums settle.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, fabs
from libc.stdint cimport int64_t
from libc.time cimport time, time_t
from libcpp.algorithm cimport binary_search
from libcpp.vector cimport vector

from .frame cimport Frame, longest_step, place, set_step
from .lattice cimport (
    LARGEST_INDEX, MOST_AXES, Lattice, double_indices, frontier, index_nodes, merge, midpoints,
)
from .runs cimport Runs, aliasing, list_runs, truncation


cdef enum:
    MAX_NODES = 1 << 22


# How a function that changes a grid has ended. It returns -1 if the density raised.
cpdef enum Outcome:
    SETTLED = 0
    TOO_MANY_NODES
    TOO_MANY_STEPS
    UNBOUNDED  # the terms do not die away
    BEYOND_DOUBLES  # too much rests on the continued density


cdef struct Grid:
    Frame frame
    Lattice lattice
    Py_ssize_t most_nodes
    double error  # of the sum of the weights, relative; set by `settle_mass`
    # After UNBOUNDED or BEYOND_DOUBLES, the parameter at fault and the way that it goes.
    int escaping
    bint upwards


# Writes the terms of some sums, of shape (sums, nodes), each in units of its sum's tolerance.
ctypedef int (*Integrand)(void* context, Grid* grid, vector[double]& terms) except -1 nogil

cdef double FARTHEST = 1e40  # in widths of the main mode; a tail like |x|**-1.3 is spent by then
# By dimension: a term is followed outwards while it exceeds this share of the tolerance per unit
# of volume. The share falls if the ends still add up to too much.
cdef double[MOST_AXES] CUTOFF = [0.01, 0.04, 0.02]
# By dimension: the most that the sum is believed to improve on the sum at twice the step.
cdef double[MOST_AXES] MOST_GAIN = [1.0, 1e3, 1e3]
cdef double ENDS_SHARE = 0.3  # of the tolerance
# A grid of over LARGE nodes grows its small patches to PATCH_SHARE of itself before merging them.
cdef double LARGE = 10_000, PATCH_SHARE = 0.02


cdef double weigh(Frame* frame, ContinuedDensity density, Lattice* patch) except -1 nogil:
    # Evaluates the density at the patch's keys, and returns their greatest |z|.
    cdef Py_ssize_t i, count = patch.keys.size()
    cdef vector[double] points, log_volumes
    cdef double farthest = place(frame, patch.keys, points, &log_volumes)
    patch.dimension = frame.axes.size()
    patch.logs.resize(count)
    patch.log_errors.resize(count)
    density.evaluate(points.data(), count, patch.logs.data(), patch.log_errors.data(), True)
    for i in range(count):
        patch.logs[i] += log_volumes[i]
    return farthest


cdef int find_escape(Grid* grid, const double* importance) except -1 nogil:
    # Notes the direction in which the important nodes have gone farthest, for a message.
    cdef Py_ssize_t i, size = grid.lattice.size
    cdef vector[double] points
    cdef double unit, offset, most = 0, farthest = -1
    cdef int parameter, axis
    place(&grid.frame, grid.lattice.keys, points, NULL)
    for i in range(size):
        most = max(most, importance[i])
    for parameter in range(grid.lattice.dimension):
        unit = 0
        for axis in range(grid.lattice.dimension):
            unit = max(unit, fabs(grid.frame.axes[axis].direction[parameter]))
        for i in range(size):
            offset = (points[parameter * size + i] - grid.frame.origin[parameter]) / unit
            if importance[i] >= 1e-6 * most and fabs(offset) > farthest:
                farthest, grid.escaping, grid.upwards = fabs(offset), parameter, offset > 0
    return 0


cdef int add_patch(
    Grid* grid, Lattice* patch, double farthest, const double* importance
) except -1 nogil:
    if farthest > FARTHEST:
        find_escape(grid, importance)
        return UNBOUNDED
    merge(&grid.lattice, patch)
    return TOO_MANY_STEPS if grid.lattice.largest_index > LARGEST_INDEX else SETTLED


cdef double follow_ridge(
    Grid* grid, ContinuedDensity density, Lattice* patch, double least_log, const double* longest
) except -1 nogil:
    # Grows a patch by itself, down to the log weight `least_log`: a thin ridge gains a few nodes
    # a pass, and passes over a large grid are costly. Returns the greatest |z| of the last nodes.
    cdef vector[int64_t]* known = &grid.lattice.keys
    cdef vector[int64_t] wanted
    cdef Lattice more
    cdef double farthest = 0, threshold
    cdef size_t i
    index_nodes(patch)
    while patch.size < PATCH_SHARE * known.size() and patch.largest_index <= LARGEST_INDEX:
        threshold = exp(min(least_log - patch.peak, 0.0))
        frontier(patch, patch.weights.data(), threshold, longest, wanted)
        more.keys.clear()
        for i in range(wanted.size()):
            if not binary_search(known.begin(), known.end(), wanted[i]):
                more.keys.push_back(wanted[i])
        if more.keys.empty() or farthest > FARTHEST:
            break
        farthest = weigh(&grid.frame, density, &more)
        merge(patch, &more)
    return farthest


cdef int grow(
    Grid* grid, ContinuedDensity density, Lattice* patch, const double* importance,
    double threshold, const double* longest,
) except -1 nogil:
    cdef Py_ssize_t i, size = grid.lattice.size, added = patch.keys.size()
    cdef double least_log = INFINITY
    if size + added > grid.most_nodes:
        return TOO_MANY_NODES
    cdef double farthest = weigh(&grid.frame, density, patch)
    if size > LARGE and added < PATCH_SHARE * size and farthest <= FARTHEST:
        for i in range(size):
            if importance[i] > threshold:
                least_log = min(least_log, grid.lattice.logs[i])
        farthest = follow_ridge(grid, density, patch, least_log, longest)
    return add_patch(grid, patch, farthest, importance)


cdef int halve(
    Grid* grid, ContinuedDensity density, int axis, const double* importance, double threshold
) except -1 nogil:
    # Halves the step along an axis, wherever `importance` exceeds `threshold`.
    cdef Lattice patch
    midpoints(&grid.lattice, axis, importance, threshold, patch.keys)
    if grid.lattice.size + <Py_ssize_t>patch.keys.size() > grid.most_nodes:
        return TOO_MANY_NODES
    double_indices(grid.lattice.keys, axis)
    set_step(&grid.frame.axes[axis], grid.frame.axes[axis].step / 2)
    return add_patch(grid, &patch, weigh(&grid.frame, density, &patch), importance)


cdef int largest_terms(
    vector[double]& terms, Py_ssize_t size, vector[double]& importance
) except -1 nogil:
    # Each node's largest term in any of the sums.
    importance.assign(size, 0.0)
    cdef double* largest = importance.data()
    cdef const double* row
    cdef Py_ssize_t number, i
    for number in range(<Py_ssize_t>terms.size() // size):
        row = terms.data() + number * size
        for i in range(size):
            largest[i] = max(largest[i], fabs(row[i]))
    return 0


cdef int estimate_errors(
    Lattice* lattice, vector[double]& terms, const double* longest, vector[double]& errors,
    double* worst,
) except -1 nogil:
    # Writes each sum's error. `worst` gets the most that any sum errs by the step along each
    # axis, and then by the ends of the runs.
    cdef Py_ssize_t row, rows = terms.size() // lattice.size
    cdef int axis, dimension = lattice.dimension
    cdef const double* values
    cdef vector[double] ends
    cdef double error
    cdef Runs runs
    errors.assign(rows, 0.0)
    ends.assign(rows, 0.0)
    for axis in range(dimension + 1):
        worst[axis] = 0
    for axis in range(dimension):
        list_runs(&runs, lattice, axis)
        for row in range(rows):
            values = terms.data() + row * lattice.size
            error = aliasing(&runs, lattice, values, MOST_GAIN[dimension - 1])
            errors[row] += error
            worst[axis] = max(worst[axis], error)
            ends[row] += truncation(&runs, values, longest[axis])
    for row in range(rows):
        errors[row] += ends[row]
        worst[dimension] = max(worst[dimension], ends[row])
    return 0


cdef int add_continuation_errors(
    Grid* grid, vector[double]& terms, vector[double]& importance, vector[double]& errors
) except -1 nogil:
    cdef Py_ssize_t row, i, continued = 0, size = grid.lattice.size
    cdef const double* log_errors = grid.lattice.log_errors.data()
    cdef double total
    for i in range(size):
        continued += log_errors[i] != 0
    for row in range(<Py_ssize_t>errors.size() if continued else 0):
        total = 0
        for i in range(size):
            total += fabs(terms[row * size + i]) * log_errors[i]
        errors[row] += total
        if total > 1:
            for i in range(size):
                importance[i] *= log_errors[i]
            find_escape(grid, importance.data())
            return BEYOND_DOUBLES
    return SETTLED


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef int settle(
    Grid* grid, ContinuedDensity density, Integrand integrand, void* context, double depth,
    vector[double]& errors,
) except -1 nogil:
    # Grows and refines the grid until each sum's error is below 1, and writes those errors. A
    # `depth` below 1 follows the tails that much further down. If `density` is None the grid stays
    # as it is, whatever its errors.
    cdef int axis, outcome = SETTLED, dimension = grid.lattice.dimension
    cdef double threshold, ends, total, cutoff = depth * CUTOFF[dimension - 1]
    cdef double[MOST_AXES] longest
    cdef double[MOST_AXES + 1] worst
    cdef vector[double] terms, importance
    cdef vector[int] coarse_axes
    cdef time_t checked = time(NULL)
    cdef Lattice patch
    while outcome == SETTLED:
        if checked != time(NULL):  # seldom, so that threads do not queue for the GIL
            checked = time(NULL)
            check_signals()
        integrand(context, grid, terms)
        largest_terms(terms, grid.lattice.size, importance)
        threshold = cutoff
        for axis in range(dimension):
            threshold *= grid.frame.axes[axis].step
            longest[axis] = longest_step(&grid.frame.axes[axis])
        if not coarse_axes.empty():
            # Going a little past the threshold usually saves a batch at the new rows' ends.
            outcome = halve(grid, density, coarse_axes.back(), importance.data(), threshold / 30)
            coarse_axes.pop_back()
            continue
        if density is not None:
            frontier(&grid.lattice, importance.data(), threshold, longest, patch.keys)
            if not patch.keys.empty():
                outcome = grow(grid, density, &patch, importance.data(), threshold, longest)
                continue
        estimate_errors(&grid.lattice, terms, longest, errors, worst)
        total = ends = worst[dimension]
        for axis in range(dimension):
            total += worst[axis]
        if total <= 1 or density is None:
            return add_continuation_errors(grid, terms, importance, errors)
        if ends > ENDS_SHARE:
            cutoff *= ENDS_SHARE / (2 * ends)
            continue
        for axis in range(dimension):
            if not worst[axis] < (1 - ends) / dimension:
                coarse_axes.push_back(axis)
    return outcome


cdef int mass_terms(void* tolerance, Grid* grid, vector[double]& terms) except -1 nogil:
    cdef double factor = 1 / ((<double*>tolerance)[0] * grid.lattice.total)
    cdef Py_ssize_t i, size = grid.lattice.size
    terms.resize(size)
    for i in range(size):
        terms[i] = factor * grid.lattice.weights[i]
    return 0


cdef int settle_mass(
    Grid* grid, ContinuedDensity density, double tolerance, double depth
) except -1 nogil:
    # `settle`, for the sum of the weights themselves.
    cdef vector[double] errors
    cdef int outcome = settle(grid, density, mass_terms, &tolerance, depth, errors)
    if outcome == SETTLED:
        grid.error = errors[0] * tolerance
    return outcome
