# The mode of a law that has no formula for it, by grids that close in on the best point.

cdef enum:
    MODE_ROUNDS = 14
    SIDE_POINTS = 8  # on each side of the best point; a round narrows the grid as many times


def find_mode(score, points, bint discrete):
    """Where each entry's `score` is highest, from a first grid of shape (points, *batch)."""
    cdef tuple shape = points.shape[1:]
    cdef cnp.ndarray scores, finer, grid = as_doubles(points)
    cdef Py_ssize_t entry, size = prod(shape)
    for _ in range(MODE_ROUNDS):
        scores, finer = as_doubles(score(grid)), np.empty((2 * SIDE_POINTS + 1, *shape))
        for entry in range(size):
            close_in(
                doubles(grid) + entry, doubles(scores) + entry, len(grid), size, discrete,
                doubles(finer) + entry,
            )
        grid = finer
    return grid[SIDE_POINTS]


cdef void close_in(
    const double* x, const double* scores, Py_ssize_t count, Py_ssize_t stride, bint discrete,
    double* finer,
) noexcept nogil:
    # Spreads one entry's next grid between the neighbours of its best point.
    cdef double gap, best = x[0], highest = -INFINITY
    cdef double[2] reach = [INFINITY, INFINITY]  # below and above
    cdef Py_ssize_t i
    for i in range(count):
        if scores[i * stride] > highest:
            best, highest = x[i * stride], scores[i * stride]
    for i in range(count):
        if gap := x[i * stride] - best:
            reach[gap > 0] = fmin(reach[gap > 0], fabs(gap))
    for i in range(-SIDE_POINTS, SIDE_POINTS + 1):
        gap = reach[i > 0] * i / <double>SIDE_POINTS if reach[i > 0] < INFINITY else 0
        finer[(i + SIDE_POINTS) * stride] = rint(best + gap) if discrete else best + gap
