from libc.math cimport INFINITY

from ..simd.lanes cimport Lanes, Mask, splat


cdef enum:
    ORDER = 28  # of the uniform expansion


cdef struct Shapes:
    Lanes a, b
    Lanes peak_density  # the density of the logit at its mode
    Lanes[ORDER] expansion
    Lanes expansion_limit  # the largest deviance at which the expansion is exact to rounding


cdef struct Point:
    # y = 1 - x. The products keep their limits where a shape is infinite.
    Lanes x, y, bx, ay
    Lanes gap  # a y - b x, the slope of the log density of the logit
    Lanes deviance  # how far that log density is below its peak
    Lanes beyond  # x and y are clipped at EDGE; this is how far the true log lies below LOG_EDGE


cdef struct Tail:
    # The outer tail: the upper one if x is above the mean, roughly, and otherwise the lower.
    Mask upper
    Lanes value, rest  # rest = 1 - value, but accurate also where value is near 1
    Lanes hazard  # the density of the logit divided by the value


cdef void set_shapes(Shapes* shapes, Lanes a, Lanes b) noexcept nogil
cdef Point beta_point(const Shapes* shapes, Lanes x, Lanes y, Lanes beyond) noexcept nogil
cdef Point gamma_point(const Shapes* shapes, Lanes x, Lanes rate, Lanes beyond) noexcept nogil
# `only` is 1 if just the upper tail is needed, -1 if just the lower, and 0 for both.
cdef Tail outer_tail(const Shapes* shapes, const Point* point, Lanes only) noexcept nogil


# For ufuncs whose first parameters are the shapes.

cdef inline Shapes* shapes_in(const Lanes* terms) noexcept nogil:
    return <Shapes*>(terms + 5)  # past the longest list of arguments


cdef inline void gamma_terms(Lanes* terms) noexcept nogil:
    set_shapes(shapes_in(terms), terms[0], splat(INFINITY))


cdef inline void beta_terms(Lanes* terms) noexcept nogil:
    set_shapes(shapes_in(terms), terms[0], terms[1])
