"""The probability that one arm exceeds another, with all its digits however small it is."""

cimport numpy as cnp
from libc.math cimport INFINITY

from .arm_tables cimport Table, from_problem, load_arm, read, table_of, write
from .arms cimport (
    MOST_PANELS, NODES, PANEL_SDS, Arm, Family, Integral, Panel, Rule, accumulate, evaluate,
    integrate, longest_panel, next_length, place_panel, prepare, rounding_of,
)
from ..simd.elementary cimport log
from ..simd.lanes cimport WIDTH, Lanes, Mask, absolute, any_lane, maximum, minimum, splat, where

cnp.import_array()

cdef double TOLERANCE = 1e-11  # relative, for one panel
cdef double NEGLIGIBLE = 1e-285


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
        accepted = running & (panel_error <= TOLERANCE)
        panels[0] += where(running, 1.0, 0.0)
        total[0] += where(accepted, both.mass, 0.0)
        error[0] += where(accepted, panel_error, 0.0)
        outer.passed += where(accepted, outer.integral.mass, 0.0)
        inner.passed += where(accepted, inner.integral.mass, 0.0)
        start += where(accepted, direction * length, 0.0)
        running = running & ~(accepted & (left <= 1e-13 * reached))
        length = where(running, next_length(length, panel_error, TOLERANCE), length)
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
    total = minimum(1.0, maximum(0.0, total + low_beyond * high.passed))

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
    A problem that the panels cannot serve gets an infinite error.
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
