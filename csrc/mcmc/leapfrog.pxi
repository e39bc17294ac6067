# Hamiltonian trajectories of a group of chains, in lockstep.

from libc.math cimport INFINITY

from ..optimize.arena cimport Arena
from ..simd.lanes cimport Lanes, Slot, splat, where
from .rows cimport LANES, PARTS, copy_rows, take_rows


cdef enum:
    DIVERGENT = 50  # a rise in the energy that only an unstable integration gives


cdef struct State:
    Slot* z
    Slot* u  # the same point in the model's coordinates
    Slot* gradient
    Slot* momentum
    Slot* velocity
    double[LANES] log_density
    double[LANES] energy  # infinite at the end of a trajectory that met a density of 0
    unsigned walls  # a bit for each chain that did so while its integration was stable


cdef inline int allocate(State* state, Arena* arena, Py_ssize_t d) except -1 nogil:
    state.z, state.u, state.gradient = take_rows(arena, d), take_rows(arena, d), take_rows(arena, d)
    state.momentum, state.velocity = take_rows(arena, d), take_rows(arena, d)
    return 0


cdef inline void accept(State* to, State* source, Py_ssize_t d, double* chosen) noexcept nogil:
    # Moves the chains for which `chosen` is positive.
    cdef Py_ssize_t i, k, v
    cdef Lanes flags
    for v in range(PARTS):
        flags = (<Slot*>chosen)[v]
        for i in range(d):
            k = i * PARTS + v
            to.z[k] = where(flags > 0.0, source.z[k], to.z[k])
            to.u[k] = where(flags > 0.0, source.u[k], to.u[k])
            to.gradient[k] = where(flags > 0.0, source.gradient[k], to.gradient[k])
    for k in range(LANES):
        if chosen[k] > 0:
            to.log_density[k] = source.log_density[k]


cdef inline void half_dot(const Slot* a, const Slot* b, Py_ssize_t d, double* out) noexcept nogil:
    cdef Py_ssize_t i, v
    cdef Lanes total
    for v in range(PARTS):
        total = splat(0.0)
        for i in range(d):
            total = total + a[i * PARTS + v] * b[i * PARTS + v]
        (<Slot*>out)[v] = 0.5 * total


cdef inline void advance(
    Slot* out, const Slot* x, const Slot* rate, const double* steps, double share, Py_ssize_t d
) noexcept nogil:
    # out = x + share * steps * rate
    cdef Py_ssize_t i, v
    cdef Lanes step
    for v in range(PARTS):
        step = share * (<const Slot*>steps)[v]
        for i in range(d):
            out[i * PARTS + v] = x[i * PARTS + v] + step * rate[i * PARTS + v]


cdef inline void to_velocity(
    Metric metric, const Slot* scales, const Slot* momentum, Slot* out
) noexcept nogil:
    # `scales` stand for the metric's own, since each chain has its own while they settle.
    cdef Py_ssize_t k
    for k in range(metric.d * PARTS):
        out[k] = momentum[k] * scales[k]
    metric.stretch(WHOLE, out)
    for k in range(metric.d * PARTS):
        out[k] = out[k] * scales[k]


cdef int integrate(
    Centred density, Metric metric, const Slot* scales, const State* start,
    const double* given_steps, Py_ssize_t count, State* end,
) except -1 nogil:
    # `count` leapfrog steps. A chain stays where it first meets a density of 0.
    cdef double[LANES] steps, last, kinetic
    cdef Py_ssize_t c, k, d = metric.d
    cdef const State* source = start
    cdef unsigned stopped = 0
    copy_rows(steps, given_steps, 1)
    end.walls = 0
    for k in range(count):
        copy_rows(last, source.log_density, 1)
        advance(end.momentum, source.momentum, source.gradient, steps, 1.0 if k else 0.5, d)
        to_velocity(metric, scales, end.momentum, end.velocity)
        advance(end.z, source.z, end.velocity, steps, 1.0, d)
        density.evaluate(end.z, end.u, end.log_density, end.gradient)
        source = end
        for c in range(LANES):
            if end.log_density[c] == -INFINITY and not stopped >> c & 1:
                half_dot(end.momentum, end.velocity, d, kinetic)
                stopped, steps[c] = stopped | 1 << c, 0.0
                end.walls |= (abs(kinetic[c] - last[c] - start.energy[c]) < DIVERGENT) << c
        if stopped == (1 << LANES) - 1:
            break
    advance(end.momentum, end.momentum, end.gradient, steps, 0.5, d)
    to_velocity(metric, scales, end.momentum, end.velocity)
    half_dot(end.momentum, end.velocity, d, kinetic)
    for c in range(LANES):
        end.energy[c] = kinetic[c] - end.log_density[c]
        if stopped >> c & 1 or not end.energy[c] < INFINITY:
            end.energy[c] = INFINITY
    return 0
