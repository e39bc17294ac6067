"""Which of several independent arms is the best, by cumulative quadrature on shared nodes."""

cimport numpy as cnp
from libc.math cimport INFINITY, log as scalar_log
from libcpp.vector cimport vector

from .arm_tables cimport Table, from_problem, load_arm, read, table_of, write
from .arms cimport (
    BETA, GAMMA, MOST_PANELS, NODES, STUDENT, Arm, Family, Panel, Rule, accumulate, centre_panel,
    evaluate, integrate, log_density_at_centre, longest_panel, next_length, place_panel,
    rounding_of,
)
from ..simd.elementary cimport exp, log
from ..simd.lanes cimport WIDTH, Lanes, Mask, absolute, any_lane, maximum, minimum, splat, where

cnp.import_array()

cdef double TOLERANCE = 1e-10  # absolute, for one panel


cdef struct Rival:
    Arm arm
    Lanes best, gain  # the probability of being best so far, and within this panel
    Lanes stein, stein_square
    Lanes[NODES] earlier  # the chance that the arms before this one all fall short of each node


cdef inline void prepare_stein(Rival* rival, Family family) noexcept nogil:
    # Stein's identity: the integral of (x - mean) f(x) beyond a point is the density on the axis
    # there, times stein + stein_square (t - below)**2.
    cdef Arm* arm = &rival.arm
    rival.stein_square = splat(0.0)
    if family == STUDENT:
        rival.stein_square = where(arm.a > 1.0, 1.0 / (arm.a - 1.0), 0.0)
        rival.stein = arm.stretch * arm.stretch * (1.0 + rival.stein_square)
    else:
        rival.stein = 1.0 / (arm.stretch if family == GAMMA else arm.a + arm.b)


cdef inline Lanes far_end(
    const Arm* arm, Family family, double side, double depth, Lanes* mass_beyond
) noexcept nogil:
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


cdef inline Lanes contest_panel(
    Rival* rivals, Py_ssize_t count, const Rule* rule, const Panel* panel, Lanes* lift, Lanes* edge
) noexcept nogil:
    # Fills in each rival's gain and this panel's share of the lift, and returns their error.
    # The lift's integrand is the sum over pairs j != k of stein_k f_k f_j times the others' CDFs.
    cdef Lanes[NODES] product, with_density, with_stein, with_both
    cdef Lanes short, density, stein, distance, error = splat(0.0)
    cdef Rival* rival
    cdef Py_ssize_t k
    cdef int i
    for i in range(NODES):
        product[i] = splat(1.0)
        with_density[i] = with_stein[i] = with_both[i] = splat(0.0)
    for k in range(count):
        rival = &rivals[k]
        error += rival.arm.integral.error
        for i in range(NODES):
            short, density = 1.0 - rival.arm.cumulative[i], rival.arm.density[i]
            distance = (panel.centre - rival.arm.below) + panel.half * rule.nodes[i]
            stein = density * (rival.stein + rival.stein_square * distance * distance)
            rival.earlier[i] = product[i]
            with_both[i] = with_both[i] * short + with_stein[i] * density + with_density[i] * stein
            with_density[i] = with_density[i] * short + product[i] * density
            with_stein[i] = with_stein[i] * short + product[i] * stein
            product[i] *= short
    for i in range(NODES):
        product[i] = splat(1.0)
    for k in reversed(range(count)):
        rival = &rivals[k]
        rival.gain = splat(0.0)
        for i in range(NODES):
            rival.gain += rule.weights[i] * rival.arm.density[i] * rival.earlier[i] * product[i]
            product[i] *= 1.0 - rival.arm.cumulative[i]
    lift[0] = integrate(rule, with_both, panel.half).mass
    edge[0] = absolute(with_both[NODES - 1] * panel.half)
    return error + integrate(rule, with_density, panel.half).error


