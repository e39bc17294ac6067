"""The density and the shortest interval of a law that is known only by its tails.

Derivatives are central differences of the smaller tail, which has nearly all its digits. The law
comes as `tail(x, upper, entries) -> (values, errors, nodes)`, with a column of x for each entry.
"""

from libc.math cimport INFINITY, NAN, fabs, fmax, fmin, isfinite, log, nextafter

import numpy as np

cdef double FLAT = 1e-7  # smaller changes of a log density may be its error
cdef double STENCIL = 1e-3  # the step of the differences, in cells
cdef double LAST_STEP = 3e-4  # in cells; it leaves an error of about its cube
OFFSETS = np.array([[-2.0], [-1.0], [1.0], [2.0]])


cdef enum:
    MOST_STEPS = 12
    MOST_SHRINKINGS = 5


cdef struct Local:  # a law near one point
    double tail, density
    double slope, curvature  # of the log density
    double roughness  # the relative gap between differences of the second and the fourth order


cdef Local differentiate(const double[:] tails, double step, bint upper) noexcept:
    # From the tails at OFFSETS.
    cdef double inner = tails[2] - tails[1], outer = tails[3] - tails[0]
    cdef double first = (8 * inner - outer) / 12, gap = (2 * inner - outer) / 12
    cdef double second = (tails[0] - tails[1] - tails[2] + tails[3]) / 3
    cdef double slope = second / first / step
    return Local(
        (tails[1] + tails[2] - second) / 2, (-first if upper else first) / step, slope,
        -6 * gap / first / step / step - slope * slope, fabs(gap / first),
    )


def density(tail, x, steps, bint upper):
    """The density at each x, with its step shrinking until the differences are smooth.

    One operand of a pair may be far narrower than the other.
    """
    result, entries = np.zeros(len(x)), np.arange(len(x))
    cdef double[:] densities = result
    cdef const double[:] step
    cdef const double[:, :] tails
    cdef Py_ssize_t[:] running
    cdef Py_ssize_t i, left
    cdef Local local
    for shrinking in range(MOST_SHRINKINGS):
        if not len(entries):
            break
        step = by = steps[entries] / 30.0**shrinking
        tails = tail(x[entries] + by * OFFSETS, upper, entries)[0]
        running, left = entries, 0
        for i in range(len(running)):
            local = differentiate(tails[:, i], step[i], upper)
            densities[running[i]] = local.density
            if local.roughness > 1e-4 + 1e-11 * local.tail / fabs(local.density * step[i]):
                running[left] = running[i]
                left += 1
        entries = entries[:left]
    return result


cdef bint densest_cells(
    const double[:] x, const double[:] masses, double prob, double[:] ends, double[:] widths
) except -1:
    # Finds the outer ends of the densest cells that hold `prob`, and the widths of the cells
    # there. False unless the cells' mean densities have one peak, well inside the survey.
    cdef Py_ssize_t i, cells = len(masses), first = 0, last
    cdef double[:] heights = np.empty(cells)
    cdef bint has_fallen = False
    for i in range(cells):
        heights[i] = log(masses[i] / (x[i + 1] - x[i]))
        if not isfinite(heights[i]) or (has_fallen and heights[i] > heights[i - 1] + FLAT):
            return False
        has_fallen |= i > 0 and heights[i] < heights[i - 1] - FLAT
        first = i if heights[i] > heights[first] else first
    last = first
    prob -= masses[first]
    while prob > 0 and 0 < first and last < cells - 1:
        if heights[first - 1] > heights[last + 1]:
            first -= 1
            prob -= masses[first]
        else:
            last += 1
            prob -= masses[last]
    ends[0], ends[1] = x[first], x[last + 1]
    widths[0], widths[1] = x[first + 1] - x[first], x[last + 1] - x[last]
    return 0 < first and last < cells - 1


