# A group of Markov chains that move in lockstep, one in each lane.

from libc.math cimport INFINITY, NAN, exp, expm1, fabs, log, sqrt
from libc.string cimport memset

from ..optimize.arena cimport Arena, release, take
from ..random.stream cimport Key, Stream, seed_stream
from ..simd.lanes cimport Lanes, Slot, absolute, maximum, minimum, root, splat, where
from .linear cimport Matrix
from .proposal cimport Proposal
from .rows cimport (
    FAR_LOG, LANES, PARTS, copy_rows, fill_normal, fill_uniform, is_bounded, load_columns,
    take_rows,
)


cdef enum:
    RETRIED = 8  # a trajectory whose energy rose by more is tried again...
    REFINEMENT = 4  # ...with this many steps for each one
    JUMPS = 2  # in an iteration; they cost less than a trajectory
    MOST_DILATIONS = 16  # of single coordinates in an iteration
    SETTLING_STEPS = 6
    FAR_MOVE = 5  # in a log or a logit, from which a chain that overshoots is slow to return

cdef enum Stage:
    SETTLE  # each chain tunes a step and scales of its own
    ADAPT  # the chains of a group tune a common step
    SAMPLE

cdef enum:  # the sums that a group keeps for each coordinate
    POWERS = 4  # first those of the powers of z less the anchor, in units of the metric's scale
    SQUARED_JUMP = 4  # over proposals, weighted by their acceptance
    JUMP_RATE = 5  # the derivative of that by the log of the duration
    SUMS = 6


# What the groups share. It changes only between their runs.
cdef struct Settings:
    # A Hamiltonian trajectory takes about `duration / step` steps, and `most_steps` at most.
    # Without gradients, an iteration is `most_steps` of random-walk Metropolis.
    bint hamiltonian
    double duration, wanted_acceptance
    Py_ssize_t most_steps
    double* anchor  # a point z of high density
    double anchor_density  # its log
    Py_ssize_t* heavy  # the coordinates that have heavy tails
    Py_ssize_t heavy_count


