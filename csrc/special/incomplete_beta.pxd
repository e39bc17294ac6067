from libc.math cimport INFINITY

from ..simd.lanes cimport Lanes, Mask, splat
from .uniform_expansion cimport ORDER


cdef struct Shapes:
    Lanes a, b
    Lanes height  # of the density of the logit, at its mode
    Lanes[ORDER] expansion
    Lanes reach  # the largest deviance that the expansion serves


cdef struct Point:
    # y = 1 - x. The products keep their limits where a shape is infinite.
    Lanes x, y, bx, ay
    Lanes gap  # a y - b x, the slope of the log density of the logit
    Lanes deviance  # how far that log density is below its peak
    Lanes beyond  # how far the log of x or y goes on below LOG_EDGE, where the rest stops


cdef struct Tail:
    # The tail on the side away from the mean, roughly.
    Mask upper
    Lanes value, rest  # rest = 1 - value, with digits of its own
    Lanes hazard  # the density of the logit over the value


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
