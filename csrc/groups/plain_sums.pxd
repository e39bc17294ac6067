# Sums of the groups' log masses one by one, for counts too huge for the rising sums.

from ..distributions.densities cimport (
    beta_binomial_kernel, beta_binomial_terms, negative_binomial_kernel, negative_binomial_terms,
)
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, first_lanes, lane_sum, load, load_up_to, mask_bits, splat, store,
)
from ..simd.summation cimport Sum, add_to, sum_of
from ..simd.ufuncs cimport MAX_TERMS

ctypedef Lanes (*LogMass)(Lanes count, Lanes size, double first, double second) noexcept nogil


cdef inline Lanes group_by_group(
    LogMass log_mass, const double* counts, const double* sizes, Py_ssize_t groups,
    Lanes first, Lanes second, Mask chosen, Lanes otherwise,
) noexcept nogil:
    # The sum of the log masses in the `chosen` lanes, and `otherwise` in the rest.
    cdef double[WIDTH] results
    cdef Sum total
    cdef Py_ssize_t i
    cdef int lane
    store(results, otherwise)
    for lane in range(WIDTH):
        if lane and first[lane] == first[lane - 1] and second[lane] == second[lane - 1]:
            results[lane] = results[lane - 1]  # a batch is padded with its last point
        elif mask_bits(chosen) >> lane & 1:
            total, i = Sum(0.0, 0.0), 0
            while i < groups:
                add_to(&total, lane_sum(first_lanes(log_mass(
                    load_up_to(counts + i, groups - i), load_up_to(sizes + i, groups - i),
                    first[lane], second[lane],
                ), groups - i)))
                i += WIDTH
            results[lane] = sum_of(total)
    return load(results)


cdef inline Lanes beta_binomial_mass(
    Lanes successes, Lanes trials, double a, double b
) noexcept nogil:
    cdef Lanes[MAX_TERMS] terms
    terms[0], terms[1], terms[2] = trials, splat(a), splat(b)
    beta_binomial_terms(terms)
    return beta_binomial_kernel(successes, terms)


cdef inline Lanes gamma_poisson_mass(
    Lanes events, Lanes size, double mean, double shape
) noexcept nogil:
    cdef Lanes[MAX_TERMS] terms
    terms[0], terms[1] = mean * size, splat(shape)
    negative_binomial_terms(terms)
    return negative_binomial_kernel(events, terms)
