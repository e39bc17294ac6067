# The sum over many counts m of the log rising factorial (x)_m, less its largest terms.
#
# Where x is large beside the counts it is taken less m log x, and elsewhere less log m!. What
# is left is about min(m**2 / x, x) a count, and so is the rounding error in units of epsilon.

from libc.math cimport M_LN2, expl, log as scalar_log, logl

from .condense cimport Condensed, Node, condense
from .elementary cimport LN2_HIGH, LN2_LOW, log1p_shortfall, log_ratio, split_exponent
from .lanes cimport Lanes, Mask, all_lanes, any_lane, maximum, splat, where
from .log_gamma cimport HALF_LOG_2PI, STIRLING_FROM, factorial_remainder, stirling_series


cdef enum:
    SMALL = 10  # smaller counts are products, and larger ones follow Stirling's series
    RUN = 32
    TWO_TERMS_FROM = 300  # the rest of the series is then below 4e-16


cdef struct Counts:
    Condensed large  # the second weight of a node is the reciprocal of its value
    double[SMALL] above  # how many of the small counts exceed each index
    double nonzero, total, squares, small_total
    double large_count, geometric_mean
    double factorials  # what log m! adds to the terms that are cancelled on paper


cdef inline bint tally(Counts* counts, const double* values, Py_ssize_t size) noexcept nogil:
    # `counts` starts as zeros. False without memory.
    cdef Py_ssize_t i, j, kept = 0
    cdef double m, weight
    cdef long double log_product = 0.0, large_count = 0.0  # x times the count multiplies any error
    if not condense(&counts.large, values, NULL, NULL, size):
        return False
    for i in range(counts.large.size):
        m, weight = counts.large.nodes[i].value, counts.large.nodes[i].weights[0]
        counts.nonzero += weight
        counts.total += weight * m
        counts.squares += weight * m * m
        if m < SMALL:
            for j in range(<int>m):
                counts.above[j] += weight
                counts.factorials += weight * scalar_log(j + 1.0)
            counts.small_total += weight * m
        else:
            large_count += weight
            log_product += weight * logl(m)
            counts.factorials += weight * factorial_remainder(splat(m))[0]
            counts.large.nodes[kept] = counts.large.nodes[i]
            counts.large.nodes[kept].weights[1] = 1 / m
            kept += 1
    counts.large.size, counts.large_count = kept, large_count
    counts.geometric_mean = expl(log_product / large_count) if kept else 1.0
    return True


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


cdef inline Lanes stirling_terms(const Node* nodes, int size, Lanes x, Mask large) noexcept nogil:
    # (x + m - 1/2) log1p(m / x) - m, or (x + m - 1/2) log1p(x / m), plus the series at x + m.
    # Short passes let the processor overlap nodes, which one long chain would not.
    cdef Lanes[RUN] fractions, exponents, shortfalls
    cdef Lanes total = splat(0.0), series = splat(0.0), reciprocal = 1.0 / x, z, m, log_z
    cdef int i
    for i in range(size):
        z = where(large, nodes[i].value * reciprocal, x * nodes[i].weights[1])
        fractions[i] = split_exponent(1.0 + z, &exponents[i]) - 1.0
        fractions[i] = where(exponents[i] == 0.0, z, fractions[i])
    for i in range(size):
        shortfalls[i] = log1p_shortfall(fractions[i])
    for i in range(size):
        z = 1.0 / (x + nodes[i].value)
        if nodes[i].value < TWO_TERMS_FROM:
            series += nodes[i].weights[0] * stirling_series(z)
        else:
            series += nodes[i].weights[0] * z * (1 / 12.0 - 1 / 360.0 * (z * z))
    for i in range(size):
        m = splat(nodes[i].value)
        log_z = exponents[i] * M_LN2 + (fractions[i] - shortfalls[i])
        total += nodes[i].weights[0] * ((m - 0.5) * log_z + where(
            large, where(exponents[i] == 0.0, -x * shortfalls[i], x * log_z - m), x * log_z
        ))
    return total + series


cdef inline Lanes rising_sum(const Counts* counts, Lanes x, Lanes log_x, Mask large) noexcept nogil:
    # `log_x` has the digits that an x near underflow lacks; below 1e-280 the sum is linear in it.
    cdef Mask tiny = x < 1e-280
    cdef Lanes total = splat(0.0), shortfall
    cdef Py_ssize_t i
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
    if not counts.large.size:
        return total
    i = 0
    while i < counts.large.size:
        total += stirling_terms(
            counts.large.nodes + i, min(counts.large.size - i, <Py_ssize_t>RUN), x, large
        )
        i += RUN
    cdef Lanes correction = stirling_series(reciprocal)
    if any_lane(x < STIRLING_FROM):
        correction = where(
            x < STIRLING_FROM, factorial_remainder(x) - (0.5 * log_x + HALF_LOG_2PI), correction
        )
    if not all_lanes(large):
        correction -= where(large, 0.0, (x - 0.5) * log_ratio(splat(counts.geometric_mean), x))
    return total - counts.large_count * correction
