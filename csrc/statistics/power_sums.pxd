# Mergeable sums of powers of draws, and the mean and variance that follow from them.

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, fmax, hypot, sqrt

from ..simd.lanes cimport (
    WIDTH, Lanes, first_lanes, lane_sum, load, load_up_to, maximum, minimum, prefetch, splat,
)


cdef enum:
    FEW = 8  # up to this many draws, as between a trace's first checkpoints, are added singly
    CHUNK = 4096  # draws whose second pass still finds them in the cache


cdef struct PowerSums:
    # Sums of d**k, where d = (x - centre) / unit. The unit keeps every |d| at most about 1, so that
    # no power overflows or underflows, and is 0 while all values are equal.
    double centre, unit
    double heaviest  # the largest weight
    double largest  # a bound on any |d| times its weight
    double[3] weighted
    double[5] squared_weighted


cdef inline void shift_sums(double* sums, int count, double factor, double offset) noexcept nogil:
    # From the sums of d**k to those of (factor d + offset)**k, by Pascal's triangle.
    cdef double power = 1.0
    cdef int k, step
    for k in range(count):
        sums[k] *= power
        power *= factor
    for step in range(1, count):
        for k in range(count - 1, step - 1, -1):
            sums[k] += offset * sums[k - 1]


cdef inline void recentre(PowerSums* sums, double centre, double unit) noexcept nogil:
    cdef double factor, offset
    if unit != 0.0:
        factor, offset = sums.unit / unit, (sums.centre - centre) / unit
        sums.largest = sums.largest * factor + sums.heaviest * fabs(offset)
        shift_sums(sums.weighted, 3, factor, offset)
        shift_sums(sums.squared_weighted, 5, factor, offset)
    sums.centre, sums.unit = centre, unit


cdef inline void merge_sums(PowerSums* total, PowerSums part) noexcept nogil:
    if total.weighted[0] == 0.0:
        total[0] = part
        return
    cdef double gap = part.centre - total.centre
    cdef double share = part.weighted[0] / (total.weighted[0] + part.weighted[0])
    cdef double centre = total.centre + gap * share
    cdef double unit = max(total.unit, part.unit, fabs(gap))
    cdef int k
    recentre(total, centre, unit)
    recentre(&part, centre, unit)
    total.heaviest = max(total.heaviest, part.heaviest)
    total.largest = min(max(total.largest, part.largest), total.heaviest)
    for k in range(3):
        total.weighted[k] += part.weighted[k]
    for k in range(5):
        total.squared_weighted[k] += part.squared_weighted[k]


