# The three populations of groups on lanes. Each law has the two parameters of its ufuncs.

from ..simd.lanes cimport Lanes, maximum, minimum, root, splat, where


cdef enum Population:
    BETA, GAMMA, NORMAL


cdef struct Law:
    Lanes a, b  # two shapes; a shape and a rate; or a mean and an sd


cdef struct Moments:
    Lanes mean, sd


cdef inline Law posterior_of(
    Population population, double location, double spread, Lanes observed, Lanes size
) noexcept nogil:
    # A group's law given the model's two parameters. A size of 0 means no data.
    if population == BETA:
        return Law(spread * location + observed, spread * (1 - location) + (size - observed))
    if population == GAMMA:
        return Law(spread + observed, spread / location + size)
    # No variance is formed, since it could overflow.
    cdef Lanes narrower = minimum(spread, size), wider = maximum(spread, size)
    cdef Lanes ratio = narrower / wider, share = 1.0 / (1.0 + ratio * ratio)
    cdef Lanes on_prior = where(size < spread, ratio * ratio * share, share)
    cdef Lanes on_data = where(size < spread, share, ratio * ratio * share)
    return Law(
        where(size == 0.0, location, on_prior * location + on_data * observed),
        where(size == 0.0, spread, narrower * root(share)),
    )


cdef inline Moments moments_of(Population population, Law law) noexcept nogil:
    cdef Lanes total = law.a + law.b
    if population == BETA:
        return Moments(law.a / total, root(law.a) * root(law.b) / total / root(total + 1.0))
    if population == GAMMA:
        return Moments(law.a / law.b, root(law.a) / law.b)
    return Moments(law.a, law.b)


cdef inline Law matching(Population population, Moments given) noexcept nogil:
    # The member of the family with these moments.
    cdef Lanes ratio = given.mean / given.sd, precision
    if population == BETA:
        precision = ratio * ((1.0 - given.mean) / given.sd) - 1.0
        precision = where(precision > 1e-17, precision, 1e-17)
        return Law(
            maximum(1e-300, precision * given.mean), maximum(1e-300, precision * (1.0 - given.mean))
        )
    if population == GAMMA:
        return Law(ratio * ratio, ratio / given.sd)
    return Law(given.mean, given.sd)


cdef inline Lanes variance_function(Population population, Lanes mean) noexcept nogil:
    # What the variance is proportional to, among posteriors from equally much data.
    if population == BETA:
        return maximum(1e-300, mean * (1.0 - mean))
    return mean if population == GAMMA else splat(1.0)
