# A density estimate of draws on cells of equal mass, which suits any scale, tail or boundary, and
# its valleys: the dips that noise cannot explain. Counts with few values get a cell for each value.

from libc.math cimport INFINITY, ceil, fabs, fmax, fmin, log, pow, sqrt
from libc.stdint cimport uint32_t
from libc.stdlib cimport calloc, free

from .order_quantiles cimport at_rank, weighted_rank
from .order_shortest cimport Tally, tally_of
from .ordered cimport Ordered, effective_count, sort_all
from .sorting cimport Buckets, Draws, even_buckets, sort_draws


cdef extern from *:
    const double VALLEY_SDS "3.5"  # a peak and a valley differ by so many standard errors of each
    const double JUMP_SDS "5.0"  # the least jump of the density that smoothing does not cross
    const double MOST_MISSED "15.0"  # a stretch with no draws had at most this many expected


cdef enum:
    DRAWS_A_CELL = 8
    MOST_CELLS = 8000
    JUMP_CELLS = 16  # that are compared on each side of a jump
    FEWEST_CELLS_FOR_JUMPS = 2000  # with fewer, a smooth flank is as steep from cell to cell
    BINS = 1 << 16  # of the histogram that stands in for sorting many draws


cdef struct Cell:
    double left, right, mass
    double raw, raw_before  # its own log density, and the sum of those of the cells before it
    double log_density, noise  # after smoothing, with its standard error
    double fitted  # the log density with one peak between each two valleys
    Py_ssize_t first, stop  # the cells between the jumps on either side
    Py_ssize_t radius  # of its smoothing
    bint is_valley, follows_jump


cdef struct Cells:
    Cell* at  # with one to spare
    Py_ssize_t count
    bint are_intervals  # rather than single values
    double draws  # the effective number
    double* scratch  # four doubles for each of `at`


cdef inline Py_ssize_t most_cells(const Ordered* draws) noexcept nogil:
    return 2 * min(draws.count, <Py_ssize_t>MOST_CELLS)


cdef inline double log_gamma_sd(double shape) noexcept nogil:
    # That of the log of a gamma variable, such as the width of `shape` draws: the root of trigamma.
    return sqrt((1.0 + (0.5 + 1.0 / (6.0 * shape)) / shape) / shape)


cdef inline void spread_ties(Tally tally, Py_ssize_t count, double* edges) noexcept nogil:
    # Interpolates between the middles of the values' masses, as ties would look like spikes.
    cdef Py_ssize_t i, at = 0
    cdef double level, share
    for i in range(count + 1):
        level = 2.0 * i / count
        while at < tally.count - 2 and tally.below[at + 1] + tally.below[at + 2] < level:
            at += 1
        share = (level - tally.below[at] - tally.below[at + 1]) / (
            tally.below[at + 2] - tally.below[at]
        )
        share = fmin(fmax(share, 0.0), 1.0)
        edges[i] = (1.0 - share) * tally.values[at] + share * tally.values[at + 1]


cdef inline bint edges_by_histogram(Ordered* draws, Py_ssize_t count, double* edges) noexcept nogil:
    # Interpolates in a fine histogram. Returns false if a bin holds more than two cells' draws.
    cdef const double* x = draws.given.values
    cdef Py_ssize_t i, below = 0, at = 0, n = draws.count
    cdef double rank, high
    cdef Buckets span = even_buckets(x, n, &high)
    cdef double scale = (BINS - 1) / (high - span.low)
    cdef uint32_t* bins = <uint32_t*>calloc(BINS, sizeof(uint32_t))
    cdef bint is_fine = bins != NULL and 0.0 < scale < INFINITY and n < 1LL << 32
    for i in range(n if is_fine else 0):
        bins[<Py_ssize_t>((x[i] - span.low) * scale)] += 1
    for i in range(BINS if is_fine else 0):
        is_fine &= bins[i] <= 2 * n // count
    for i in range(1, count if is_fine else 0):
        rank = <double>n * i / count
        while below + bins[at] < rank:
            below += bins[at]
            at += 1
        edges[i] = fmin(span.low + (at + (rank - below) / bins[at]) / scale, high)
    edges[0], edges[count] = span.low, high
    free(bins)
    return is_fine


