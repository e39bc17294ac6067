# All the chains: their groups, what those share, and the draws of their latest run.

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.math cimport isnan, sqrt
from libc.string cimport memset

from ..optimize.arena cimport Arena, release, take
from ..random.stream cimport Key, Stream, seed_stream
from ..simd.lanes cimport lane_sum
from ..tape.target cimport Target
from .linear cimport Matrix, new_matrix, row
from .proposal cimport Proposal, matrix_of
from .rows cimport LANES, PARTS, copy_rows, take_rows

cdef double PIECE_TIME = 1e8  # nanoseconds between looks for Ctrl-C


cdef struct Run:  # the arguments of `run_group`
    void* ensemble
    Stage stage
    Py_ssize_t first, stop, thinning


cdef struct Standardizing:  # those of `standardize_share`
    void* ensemble
    const Matrix* points
    Standard out


@cython.final
cdef class Ensemble:
    """The chains of `target`, centred by `levels`. Their iterations are counted to `report`.

    A point takes about `cost` nanoseconds. `cross()` gives the levels and the number of turned
    ones for crossed.pxi, which is 0 if no group suits it.
    """

    cdef readonly list levels
    cdef readonly Proposal mixture  # from which the chains also propose, unless it is None
    # Of the shape (d + 2, CHAINS, length): u, the divergences before each, and z's log density.
    cdef readonly object draws
    cdef readonly Py_ssize_t iterations  # that those draws took
    cdef readonly object ess, r_hat  # for each coordinate
    cdef Matrix trace  # the values of `draws`
    cdef Py_ssize_t d, length
    cdef Target target
    cdef Team team
    cdef Metric metric
    cdef Settings settings
    cdef list owners  # of the groups
    cdef PyObject* groups[GROUPS]
    cdef object report, cross
    cdef double cost
    cdef Py_ssize_t turned  # the number that `cross` gave, or -1 before it is asked
    cdef bint is_curved  # whether retries have shown narrow tails that no centring accounts for
    cdef bint* is_centred  # for each coordinate
    cdef bint* is_heavy
    cdef Slot* buffers[GROUPS]  # for the draws of a few iterations
    cdef Py_ssize_t buffered
    cdef Arena arena, scratch  # the second is emptied before each run

    def __init__(
        self, Target target, list levels, bint hamiltonian, double cost, Key key, Team team,
        report, cross,
    ):
        cdef Py_ssize_t d = target.dimension
        self.target, self.levels, self.d, self.cost, self.turned = target, levels, d, cost, -1
        self.team, self.report, self.cross, self.metric = team, report, cross, Metric(d)
        self.ess, self.r_hat = np.empty(d), np.empty(d)
        self.settings = Settings(hamiltonian, PHASE, 0.87, 16, NULL, 0.0, NULL, 0)
        if not hamiltonian:
            self.settings.wanted_acceptance, self.settings.most_steps = 0.25 + 0.2 / d, 2 * d
        self.settings.anchor = take(&self.arena, d)
        self.settings.heavy = <Py_ssize_t*>take(&self.arena, d)
        self.is_centred, self.is_heavy = <bint*>take(&self.arena, d), <bint*>take(&self.arena, d)
        for level in levels:
            for i in level.rows.tolist():
                self.is_centred[<Py_ssize_t>i] = True
        self.owners, self.buffered = [], min(max(8192 // (d + 2), 8), 64)
        for g in range(GROUPS):
            group = Group(Centred(target, levels), self.metric, key.child(g))
            group.settings, self.groups[g] = &self.settings, <PyObject*>group
            group.step = 0.5 / sqrt(sqrt(d)) if hamiltonian else 2.0 / sqrt(d)
            self.buffers[g] = take_rows(&self.arena, self.buffered * (d + 2))
            self.owners.append(group)

    def __dealloc__(self):
        release(self.arena)
        release(self.scratch)

    @property
    def has_heavy_tails(self):
        return self.settings.heavy_count > 0

    def start(self, Proposal modes not None, double lowest, Key key not None):
        """Starts at draws from `modes`, or at its first centre if their density is too low."""
        cdef Matrix* points = new_matrix(&self.scratch, self.d, CHAINS)
        cdef double[CHAINS] found
        cdef Py_ssize_t c, i
        cdef Stream stream
        seed_stream(&stream, key.low, key.high, 0)
        if modes.count > 1 or not self.settings.hamiltonian:
            self.set_mixture(modes)
        with nogil:
            modes.draw(&stream, points[0])
            self.target.probe(points.values, CHAINS, found)
            for c in range(CHAINS):
                for i in range(self.d if found[c] < lowest else 0):
                    row(points, i)[c] = modes.centres[i]
            self.metric.fit_to_root(&self.scratch, modes.root_of(0))
            self.take_scales()
            self.place(points)

    def settle(self, points, widths):
        """Lets each chain find the mass from these points, and returns where they have got to."""
        cdef Matrix given = matrix_of(points), reached
        self.metric.scales = widths
        with nogil:
            reached = settle(self, &given)[0]
        return as_columns(reached.values, self.d, CHAINS, CHAINS)

    def move(self, points):
        cdef Matrix given = matrix_of(points)
        self.place(&given)

    def run_until_agreed(self, Py_ssize_t length):
        """Tunes, then samples, and keeps `length` draws a chain unless that is 0."""
        with nogil:
            warm_up(self)
            outcome = converge(self, length)
        return Outcome(outcome)

    def sample(self, double step, Py_ssize_t length):
        """Runs on with this step, whatever the diagnostics, and returns the share of retries."""
        self.set_step(step)
        with nogil:
            self.run(SAMPLE, length)
        return self.retried_share()

    cdef void set_mixture(self, Proposal mixture) noexcept:
        self.mixture = mixture
        for group in self.owners:
            (<Group>group).mixture = mixture

    cdef void set_step(self, double step) noexcept nogil:
        for g in range(GROUPS):
            (<Group>self.groups[g]).step = step

    cdef void take_scales(self) noexcept nogil:
        for g in range(GROUPS):
            (<Group>self.groups[g]).take_scales()

    cdef void clear_records(self) noexcept nogil:
        for g in range(GROUPS):
            (<Group>self.groups[g]).clear_records()

    cdef int place(self, const Matrix* points) except -1 nogil:
        # Puts the chains at these CHAINS columns, and the anchor at the best of them.
        cdef const State* state
        cdef double highest = -INFINITY
        cdef Py_ssize_t c, g, i
        for g in range(GROUPS):
            (<Group>self.groups[g]).place(points, g)
            state = &(<Group>self.groups[g]).now
            for c in range(LANES):
                for i in range(self.d if state.log_density[c] > highest else 0):
                    self.settings.anchor[i] = (<double*>state.z)[i * LANES + c]
                highest = max(highest, state.log_density[c])
        self.settings.anchor_density = highest
        self.clear_records()
        return 0

    cdef double total(self, Py_ssize_t i, int which) noexcept nogil:
        # One of the groups' sums for coordinate i, over all the chains.
        cdef double total = 0.0
        cdef Py_ssize_t g, k
        for g in range(GROUPS):
            for k in range(i * PARTS, (i + 1) * PARTS):
                total += lane_sum((<Group>self.groups[g]).sums[k * <int>SUMS + which])
        return total

    cdef double retried_share(self) noexcept nogil:
        cdef double retries = 0.0
        for g in range(GROUPS):
            retries += (<Group>self.groups[g]).retries
        return retries / (CHAINS * (<Group>self.groups[0]).iterations)

    cdef double iteration_cost(self) noexcept nogil:
        # Rough nanoseconds. A clock would make the draws differ from run to run.
        cdef double points = self.settings.most_steps
        if self.settings.hamiltonian:
            points = min(self.settings.duration / (<Group>self.groups[0]).step + 1, points)
        points += min(self.settings.heavy_count, <Py_ssize_t>MOST_DILATIONS)
        return CHAINS * self.cost * points

    cdef int require_defined(self) except -1 nogil:
        # Raises if the chains ran into a NaN, and not just a density of 0.
        cdef double unused
        for g in range(GROUPS):
            if not isnan((<Group>self.groups[g]).wall[0]):
                self.target.evaluate((<Group>self.groups[g]).wall, 1, &unused)
        return 0

    cdef double* chain(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil:
        # Row i of the draws, for chain c.
        return row(&self.trace, i) + c * self.length

    cdef int resize(self, Py_ssize_t kept, Py_ssize_t length) except -1 with gil:
        # Makes room for `length` draws a chain, and begins them with `kept` evenly spaced old ones.
        cdef const double* source = self.trace.values
        cdef Py_ssize_t c, i, k, t, last, old_length = self.length
        cdef double* own
        older, self.draws = self.draws, np.empty((self.d + 2, CHAINS, length))
        self.trace, self.length = matrix_of(self.draws), length
        with nogil:
            for i in range(self.d + 2 if kept else 0):
                for c in range(CHAINS):
                    own, t = self.chain(i, c), 0
                    for k in range(kept):
                        last = k if kept == old_length else (k + 1) * old_length // kept - 1
                        own[k] = source[last]
                        while i == self.d and t < last:  # the skipped draws' divergences count
                            own[k], t = own[k] + source[t], t + 1
                        t = last + 1
                    source += old_length
        del older
        return 0

    cdef int run(self, Stage stage, Py_ssize_t length) except -1 nogil:
        self.resize(0, length)
        return self.run_from(0, stage, 1)

    cdef int run_from(self, Py_ssize_t first, Stage stage, Py_ssize_t thinning) except -1 nogil:
        # Fills the rest of the draws.
        cdef Run job = Run(<void*>self, stage, first, first, thinning)
        cdef Py_ssize_t piece = <Py_ssize_t>(PIECE_TIME / (self.iteration_cost() * thinning)) + 1
        release(self.scratch)
        self.scratch = NULL
        while job.stop < self.length:
            job.first, job.stop = job.stop, min(job.stop + piece, self.length)
            self.team.run(run_group, &job, GROUPS)
            with gil:
                PyErr_CheckSignals()
                self.report((job.stop - job.first) * thinning)
        self.iterations = self.length * thinning
        return 0

    cdef Matrix* latest(
        self, Py_ssize_t span, Py_ssize_t count, const int* chains
    ) except NULL nogil:
        # Up to `count` of the last `span` iterations, evenly spaced, with CHAINS columns for each.
        # Those are of the given `chains`, or of each in order if that is NULL.
        count = min(count, span)
        cdef Matrix* points = new_matrix(&self.scratch, self.d, count * CHAINS)
        cdef Py_ssize_t c, i, k, stride = span // count
        cdef const double* last
        for i in range(self.d):
            for c in range(CHAINS):
                last = self.chain(i, chains[c] if chains else c) + self.length - 1
                for k in range(count):
                    row(points, i)[k * CHAINS + c] = last[(k + 1 - count) * stride]
        return points

    cdef int standardize(
        self, const Matrix* points, bint with_gradient, Standard* out
    ) except -1 nogil:
        allocate_standard(out, &self.scratch, points, with_gradient)
        cdef Standardizing job = Standardizing(<void*>self, points, out[0])
        return self.team.run(standardize_share, &job, GROUPS)


cdef int standardize_share(void* context, Py_ssize_t g, int thread) except -1 nogil:
    cdef const Standardizing* job = <Standardizing*>context
    cdef Py_ssize_t blocks = job.points.columns // CHAINS
    return (<Group>(<Ensemble>job.ensemble).groups[g]).density.at(
        job.points, g * blocks, (g + 1) * blocks, False, job.out
    )


cdef int run_group(void* context, Py_ssize_t g, int thread) except -1 nogil:
    cdef const Run* job = <Run*>context
    return fill_draws(<Ensemble>job.ensemble, <Group>(<Ensemble>job.ensemble).groups[g], g, job)


cdef int fill_draws(Ensemble ensemble, Group group, Py_ssize_t g, const Run* job) except -1 nogil:
    # Each chain's draws are contiguous, so a few iterations are collected and then transposed.
    cdef Py_ssize_t c, i, k, _, count, d = ensemble.d, first = job.first
    cdef double* buffer = <double*>ensemble.buffers[g]
    cdef double* own
    while first < job.stop:
        count = min(job.stop - first, ensemble.buffered)
        for k in range(count):
            for _ in range(job.thinning):
                group.iterate(job.stage)
            own = buffer + k * (d + 2) * LANES
            copy_rows(own, group.now.u, d)
            copy_rows(own + d * LANES, group.divergences, 1)
            copy_rows(own + (d + 1) * LANES, group.now.log_density, 1)
            memset(group.divergences, 0, sizeof(group.divergences))
        for i in range(d + 2):
            for c in range(LANES):
                own = ensemble.chain(i, g * LANES + c) + first
                for k in range(count):
                    own[k] = buffer[(k * (d + 2) + i) * LANES + c]
        first += count
    return 0
