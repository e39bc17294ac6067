"""Which of several independent arms is the largest, by cumulative quadrature on shared nodes.

`arms` has the shape (arms, fields, problems), and its first fields are those of an Arm. `rule`
holds a Rule. A problem that these panels cannot serve gets an infinite error.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, log as scalar_log
from libcpp.vector cimport vector

from .arms cimport (
    BETA, GAMMA, NODES, PANEL_SDS, STUDENT, Arm, Family, Integral, Panel, Rule, accumulate,
    centre_panel, evaluate, integrate, log_density_at_centre, longest_panel, next_length,
    place_panel, prepare, rounding_of,
)
from .elementary cimport exp, log
from .lanes cimport (
    WIDTH, Lanes, Mask, absolute, any_lane, load_up_to, maximum, minimum, splat, store_up_to, where,
)

cnp.import_array()

cdef int MOST_PANELS = 400
cdef double BEST_TOLERANCE = 1e-10  # absolute, for one panel
cdef double EXCEEDS_TOLERANCE = 1e-11  # relative, for one panel
cdef double NEGLIGIBLE = 1e-285


cdef struct Table:
    # Some problems of an array of shape (arms, fields, problems).
    double* first
    Py_ssize_t fields, problems, count


cdef inline double* field(Table table, Py_ssize_t arm, int number) noexcept nogil:
    return table.first + (arm * table.fields + number) * table.problems


cdef inline Lanes read(Table table, Py_ssize_t arm, int number) noexcept nogil:
    return load_up_to(field(table, arm, number), table.count)


cdef inline void write(Table table, Py_ssize_t arm, int number, Lanes values) noexcept nogil:
    store_up_to(field(table, arm, number), table.count, values)


cdef inline Table from_problem(Table table, Py_ssize_t first) noexcept nogil:
    return Table(table.first + first, table.fields, table.problems, table.problems - first)


cdef Table table_of(cnp.ndarray array) except *:
    cdef bint doubles = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
    if not (doubles and array.ndim == 3 and cnp.PyArray_ISCARRAY_RO(array)):
        raise TypeError("a table is a contiguous float64 array with three axes")
    return Table(<double*>array.data, array.shape[1], array.shape[2], array.shape[2])


cdef inline Mask load_arm(Arm* arm, Family family, Table table, Py_ssize_t number) noexcept nogil:
    arm.a, arm.b = read(table, number, 0), read(table, number, 1)
    arm.below, arm.above = read(table, number, 2), read(table, number, 4)
    arm.stretch = read(table, number, 3)
    return prepare(arm, family)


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
        accepted = running & (panel_error <= BEST_TOLERANCE)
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
        length = where(running, next_length(length, panel_error, BEST_TOLERANCE), length)

    for k in range(count):
        write(results, k, 0, rivals[k].best)
        total += rivals[k].best
        error += rivals[k].arm.passed * rounding_of(&rivals[k].arm, family)
    error = where(running, INFINITY, error + absolute(1.0 - total))
    write(results, count, 0, error)
    write(results, count + 1, 0, lift)
    write(results, count + 2, 0, 4.0 * (error * unit + lift_left))


def best(Family family, cnp.ndarray rule, cnp.ndarray arms, bint highest):
    """Rows: each arm's probability of being best; their error; the lift; its error.

    The sixth field says whether an arm is present. The lift is the mean of the best arm's
    distance beyond its own mean.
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