cdef inline void find_edges(Ordered* draws, Py_ssize_t count, double* edges) noexcept nogil:
    cdef Py_ssize_t i
    cdef double level
    if draws.count >= 2 * BINS and not (draws.all_sorted or draws.given.weights):
        if edges_by_histogram(draws, count, edges):
            return
    sort_all(draws)
    for i in range(count + 1):
        level = <double>i / count
        edges[i] = at_rank(
            draws,
            weighted_rank(draws, level, False) if draws.given.weights
            else (draws.count - 1) * level,
        )


cdef inline double step_at(const Cell* at, Py_ssize_t i) noexcept nogil:
    # How far the log density's sum over the cells from i on differs from that before them.
    return fabs(
        at[i + JUMP_CELLS].raw_before - 2.0 * at[i].raw_before + at[i - JUMP_CELLS].raw_before
    )


cdef inline void find_jumps(Cells* cells) noexcept nogil:
    # The density jumps where its step is significant, and far steeper than one of its neighbours.
    cdef Cell* at = cells.at
    cdef Py_ssize_t i, k, steepest, n = cells.count, span = JUMP_CELLS
    cdef double least = JUMP_SDS * log_gamma_sd(cells.draws / n) * sqrt(2.0 * span)
    for i in range(2 * span + 1, n - 2 * span + 1 if n >= FEWEST_CELLS_FOR_JUMPS else 0):
        if step_at(at, i) > max(least, 4.0 * min(step_at(at, i - span), step_at(at, i + span))):
            steepest = i - span
            for k in range(i - span, i + span):
                if step_at(at, k) > step_at(at, steepest):
                    steepest = k
            at[steepest].follows_jump = True
    for i in range(n):
        at[i].first = i if i == 0 or at[i].follows_jump else at[i - 1].first
    for i in range(n - 1, -1, -1):
        at[i].stop = i + 1 if i == n - 1 or at[i + 1].follows_jump else at[i + 1].stop


cdef inline double window_mean(
    const Cell* at, Py_ssize_t i, Py_ssize_t radius, double* width
) noexcept nogil:
    cdef Py_ssize_t first = max(i - radius, at[i].first), stop = min(i + radius + 1, at[i].stop)
    width[0] = stop - first
    return (at[stop].raw_before - at[first].raw_before) / width[0]


cdef inline void smooth(Cells* cells) noexcept nogil:
    # Moving averages of two widths, blended so that their bias from curvature cancels.
    cdef Cell* at = cells.at
    cdef Py_ssize_t i, half
    cdef double near, far, width, noise = log_gamma_sd(cells.draws / cells.count)
    for i in range(cells.count):
        half = min(at[i].radius, i, cells.count - 1 - i) // 2
        far = window_mean(at, i, 2 * half, &width)
        near = window_mean(at, i, half, &width)
        at[i].log_density = (4.0 * near - far) / 3.0
        at[i].noise = noise * sqrt(min(1.39 / width, 1.0))


