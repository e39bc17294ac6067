# Starts at the images of a mode under swaps of like parameters, changes of sign and periods.
#
# Relabelling a mixture swaps its means, swaps its sds and reflects the logit of its weight, all at
# once. Such a combination is built greedily: each first move is followed by the best further ones.

from libc.math cimport INFINITY, fabs

from .arena cimport Arena, release, take


cdef enum:
    NEIGHBOURS = 4
    LONGEST_COMBINATION = 5
    COMBINATION_POINTS = 4096  # at each depth, for all first moves together


cdef struct Move:
    int i, j  # swaps two coordinates, or negates one if they are the same


cdef bint is_plausible(Scanner scanner, int i, double u) noexcept nogil:
    return fabs(u - scanner.centres[i]) < 6 * scanner.spreads[i]


cdef bint are_alike(Scanner scanner, const Maximum* mode, int i, int j) noexcept nogil:
    # Whether they have one range, and either the same prior or values that suit each other's.
    cdef const double* low = scanner.objective.low
    cdef const double* high = scanner.objective.high
    if i == j:
        return (low[i] == -INFINITY) == (high[i] == INFINITY)
    return low[i] == low[j] and high[i] == high[j] and (
        (scanner.centres[i] == scanner.centres[j] and scanner.spreads[i] == scanner.spreads[j])
        or (is_plausible(scanner, i, mode.point[j]) and is_plausible(scanner, j, mode.point[i]))
    )


cdef int list_moves(Scanner scanner, const Maximum* mode, Move* moves, int most) noexcept nogil:
    # Their number, or 0 if that is over `most`.
    cdef int i, j, count = 0
    for i in range(scanner.d):
        for j in range(i + 1):
            if are_alike(scanner, mode, i, j):
                if count == most:
                    return 0
                moves[count] = Move(i, j)
                count += 1
    return count


cdef int try_moves(
    Scanner scanner, const double* base, const Move* moves, int count, double* points,
    double* values,
) except -1 nogil:
    cdef double* point
    cdef int k
    for k in range(count):
        point = points + k * scanner.d
        copy(point, base, scanner.d)
        point[moves[k].i] = base[moves[k].j]
        point[moves[k].j] = base[moves[k].i] * (-1 if moves[k].i == moves[k].j else 1)
    return scanner.objective.at(points, count, values)


cdef int highest_of(const double* values, int count) noexcept nogil:
    cdef int k, best = 0
    for k in range(count):
        if values[k] > values[best]:
            best = k
    return best


cdef int combine(
    Scanner scanner, const Maximum* mode, const Move* moves, int count, double* point,
    double* value, double* work,
) except -1 nogil:
    # Applies the best move of coordinates that are still the mode's, while that raises the density.
    cdef Move* unused = <Move*>work
    cdef double* values = work + count
    cdef double* points = values + count
    cdef int k, left, _
    for _ in range(LONGEST_COMBINATION - 1):
        left = 0
        for k in range(count):
            if point[moves[k].i] == mode.point[moves[k].i]:
                unused[left] = moves[k]
                left += point[moves[k].j] == mode.point[moves[k].j]
        if not left or fabs(value[0] - mode.log_density) < 1e-6:
            break
        try_moves(scanner, point, unused, left, points, values)
        k = highest_of(values, left)
        if not values[k] > value[0]:
            break
        value[0] = values[k]
        copy(point, points + k * scanner.d, scanner.d)
    return 0


cdef int offer_images(Scanner scanner, const Maximum* mode, int most_moves) except -1 nogil:
    # Does nothing if there are more moves than `most_moves`.
    cdef Arena arena = NULL
    cdef Move* moves = <Move*>take(&arena, most_moves)
    cdef int k, _, d = scanner.d, count = list_moves(scanner, mode, moves, most_moves)
    cdef double* values
    cdef double* points
    try:
        values = take(&arena, count * (2 * d + 3))
        points = values + count
        try_moves(scanner, mode.point, moves, count, points, values)
        for _ in range(min(count, COMBINATION_POINTS // max(count, 1))):
            k = highest_of(values, count)
            if values[k] == -INFINITY:
                break
            combine(scanner, mode, moves, count, points + k * d, values + k, points + count * d)
            offer(&scanner.starts, values[k], scanner.objective.zeros, points + k * d, 1.0)
            values[k] = -INFINITY
    finally:
        release(arena)
    return 0


cdef int offer_repeats(Scanner scanner, const Maximum* mode, const Maximum* other) except -1 nogil:
    # Continues the step between a mode and each of its nearest in the list `other`, both ways. The
    # modes of a periodic likelihood go on far into the priors' tails, where scans are sparse.
    cdef double distance, step
    cdef int i, k, count, d = scanner.d
    clear(&scanner.starts, NEIGHBOURS)
    while other:
        distance = 0
        for i in range(d):
            distance += fabs(other.point[i] - mode.point[i]) / scanner.spreads[i]
        if other.sound and other != mode:
            offer(&scanner.starts, -distance, scanner.objective.zeros, other.point, 1.0)
        other = other.next
    count = 2 * scanner.starts.count
    for k in range(count):
        for i in range(d):
            step = scanner.starts.points[k // 2][i] - mode.point[i]
            scanner.rows[k * d + i] = mode.point[i] + (2 if k % 2 else -1) * step
    clear(&scanner.starts, 2 * NEIGHBOURS)
    return scanner.offer_rows(count) if count else 0