cdef void sweep_outwards(
    Family family, const Rule* rule, Arm* outer, Arm* inner, Lanes start, double direction,
    Mask running, Lanes* total, Lanes* error, Lanes* panels,
) noexcept nogil:
    # Adds the probability that `inner` lies between `start` and `outer` to the total, and leaves
    # all of the outer arm's mass beyond `start` in its `passed`. The error is relative.
    cdef Lanes[NODES] values
    cdef Lanes length, left, first, last, reached, panel_error
    cdef Integral both
    cdef Panel panel
    cdef Mask accepted
    cdef int i
    outer.passed = inner.passed = splat(0.0)
    length = PANEL_SDS * minimum(outer.width, inner.width) / minimum(
        12.0, 1.2 + 0.3 * absolute(start - outer.mode) / outer.width
    )
    for _ in range(MOST_PANELS):
        if not any_lane(running):
            return
        length = minimum(length, longest_panel(outer, start, direction))
        length = minimum(length, longest_panel(inner, start, direction))
        place_panel(&panel, family, rule, start, 0.5 * direction * length)
        evaluate(outer, family, rule, &panel, -700.0)
        evaluate(inner, family, rule, &panel, -700.0)
        accumulate(inner, rule, panel.half)
        for i in range(NODES):
            values[i] = outer.density[i] * inner.cumulative[i]
        both = integrate(rule, values, panel.half)

        # The outer arm's mass beyond this panel, if it goes on falling as it does here.
        first, last = outer.density[0], outer.density[NODES - 1]
        left = where(last < first, 4.0 * outer.integral.mass * (last / (first - last)), 1.0)
        left = where(outer.integral.mass == 0.0, 0.0, left)
        reached = total[0] + absolute(both.mass) + NEGLIGIBLE
        panel_error = (
            (both.error + outer.integral.roughness * inner.integral.roughness) / reached
            + outer.integral.error / (outer.passed + outer.integral.mass + NEGLIGIBLE)
            + inner.integral.error * minimum(
                1.0 / (inner.passed + inner.integral.mass + NEGLIGIBLE),
                (left + outer.integral.mass) / reached,
            )
        )
        accepted = running & (panel_error <= EXCEEDS_TOLERANCE)
        panels[0] += where(running, 1.0, 0.0)
        total[0] += where(accepted, both.mass, 0.0)
        error[0] += where(accepted, panel_error, 0.0)
        outer.passed += where(accepted, outer.integral.mass, 0.0)
        inner.passed += where(accepted, inner.integral.mass, 0.0)
        start += where(accepted, direction * length, 0.0)
        running = running & ~(accepted & (left <= 1e-13 * reached))
        length = where(running, next_length(length, panel_error, EXCEEDS_TOLERANCE), length)
    error[0] = where(running, INFINITY, error[0])


cdef inline void swap_where(Mask chosen, Lanes* one, Lanes* other) noexcept nogil:
    one[0], other[0] = where(chosen, other[0], one[0]), where(chosen, one[0], other[0])


cdef void first_exceeds(Family family, const Rule* rule, Table arms, Table results) noexcept nogil:
    # Finds the chance that the lower arm beats the higher. Outwards from a point between them every
    # term is positive, so a tiny probability keeps its digits.
    cdef Arm low, high
    cdef Mask moderate = load_arm(&low, family, arms, 0) & load_arm(&high, family, arms, 1)
    cdef Mask swapped = low.mode > high.mode
    swap_where(swapped, &low.a, &high.a)
    swap_where(swapped, &low.b, &high.b)
    swap_where(swapped, &low.below, &high.below)
    swap_where(swapped, &low.stretch, &high.stretch)
    swap_where(swapped, &low.above, &high.above)
    prepare(&low, family)
    prepare(&high, family)

    cdef Lanes under = where(swapped, read(arms, 0, 5), read(arms, 1, 5))
    cdef Lanes over = where(swapped, read(arms, 1, 6), read(arms, 0, 6))
    cdef Lanes total = under + over - under * over, error = splat(3e-13), panels = splat(0.0)
    cdef Lanes ratio = high.width / low.width
    cdef Lanes middle = low.mode + (high.mode - low.mode) / (1.0 + ratio * ratio)
    sweep_outwards(family, rule, &low, &high, middle, 1.0, moderate, &total, &error, &panels)
    cdef Lanes low_beyond = low.passed
    sweep_outwards(family, rule, &high, &low, middle, -1.0, moderate, &total, &error, &panels)
    total = minimum(1.0, total + low_beyond * high.passed)

    # Far out, a shift of the axis changes the probability faster.
    error += (rounding_of(&low, family) + rounding_of(&high, family)) * (
        1.0 - 0.1 * log(total + NEGLIGIBLE)
    )
    error = error * total + 1e-8 * NEGLIGIBLE + where(swapped, 1.2e-16, 0.0)
    write(results, 0, 0, where(swapped, 1.0 - total, total))
    write(results, 1, 0, where(moderate & (error < 1.0), error, INFINITY))
    write(results, 2, 0, <double>NODES * panels)


def exceeds(Family family, cnp.ndarray rule, cnp.ndarray arms):
    """Rows: the probability that the first of two arms is the larger; its error; the nodes used.

    The sixth and seventh fields are an arm's mass below and above all that the axis covers.
    """
    cdef Table given = table_of(arms)
    cdef cnp.npy_intp[3] shape = [3, 1, given.problems]
    cdef cnp.ndarray output = cnp.PyArray_EMPTY(3, shape, cnp.NPY_DOUBLE, 0)
    cdef Table results = table_of(output)
    cdef Py_ssize_t first = 0
    with nogil:
        while first < given.problems:
            first_exceeds(
                family, <const Rule*>rule.data, from_problem(given, first),
                from_problem(results, first),
            )
            first += WIDTH
    return output[:, 0]