cdef inline Lanes weights_at(
    const double* weights, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    cdef Lanes w = splat(1.0)
    if weights:
        w = load_up_to(weights + at, count)
    return first_lanes(w, count)


cdef enum:  # the running results of the first pass
    LEAST, MOST, HEAVIEST, WEIGHT, TOTAL


cdef inline void locate(Lanes* found, Lanes value, Lanes w, double origin) noexcept nogil:
    found[<int>LEAST] = minimum(found[<int>LEAST], value)
    found[<int>MOST] = maximum(found[<int>MOST], value)
    found[<int>HEAVIEST] = maximum(found[<int>HEAVIEST], w)
    found[<int>WEIGHT] += w
    found[<int>TOTAL] += w * (value - origin)


cdef inline void add_powers(Lanes* weighted, Lanes* squared, Lanes d, Lanes w) noexcept nogil:
    # The weights' own sum is known already, so its place holds the largest term's square.
    cdef Lanes term = w * d, square = term * term
    weighted[0] = maximum(weighted[0], square)
    weighted[1] += term
    weighted[2] += term * d
    squared[0] += w * w
    squared[1] += w * term
    squared[2] += square
    squared[3] += square * d
    squared[4] += square * (d * d)


cdef inline PowerSums sums_of(const double* x, const double* weights, Py_ssize_t n) noexcept nogil:
    # The first pass finds the centre and the unit, and the second sums the powers. Each takes the
    # last, partly filled lanes apart, so that its loop has no branch.
    cdef PowerSums sums
    cdef Lanes zero = splat(0.0), first = splat(x[0]), d
    cdef Lanes[5] found = [first, first, zero, zero, zero]
    cdef Lanes[3] weighted = [zero, zero, zero]
    cdef Lanes[5] squared = [zero, zero, zero, zero, zero]
    cdef Py_ssize_t step, steps = (n - 1) // WIDTH, last = steps * WIDTH
    cdef Lanes last_values = load_up_to(x + last, n - last)
    cdef Lanes last_weights = weights_at(weights, last, n - last)
    cdef int k
    for step in range(steps):
        locate(found, load(x + step * WIDTH), weights_at(weights, step * WIDTH, WIDTH), x[0])
    locate(found, last_values, last_weights, x[0])
    sums.weighted[0] = lane_sum(found[<int>WEIGHT])
    sums.centre = x[0] + lane_sum(found[<int>TOTAL]) / sums.weighted[0]
    sums.unit = sums.heaviest = 0.0
    d = maximum(found[<int>MOST] - sums.centre, sums.centre - found[<int>LEAST])
    for k in range(WIDTH):
        sums.unit = max(sums.unit, d[k])
        sums.heaviest = max(sums.heaviest, found[<int>HEAVIEST][k])
    cdef double scale = 0.0, largest = 0.0
    if sums.unit > 0.0:
        sums.unit = fmax(sums.unit, DBL_MIN)
        scale = 1.0 / sums.unit
    for step in range(steps):
        prefetch(x + n + step * WIDTH)  # the next chunk arrives while this pass computes
        if weights:
            prefetch(weights + n + step * WIDTH)
        d = (load(x + step * WIDTH) - sums.centre) * scale
        add_powers(weighted, squared, d, weights_at(weights, step * WIDTH, WIDTH))
    add_powers(weighted, squared, (last_values - sums.centre) * scale, last_weights)
    for k in range(WIDTH if weights else 0):
        largest = max(largest, weighted[0][k])
    sums.largest = sqrt(largest) if weights else 1.0
    for k in range(1, 3):
        sums.weighted[k] = lane_sum(weighted[k])
    for k in range(5):
        sums.squared_weighted[k] = lane_sum(squared[k])
    return sums


cdef inline bint add_one(PowerSums* sums, double x, double weight) noexcept nogil:
    # Returns false, having done nothing, if the draw needs a larger unit.
    cdef double d = (x - sums.centre) / sums.unit, power = weight
    cdef int k
    if not fabs(d) <= 1.0:
        return False
    for k in range(5):
        if k < 3:
            sums.weighted[k] += power
        sums.squared_weighted[k] += weight * power
        power *= d
    sums.heaviest, sums.largest = max(sums.heaviest, weight), max(sums.largest, weight * fabs(d))
    return True


cdef inline void add_range(
    PowerSums* total, const double* x, const double* weights, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    while 0 < stop - start <= FEW and add_one(total, x[start], weights[start] if weights else 1.0):
        start += 1
    cdef Py_ssize_t size
    while start < stop:
        size = min(stop - start, <Py_ssize_t>CHUNK)
        if weights:  # there are two calls so that the compiler can drop the weights from the second
            merge_sums(total, sums_of(x + start, weights + start, size))
        else:
            merge_sums(total, sums_of(x + start, NULL, size))
        start += size


cdef inline void describe(
    PowerSums sums, int order, bint root, double* value, double* error
) noexcept nogil:
    # The mean (order 1), or the variance or its root, with the standard error.
    cdef double per_weight = 1.0 / sums.weighted[0], unit = sums.unit
    cdef double* squared = sums.squared_weighted
    cdef double per_effective = squared[0] * per_weight * per_weight
    cdef double unbiased = 1.0 / (1.0 - per_effective), offset = sums.weighted[1] * per_weight
    cdef double variance, spread, variance_error
    shift_sums(squared, 5, 1.0, -offset)
    if order == 1:
        value[0] = sums.centre + unit * offset
        error[0] = unit * sqrt(max(0.0, squared[2]) * unbiased) * per_weight
    else:
        variance = max(0.0, sums.weighted[2] * per_weight - offset * offset)
        spread = max(0.0, squared[4] + variance * (variance * squared[0] - 2.0 * squared[2]))
        # The second-order term matters where squared deviations are all equal, as for a fair coin.
        variance_error = unbiased * hypot(
            sqrt(spread) * per_weight, sqrt(2.0) * variance * per_effective
        )
        variance *= unbiased
        value[0], error[0] = unit * (unit * variance), unit * (unit * variance_error)
        if root:
            value[0] = unit * sqrt(variance)
            error[0] = unit * variance_error / (2.0 * sqrt(variance)) if variance else 0.0
    if not per_effective < 1.0:
        error[0] = INFINITY
