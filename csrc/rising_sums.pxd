# The sum over many counts m of the log rising factorial (x)_m, less its largest terms.
#
# Where x is large beside the counts it is taken less m log x, and elsewhere less log m!. What
# is left is about min(m**2 / x, x) a count, and so is the rounding error in units of epsilon.

from libc.math cimport exp, log as scalar_log

from .condense cimport Condensed, Node, condense
from .elementary cimport LN2_HIGH, LN2_LOW, log1p_shortfall, log_ratio, split_exponent
from .lanes cimport Lanes, Mask, all_lanes, any_lane, maximum, splat, where
from .log_gamma cimport HALF_LOG_2PI, STIRLING_FROM, factorial_remainder, stirling_series


cdef enum:
    SMALL = 10  # smaller counts are products, and larger ones follow Stirling's series


cdef struct Counts:
    Condensed large
    double[SMALL] above  # how many of the small counts exceed each index
    double nonzero, total, squares, small_total
    double large_count, geometric_mean
    double factorials  # what log m! adds to the terms that are cancelled on paper


cdef inline bint tally(Counts* counts, const double* values, Py_ssize_t size) noexcept nogil:
    # `counts` starts as zeros. False without memory.
    cdef Py_ssize_t i, j, kept = 0
    cdef double m, weight, log_product = 0.0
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
            counts.large_count += weight
            log_product += weight * scalar_log(m)
            counts.factorials += weight * factorial_remainder(splat(m))[0]
            counts.large.nodes[kept] = counts.large.nodes[i]
            kept += 1
    counts.large.size = kept
    counts.geometric_mean = exp(log_product / counts.large_count) if kept else 1.0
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


cdef inline Lanes rising_sum(const Counts* counts, Lanes x, Lanes log_x, Mask large) noexcept nogil:
    # `log_x` has the digits that an x near underflow lacks; below 1e-280 the sum is linear in it.
    cdef Mask tiny = x < 1e-280
    cdef Lanes total = splat(0.0), shortfall, z, log_z, end
    cdef const Node* node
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
    for i in range(counts.large.size):
        node = &counts.large.nodes[i]
        end = x + node.value
        z = where(large, node.value * reciprocal, x * (1.0 / node.value))
        log_z = log1p_with_shortfall(z, &shortfall)
        total += node.weights[0] * (
            where(large, (node.value - 0.5) * log_z - x * shortfall, (end - 0.5) * log_z)
            + stirling_series(1.0 / end)
        )
    cdef Lanes correction = stirling_series(reciprocal)
    if any_lane(x < STIRLING_FROM):
        correction = where(
            x < STIRLING_FROM, factorial_remainder(x) - (0.5 * log_x + HALF_LOG_2PI), correction
        )
    if not all_lanes(large):
        correction -= where(large, 0.0, (x - 0.5) * log_ratio(splat(counts.geometric_mean), x))
    return total - counts.large_count * correction
