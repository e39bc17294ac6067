# Trigonometric functions on lanes, with angles in half turns. The polynomials are Chebyshev fits.

from ..simd.lanes cimport Lanes, Mask, polynomial, where


cdef inline Lanes sin_pi(Lanes x) noexcept nogil:
    # sin(pi x) for |x| <= 1/2.
    return x * polynomial(
        x * x, 3.141592653589793, -5.167712780049969, 2.5501640398773007, -0.5992645293189447,
        0.0821458865731029, -0.007370430505916944, 0.0004662998161898394, -2.1903497074626018e-05,
        7.697826768224191e-07,
    )


cdef inline Lanes atan_pi(Lanes x) noexcept nogil:
    # atan(x) / pi for x in [0, 1]. Above tan(pi / 8), the angle is measured from pi / 4.
    cdef Mask steep = x > 0.4142
    cdef Lanes t = where(steep, (x - 1.0) / (x + 1.0), x)
    return where(steep, 0.25, 0.0) + t * polynomial(
        t * t, 0.3183098861837907, -0.10610329539459622, 0.06366197723656972,
        -0.045472840862796425, 0.03536776396458719, -0.028937223247810624, 0.024484540051811006,
        -0.02120882644513645, 0.018611133551800822, -0.01602696388294308, 0.012084035256313132,
        -0.005666878724722476,
    )
