"""A group of Markov chains that move in lockstep, one in each lane."""

cimport cython
from libc.math cimport INFINITY, exp, expm1, log, sqrt
from libc.string cimport memset

from ..optimize.arena cimport Arena, release
from ..random.stream cimport Key, Stream, seed_stream
from ..simd.lanes cimport Lanes, Slot, absolute, maximum, minimum, root, where
from .centring cimport Centred
from .leapfrog cimport DIVERGENT, State, accept, advance, allocate, half_dot, integrate
from .metric cimport Metric, to_displacement, to_momentum
from .mixture cimport DEGREES, Mixture, draw_mixture, mixture_log_density
from .rows cimport LANES, PARTS, copy_rows, fill_normal, fill_uniform, take_rows

import numpy as np

GROUP_SIZE, JUMP_DEGREES = LANES, DEGREES

cdef enum:
    RETRIED = 8  # a trajectory whose energy rose by more is tried again...
    REFINEMENT = 4  # ...with this many steps for each one
    JUMPS = 2  # in an iteration; they cost less than a trajectory
    SETTLING_STEPS = 6
    FAR_MOVE = 5  # in a log or a logit, from which a chain that overshoots is slow to return


@cython.final
cdef class Chains:
    """The caller sets the public attributes between runs.

    A Hamiltonian trajectory takes about `duration / step` steps, and `most_steps` at most. Without
    gradients, an iteration is `most_steps` of random-walk Metropolis.
    """

    cdef public double step, duration, wanted_acceptance
    cdef public Py_ssize_t most_steps
    cdef public Py_ssize_t adaptations  # of the step so far; its changes shrink with them
    cdef public Centred density
    cdef readonly Py_ssize_t gradients, retries  # of its trajectories since it was last placed
    # Sums over proposals, weighted by their acceptance: for each coordinate the squared jump and
    # its derivative by the log of the duration, and in the last row the weights themselves.
    cdef readonly object jumps
    cdef readonly object wall  # the latest point of density 0 that a stable move reached, or NaNs
    cdef bint hamiltonian
    cdef Py_ssize_t d
    cdef Stream stream
    cdef State now, proposed, retried, reverse
    cdef Metric metric
    cdef Mixture mixture
    cdef double[LANES] divergences  # since the last draw was stored
    cdef double[LANES] own_steps  # while the chains settle
    cdef Slot* secants  # then, running sums of the squared changes in z and in the gradient
    cdef double[:, :, ::1] jump_sums
    cdef double[::1] wall_point
    cdef object metric_arrays, mixture_arrays
    cdef Arena arena

    def __init__(self, Centred density, Key key, bint hamiltonian):
        self.density, self.hamiltonian, self.d = density, hamiltonian, density.d
        seed_stream(&self.stream, key.low, key.high, 0)
        allocate(&self.now, &self.arena, self.d)
        allocate(&self.proposed, &self.arena, self.d)
        allocate(&self.retried, &self.arena, self.d)
        allocate(&self.reverse, &self.arena, self.d)
        self.metric.d, self.metric.scales = self.d, take_rows(&self.arena, self.d)
        self.secants = take_rows(&self.arena, 2 * self.d)
        self.jump_sums = self.jumps = np.zeros((self.d + 1, 2, LANES))
        self.wall_point = self.wall = np.empty(self.d)
        for c in range(LANES):
            self.own_steps[c] = 0.25

    def __dealloc__(self):
        release(self.arena)

    def place(self, const double[:, ::1] u):
        """Puts the chains at these (d, LANES) points, and clears the records of their moves."""
        self.gradients, self.retries, self.jumps[:], self.wall[:] = 0, 0, 0.0, np.nan
        with nogil:
            self.density.standardize(<const Slot*>&u[0, 0], self.now.z)
            self.evaluate(&self.now)

    def set_metric(self, const double[::1] scales, axes, variances):
        """See metric.pxd; `axes` has the shape (rank, d)."""
        cdef Py_ssize_t k, rank = len(variances), padded = (rank + 3) // 4 * 4
        rows, factors = np.zeros((padded + 1, self.d)), np.zeros((4, max(padded, 1)))
        rows[:rank], factors[:3, :rank] = axes, variances ** np.array([[1], [0.5], [-0.5]]) - 1
        self.metric_arrays, self.metric.rank = (rows, factors), padded
        self.metric.axes, self.metric.factors = first_of(rows), first_of(factors)
        for k in range(self.d * LANES):
            (<double*>self.metric.scales)[k] = scales[k // LANES]

    def set_mixture(self, shares, centres, scales):
        """From now on, each iteration also proposes draws from this mixture of t distributions."""
        log_peaks = np.log(shares) - np.linalg.slogdet(scales)[1]
        given = shares, log_peaks, centres, scales, np.linalg.inv(scales)
        self.mixture_arrays = arrays = [np.ascontiguousarray(each) for each in given]
        self.mixture = Mixture(
            self.d, len(shares), first_of(arrays[0]), first_of(arrays[1]), first_of(arrays[2]),
            first_of(arrays[3]), first_of(arrays[4]),
        )

    def run(self, double[:, :, :] out, str stage, Py_ssize_t thinning):
        """Fills `out`, (draws, d + 2, LANES), with u, the divergences and the log density of z.

        In the stage "settle" each chain tunes a step and scales of its own. In "adapt" they tune a
        common step, and in "sample" nothing.
        """
        cdef bint settles = stage == "settle", adapts = stage == "adapt"
        cdef Py_ssize_t i, k, _, _jump
        cdef double acceptance
        if out.shape[1] != self.d + 2 or out.shape[2] != LANES or out.strides[2] != sizeof(double):
            raise ValueError(f"out needs {self.d + 2} contiguous rows of {LANES} for each draw")
        with nogil:
            for k in range(out.shape[0]):
                for _ in range(thinning):
                    if settles:
                        self.descend() if self.hamiltonian else self.sweep()
                        continue
                    acceptance = self.follow_trajectory() if self.hamiltonian else self.walk()
                    for _jump in range(JUMPS if self.mixture.count else 0):
                        self.jump()
                    if adapts:  # by Robbins and Monro's method
                        self.adaptations += 1
                        self.step *= exp(
                            2.0 * (acceptance - self.wanted_acceptance)
                            / (self.adaptations * sqrt(1.0 - self.wanted_acceptance) + 1.0) ** 0.75
                        )
                for i in range(self.d):
                    copy_rows(&out[k, i, 0], self.now.u + i * PARTS, 1)
                copy_rows(&out[k, self.d, 0], self.divergences, 1)
                copy_rows(&out[k, self.d + 1, 0], self.now.log_density, 1)
                memset(self.divergences, 0, sizeof(self.divergences))

    cdef int evaluate(self, State* state) except -1 nogil:
        return self.density.evaluate(
            state.z, state.u, state.log_density, state.gradient if self.hamiltonian else NULL
        )

    cdef void refresh_momentum(self) noexcept nogil:
        cdef int c
        fill_normal(&self.stream, self.now.momentum, self.d)
        half_dot(self.now.momentum, self.now.momentum, self.d, self.now.energy)
        to_momentum(&self.metric, self.now.momentum)
        for c in range(LANES):
            self.now.energy[c] -= self.now.log_density[c]

    cdef double follow_trajectory(self) except -1 nogil:
        # One iteration of Hamiltonian Monte Carlo, with a jittered length and step. It returns the
        # mean acceptance, leaving out chains that met a wall, which no step would have avoided.
        cdef double[4 * LANES] uniform
        cdef double[LANES] steps, chances, chosen
        cdef double total = 0.0, counted = 0.0
        cdef unsigned failed = 0
        cdef int c
        fill_uniform(&self.stream, uniform)
        fill_uniform(&self.stream, uniform + 2 * LANES)
        cdef double mean_count = min(self.duration / self.step, self.most_steps / 1.5)
        cdef Py_ssize_t count = max(
            <Py_ssize_t>(mean_count * (0.5 + uniform[2 * LANES]) + uniform[2 * LANES + 1]), 1
        )
        for c in range(LANES):
            steps[c] = self.step * (0.8 + 0.4 * uniform[c])
        self.refresh_momentum()
        integrate(self.density, &self.metric, &self.now, steps, count, &self.proposed)
        for c in range(LANES):
            chances[c] = exp(min(self.now.energy[c] - self.proposed.energy[c], 0.0))
            chosen[c] = chances[c] - uniform[LANES + c]
            if self.proposed.walls >> c & 1:
                self.record_wall(c)
            else:
                total, counted = total + chances[c], counted + 1
                failed |= (chosen[c] <= 0 and has_failed(&self.now, &self.proposed, c)) << c
        self.record_jumps(chances, steps, count)
        self.gradients += count * (2 + REFINEMENT if failed else 1)
        if failed:
            self.retry(failed, steps, count, uniform + 3 * LANES)
        accept(&self.now, &self.proposed, self.d, chosen)
        return total / counted if counted else 0.0

    cdef int retry(
        self, unsigned failed, const double* steps, Py_ssize_t count, const double* uniform
    ) except -1 nogil:
        # Delayed rejection (Modi, Barnett and Carpenter 2023), which lets chains into and out of
        # regions too narrow for the step. For balance, the way back must need the retry too.
        cdef double[LANES] own, chosen
        cdef double rise
        cdef int c
        for c in range(LANES):
            own[c] = steps[c] / REFINEMENT if failed >> c & 1 else 0.0
        integrate(self.density, &self.metric, &self.now, own, count * REFINEMENT, &self.retried)
        for c in range(LANES):
            own[c] *= -REFINEMENT
        integrate(self.density, &self.metric, &self.retried, own, count, &self.reverse)
        for c in range(LANES):
            self.retries += failed >> c & 1
            rise, chosen[c] = self.retried.energy[c] - self.now.energy[c], 0.0
            if not failed >> c & 1 or self.retried.walls >> c & 1:
                continue
            if rise > DIVERGENT:
                self.divergences[c] += 1
            elif has_failed(&self.retried, &self.reverse, c):
                chosen[c] = exp(-rise) * (
                    expm1(self.retried.energy[c] - self.reverse.energy[c])
                    / expm1(self.now.energy[c] - self.proposed.energy[c])
                ) - uniform[c]
        accept(&self.now, &self.retried, self.d, chosen)
        return 0

    cdef void record_wall(self, int c) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.d):
            self.wall_point[i] = (<double*>self.proposed.u)[i * LANES + c]

    cdef void record_jumps(self, double* chances, double* steps, double count) noexcept nogil:
        cdef Slot* sums = <Slot*>&self.jump_sums[0, 0, 0]
        cdef Lanes weight, time, jump, rate
        cdef Py_ssize_t i, k, v
        for v in range(PARTS):
            weight, time = (<Slot*>chances)[v], count * (<Slot*>steps)[v]
            for i in range(self.d):
                jump = self.proposed.z[i * PARTS + v] - self.now.z[i * PARTS + v]
                rate, k = 2.0 * time * self.proposed.velocity[i * PARTS + v], 2 * i * PARTS + v
                sums[k] = sums[k] + where(weight > 0.0, weight * jump * jump, 0.0)
                sums[k + PARTS] = sums[k + PARTS] + where(weight > 0.0, weight * jump * rate, 0.0)
            k = 2 * self.d * PARTS + v
            sums[k] = sums[k] + weight

    cdef double metropolis(self, const double* log_odds, double* chosen) except -1 nogil:
        # Accepts or rejects the points `proposed.z`, given the log of the proposal's reverse over
        # its forward density, or NULL if it is symmetric. It returns the mean acceptance.
        cdef double[2 * LANES] uniform
        cdef double chance, total = 0.0
        cdef int c
        fill_uniform(&self.stream, uniform)
        self.evaluate(&self.proposed)
        for c in range(LANES):
            chance = self.proposed.log_density[c] - self.now.log_density[c]
            chance = exp(chance + log_odds[c] if log_odds else chance)
            chosen[c] = chance - uniform[c]
            total += min(chance, 1.0) if chance > 0 else 0.0
        accept(&self.now, &self.proposed, self.d, chosen)
        return total / LANES

    cdef double walk(self) except -1 nogil:
        # Random-walk Metropolis. The steps vary widely, to suit regions of different widths.
        cdef double[2 * LANES] steps
        cdef double[LANES] chosen
        cdef double total = 0.0
        cdef int c, _
        for _ in range(self.most_steps):
            fill_uniform(&self.stream, steps)
            for c in range(LANES):
                steps[c] = self.step * sqrt(-log(steps[c]))
            fill_normal(&self.stream, self.now.velocity, self.d)
            to_displacement(&self.metric, self.now.velocity)
            advance(self.proposed.z, self.now.z, self.now.velocity, steps, 1.0, self.d)
            total += self.metropolis(NULL, chosen)
            for c in range(LANES):
                if self.proposed.log_density[c] == -INFINITY and steps[c] < 0.3 * self.step:
                    self.record_wall(c)
        return total / self.most_steps

    cdef int jump(self) except -1 nogil:
        # An independence proposal.
        cdef double[LANES] log_odds, forward, chosen
        cdef int c
        draw_mixture(&self.mixture, &self.stream, self.now.velocity, <double*>self.proposed.z)
        mixture_log_density(&self.mixture, self.now.z, log_odds)
        mixture_log_density(&self.mixture, self.proposed.z, forward)
        for c in range(LANES):
            log_odds[c] -= forward[c]
        self.metropolis(log_odds, chosen)
        return 0

    cdef int descend(self) except -1 nogil:
        # A short trajectory towards the mass, which is also accepted if the density rose steeply.
        # Secants give each scale: the root of a change in z over the change in its gradient.
        cdef double[2 * LANES] uniform
        cdef double[LANES] chosen
        cdef Lanes moved, change, scale, jumps, changes
        cdef Py_ssize_t c, k
        cdef const double* before = <double*>self.now.z
        cdef const double* after = <double*>self.proposed.z
        fill_uniform(&self.stream, uniform)
        self.refresh_momentum()
        k = 1 + <Py_ssize_t>(SETTLING_STEPS * uniform[LANES])
        integrate(self.density, &self.metric, &self.now, self.own_steps, k, &self.proposed)
        for c in range(LANES):
            chosen[c] = (
                self.now.energy[c] - self.proposed.energy[c] > log(uniform[c])
                or self.proposed.energy[c] < INFINITY
                and self.proposed.log_density[c] > self.now.log_density[c] + 10 + self.d
            )
            for k in range(self.d):
                if self.density.target.low[k] > -INFINITY or self.density.target.high[k] < INFINITY:
                    chosen[c] *= abs(after[k * LANES + c] - before[k * LANES + c]) < FAR_MOVE
            self.own_steps[c] = min(self.own_steps[c] * (1.3 if chosen[c] else 0.4), 1.0)
        for k in range(self.d * PARTS):
            moved, scale = (<Slot*>chosen)[k % PARTS], self.metric.scales[k]
            change = self.proposed.z[k] - self.now.z[k]
            jumps = 0.6 * self.secants[2 * k] + change * change
            change = self.proposed.gradient[k] - self.now.gradient[k]
            changes = 0.6 * self.secants[2 * k + 1] + change * change
            moved = where(absolute(jumps + changes) < INFINITY, moved, 0.0)
            self.secants[2 * k] = where(moved > 0.0, jumps, self.secants[2 * k])
            self.secants[2 * k + 1] = where(moved > 0.0, changes, self.secants[2 * k + 1])
            change = minimum(root(root(jumps / changes)), 4.0 * scale)
            self.metric.scales[k] = where(moved > 0.0, maximum(change, 0.1 * scale), scale)
        accept(&self.now, &self.proposed, self.d, chosen)
        return 0

    cdef int sweep(self) except -1 nogil:
        # Metropolis on one coordinate after another, each with a scale that tunes itself.
        cdef double* scales = <double*>self.metric.scales
        cdef double[LANES] chosen
        cdef Py_ssize_t c, i, k
        fill_normal(&self.stream, self.now.velocity, self.d)
        for i in range(self.d):
            copy_rows(self.proposed.z, self.now.z, self.d)
            for k in range(i * LANES, (i + 1) * LANES):
                (<double*>self.proposed.z)[k] += 2.0 * scales[k] * (<double*>self.now.velocity)[k]
            self.metropolis(NULL, chosen)
            for c in range(LANES):
                scales[i * LANES + c] *= 2.0 if chosen[c] > 0 else 0.65
        return 0


cdef inline bint has_failed(const State* start, const State* end, int c) noexcept nogil:
    return end.energy[c] - start.energy[c] > RETRIED and not end.walls >> c & 1


cdef const double* first_of(array) except NULL:
    cdef const double[::1] flat = array.reshape(-1)
    return &flat[0]
