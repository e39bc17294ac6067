"""Which of several independent arms of one family is the best, by the sweep of arm_sweep.pxd.

Tables have the shape (arms, fields, problems). An arm's first five fields are a, b, below, stretch
and above, as in arm_densities.pxd. A problem that the panels cannot serve gets an infinite error.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log as scalar_log
from libcpp.vector cimport vector

from ..simd.elementary cimport exp, log
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, absolute, any_lane, load_up_to, maximum, minimum, splat, store_up_to, where,
)
from .arm_densities cimport (
    BETA, GAMMA, NODES, STUDENT, Arm, Family, Integral, Panel, Rule, centre_panel, integrate,
    log_density_at_centre, prepare, rounding_of,
)
from .arm_sweep cimport MOST_PANELS, PANEL_SDS, Contest, Sweep, judge_panel, next_panel, start_sweep

cnp.import_array()

cdef double NEGLIGIBLE = 1e-285


cdef struct Table:
    double* first
    Py_ssize_t fields, problems
    Py_ssize_t count  # the problems from `first` on


cdef struct Rival:
    Lanes best, gain  # the probability of being best so far, and its sum over this panel's nodes
    Lanes stein, stein_square
    Lanes[NODES] earlier  # the chance that the arms before this one all fall short of each node


cdef inline Lanes read(Table table, Py_ssize_t arm, int field) noexcept nogil:
    return load_up_to(table.first + (arm * table.fields + field) * table.problems, table.count)


cdef inline void write(Table table, Py_ssize_t row, Lanes values) noexcept nogil:
    store_up_to(table.first + row * table.problems, table.count, values)


cdef inline Mask load_arm(
    Arm* arm, Family family, Table table, Py_ssize_t number, Mask instead, Py_ssize_t other
) noexcept nogil:
    # Reads the arm `other` in the lanes `instead`. Returns the lanes that the panels can serve.
    cdef Lanes[5] fields
    cdef int i
    for i in range(5):
        fields[i] = where(instead, read(table, other, i), read(table, number, i))
    arm.a, arm.b, arm.below, arm.stretch = fields[0], fields[1], fields[2], fields[3]
    arm.above = fields[4]
    return prepare(arm, family)


# Any number of arms, to an absolute error.

cdef inline void prepare_stein(Rival* rival, const Arm* arm, Family family) noexcept nogil:
    # Stein's identity: the integral of (x - mean) f(x) beyond a point is the density on the axis
    # there, times stein + stein_square (t - below)**2.
    rival.stein_square = splat(0.0)
    if family == STUDENT:
        rival.stein_square = where(arm.a > 1.0, 1.0 / (arm.a - 1.0), 0.0)
        rival.stein = arm.stretch * arm.stretch * (1.0 + rival.stein_square)
    else:
        rival.stein = 1.0 / (arm.stretch if family == GAMMA else arm.a + arm.b)


cdef inline Lanes far_end(
    const Arm* arm, Family family, double side, double depth, Lanes* mass_beyond
) noexcept nogil:
    # A point on that side of the mode with about exp(-depth) of the mass beyond it.
    cdef Lanes reach = 7.3 * arm.width, reached
    cdef Panel point
    for _ in range(MOST_PANELS):
        centre_panel(&point, family, arm.mode + side * reach)
        reached = -(log_density_at_centre(arm, family, &point) + log(reach))
        if not any_lane(reached < depth):
            break
        reach *= where(reached < depth, 1.02 * depth / maximum(0.5 * depth, reached), 1.0)
    mass_beyond[0] += exp(-minimum(100.0, reached))
    return arm.mode + side * reach


cdef inline Lanes share_panel(
    const Sweep* sweep, Rival* rivals, Lanes* lift, Lanes* edge
) noexcept nogil:
    # Fills in each rival's gain and this panel's share of the lift, and returns their error.
    # The lift's integrand is the sum over pairs j != k of stein_k f_k f_j times the others' CDFs.
    # Running products from both ends leave one arm out, in time linear in the arms.
    cdef Lanes[NODES] product, with_density, with_stein, with_both
    cdef Lanes short, density, stein, distance, error = splat(0.0)
    cdef const Rule* rule = sweep.contest.rule
    cdef const Panel* panel = &sweep.panel
    cdef const Arm* arm
    cdef Rival* rival
    cdef Py_ssize_t k
    cdef int i
    for i in range(NODES):
        product[i] = splat(1.0)
        with_density[i] = with_stein[i] = with_both[i] = splat(0.0)
    for k in range(sweep.contest.count):
        arm, rival = &sweep.contest.arms[k], &rivals[k]
        error += arm.integral.error
        for i in range(NODES):
            short, density = 1.0 - arm.cumulative[i], arm.density[i]
            distance = (panel.centre - arm.below) + panel.half * rule.nodes[i]
            stein = density * (rival.stein + rival.stein_square * distance * distance)
            rival.earlier[i] = product[i]
            with_both[i] = with_both[i] * short + with_stein[i] * density + with_density[i] * stein
            with_density[i] = with_density[i] * short + product[i] * density
            with_stein[i] = with_stein[i] * short + product[i] * stein
            product[i] *= short
    for i in range(NODES):
        product[i] = splat(1.0)
    for k in reversed(range(sweep.contest.count)):
        arm, rival = &sweep.contest.arms[k], &rivals[k]
        rival.gain = splat(0.0)
        for i in range(NODES):
            rival.gain += rule.weights[i] * arm.density[i] * rival.earlier[i] * product[i]
            product[i] *= 1.0 - arm.cumulative[i]
    lift[0] = integrate(rule, with_both, panel.half).mass
    edge[0] = absolute(with_both[NODES - 1] * panel.half)
    return error + integrate(rule, with_density, panel.half).error


cdef void best_of(
    Contest contest, Rival* rivals, double side, Table arms, Table results
) noexcept nogil:
    # Sweeps from the winning end of the axis until some arm has surely been passed.
    cdef Lanes start = splat(-INFINITY), error = splat(0.0), total = splat(0.0)
    cdef Lanes lift = splat(0.0), unit = splat(0.0), lift_left = splat(0.0)
    cdef Lanes end, panel_lift, edge, unseen
    cdef Mask present, accepted, served = error == 0.0
    cdef Sweep sweep
    cdef Arm* arm
    cdef Py_ssize_t k, count = contest.count
    for k in range(count):
        arm, present = &contest.arms[k], read(arms, k, 5) != 0.0
        served = served & (load_arm(arm, contest.family, arms, k, present, k) | ~present)
        prepare_stein(&rivals[k], arm, contest.family)
        arm.log_peak = where(present, arm.log_peak, -INFINITY)
        end = far_end(arm, contest.family, side, 24.3 + scalar_log(count), &error)
        start = where(present, maximum(start, side * end), start)
        arm.width = where(present, arm.width, INFINITY)
        unit += rivals[k].stein / arm.width
        rivals[k].best = splat(0.0)
    if contest.family == BETA:
        unit = minimum(1.0, unit)

    start_sweep(&sweep, contest, side * start, splat(INFINITY), -side, served)
    sweep.error = where(served, error, INFINITY)
    while next_panel(&sweep):
        accepted = judge_panel(&sweep, share_panel(&sweep, rivals, &panel_lift, &edge))
        unseen = splat(1.0)
        for k in range(count):
            rivals[k].best += where(accepted, absolute(sweep.panel.half) * rivals[k].gain, 0.0)
            unseen *= 1.0 - contest.arms[k].passed
        lift += where(accepted, panel_lift, 0.0)
        lift_left = where(accepted, edge, lift_left)
        sweep.running = sweep.running & ~(
            accepted & (unseen < sweep.error + 2e-11) & (edge <= 2e-10 * unit)
        )

    error = sweep.error
    for k in range(count):
        write(results, k, rivals[k].best)
        total += rivals[k].best
        error += contest.arms[k].passed * rounding_of(&contest.arms[k], contest.family)
    error = where(sweep.error == INFINITY, INFINITY, error + 2.0 * absolute(1.0 - total))
    write(results, count, error)
    write(results, count + 1, lift)
    write(results, count + 2, 4.0 * (error * unit + lift_left))


# Two arms, to a relative error.

cdef Lanes sweep_outwards(
    Contest contest, Lanes middle, int outer_number, Mask served, Lanes* total, Lanes* panels
) noexcept nogil:
    # Sweeps away from the outer arm's mode, and adds to `total` the probability that the inner
    # arm lies between `middle` and the outer. Returns the relative error.
    cdef Arm* outer = &contest.arms[outer_number]
    cdef Arm* inner = &contest.arms[1 - outer_number]
    cdef Lanes[NODES] values
    cdef Lanes left, first, last, reached
    cdef Lanes length = PANEL_SDS * minimum(outer.width, inner.width) / minimum(
        12.0, 1.2 + 0.3 * absolute(middle - outer.mode) / outer.width
    )
    cdef Integral both
    cdef Sweep sweep
    cdef Mask accepted
    cdef int i
    start_sweep(&sweep, contest, middle, length, 1.0 - 2.0 * outer_number, served)
    sweep.density_only = outer_number
    while next_panel(&sweep):
        for i in range(NODES):
            values[i] = outer.density[i] * inner.cumulative[i]
        both = integrate(contest.rule, values, sweep.panel.half)

        # The outer arm's mass beyond this panel, if it goes on falling as it does here.
        first, last = outer.density[0], outer.density[NODES - 1]
        left = where(last < first, 4.0 * outer.integral.mass * (last / (first - last)), 1.0)
        left = where(outer.integral.mass == 0.0, 0.0, left)
        reached = total[0] + absolute(both.mass) + NEGLIGIBLE
        accepted = judge_panel(&sweep, (
            (both.error + outer.integral.roughness * inner.integral.roughness) / reached
            + outer.integral.error / (outer.passed + outer.integral.mass + NEGLIGIBLE)
            + inner.integral.error * minimum(
                1.0 / (inner.passed + inner.integral.mass + NEGLIGIBLE),
                (left + outer.integral.mass) / reached,
            )
        ))
        total[0] += where(accepted, both.mass, 0.0)
        sweep.running = sweep.running & ~(accepted & (left <= 1e-13 * reached))
    panels[0] += sweep.panels
    return sweep.error


cdef void first_exceeds(Contest contest, Table arms, Table results) noexcept nogil:
    # Finds the chance that the lower arm beats the higher. Outwards from a point between them every
    # term is positive, so a tiny probability keeps its digits.
    cdef Family family = contest.family
    cdef Arm* low = &contest.arms[0]
    cdef Arm* high = &contest.arms[1]
    cdef Mask swapped = splat(0.0) != 0.0
    cdef Mask served = (
        load_arm(low, family, arms, 0, swapped, 1) & load_arm(high, family, arms, 1, swapped, 0)
    )
    swapped = low.mode > high.mode
    if any_lane(swapped):
        load_arm(low, family, arms, 0, swapped, 1)
        load_arm(high, family, arms, 1, swapped, 0)

    cdef Lanes under = where(swapped, read(arms, 0, 5), read(arms, 1, 5))
    cdef Lanes over = where(swapped, read(arms, 1, 6), read(arms, 0, 6))
    cdef Lanes total = under + over - under * over, panels = splat(0.0)
    cdef Lanes ratio = high.width / low.width
    cdef Lanes middle = low.mode + (high.mode - low.mode) / (1.0 + ratio * ratio)
    cdef Lanes error = 3e-13 + sweep_outwards(contest, middle, 0, served, &total, &panels)
    cdef Lanes low_beyond = low.passed
    error += sweep_outwards(contest, middle, 1, served, &total, &panels)
    total = minimum(1.0, maximum(0.0, total + low_beyond * high.passed))

    # Far out, a shift of the axis changes the probability faster.
    error += (rounding_of(low, family) + rounding_of(high, family)) * (
        1.0 - 0.1 * log(total + NEGLIGIBLE)
    )
    error = error * total + 1e-8 * NEGLIGIBLE + where(swapped, 1.2e-16, 0.0)
    write(results, 0, where(swapped, 1.0 - total, total))
    write(results, 1, where(served & (error < 1.0), error, INFINITY))
    write(results, 2, <double>NODES * panels)


cdef cnp.ndarray solve(Contest contest, cnp.ndarray table, Py_ssize_t rows, double side):
    # Runs `best_of` for that side, or `first_exceeds` if it is 0, with a problem in each lane.
    cdef bint doubles = cnp.PyArray_TYPE(table) == cnp.NPY_DOUBLE
    if not (doubles and table.ndim == 3 and cnp.PyArray_ISCARRAY_RO(table)):
        raise TypeError("a table is a contiguous float64 array with three axes")
    cdef Py_ssize_t problems = table.shape[2], first = 0
    cdef cnp.npy_intp[2] shape = [rows, problems]
    cdef cnp.ndarray output = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef vector[Arm] arms = vector[Arm](contest.count)
    cdef vector[Rival] rivals = vector[Rival](contest.count if side else 0)
    cdef Table given, results
    contest.arms = arms.data()
    with nogil:
        while first < problems:
            given = Table(<double*>table.data + first, table.shape[1], problems, problems - first)
            results = Table(<double*>output.data + first, 1, problems, problems - first)
            if side:
                best_of(contest, rivals.data(), side, given, results)
            else:
                first_exceeds(contest, given, results)
            first += WIDTH
            if first % 16384 == 0:
                with gil:
                    PyErr_CheckSignals()
    return output


def best(Family family, cnp.ndarray rule, cnp.ndarray arms, bint highest):
    """Rows: each arm's probability of being best; their error; the lift; its error.

    The sixth field says whether an arm is present. The lift is the mean of the best arm's
    distance beyond its own mean.
    """
    cdef Contest contest = Contest(family, <const Rule*>rule.data, NULL, len(arms), 1e-10, -100.0)
    return solve(contest, arms, len(arms) + 3, 1.0 if highest else -1.0)


def exceeds(Family family, cnp.ndarray rule, cnp.ndarray arms):
    """Rows: the probability that the first of two arms is the larger; its error; the nodes used.

    The sixth and seventh fields are an arm's mass below and above all that the axis covers.
    """
    return solve(Contest(family, <const Rule*>rule.data, NULL, 2, 1e-11, -700.0), arms, 3, 0.0)
