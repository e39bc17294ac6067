# The sum over many counts m of the log rising factorial (x)_m, less its largest terms.
#
# Where x is large beside the counts it is taken less m log x, and elsewhere less log m!. What
# is left is about min(m**2 / x, x) a count, and so is the rounding error in units of epsilon.
#
# The counts of an octave share one logarithm. With c their centre and X = x + c,
#     lgamma(x + m) = (x + m - 1/2) log X - X + log(2 pi) / 2 + g(c / X),
# where g is a power series, from Stirling's and that of log1p((m - c) / X). It is summed over the
# counts once, and converges like 3**-k.

from libc.float cimport DBL_EPSILON
from libc.math cimport exp, fabs, ilogb, log as scalar_log
from libc.stdlib cimport calloc, free

from ..distributions.condense cimport Condensed, Node, condense
from ..simd.elementary cimport LN2_HIGH, LN2_LOW, log1p_shortfall, log_ratio, split_exponent
from ..simd.lanes cimport Lanes, Mask, all_lanes, any_lane, maximum, minimum, splat, where
from ..simd.summation cimport Sum, add_to, sum_of
from ..special.stirling cimport (
    HALF_LOG_2PI, STIRLING_TERMS, stirling_coefficient, stirling_correction,
)


cdef enum:
    SMALL = 10  # smaller counts are products, and larger ones follow Stirling's series
    DEGREE = 32


cdef struct Cluster:
    double centre, count
    double excess  # the sum of m - 1/2
    # The sum of g(v) is v (at_one - (1 - v) tail(v)), a form that keeps its digits at both ends.
    double at_one
    double[DEGREE] tail
    int length  # of the tail, an even number


cdef struct Counts:
    Cluster* clusters  # the caller frees them
    int size
    double[SMALL] above  # how many of the small counts exceed each index
    double nonzero, total, squares, small_total
    double large_count, geometric_mean  # of the counts in clusters, and of their centres
    double factorials  # the part of the sum of log m! that does not cancel analytically


cdef inline void expand(Cluster* cluster, const Node* nodes, int size) noexcept nogil:
    # Sums the power series g over the counts of one octave. `cluster` starts as zeros.
    cdef double[DEGREE + 2] moments  # of (c - m) / c
    cdef double[DEGREE + 1] g
    cdef double least = nodes[0].value, most = least, c, term, step
    cdef int i, k
    for i in range(size):
        least, most = min(least, nodes[i].value), max(most, nodes[i].value)
    c = 0.5 * (least + most)
    for k in range(DEGREE + 2):
        moments[k] = 0.0
    for i in range(size):
        term, step = nodes[i].weights[0], (c - nodes[i].value) / c
        for k in range(DEGREE + 2):
            moments[k] += term
            term *= step
    for k in range(1, DEGREE + 1):
        g[k] = (c * moments[k + 1] / (k + 1) + 0.5 * moments[k]) / k
    step = 1 / c
    for i in range(STIRLING_TERMS):
        term = stirling_coefficient(i) * step
        step /= c * c
        for k in range(2 * i + 1, DEGREE + 1 if fabs(term) > 1e-20 else 0):
            g[k] += term * moments[k - 2 * i - 1]
            term *= k / (k - 2.0 * i)
    cluster.centre, cluster.count = c, moments[0]
    cluster.excess = (c - 0.5) * moments[0] - c * moments[1]
    for k in range(DEGREE - 2, -1, -1):
        cluster.tail[k] = cluster.tail[k + 1] + g[k + 2]
        if not cluster.length and fabs(cluster.tail[k]) > DBL_EPSILON / 16 * c * cluster.count:
            cluster.length = k + 2 - k % 2
    cluster.at_one = cluster.tail[0] + g[1]


cdef inline double geometric_mean(const Counts* counts) noexcept nogil:
    # The mean of the clusters' centres. rising_sum multiplies its error by x times the number of
    # counts, so a second pass takes the logs of ratios to the first estimate, which round less.
    cdef double mean = 1.0, logs
    cdef int i
    for _ in range(2 if counts.size else 0):
        logs = 0.0
        for i in range(counts.size):
            logs += counts.clusters[i].count * scalar_log(counts.clusters[i].centre / mean)
        mean *= exp(logs / counts.large_count)
    return mean


