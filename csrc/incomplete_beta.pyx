"""The continued fraction of the incomplete beta function, as a ufunc that checks nothing."""

from libc.math cimport NAN

from .lanes cimport Lanes, Mask, absolute, any_lane, splat, where
from .ufuncs cimport make_ufunc


cdef enum:
    MOST_TERMS = 1_000_000  # at the mean it takes about 5 times the cube root of the shapes


cdef Lanes fraction_kernel(Lanes x, const Lanes* terms) noexcept nogil:
    # Didonato and Morris's fraction, in which nothing cancels at large shapes, by Steed's method.
    cdef Lanes y = terms[0], a = terms[1], b = terms[2], rtol = terms[3]
    cdef Lanes gap = a * y - b * x + 1.0
    cdef Lanes over_width = 1.0 / (a + 1.0)
    cdef Lanes ratio = 1.0 / (gap * (a * over_width))
    cdef Lanes change = ratio, value = ratio, shared, numerator, denominator
    cdef Mask converges = x * (b + 1.0) <= y * (a + 1.0), moving = converges
    cdef double m = 0
    while any_lane(moving) and m < MOST_TERMS:
        m += 1
        shared = m * ((b - m) * x * over_width)
        numerator = shared * ((a + (m - 1)) * over_width) * ((a + b + (m - 1)) * x) * ratio
        over_width = 1.0 / (a + (2 * m + 1))
        denominator = m + shared + (a + m) * over_width * (gap + m * (1.0 + y))
        ratio = 1.0 / (denominator + numerator)
        change = where(moving, -(numerator * ratio) * change, splat(0.0))
        value = value + change
        moving = absolute(change) > rtol * absolute(value)
    return where(converges & ~moving, value, NAN)


# fraction(x, y, a, b, rtol) is the lower tail at x = 1 - y over x**a y**b / B(a, b).
# It is NaN unless x (b + 1) <= y (a + 1), and quickest far from the mean.
fraction = make_ufunc("fraction", 5, NULL, fraction_kernel)
