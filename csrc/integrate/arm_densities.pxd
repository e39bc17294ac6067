# The densities of arms on a shared axis t, and their integrals over one panel of Gauss nodes.
#
# Each lane is a separate problem with its own panel. On the axis every density is smooth, whatever
# its shape, and an arm's standard variable is
#   STUDENT  (t - below) / stretch, with a degrees of freedom
#   GAMMA    below + stretch exp(t), with shape a, which b repeats
#   BETA     below + stretch expit(t), which is 1 - above - stretch expit(-t), with shapes a and b

from libc.math cimport INFINITY

from ..simd.elementary cimport exp, expm1, log, log1p
from ..simd.lanes cimport (
    Lanes, Mask, absolute, all_lanes, any_lane, maximum, minimum, root, splat, where,
)
from ..special.log_gamma cimport deviance
from ..special.saddle_point cimport beta_peak, binomial_deviance, gamma_peak, student_t_peak


cdef enum Family:
    STUDENT, GAMMA, BETA

cdef enum:
    NODES = 20
    SUMS_AT_ONCE = 10

cdef extern from *:
    # Further out on the axis, a log density continues as a straight line.
    const double AXIS_EDGE "600.0"


cdef struct Rule:
    double[NODES] nodes
    double[NODES] weights
    double[2][NODES] last_coefficients  # of the Legendre series through the nodes
    double[NODES][NODES] partial_weights  # for the integral up to each node


cdef struct Panel:
    Lanes centre, half  # half is negative on the way down the axis
    Lanes x, y, beyond  # exp or expit at the centre, 1 - expit, and the overshoot of AXIS_EDGE
    Lanes[NODES] x_change  # log x at each node, less that at the centre
    Lanes[NODES] y_change  # the same for y; for GAMMA, the relative change of x


cdef struct Integral:
    Lanes mass, error
    Lanes roughness  # the size of the last two Legendre terms, which bounds a partial sum's error


cdef struct Arm:
    Lanes a, b, below, stretch, above
    Lanes log_peak
    Lanes mode, width  # the place and the size of the log density's sharpest curvature
    bint offset  # whether any lane has a `below` or an `above`
    Lanes passed  # the mass in the panels so far
    Lanes[NODES] density
    Lanes[NODES] cumulative  # the mass up to each node, earlier panels included
    Integral integral


cdef inline Mask prepare(Arm* arm, Family family) noexcept nogil:
    # Returns the lanes whose parameters are moderate enough for these panels.
    cdef Lanes a = maximum(1.0, arm.a), b = maximum(1.0, arm.b)
    cdef Lanes sd, x, y
    cdef Mask moderate = (arm.stretch > 1e-100) & (arm.stretch < 1e100)
    arm.offset = any_lane(arm.below + arm.above != 0.0)
    if family == STUDENT:
        arm.log_peak = student_t_peak(arm.a) - log(arm.stretch)
        arm.mode, arm.width = arm.below, arm.stretch * root(minimum(1.0, arm.a))
        return moderate & (arm.a > 0.3)
    if family == GAMMA:
        arm.log_peak = gamma_peak(arm.a)
        x = maximum(root(a), a - arm.below)
        arm.mode, arm.width = log(x / arm.stretch), root(a) / x
        return moderate & (arm.a > 1e-6) & (a < 1e15)
    arm.log_peak = beta_peak(arm.a, arm.b)
    sd = root(a * b / (a + b)) / (a + b)
    x, y = maximum(sd, a / (a + b) - arm.below), maximum(sd, b / (a + b) - arm.above)
    arm.mode, arm.width = log(x / y), minimum(1.0, sd / x + sd / y)
    return moderate & (minimum(arm.a, arm.b) > 1e-6) & (a + b < 1e15)


cdef inline Lanes rounding_of(const Arm* arm, Family family) noexcept nogil:
    # Bounds the error in a probability from rounding the points of the axis.
    cdef Lanes widths = 8.0 + absolute(arm.mode) / arm.width
    return 4e-16 * (widths if family == STUDENT else widths + 2.0 * root(minimum(arm.a, arm.b)))


cdef inline void centre_panel(Panel* panel, Family family, Lanes centre) noexcept nogil:
    cdef Lanes inside = minimum(AXIS_EDGE, maximum(-AXIS_EDGE, centre))
    panel.centre, panel.beyond = centre, centre - inside
    panel.x = panel.y = inside if family == STUDENT else exp(inside)
    if family == BETA:
        panel.y = 1.0 / (1.0 + panel.x)
        panel.x = panel.x * panel.y


cdef inline void place_panel(
    Panel* panel, Family family, const Rule* rule, Lanes start, Lanes half
) noexcept nogil:
    # Stores the nodes as changes from the centre, which keep their digits when multiplied by
    # shapes of 1e8.
    cdef Lanes step, shared, nearer
    cdef Mask upper = start + half > 0.0
    cdef Lanes inwards = where(upper, -half, half)
    cdef int i
    centre_panel(panel, family, start + half)
    panel.half = half
    if family == GAMMA:
        for i in range(NODES):
            panel.x_change[i] = half * rule.nodes[i]
            panel.y_change[i] = expm1(
                where(panel.beyond == 0.0, minimum(AXIS_EDGE, panel.x_change[i]), 0.0)
            )
    elif family == BETA:
        nearer = where(panel.beyond == 0.0, minimum(panel.x, panel.y), 0.0)
        for i in range(NODES):
            panel.x_change[i] = expm1(minimum(AXIS_EDGE, inwards * rule.nodes[i]))
        for i in range(NODES):  # two short loops pipeline better than one long one
            step, shared = inwards * rule.nodes[i], log1p(nearer * panel.x_change[i])
            panel.x_change[i] = where(upper, -shared, step - shared)
            panel.y_change[i] = where(upper, step - shared, -shared)


