# The shortest interval of draws. Its ends converge only like n**(-1/3), as many intervals are
# nearly as short. So the error comes from how far apart the intervals lie that the draws cannot
# tell from the shortest.

from libc.math cimport INFINITY, ceil, fabs, hypot, isfinite, sqrt

from .ordered cimport ROUNDING, Z, Ordered, effective_count, gap, sort_ranks, sort_all


cdef extern from *:
    # A rival is an interval whose length is within this many standard errors of the shortest.
    const double RIVAL_SDS "2.0"


cdef enum:
    EDGE_DRAWS = 10  # the outermost, whose range shows how far the support may go on
    MANY_VALUES = 200  # with more distinct values, the error of continuous draws applies too,
    DRAWS_A_VALUE = 8  # and so it does with fewer draws than this to a value


cdef struct Candidates:
    # The intervals that just hold the probability, from left to right.
    Py_ssize_t count
    const double* lows
    const double* highs


cdef inline Candidates candidates_of(Ordered* draws, double prob) noexcept nogil:
    cdef Py_ssize_t count = 0, end = 0, n = draws.count
    cdef Py_ssize_t span = min(<Py_ssize_t>(prob * n * (1.0 + ROUNDING)), n - 1)
    cdef const double* values = draws.sorted.values
    cdef double reached
    if not draws.given.weights:
        sort_ranks(draws, 0, n - span)
        sort_ranks(draws, span, n)
        return Candidates(n - span, values, values + span)
    while count < n:
        reached = draws.cumulative[count] - draws.sorted.weights[count] + prob * (1.0 + ROUNDING)
        if count and reached >= 1.0:
            break
        while end < n - 1 and draws.cumulative[end] <= reached:
            end += 1
        draws.spare.values[count] = values[end]
        count += 1
    return Candidates(count, values, draws.spare.values)


cdef inline Py_ssize_t furthest_rival(
    Candidates each, Py_ssize_t best, int way, double noise
) noexcept nogil:
    # The last rival in the direction `way`. The variance of an interval's excess length is
    # estimated from the squared spacings that both ends cross from the shortest interval to it.
    cdef double scale = 1.0 / (each.highs[best] - each.lows[best])
    cdef double steps = 0.0, longest = 0.0, step, excess
    cdef Py_ssize_t at = best + way, rival = best
    while 0 <= at < each.count:
        step = ((each.lows[at] - each.lows[at - way]) * scale) ** 2
        step += ((each.highs[at] - each.highs[at - way]) * scale) ** 2
        # The longest spacing is left out, or an interval that reaches an outlier would be a rival.
        steps += min(step, longest)
        longest = max(step, longest)
        excess = (each.highs[at] - each.lows[at]) * scale - 1.0
        if excess * excess <= noise * steps:
            rival = at
        at += way
    return rival