cdef void best_of(
    Family family, const Rule* rule, Rival* rivals, Py_ssize_t count, double side, Table arms,
    Table results,
) noexcept nogil:
    # Sweeps from the winning end of the axis until some arm has surely been passed.
    cdef Lanes start = splat(-INFINITY), length = splat(INFINITY), error = splat(0.0)
    cdef Lanes lift = splat(0.0), unit = splat(0.0), unseen = splat(1.0), lift_left = splat(0.0)
    cdef Lanes end, panel_error, panel_lift, edge, total = splat(0.0)
    cdef Mask present, accepted, running = error == 0.0
    cdef Panel panel
    cdef Rival* rival
    cdef Py_ssize_t k
    for k in range(count):
        rival = &rivals[k]
        present = read(arms, k, 5) != 0.0
        running = running & (load_arm(&rival.arm, family, arms, k) | ~present)
        prepare_stein(rival, family)
        rival.arm.log_peak = where(present, rival.arm.log_peak, -INFINITY)
        end = far_end(&rival.arm, family, side, 24.3 + scalar_log(count), &error)
        start = where(present, maximum(start, side * end), start)
        rival.arm.width = where(present, rival.arm.width, INFINITY)
        unit += rival.stein / rival.arm.width
        rival.best = rival.arm.passed = splat(0.0)
    start = side * start
    if family == BETA:
        unit = minimum(1.0, unit)
    error = where(running, error, INFINITY)

    for _ in range(MOST_PANELS):
        for k in range(count):
            length = minimum(length, longest_panel(&rivals[k].arm, start, -side))
        place_panel(&panel, family, rule, start, -0.5 * side * length)
        for k in range(count):
            evaluate(&rivals[k].arm, family, rule, &panel, -100.0)
            accumulate(&rivals[k].arm, rule, panel.half)
        panel_error = contest_panel(rivals, count, rule, &panel, &panel_lift, &edge)
        accepted = running & (panel_error <= TOLERANCE)
        unseen = splat(1.0)
        for k in range(count):
            rival = &rivals[k]
            rival.best += where(accepted, 0.5 * length * rival.gain, 0.0)
            rival.arm.passed += where(accepted, rival.arm.integral.mass, 0.0)
            unseen *= 1.0 - rival.arm.passed
        lift += where(accepted, panel_lift, 0.0)
        lift_left = where(accepted, edge, lift_left)
        error += where(accepted, panel_error, 0.0)
        start -= where(accepted, side * length, 0.0)
        running = running & ~(accepted & (unseen < error + 2e-11) & (edge <= 2e-10 * unit))
        if not any_lane(running):
            break
        length = where(running, next_length(length, panel_error, TOLERANCE), length)

    for k in range(count):
        write(results, k, 0, rivals[k].best)
        total += rivals[k].best
        error += rivals[k].arm.passed * rounding_of(&rivals[k].arm, family)
    error = where(running, INFINITY, error + 2.0 * absolute(1.0 - total))
    write(results, count, 0, error)
    write(results, count + 1, 0, lift)
    write(results, count + 2, 0, 4.0 * (error * unit + lift_left))


def best(Family family, cnp.ndarray rule, cnp.ndarray arms, bint highest):
    """Rows: each arm's probability of being best; their error; the lift; its error.

    The sixth field says whether an arm is present. The lift is the mean of the best arm's
    distance beyond its own mean. A problem that the panels cannot serve gets an infinite error.
    """
    cdef Table given = table_of(arms)
    cdef cnp.npy_intp[3] shape = [arms.shape[0] + 3, 1, given.problems]
    cdef cnp.ndarray output = cnp.PyArray_EMPTY(3, shape, cnp.NPY_DOUBLE, 0)
    cdef Table results = table_of(output)
    cdef vector[Rival] rivals = vector[Rival](arms.shape[0])
    cdef Py_ssize_t first = 0
    with nogil:
        while first < given.problems:
            best_of(
                family, <const Rule*>rule.data, rivals.data(), rivals.size(),
                1.0 if highest else -1.0, from_problem(given, first), from_problem(results, first),
            )
            first += WIDTH
    return output[:, 0]
