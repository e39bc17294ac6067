# The highest-density region of a density on cells. Between its valleys the density is fitted with
# a single peak, so that each piece of the region stands for a real mode.

from libc.math cimport log, sqrt

from .cells cimport VALLEY_SDS, Cell, Cells, log_gamma_sd
from .ordered cimport ROUNDING, Z
from .sorting cimport Draws, sort_draws


cdef extern from *:
    const double CONTOUR_SDS "2.5"  # how far the density is moved to see how far the ends follow
    const double GAP_SDS "3.0"  # how far below the contour a gap between pieces must lie
    const double TIE_SLOPE "1e-9"  # orders cells of equal density by their distance from the peak


cdef struct Pool:
    double mean, weight
    Py_ssize_t stop


cdef struct Contours:
    # The log densities that bound the wanted mass, and a mass that is smaller or larger by noise.
    double middle, highest, lowest


cdef inline void fit_falling(Cell* peak, Py_ssize_t count, int way, Pool* pools) noexcept nogil:
    # Isotonic regression from the peak outwards, by pooling adjacent violators.
    cdef Py_ssize_t i, top = 0
    cdef Pool pool
    for i in range(count):
        pool = Pool(peak[way * i].log_density, 1.0 / peak[way * i].noise ** 2, i + 1)
        while top and pools[top - 1].mean <= pool.mean:
            top -= 1
            pool.weight += pools[top].weight
            pool.mean += (pools[top].mean - pool.mean) * pools[top].weight / pool.weight
        pools[top] = pool
        top += 1
    top = 0
    for i in range(count):
        top += i == pools[top].stop
        peak[way * i].fitted = pools[top].mean - TIE_SLOPE * i


cdef inline double least_density(const Cell* cell) noexcept nogil:
    return cell.log_density - VALLEY_SDS * cell.noise


cdef inline void fit_peaks(Cells* cells) noexcept nogil:
    cdef Py_ssize_t i, first = 0, peak = 0
    for i in range(1, cells.count + 1):
        if i == cells.count or cells.at[i].is_valley:
            fit_falling(cells.at + peak, peak - first + 1, -1, <Pool*>cells.scratch)
            fit_falling(cells.at + peak, i - peak, 1, <Pool*>cells.scratch)
            first = peak = i
        elif least_density(cells.at + i) > least_density(cells.at + peak):
            peak = i


cdef inline double contour_of(Draws falling, Py_ssize_t n, double mass) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef double held = falling.weights[0]
    while i < n - 1 and held < mass * (1.0 - ROUNDING):
        i += 1
        held += falling.weights[i]
    return -falling.values[i]


cdef inline Contours find_contours(Cells* cells, double prob) noexcept nogil:
    cdef Py_ssize_t i, n = cells.count
    cdef Draws falling = Draws(cells.scratch, cells.scratch + n)
    cdef double noise = CONTOUR_SDS * sqrt(prob * (1.0 - prob) / cells.draws)
    for i in range(n):
        falling.values[i], falling.weights[i] = -cells.at[i].fitted, cells.at[i].mass
    sort_draws(falling, n, falling, Draws(cells.scratch + 2 * n, cells.scratch + 3 * n))
    return Contours(
        contour_of(falling, n, prob),
        contour_of(falling, n, prob - noise),
        contour_of(falling, n, prob + noise),
    )


cdef inline void close_false_gaps(Cells* cells, double level) noexcept nogil:
    # Raises to the level each gap between pieces whose own density is not clearly below it. Cells
    # next to a valley are hardly smoothed, so noise alone can take a few of them under.
    cdef Cell* at = cells.at
    cdef Py_ssize_t i, k, count, before = -1
    for i in range(cells.count):
        if at[i].fitted >= level:
            count = i - before - 1
            if before >= 0 and count and level < (
                log(count / (at[i].left - at[before].right))
                + GAP_SDS * log_gamma_sd(cells.draws * count / cells.count)
            ):
                for k in range(before + 1, i):
                    at[k].fitted = level
            before = i


cdef inline bint may_be_inside(const Cell* cell, Contours contours) noexcept nogil:
    if cell.is_valley:  # so that no end strays into another mode
        return cell.fitted >= contours.middle
    return cell.fitted + CONTOUR_SDS * cell.noise >= contours.lowest


cdef inline double end_error(
    const Cells* cells, Py_ssize_t end, Py_ssize_t other_end, int way, Contours contours
) noexcept nogil:
    # From how far a piece's end moves, outwards (`way`) or inwards, with the noise of the density.
    cdef const Cell* at = cells.at
    cdef Py_ssize_t outer = end, inner = end
    while 0 <= outer + way < cells.count and may_be_inside(at + outer + way, contours):
        outer += way
    while inner != other_end and not (
        at[inner].fitted - CONTOUR_SDS * at[inner].noise >= contours.highest
    ):
        inner -= way
    cdef double moved = max(at[outer].right - at[end].right, at[end].right - at[inner].right)
    if way < 0:
        moved = max(at[end].left - at[outer].left, at[inner].left - at[end].left)
    return max(moved, at[end].right - at[end].left) / Z


cdef inline Py_ssize_t find_pieces(
    Cells* cells, double prob, Py_ssize_t most, double* ends, double* errors
) noexcept nogil:
    # Writes the two ends of each piece, and returns their number, which is at most one a peak.
    cdef Cell* at = cells.at
    cdef Py_ssize_t last, first = 0, count = 0
    fit_peaks(cells)
    cdef Contours contours = find_contours(cells, prob)
    if cells.are_intervals:
        close_false_gaps(cells, contours.middle)
    while first < cells.count and count < most:
        last = first
        if at[first].fitted >= contours.middle:
            while last + 1 < cells.count and at[last + 1].fitted >= contours.middle:
                last += 1
            ends[2 * count], ends[2 * count + 1] = at[first].left, at[last].right
            errors[2 * count] = end_error(cells, first, last, -1, contours)
            errors[2 * count + 1] = end_error(cells, last, first, 1, contours)
            count += 1
        first = last + 1
    return count