cdef inline void shortest_continuous(
    Ordered* draws, double prob, double* ends, double* errors
) noexcept nogil:
    cdef Candidates each = candidates_of(draws, prob)
    cdef double least = INFINITY, inflation = draws.count / effective_count(draws)
    cdef Py_ssize_t at, best = 0
    for at in range(each.count):
        if each.highs[at] - each.lows[at] < least:
            best, least = at, each.highs[at] - each.lows[at]
    # Spacings are about exponential, so half the square of each is an estimate of its variance.
    # A chain's correlation raises that less than it does the variance of a whole tail's mass.
    cdef double noise = RIVAL_SDS**2 / 2.0 * inflation / max(sqrt(draws.inflation), 1.0)
    cdef Py_ssize_t first = furthest_rival(each, best, -1, noise)
    cdef Py_ssize_t last = furthest_rival(each, best, 1, noise)
    # The mass between two fixed ends is uncertain too, by `reach` draws.
    cdef double reach = Z * sqrt(prob * (1.0 - prob) * draws.count * inflation)
    cdef double drift, slack, outer, inner
    cdef Py_ssize_t before = max(best - <Py_ssize_t>ceil(reach), 0)
    cdef Py_ssize_t room, after = min(best + <Py_ssize_t>ceil(reach), each.count - 1)
    cdef Py_ssize_t step, span = min(<Py_ssize_t>EDGE_DRAWS, (each.count - 1) // 4)
    cdef const double* side
    cdef const double* edge
    for at in range(2):
        side, room = each.highs if at else each.lows, each.count - best if at else best + 1
        drift = max(side[best] - side[first], side[last] - side[best])
        # An end at a boundary of the support can move only by a few spacings.
        slack = (side[after] - side[before]) / (after - before) * min(reach, room + 3.0)
        # Where the outermost draws thin out, the true end may lie well beyond them.
        if (each.count - 1 - last if at else first) <= span // 2:
            edge, step = side + each.count - 1 if at else side, -span if at else span
            outer, inner = fabs(edge[step] - edge[0]), fabs(edge[4 * step] - edge[step])
            slack = max(slack, 2 * outer - inner / 2)
        ends[at], errors[at] = side[best], hypot(drift, slack) / Z if isfinite(slack) else INFINITY


cdef struct Tally:
    Py_ssize_t count
    double* values  # the distinct ones
    double* below  # the weight below each, and 1 after the last


cdef inline Tally tally_of(Ordered* draws, double* room) noexcept nogil:
    cdef Tally tally = Tally(0, draws.spare.values, room)
    cdef Py_ssize_t at, n = draws.count
    sort_all(draws)
    tally.below[0] = 0.0
    for at in range(n):
        if at == n - 1 or draws.sorted.values[at] != draws.sorted.values[at + 1]:
            tally.values[tally.count] = draws.sorted.values[at]
            tally.count += 1
            room[tally.count] = draws.cumulative[at] if draws.given.weights else (at + 1.0) / n
    return tally


cdef inline void find_fullest(Tally tally, double level, double slack, double* ends) noexcept nogil:
    # Of the shortest intervals that hold `level`, take those that hold within `slack` of the most.
    # Writes the ends of the first, and then of the last.
    cdef double width, held, least = INFINITY, most = -INFINITY
    cdef double needed = min(level, 1.0) * (1.0 - ROUNDING)
    cdef Py_ssize_t sweep, start, stop
    cdef bint found = False
    for sweep in range(3):
        stop = 0
        for start in range(tally.count):
            stop = max(stop, start + 1)
            while stop <= tally.count and tally.below[stop] < tally.below[start] + needed:
                stop += 1
            if stop > tally.count:
                break
            width = gap(tally.values[stop - 1], tally.values[start])
            held = tally.below[stop] - tally.below[start]
            least = min(least, width)
            if sweep and width <= least * (1.0 + ROUNDING):
                most = max(most, held)
                if sweep == 2 and held >= most - slack:
                    ends[2], ends[3] = tally.values[start], tally.values[stop - 1]
                    if not found:
                        ends[0], ends[1], found = ends[2], ends[3], True


cdef inline void shortest_discrete(
    Ordered* draws, double prob, double* room, double* ends, double* errors
) noexcept nogil:
    # `room` has one place more than there are draws.
    cdef Tally tally = tally_of(draws, room)
    cdef double slack = RIVAL_SDS * sqrt(prob * (1.0 - prob) / effective_count(draws))
    cdef double[4] found = [0.0, 0.0, 0.0, 0.0]
    cdef int shift, at
    find_fullest(tally, prob, 0.0, found)
    ends[0], ends[1], errors[0], errors[1] = found[0], found[1], 0.0, 0.0
    for shift in range(-1, 2):
        find_fullest(tally, prob + shift * slack, slack, found)
        for at in range(4):
            errors[at % 2] = max(errors[at % 2], fabs(gap(found[at], ends[at % 2])) / Z)
    if tally.count > min(<double>MANY_VALUES, effective_count(draws) / DRAWS_A_VALUE):
        shortest_continuous(draws, prob, found, found + 2)
        errors[0], errors[1] = max(errors[0], found[2]), max(errors[1], found[3])
