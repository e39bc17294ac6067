# The tails of counts. Each is a gamma's or a beta's tail, with the count in a shape.

from ..simd.ufuncs cimport MAX_TERMS


# Past this many times the mean, a larger shape changes nothing, and mean / shape could underflow.
cdef double POISSON_FROM = 1e40


cdef inline Lanes within_counts(
    Lanes k, Mask inside, Lanes interior, const Lanes* flags
) noexcept nogil:
    # Below 0, and from the largest count on, a tail is 0 or 1.
    cdef Mask certain = where(k < 0.0, 1.0, 0.0) == flags[0]
    if flags[1][0]:
        return where(inside, interior, where(certain, 0.0, -INFINITY))
    return where(inside, interior, where(certain, 1.0, 0.0))


cdef Lanes beta_tail_at(Lanes x, Lanes a, Lanes b, Lanes upper, Lanes is_log) noexcept nogil:
    cdef Lanes[MAX_TERMS] terms
    terms[0], terms[1], terms[2], terms[3] = a, b, upper, is_log
    beta_terms(terms)
    return beta_tail(x, terms)


cdef Lanes tail_of_poisson(Lanes x, const Lanes* terms) noexcept nogil:  # rate
    cdef Lanes[MAX_TERMS] own
    cdef Lanes k = floor(x)
    cdef Mask inside = (k >= 0.0) & (k < INFINITY)
    own[0], own[1] = where(inside, k + 1.0, 1.0), splat(1.0)
    own[2], own[3] = 1.0 - terms[1], terms[2]
    gamma_terms(own)
    return within_counts(k, inside, gamma_tail(terms[0], own), terms + 1)


cdef Lanes tail_of_binomial(Lanes x, const Lanes* terms) noexcept nogil:  # n, p
    cdef Lanes k = floor(x)
    cdef Mask inside = (k >= 0.0) & (k < terms[0])
    cdef Lanes a = where(inside, k + 1.0, 1.0), b = where(inside, terms[0] - k, 1.0)
    return within_counts(
        k, inside, beta_tail_at(terms[1], a, b, 1.0 - terms[2], terms[3]), terms + 2
    )


cdef Lanes tail_of_negative_binomial(Lanes x, const Lanes* terms) noexcept nogil:  # mean, shape
    # The beta's tail is taken at the smaller of p and 1 - p, which does not round to 1.
    cdef Lanes k = floor(x), mean = terms[0], shape = minimum(POISSON_FROM * (1.0 + mean), terms[1])
    cdef Mask inside = (k >= 0.0) & (k < INFINITY), flipped = mean <= shape
    cdef Lanes following = where(inside, k + 1.0, 1.0)
    cdef Lanes interior = beta_tail_at(
        where(flipped, mean, shape) / (mean + shape), where(flipped, following, shape),
        where(flipped, shape, following), where(flipped, 1.0 - terms[2], terms[2]), terms[3],
    )
    return within_counts(k, inside, interior, terms + 2)


poisson = make_ufunc("poisson", 4, NULL, tail_of_poisson)
binomial = make_ufunc("binomial", 5, NULL, tail_of_binomial)
negative_binomial = make_ufunc("negative_binomial", 5, NULL, tail_of_negative_binomial)