cdef inline bint tally(Counts* counts, const double* values, Py_ssize_t size) noexcept nogil:
    # Sorts the values into `counts`, which starts as zeros. Returns False if memory ran out.
    cdef Condensed condensed
    cdef Py_ssize_t i, j, kept = 0, first = 0
    cdef double m, weight
    cdef Sum large_count = Sum(0.0, 0.0)
    cdef Cluster* cluster
    if condense(&condensed, values, NULL, NULL, size):
        counts.clusters = <Cluster*>calloc(condensed.octaves, sizeof(Cluster))
    cdef Node* nodes = condensed.nodes
    for i in range(condensed.size if counts.clusters else 0):
        m, weight = nodes[i].value, nodes[i].weights[0]
        counts.nonzero += weight
        counts.total += weight * m
        counts.squares += weight * m * m
        if m < SMALL:
            for j in range(<int>m):
                counts.above[j] += weight
                counts.factorials += weight * scalar_log(j + 1.0)
            counts.small_total += weight * m
        else:
            counts.factorials += weight * (scalar_log(m) + HALF_LOG_2PI)
            nodes[kept] = nodes[i]
            kept += 1
    for i in range(1, kept + 1):
        if i == kept or ilogb(nodes[i].value) != ilogb(nodes[first].value):
            cluster = &counts.clusters[counts.size]
            expand(cluster, nodes + first, i - first)
            add_to(&large_count, cluster.count)
            counts.factorials -= 0.5 * cluster.count * scalar_log(cluster.centre)
            counts.size, first = counts.size + 1, i
    counts.large_count = sum_of(large_count)
    counts.geometric_mean = geometric_mean(counts)
    free(nodes)
    return counts.clusters != NULL


cdef inline Mask is_large(Lanes x, Lanes squares, double groups) noexcept nogil:
    # Whether the form of rising_sum for large x rounds less. `squares` sums the squared counts.
    return (squares / x < 3 * groups * x) & (x >= 1.0)


cdef inline Mask is_inexact(Lanes x, Lanes squares, double groups) noexcept nogil:
    # Whether both forms would err by over about 1e-10 plus 1e-11 a group; that takes huge counts.
    return minimum(squares / x, 3 * groups * x) > 1e6 + 5e4 * groups


cdef inline Lanes log1p_with_shortfall(Lanes z, Lanes* shortfall) noexcept nogil:
    # log(1 + z) and z less that, each with all its digits, for finite z >= 0.
    cdef Lanes exponent
    cdef Lanes mantissa = split_exponent(1.0 + z, &exponent)
    cdef Mask near = exponent == 0.0
    cdef Lanes f = where(near, z, mantissa - 1.0)
    cdef Lanes lost = log1p_shortfall(f)
    cdef Lanes result = exponent * LN2_HIGH + (f - (lost - exponent * LN2_LOW))
    shortfall[0] = where(near, lost, z - result)
    return result


cdef inline Lanes cluster_sum(
    const Cluster* cluster, Lanes x, Lanes reciprocal, Mask large
) noexcept nogil:
    cdef double c = cluster.centre
    cdef Lanes shortfall, per_sum = 1.0 / (x + c), even = splat(0.0), odd = even
    cdef Lanes log_z = log1p_with_shortfall(where(large, c * reciprocal, x * (1 / c)), &shortfall)
    cdef Lanes u = x * per_sum, v = c * per_sum, square = v * v
    cdef int k
    for k in range(cluster.length - 2, -1, -2):
        even, odd = even * square + cluster.tail[k], odd * square + cluster.tail[k + 1]
    return (
        cluster.excess * log_z + cluster.count * (x * where(large, -shortfall, log_z))
        + (cluster.at_one * where(large, v, -u) - u * v * (even + v * odd))
    )


cdef inline Lanes rising_sum(const Counts* counts, Lanes x, Lanes log_x, Mask large) noexcept nogil:
    # `log_x` has the digits that an x near underflow lacks; below 1e-280 the sum is linear in it.
    cdef Mask tiny = x < 1e-280
    cdef Lanes total = splat(0.0), shortfall
    cdef int i
    if any_lane(tiny):
        total = where(tiny, log_x - scalar_log(1e-280), 0.0)
        log_x -= total
        total *= counts.nonzero - where(large, counts.total, 0.0)
        x = maximum(1e-280, x)
    cdef Lanes reciprocal = 1.0 / x
    for i in range(1, SMALL):
        if counts.above[i] == 0:
            break
        total += counts.above[i] * log1p_with_shortfall(<double>i * reciprocal, &shortfall)
    total += where(large, 0.0, counts.small_total * log_x - counts.factorials)
    if not counts.size:
        return total
    for i in range(counts.size):
        total += cluster_sum(&counts.clusters[i], x, reciprocal, large)
    cdef Lanes correction = stirling_correction(x, log_x)
    if not all_lanes(large):
        correction -= where(large, 0.0, (x - 0.5) * log_ratio(splat(counts.geometric_mean), x))
    return total - counts.large_count * correction