cdef double chebyshev_step(
    const Local* at, double prob, double[:] ends, const double[:] widths
) noexcept:
    # Moves both ends towards equal densities with `prob` between them: Newton's step, corrected
    # once by the second derivatives. Returns its size in cells, and moves at most one cell.
    cdef double[2] move = [0, 0]
    cdef double[2] masses, logs
    cdef double half_square, spare, gap, size
    cdef double determinant = at[1].density * at[0].slope - at[0].density * at[1].slope
    cdef int side
    for _ in range(2):
        for side in range(2):
            half_square = fmin(fabs(move[side]), widths[side]) ** 2 / 2
            masses[side] = at[side].density * at[side].slope * half_square
            logs[side] = log(at[side].density) + at[side].curvature * half_square
        spare, gap = 1 - prob - at[0].tail - at[1].tail - masses[0] + masses[1], logs[1] - logs[0]
        for side in range(2):
            move[1 - side] = (at[side].density * gap - at[side].slope * spare) / determinant
    size = fmax(fabs(move[0]) / widths[0], fabs(move[1]) / widths[1])
    for side in range(2):
        ends[side] += move[side] / fmax(size, 1.0)
    return size


cdef double error_of_end(
    Local at, double end, double width, double size, double tail_error
) noexcept:
    # Adds up the effects of the tail's error, of the last step and of rounding the stencil.
    cdef double spacing = nextafter(fabs(end), INFINITY) - fabs(end)
    if not at.roughness < 1e-4:
        return INFINITY
    return tail_error / at.density + 10 * (size**3 + at.roughness**2) * width + spacing / STENCIL


def level_ends(tail, survey, double prob, double error_factor):
    """The ends of equal density that hold `prob`, their errors, and the nodes that they took.

    Each column of `survey` cuts one entry's law into cells, half of them on either side of its
    middle. The ends are NaN unless the cells show one peak and the steps settle.
    """
    cdef Py_ssize_t i, entry, left = 0, half = len(survey) // 2, count = survey.shape[1]
    entries, ends, widths = np.arange(count), np.empty((count, 2)), np.empty((count, 2))
    below, above = tail(survey[:half], False, entries), tail(survey[half:], True, entries)
    masses = np.diff(np.concatenate([below[0], -above[0]]), axis=0)
    masses[half - 1] += 1 + 0 * (np.sum(below[1], axis=0) + np.sum(above[1], axis=0))
    errors, nodes = np.full(count, NAN), below[2] + above[2]

    cdef const double[:, :] points = survey, cell_masses = masses, lower, upper
    cdef const double[:, :] lower_errors, upper_errors
    cdef double[:, :] end = ends, width = widths
    cdef double[:] error = errors
    cdef Py_ssize_t[:] running = entries
    cdef Local[2] at
    cdef double size
    for i in range(count):
        running[left] = i
        left += densest_cells(points[:, i], cell_masses[:, i], prob, end[i], width[i])
    for _ in range(MOST_STEPS):
        if not left:
            break
        entries = entries[:left]
        stencils = ends[entries].T[:, None] + STENCIL * widths[entries].T[:, None] * OFFSETS
        lower, lower_errors, lower_nodes = tail(stencils[0], False, entries)
        upper, upper_errors, upper_nodes = tail(stencils[1], True, entries)
        nodes, left = nodes + lower_nodes + upper_nodes, 0
        for i in range(len(entries)):
            entry = running[i]
            at[0] = differentiate(lower[:, i], STENCIL * width[entry, 0], False)
            at[1] = differentiate(upper[:, i], STENCIL * width[entry, 1], True)
            size = chebyshev_step(at, prob, end[entry], width[entry])
            if size >= LAST_STEP:
                running[left] = entry
                left += 1
            elif size < LAST_STEP and at[0].slope > 0 > at[1].slope:
                error[entry] = fmax(
                    error_of_end(
                        at[0], end[entry, 0], width[entry, 0], size,
                        error_factor * lower_errors[0, i],
                    ),
                    error_of_end(
                        at[1], end[entry, 1], width[entry, 1], size,
                        error_factor * upper_errors[0, i],
                    ),
                )
    ends[~np.isfinite(errors)] = NAN
    return ends, errors, nodes