cdef inline Lanes student_log_density(const Arm* arm, Lanes distance) noexcept nogil:
    cdef Lanes z = distance * (1.0 / arm.stretch)
    cdef Mask normal = arm.a == INFINITY
    if all_lanes(normal):
        return arm.log_peak - 0.5 * z * z
    return arm.log_peak - 0.5 * where(normal, z * z, (arm.a + 1.0) * log1p(z * z * (1.0 / arm.a)))


cdef inline Lanes log_density_at_centre(
    const Arm* arm, Family family, const Panel* panel
) noexcept nogil:
    if family == STUDENT:
        return student_log_density(arm, panel.centre - arm.below)
    cdef Lanes p = arm.below + arm.stretch * panel.x
    cdef Lanes q, share = arm.stretch * panel.x / p
    cdef Lanes result = arm.log_peak - absolute(panel.beyond) * where(
        panel.beyond < 0.0,
        where(arm.below == 0.0, arm.a, 1.0),
        where(arm.above == 0.0, arm.b, 1.0),
    )
    if family == GAMMA:
        result -= deviance(arm.a, p, p - arm.a)
    else:
        q = arm.above + arm.stretch * panel.y
        result -= binomial_deviance(arm.a, arm.b, p, q)
        share *= panel.y / q
    return result + log(share) if arm.offset else result


cdef inline Lanes power_change(Lanes shape, Lanes change, Lanes offset, Lanes x) noexcept nogil:
    # How log((offset + x)**(shape - 1) x) moves when log x moves by `change`.
    cdef Lanes moved = log1p(x / (offset + x) * expm1(minimum(AXIS_EDGE, change)))
    return where(offset == 0.0, shape * change, (shape - 1.0) * moved + change)


cdef inline Integral integrate(const Rule* rule, const Lanes* values, Lanes half) noexcept nogil:
    # The rule has twice the degree of the series through its nodes, so its relative error is about
    # the square of that series' last terms. The floor allows for a faint feature on a smooth whole.
    cdef Lanes total = splat(0.0), even = splat(0.0), odd = splat(0.0)
    cdef Integral result
    cdef int i
    for i in range(NODES):
        total += rule.weights[i] * values[i]
        even += rule.last_coefficients[0][i] * values[i]
        odd += rule.last_coefficients[1][i] * values[i]
    cdef Lanes last_terms = absolute(even) + absolute(odd)
    result.mass, result.roughness = total * absolute(half), last_terms * absolute(half)
    cdef Lanes relative = minimum(last_terms / absolute(total), splat(1.0))
    result.error = result.roughness * maximum(1e-6, relative)
    return result


cdef inline void evaluate(
    Arm* arm, Family family, const Rule* rule, const Panel* panel, double least_log
) noexcept nogil:
    # Densities below exp(least_log) count as 0, since subnormal numbers are slow.
    cdef Lanes centre = log_density_at_centre(arm, family, panel)
    cdef Lanes x = arm.stretch * panel.x, y = arm.stretch * panel.y
    cdef Lanes value
    cdef int i
    for i in range(NODES):
        if family == STUDENT:
            value = student_log_density(
                arm, (panel.centre - arm.below) + panel.half * rule.nodes[i]
            )
        else:
            if arm.offset:
                value = power_change(arm.a, panel.x_change[i], arm.below, x)
            else:
                value = arm.a * panel.x_change[i]
            if family == GAMMA:
                value -= x * panel.y_change[i]
            elif arm.offset:
                value += power_change(arm.b, panel.y_change[i], arm.above, y)
            else:
                value += arm.b * panel.y_change[i]
            value += centre
        arm.density[i] = value
    for i in range(NODES):
        value = arm.density[i]
        arm.density[i] = where(value < least_log, 0.0, exp(maximum(least_log, value)))
    arm.integral = integrate(rule, arm.density, panel.half)


cdef inline void accumulate(Arm* arm, const Rule* rule, Lanes half) noexcept nogil:
    # Integrates the density up to each node. Several sums run at once to hide their latency.
    cdef Lanes[SUMS_AT_ONCE] totals
    cdef int group, first, i, j
    for group in range(NODES // SUMS_AT_ONCE):
        first = group * SUMS_AT_ONCE
        for i in range(SUMS_AT_ONCE):
            totals[i] = splat(0.0)
        for j in range(NODES):
            for i in range(SUMS_AT_ONCE):
                totals[i] += rule.partial_weights[first + i][j] * arm.density[j]
        for i in range(SUMS_AT_ONCE):
            arm.cumulative[first + i] = arm.passed + totals[i] * absolute(half)
