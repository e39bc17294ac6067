# Temme's expansion of the incomplete beta function at large shapes, of which b may be infinite.
#
# Let z be the signed root of twice the deviance, s = 1 / a + 1 / b and w = z sqrt(s). The upper
# tail is the normal's at z, plus the logit's density times `correction(coefficients, w)`.
#
# The density of z is the normal's times g(w), where, with d = (b - a) / (b + a),
#
#     g - w g' = g**3 + d w g**2 - (1 - d**2) w**2 g / 4.
#
# So g has a power series whose coefficients are polynomials in d.

from libc.string cimport memcpy, memset

from ..simd.lanes cimport all_lanes


cdef enum:
    # The series converges for z < 3.5 sqrt(lesser shape). It is used for z < sqrt(lesser shape).
    # From BRIEF_FROM up, BRIEF_ORDER terms are used, over a tenth of that range.
    LEAST_SHAPE = 15
    BRIEF_FROM = 2000
    BRIEF_ORDER = 10

ctypedef double[ORDER + 3] Polynomial  # in d

cdef Polynomial[ORDER + 1] series


cdef void add_product(double* total, const double* first, const double* second) noexcept:
    cdef int i, j
    for i in range(ORDER + 1):
        for j in range(ORDER + 1 - i):
            total[i + j] += first[i] * second[j]


cdef void solve_for_series() noexcept:
    cdef Polynomial[ORDER + 1] square
    cdef Polynomial rest
    cdef int k, i
    memset(square, 0, sizeof(square))
    series[0][0] = square[0][0] = 1.0
    for k in range(1, ORDER + 1):
        # The terms in w**k on the right side, apart from those in the unknown series[k].
        for i in range(1, k):
            add_product(square[k], series[i], series[k - i])
        memcpy(rest, square[k], sizeof(rest))
        for i in range(1, k):
            add_product(rest, square[i], series[k - i])
        for i in range(k):
            rest[i + 1] += square[k - 1][i]
        for i in range(k - 1):
            rest[i] -= series[k - 2][i] / 4
            rest[i + 2] += series[k - 2][i] / 4
        for i in range(k + 1):
            series[k][i] = -rest[i] / (k + 2)
            square[k][i] += 2 * series[k][i]


solve_for_series()


cdef Lanes expand(Lanes a, Lanes b, Lanes* coefficients) noexcept nogil:
    # Returns the deviance up to which the expansion is exact to rounding, or -1.
    cdef Lanes lesser = minimum(a, b)
    cdef Mask brief = lesser >= <double>BRIEF_FROM
    if all_lanes(lesser < <double>LEAST_SHAPE):
        return splat(-1.0)
    cdef Lanes over_a = 1.0 / a, over_b = 1.0 / b
    cdef Lanes s = over_a + over_b
    cdef Lanes d = (over_a - over_b) / s
    cdef Lanes square = d * d, odd, even, next_odd = splat(0.0), next_even = next_odd
    cdef int k, i
    for k in range(ORDER, 0, -2):
        even = odd = splat(0.0)
        if k <= BRIEF_ORDER or not all_lanes(brief):
            even = splat(series[k][k])
            for i in range(k - 2, -1, -2):
                even = even * square + series[k][i]
                odd = odd * square + series[k - 1][i + 1]
        if k > BRIEF_ORDER:  # so that no result depends on the other lanes
            even, odd = where(brief, 0.0, even), where(brief, 0.0, odd)
        # Integration by parts, from the highest power down.
        next_odd = coefficients[k - 1] = s * (even + (k + 1.0) * next_odd)
        next_even = coefficients[k - 2] = s * (d * odd + <double>k * next_even)
    return where(lesser < <double>LEAST_SHAPE, -1.0, where(brief, 0.005, 0.5) * lesser)


cdef inline Lanes correction(const Lanes* coefficients, Lanes w) noexcept nogil:
    cdef Lanes square = w * w, even = coefficients[ORDER - 2], odd = coefficients[ORDER - 1]
    cdef int k
    for k in range(ORDER - 4, -1, -2):
        even = even * square + coefficients[k]
        odd = odd * square + coefficients[k + 1]
    return even + w * odd