cdef inline Py_ssize_t mark_valleys(Cells* cells, Py_ssize_t radius) noexcept nogil:
    # Finds the lowest cell between each two peaks that rise clearly above it, and marks the widest
    # cell within the `radius` of the smoothing. Returns how many it has marked.
    cdef Cell* at = cells.at
    cdef Py_ssize_t i, k, start, valley = -1, count = 0
    cdef double least, most, peak = -INFINITY, bottom = INFINITY
    for i in range(cells.count):
        at[i].is_valley = False
    for i in range(cells.count):
        least = at[i].log_density - VALLEY_SDS * at[i].noise
        most = at[i].log_density + VALLEY_SDS * at[i].noise
        if valley < 0:
            peak = max(peak, least)
            valley, bottom = i if most < peak else -1, most
        elif most < bottom:
            valley, bottom = i, most
        elif least > bottom:
            start = valley = max(valley - radius // 2, 1)
            for k in range(start + 1, min(start + radius + 1, cells.count)):
                if at[k].raw < at[valley].raw:
                    valley = k
            count += not at[valley].is_valley
            at[valley].is_valley, peak, valley = True, least, -1
    return count


cdef inline Py_ssize_t valleys_at(Cells* cells, double share) noexcept nogil:
    # Marks those that show when this share of the mass is smoothed over.
    cdef Py_ssize_t i, radius = <Py_ssize_t>ceil(share * cells.count)
    for i in range(cells.count):
        cells.at[i].radius = radius
    smooth(cells)
    return mark_valleys(cells, radius)


cdef inline Py_ssize_t continuous_cells(Cells* cells, const double* edges) noexcept nogil:
    cdef Cell* at = cells.at
    cdef Py_ssize_t i, valleys, room, most = 0, best = 0, n = cells.count
    cdef double[3] shares = [0.08, 0.02, 0.005]  # wide for shallow valleys, narrow for small modes
    at[0].raw_before = 0.0
    for i in range(n):
        at[i].left, at[i].right, at[i].mass = edges[i], edges[i + 1], 1.0 / n
        at[i].raw = -fmax(fmin(log(edges[i + 1] - edges[i]), 745.0), -745.0)
        at[i + 1].raw_before, at[i].follows_jump = at[i].raw_before + at[i].raw, False
    find_jumps(cells)
    for i in range(3):
        valleys = valleys_at(cells, shares[i])
        if valleys > most:
            most, best = valleys, i
    if not most:
        return 0
    valleys_at(cells, shares[best])
    # Each cell is smoothed over a share of its distance to the nearest valley or end, at the rate
    # that suits a fourth-order average.
    cdef double reach = min(2.5 * pow(cells.draws, -1.0 / 9.0), 0.9)
    room = 0
    for i in range(n):
        at[i].radius = room = 0 if at[i].is_valley else room + 1
    room = 0
    for i in range(n - 1, -1, -1):
        room = min(room + 1, at[i].radius)
        at[i].radius = <Py_ssize_t>max(min(reach * room, room - 1.0), 0.0)
    smooth(cells)
    return most


cdef inline void append_cell(
    Cells* cells, double value, double mass, double log_density, double noise
) noexcept nogil:
    cdef Cell* cell = cells.at + cells.count
    cell.left = cell.right = value
    cell.mass, cell.log_density, cell.noise = mass, log_density, noise
    cells.count += 1


cdef inline Py_ssize_t discrete_cells(Cells* cells, Ordered* draws, Tally tally) noexcept nogil:
    cdef double* steps = cells.scratch
    cdef Py_ssize_t i, rank = 0, gaps = tally.count - 1
    cdef double mass, squares, noise, step, usual
    if not gaps:
        return 0
    for i in range(gaps):
        steps[i] = tally.values[i + 1] - tally.values[i]
    sort_draws(Draws(steps, NULL), gaps, Draws(steps, NULL), Draws(steps + gaps, NULL))
    usual = (steps[(gaps - 1) // 2] + steps[gaps // 2]) / 2.0
    for i in range(tally.count):
        step = (tally.values[i] - tally.values[i - 1]) / usual if i else 1.0
        if step > 1.5:  # the values that were never drawn get one empty cell, which may be a valley
            mass = MOST_MISSED / cells.draws / (step - 1.0)
            append_cell(cells, tally.values[i], 0.0, log(mass) - VALLEY_SDS, 1.0)
        mass = tally.below[i + 1] - tally.below[i]
        squares = mass / draws.count
        if draws.given.weights:  # summed afresh, as a difference of sums loses the small weights
            mass = squares = 0.0
            while rank < draws.count and draws.sorted.values[rank] == tally.values[i]:
                mass += draws.sorted.weights[rank]
                squares += draws.sorted.weights[rank] ** 2
                rank += 1
        # The squares of tiny weights underflow, but no value is surer than all the draws make it.
        noise = fmax(sqrt(squares * draws.inflation) / mass, 1.0 / sqrt(draws.count))
        append_cell(cells, tally.values[i], mass, log(mass), noise)
    return mark_valleys(cells, 0)


cdef inline Py_ssize_t find_cells(Cells* cells, Ordered* draws, bint discrete) noexcept nogil:
    # Returns the number of valleys. If there is none, the cells are left unfinished.
    cdef Tally tally
    cells.draws = max(effective_count(draws), 1.0)
    if discrete:
        tally = tally_of(draws, draws.subsample)
        if tally.count <= MOST_CELLS:
            return discrete_cells(cells, draws, tally)
    cells.are_intervals = True
    cells.count = <Py_ssize_t>max(min(cells.draws / DRAWS_A_CELL, <double>MOST_CELLS), 1.0)
    if discrete:
        spread_ties(tally, cells.count, cells.scratch)
    else:
        find_edges(draws, cells.count, cells.scratch)
    return continuous_cells(cells, cells.scratch)
