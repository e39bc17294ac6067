# The cumulative sweep over arms: adaptive panels laid end to end along the shared axis.
#
# The caller forms its own integrand from the arms' densities and running integrals:
#
#     sweep = start_sweep(...)
#     while next_panel(&sweep):
#         accepted = judge_panel(&sweep, error of the caller's integral over sweep.panel)
#         sweep.running = sweep.running & ~(accepted & nothing that matters lies ahead)

from libc.math cimport INFINITY

from ..simd.elementary cimport exp, log
from ..simd.lanes cimport Lanes, Mask, any_lane, maximum, minimum, splat, where
from .arm_densities cimport NODES, Arm, Family, Panel, Rule, accumulate, evaluate, place_panel


cdef enum:
    MOST_PANELS = 400

cdef extern from *:
    # A panel of this many standard deviations resolves a normal density.
    const double PANEL_SDS "4.75"


cdef struct Contest:
    Family family
    const Rule* rule
    Arm* arms
    Py_ssize_t count
    double tolerance  # for the error of one panel
    double least_log  # densities with a smaller log count as 0


cdef struct Sweep:
    Contest contest
    double direction  # 1 up the axis, or -1 down it
    Py_ssize_t density_only  # an arm whose running integral is not needed, or -1
    int rounds
    Mask running
    Lanes start, length  # of the next panel
    Lanes error, panels  # summed over the accepted panels, and over all
    Panel panel


cdef inline void start_sweep(
    Sweep* sweep, Contest contest, Lanes start, Lanes length, double direction, Mask running
) noexcept nogil:
    cdef Py_ssize_t k
    sweep.contest, sweep.direction, sweep.density_only, sweep.rounds = contest, direction, -1, 0
    sweep.running, sweep.start, sweep.length = running, start, length
    sweep.error = sweep.panels = splat(0.0)
    for k in range(contest.count):
        contest.arms[k].passed = splat(0.0)


cdef inline Lanes longest_panel(const Arm* arm, Lanes start, double direction) noexcept nogil:
    # Panels shorten on the way to each peak, so that none can step over one.
    cdef Lanes ahead = direction * (arm.mode - start)
    return maximum(maximum(0.7 * ahead, -1.5 * ahead), PANEL_SDS * arm.width)


cdef inline bint next_panel(Sweep* sweep) noexcept nogil:
    # Evaluates every arm on the next panel, or returns False if the sweep has ended.
    cdef Contest* contest = &sweep.contest
    cdef Py_ssize_t k
    if sweep.rounds == MOST_PANELS or not any_lane(sweep.running):
        sweep.error = where(sweep.running, INFINITY, sweep.error)
        return False
    sweep.rounds += 1
    for k in range(contest.count):
        sweep.length = minimum(
            sweep.length, longest_panel(&contest.arms[k], sweep.start, sweep.direction)
        )
    place_panel(
        &sweep.panel, contest.family, contest.rule, sweep.start,
        0.5 * sweep.direction * sweep.length,
    )
    for k in range(contest.count):
        evaluate(&contest.arms[k], contest.family, contest.rule, &sweep.panel, contest.least_log)
        if k != sweep.density_only:
            accumulate(&contest.arms[k], contest.rule, sweep.panel.half)
    return True


cdef inline Mask judge_panel(Sweep* sweep, Lanes error) noexcept nogil:
    # Moves past the panel in the lanes that it returns, and sizes the next one by the error.
    cdef Contest* contest = &sweep.contest
    cdef Mask accepted = sweep.running & (error <= contest.tolerance)
    cdef Lanes spare = log(contest.tolerance / maximum(1e-30, error))
    cdef Lanes factor = minimum(3.0, maximum(0.25, 0.9 * exp(spare / (1.4 * <double>NODES))))
    cdef Py_ssize_t k
    for k in range(contest.count):
        contest.arms[k].passed += where(accepted, contest.arms[k].integral.mass, 0.0)
    sweep.panels += where(sweep.running, 1.0, 0.0)
    sweep.error += where(accepted, error, 0.0)
    sweep.start += where(accepted, sweep.direction * sweep.length, 0.0)
    sweep.length = where(sweep.running, sweep.length * factor, sweep.length)
    return accepted
