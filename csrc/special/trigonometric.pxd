# Trigonometric functions on lanes, with angles in half turns. The polynomials are Chebyshev fits.

from ..simd.lanes cimport Lanes, polynomial


cdef inline Lanes sin_pi(Lanes x) noexcept nogil:
    # sin(pi x) for |x| <= 1/2.
    return x * polynomial(
        x * x, 3.141592653589793, -5.167712780049969, 2.5501640398773007, -0.5992645293189447,
        0.0821458865731029, -0.007370430505916944, 0.0004662998161898394, -2.1903497074626018e-05,
        7.697826768224191e-07,
    )
