# The local search from one start, and the distinct modes that such searches have reached.

cimport cython
from libc.math cimport INFINITY, fabs, fmax, fmin, sqrt

from .arena cimport Arena, release, take
from .quasi_random cimport find_generators

cdef enum:
    PATH = 8  # points on the way to a known mode
    MANY_UNSOUND = 2  # after so many unsound maxima, such as a mixture's spikes, runs are shorter
    RESTART = 100  # steps, after which Newton's method gets fresh axes
    MOST_BY_VALUES = 3  # up to this dimension a stencil of values costs less than the gradients
    CHEAP_HESSIAN = 8  # and up to this one the gradients take no longer than one, in SIMD lanes
    MAX_MODES = 2000  # a density with more, such as a periodic one, has too many to integrate

cdef double[PATH] PATH_STEPS = [0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1.0]
cdef double COARSE = 1e-2  # the second difference at which Newton's method works
cdef double FINE = 1e-6  # one that is small enough to follow a narrow curved ridge
cdef double WORST_HESSIAN = 1e-2  # its relative error
cdef double NEGLIGIBLE = 40.0  # a mode whose log mass is this far below the best takes no part


@cython.final
cdef class ModeSet:
    """A `costly` objective takes time in proportion to the points, however few they are."""

    cdef Objective objective
    cdef Newton newton
    cdef int d
    cdef double* generators  # of quasi-random points
    cdef Maximum* first  # a list, the greatest mass first
    cdef Maximum* best  # the first sound one, if any
    cdef double highest  # the log density of the highest sound one
    cdef double highest_of_all
    cdef int count  # of those that were significant when they were found
    cdef int maxima  # that were reached, counting those too low to keep
    cdef int discoveries  # of sound modes whose mass was near the best, or above it
    cdef int unsound_count

    cdef Arena arena
    cdef Maximum* spare
    cdef double* work

    def __init__(self, Objective objective, bint costly):
        self.objective, self.d = objective, objective.d
        self.highest = self.highest_of_all = -INFINITY
        if objective.target.exact_gradient and (self.d > MOST_BY_VALUES or costly):
            self.newton = GradientNewton(objective, self.d > CHEAP_HESSIAN or costly)
        else:
            self.newton = ValueNewton(objective)
        self.work, self.generators = take(&self.arena, self.d), take(&self.arena, self.d)
        find_generators(self.d, self.generators)

    def __dealloc__(self):
        release(self.arena)

    cdef int maximize_from(
        self, const double* point, double log_density, const double* widths, bint by_hill_valley
    ) except -1 nogil:
        # Adds the mode that a start leads to, if it is new. If `by_hill_valley`, a start from
        # which the density rises all the way to a known mode is taken to lead there.
        cdef int progress, _
        cdef double gain
        if self.is_full():
            return 0
        if not self.spare:
            self.spare = new_maximum(&self.arena, self.d)
        self.newton.start(point, log_density, widths)
        if self.leads_to_known(INFINITY if by_hill_valley else 0.1):
            return 0
        for _ in range(3):
            progress = self.run_newton(widths)
            if progress == KNOWN:
                return 0
            self.read_newton(self.spare)
            if not self.is_worth_refining(self.spare, progress == CONVERGED):
                self.maxima += progress == CONVERGED
                return 0
            self.finish(self.spare)
            gain = self.spare.log_density - self.newton.log_density
            if gain < (1e-9 if self.spare.kind == UNFINISHED and not self.unsound_count else 1.0):
                break
            # The direct search has got past what stopped Newton's method, which may now go on.
            self.newton.start(self.spare.point, self.spare.log_density, widths)
        self.add(self.spare)
        return 0

    cdef int run_newton(self, const double* widths) except -1 nogil:
        # Returns the last step's Progress, or KNOWN if it is bound for a known mode.
        cdef int number, progress = RISING, stalls = 0
        cdef double at_restart = self.newton.log_density
        cdef int most = self.newton.most_steps
        if self.unsound_count >= MANY_UNSOUND:
            most = min(most, RESTART)
        for number in range(1, most + 1):
            progress = self.newton.iterate(COARSE)
            if self.leads_to_known(3.0):
                return KNOWN
            stalls += progress == STALLED
            if progress == RISING and number % RESTART:
                continue
            if progress == CONVERGED or stalls > 3 or number == most:
                break
            if progress == STALLED and self.newton.log_density < at_restart + 0.1:
                break
            # A long way through a region with other scales can leave the axes nearly parallel.
            copy(self.work, self.newton.x, self.d)
            at_restart = self.newton.log_density
            self.newton.start(self.work, at_restart, widths)
        return progress

    cdef bint is_significant(self, const Maximum* mode) noexcept nogil:
        return mode.sound and (
            mode.log_mass > self.best.log_mass - NEGLIGIBLE or mode.log_density >= self.highest
        )

    cdef bint is_full(self) noexcept nogil:
        return self.count >= MAX_MODES

    cdef list to_list(self):
        # The significant modes and the unsound ones, the greatest mass first.
        cdef Maximum* mode = self.first
        found = []
        while mode:
            if not mode.sound or self.is_significant(mode):
                found.append(to_python(mode, self.d))
            mode = mode.next
        return found

    cdef int leads_to_known(self, double sds) except -1 nogil:
        # The hill-valley test: whether the nearest mode is within so many sds of Newton's point in
        # every coordinate, and the density never falls on the way to it.
        cdef double[PATH] values
        cdef double distance, previous = self.newton.log_density
        cdef const double* x = self.newton.x
        cdef Maximum* mode = self.best
        cdef Maximum* nearest = NULL
        cdef int i
        while mode:
            distance = 0.0
            for i in range(self.d):
                distance = max(distance, fabs(mode.point[i] - x[i]) / mode.sds[i])
            if mode.sound and distance <= sds:
                nearest, sds = mode, distance
            mode = mode.next
        if not nearest:
            return False
        for i in range(self.d):
            self.work[i] = nearest.point[i] - x[i]
        self.objective.along(Lines(x, self.work, 1, &PATH_STEPS[0], PATH, NULL), values, NULL)
        for i in range(PATH):
            if not values[i] >= previous - 0.1 * self.newton.curvature:
                return False
            previous = values[i]
        return True

    cdef void read_newton(self, Maximum* mode) noexcept nogil:
        cdef double sd = 1 / sqrt(self.newton.curvature)
        cdef int i
        mode.kind, mode.log_density = SMOOTH, self.newton.log_density
        mode.rounding = self.newton.rounding
        for i in range(self.d):
            mode.point[i], mode.escape[i] = self.newton.x[i], 0.0
        for i in range(self.d * self.d):
            mode.axes[i] = sd * self.newton.axes[i]

    cdef bint is_worth_refining(self, Maximum* mode, bint converged) noexcept nogil:
        cdef Maximum* known = self.first
        cdef double end
        cdef int i
        if not known:
            return True
        if converged and self.best:
            describe(mode, self.d)
            if mode.log_mass < self.best.log_mass - 1.5 * NEGLIGIBLE:
                return mode.log_density > self.highest
        elif mode.log_density < (self.highest if self.best else self.highest_of_all) - 200:
            return False  # the axes of a search that stalled say nothing about its mass
        if not converged and self.unsound_count >= MANY_UNSOUND:
            if mode.log_density < self.highest_of_all:
                return False
        # Next to a bound such as 1 the parameter's own rounding makes local maxima.
        for i in range(self.d if mode.log_density < self.highest_of_all + 1 else 0):
            for end in (self.objective.least[i], self.objective.most[i]):
                if fabs(end) < 700 and fabs(end - mode.point[i]) < 10:
                    return False
        while known and not converged:  # many starts end on one level stretch
            if not known.sound and fabs(known.log_density - mode.log_density) < 1e-6:
                return False
            known = known.next
        return True

    cdef int finish(self, Maximum* mode) except -1 nogil:
        # Takes Newton's point to the exact mode, or else hands it to the direct search.
        cdef int progress = RISING, _
        cdef double fine
        self.newton.measure_rounding()
        cdef bint smooth = self.newton.refine() < WORST_HESSIAN
        if not smooth:
            self.newton.stalls, fine = 0, fmax(FINE, fmin(1e3 * self.newton.rounding, COARSE))
            for _ in range(self.newton.most_steps):
                progress = self.newton.iterate(fine)
                if progress != RISING:
                    break
            self.newton.measure_rounding()
            smooth = self.newton.refine() < WORST_HESSIAN
        self.read_newton(mode)
        if not smooth:
            finish_directly(self.objective, mode, self.generators, progress == RISING)
        describe(mode, self.d)
        return 0

    cdef void add(self, Maximum* mode) noexcept nogil:
        cdef Maximum** link = &self.first
        cdef Maximum* known = self.first
        while known:
            if repeats(mode, known, self.d, self.work):
                return
            known = known.next
        while link[0] and link[0].log_mass >= mode.log_mass:
            link = &link[0].next
        mode.next = link[0]
        link[0] = mode
        self.spare = NULL
        self.maxima += 1
        self.unsound_count += not mode.sound
        self.highest_of_all = fmax(self.highest_of_all, mode.log_density)
        if mode.sound:
            self.highest = fmax(self.highest, mode.log_density)
            if not self.best or mode.log_mass > self.best.log_mass:
                self.best = mode
            self.count += self.is_significant(mode)
            self.discoveries += mode.log_mass > self.best.log_mass - NEGLIGIBLE / 3