@cython.final
cdef class Group:
    cdef const Settings* settings
    cdef Centred density
    cdef Metric metric
    cdef Proposal mixture  # from which the chains also propose, unless it is None
    cdef double step
    cdef Py_ssize_t adaptations  # of the step so far; its changes shrink with them
    # The records of the moves since `clear_records`.
    cdef Py_ssize_t iterations, gradients, retries
    cdef double acceptances
    cdef Slot* sums
    cdef double* wall  # the latest point of density 0 that a stable move reached, or a NaN
    cdef Py_ssize_t d, next_heavy
    cdef Stream stream
    cdef State now, proposed, retried, reverse
    cdef Slot* scales
    cdef double[LANES] divergences  # since the last draw was stored
    cdef double[LANES] own_steps  # while the chains settle
    cdef Slot* secants  # then, running sums of the squared changes in z and in the gradient
    cdef Arena arena

    def __init__(self, Centred density, Metric metric, Key key):
        self.density, self.metric, self.d = density, metric, density.d
        seed_stream(&self.stream, key.low, key.high, 0)
        allocate(&self.now, &self.arena, self.d)
        allocate(&self.proposed, &self.arena, self.d)
        allocate(&self.retried, &self.arena, self.d)
        allocate(&self.reverse, &self.arena, self.d)
        self.scales, self.wall = take_rows(&self.arena, self.d), take(&self.arena, self.d)
        self.secants = take_rows(&self.arena, 2 * self.d)
        self.sums = take_rows(&self.arena, <int>SUMS * self.d)
        for c in range(LANES):
            self.own_steps[c] = 0.25

    def __dealloc__(self):
        release(self.arena)

    cdef int place(self, const Matrix* points, Py_ssize_t block) except -1 nogil:
        # Puts the chains at this block of the columns, which are u.
        load_columns(self.now.z, points, block)
        self.density.standardize(self.now.z)
        return self.evaluate(&self.now)

    cdef void take_scales(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.d * PARTS):
            self.scales[k] = splat(self.metric.scales[k // PARTS])

    cdef void clear_records(self) noexcept nogil:
        self.iterations, self.gradients, self.retries, self.acceptances = 0, 0, 0, 0.0
        self.wall[0] = NAN
        memset(self.sums, 0, <int>SUMS * self.d * LANES * sizeof(double))

    cdef int iterate(self, Stage stage) except -1 nogil:
        if stage == SETTLE:
            return self.descend() if self.settings.hamiltonian else self.sweep()
        cdef double acceptance = self.trajectory() if self.settings.hamiltonian else self.walk()
        cdef double wanted = self.settings.wanted_acceptance
        cdef Py_ssize_t _, heavy = self.settings.heavy_count
        for _ in range(JUMPS if self.mixture is not None else 0):
            self.jump()
        for _ in range(min(heavy, <Py_ssize_t>MOST_DILATIONS)):
            self.next_heavy = (self.next_heavy + 1) % heavy
            self.dilate(self.settings.heavy + self.next_heavy, 1)
        if heavy > 1:
            self.dilate(self.settings.heavy, heavy)
        self.record_powers()
        if stage == ADAPT:  # by Robbins and Monro's method
            self.adaptations += 1
            self.step *= exp(
                2.0 * (acceptance - wanted) / (self.adaptations * sqrt(1.0 - wanted) + 1.0) ** 0.75
            )
        return 0

    cdef int evaluate(self, State* state) except -1 nogil:
        cdef Slot* gradient = state.gradient if self.settings.hamiltonian else NULL
        return self.density.evaluate(state.z, state.u, state.log_density, gradient)

    cdef int integrate(
        self, const State* start, const double* steps, Py_ssize_t count, State* end
    ) except -1 nogil:
        return integrate(self.density, self.metric, self.scales, start, steps, count, end)

    cdef void refresh_momentum(self) noexcept nogil:
        cdef Py_ssize_t c, k
        fill_normal(&self.stream, self.now.momentum, self.d)
        half_dot(self.now.momentum, self.now.momentum, self.d, self.now.energy)
        self.metric.stretch(INVERSE_ROOT, self.now.momentum)
        for k in range(self.d * PARTS):
            self.now.momentum[k] = self.now.momentum[k] / self.scales[k]
        for c in range(LANES):
            self.now.energy[c] -= self.now.log_density[c]

    cdef double mean_steps(self) noexcept nogil:
        return min(self.settings.duration / self.step, self.settings.most_steps / 1.5)

    cdef double trajectory(self) except -1 nogil:
        # One iteration of Hamiltonian Monte Carlo, with a jittered length and step. It returns the
        # mean acceptance, leaving out chains that met a wall, which no step would have avoided.
        cdef double[4 * LANES] uniform
        cdef double[LANES] steps, chances, chosen
        cdef double total = 0.0, counted = 0.0
        cdef unsigned failed = 0
        cdef int c
        fill_uniform(&self.stream, uniform, 4 * LANES)
        cdef double mean_count = self.mean_steps()
        cdef Py_ssize_t count = max(
            <Py_ssize_t>(mean_count * (0.5 + uniform[2 * LANES]) + uniform[2 * LANES + 1]), 1
        )
        for c in range(LANES):
            steps[c] = self.step * (0.8 + 0.4 * uniform[c])
        self.refresh_momentum()
        self.integrate(&self.now, steps, count, &self.proposed)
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
        self.integrate(&self.now, own, count * REFINEMENT, &self.retried)
        for c in range(LANES):
            own[c] *= -REFINEMENT
        self.integrate(&self.retried, own, count, &self.reverse)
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
            self.wall[i] = (<double*>self.proposed.u)[i * LANES + c]

    cdef void record_jumps(self, double* chances, double* steps, double count) noexcept nogil:
        cdef Lanes weight, time, jump, rate
        cdef Py_ssize_t i, v
        cdef Slot* sums
        for v in range(PARTS):
            weight, time = (<Slot*>chances)[v], count * (<Slot*>steps)[v]
            for i in range(self.d):
                jump = self.proposed.z[i * PARTS + v] - self.now.z[i * PARTS + v]
                rate = 2.0 * time * self.proposed.velocity[i * PARTS + v]
                sums = self.sums + (i * PARTS + v) * <int>SUMS + <int>SQUARED_JUMP
                sums[0] = sums[0] + where(weight > 0.0, weight * jump * jump, 0.0)
                sums[1] = sums[1] + where(weight > 0.0, weight * jump * rate, 0.0)
        for i in range(LANES):
            self.acceptances += chances[i]

    cdef void record_powers(self) noexcept nogil:
        cdef Lanes offset, power
        cdef Py_ssize_t j, k
        self.iterations += 1
        for k in range(self.d * PARTS):
            power = offset = (self.now.z[k] - self.settings.anchor[k // PARTS]) / self.scales[k]
            for j in range(k * <int>SUMS, k * <int>SUMS + <int>POWERS):
                self.sums[j], power = self.sums[j] + power, power * offset

    cdef double metropolis(self, const double* log_odds, double* chosen) except -1 nogil:
        # Accepts or rejects the points `proposed.z`, given the log of the proposal's reverse over
        # its forward density, or NULL if it is symmetric. It returns the mean acceptance.
        cdef double[2 * LANES] uniform
        cdef double chance, total = 0.0
        cdef int c
        fill_uniform(&self.stream, uniform, 2 * LANES)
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
        cdef Py_ssize_t c, k, _
        for _ in range(self.settings.most_steps):
            fill_uniform(&self.stream, steps, 2 * LANES)
            for c in range(LANES):
                steps[c] = self.step * sqrt(-log(steps[c]))
            fill_normal(&self.stream, self.now.velocity, self.d)
            self.metric.stretch(ROOT, self.now.velocity)
            for k in range(self.d * PARTS):
                self.now.velocity[k] = self.now.velocity[k] * self.scales[k]
            advance(self.proposed.z, self.now.z, self.now.velocity, steps, 1.0, self.d)
            total += self.metropolis(NULL, chosen)
            for c in range(LANES):
                if self.proposed.log_density[c] == -INFINITY and steps[c] < 0.3 * self.step:
                    self.record_wall(c)
        return total / self.settings.most_steps

    cdef int jump(self) except -1 nogil:
        # An independence proposal.
        cdef double[LANES] log_odds, forward, chosen
        cdef int c
        cdef Matrix proposed = Matrix(<double*>self.proposed.z, self.d, LANES)
        self.mixture.draw(&self.stream, proposed)
        self.mixture.evaluate(Matrix(<double*>self.now.z, self.d, LANES), log_odds, NULL)
        self.mixture.evaluate(proposed, forward, NULL)
        for c in range(LANES):
            log_odds[c] -= forward[c]
        self.metropolis(log_odds, chosen)
        return 0

    cdef int dilate(self, const Py_ssize_t* rows, Py_ssize_t count) except -1 nogil:
        # Multiplies these coordinates' distances from the anchor by a random factor. A trajectory
        # needs a time of about x^2 to reach x in a power-law tail, and these moves one of log x.
        cdef double[2 * LANES] uniform
        cdef double[LANES] log_odds, chosen
        cdef double* z = <double*>self.proposed.z
        cdef double log_factor, before, after
        cdef Py_ssize_t c, i
        fill_uniform(&self.stream, uniform, 2 * LANES)
        copy_rows(z, self.now.z, self.d)
        for c in range(LANES):
            log_factor = (2.0 * uniform[c] - 1.0) * 12.0 ** uniform[LANES + c] / sqrt(count)
            log_odds[c] = count * log_factor
            for i in rows[:count]:
                before = z[i * LANES + c] - self.settings.anchor[i]
                after = before * exp(log_factor)
                if is_bounded(self.density.target, i) and max(fabs(before), fabs(after)) > FAR_LOG:
                    log_odds[c] = -INFINITY
                else:
                    z[i * LANES + c] += after - before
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
        fill_uniform(&self.stream, uniform, 2 * LANES)
        self.refresh_momentum()
        k = 1 + <Py_ssize_t>(SETTLING_STEPS * uniform[LANES])
        self.integrate(&self.now, self.own_steps, k, &self.proposed)
        for c in range(LANES):
            chosen[c] = (
                self.now.energy[c] - self.proposed.energy[c] > log(uniform[c])
                or self.proposed.energy[c] < INFINITY
                and self.proposed.log_density[c] > self.now.log_density[c] + 10 + self.d
            )
            for k in range(self.d):
                if is_bounded(self.density.target, k):
                    chosen[c] *= abs(after[k * LANES + c] - before[k * LANES + c]) < FAR_MOVE
            self.own_steps[c] = min(self.own_steps[c] * (1.3 if chosen[c] else 0.4), 1.0)
        for k in range(self.d * PARTS):
            moved, scale = (<Slot*>chosen)[k % PARTS], self.scales[k]
            change = self.proposed.z[k] - self.now.z[k]
            jumps = 0.6 * self.secants[2 * k] + change * change
            change = self.proposed.gradient[k] - self.now.gradient[k]
            changes = 0.6 * self.secants[2 * k + 1] + change * change
            moved = where(absolute(jumps + changes) < INFINITY, moved, 0.0)
            self.secants[2 * k] = where(moved > 0.0, jumps, self.secants[2 * k])
            self.secants[2 * k + 1] = where(moved > 0.0, changes, self.secants[2 * k + 1])
            change = minimum(root(root(jumps / changes)), 4.0 * scale)
            self.scales[k] = where(moved > 0.0, maximum(change, 0.1 * scale), scale)
        accept(&self.now, &self.proposed, self.d, chosen)
        return 0

    cdef int sweep(self) except -1 nogil:
        # Metropolis on one coordinate after another, each with a scale that tunes itself.
        cdef double* scales = <double*>self.scales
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
