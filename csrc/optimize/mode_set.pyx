"""The distinct modes that local searches have reached, kept by their mass."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, fmax, fmin, sqrt

from .arena cimport release, take
from .direct_search cimport finish_directly
from .gradient_newton cimport GradientNewton
from .matrices cimport copy
from .mode cimport ENDLESS, SMOOTH, UNFINISHED, Mode, describe, new_mode, repeats
from .newton cimport CONVERGED, RISING, STALLED, Newton
from .objective cimport Lines, Objective
from .quasi_random cimport find_generators

cnp.import_array()

cdef enum:
    KNOWN = STALLED + 1
    PATH = 8  # points on the way to a known mode
    MANY_DEAD_ENDS = 2  # after these, such as a mixture's spikes, others get less time
    RESTART = 100  # steps, after which Newton's method gets fresh axes
    MOST_BY_VALUES = 3  # up to this dimension a stencil of values costs less than the gradients
    MAX_MODES = 2000  # a density with more, such as a periodic one, has too many to integrate

cdef double[PATH] PATH_STEPS = [0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1.0]
cdef double COARSE = 1e-2  # the second difference at which Newton's method works
cdef double FINE = 1e-6  # one that is small enough to follow a narrow curved ridge
cdef double WORST_HESSIAN = 1e-2  # its relative error
cdef double NEGLIGIBLE = 40.0  # a mode whose log mass is this far below the best takes no part


cdef cnp.ndarray vector(const double* values, cnp.npy_intp d):
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(1, &d, cnp.NPY_DOUBLE, 0)
    copy(<double*>result.data, values, d)
    return result


cdef cnp.ndarray transposed(const double* rows, cnp.npy_intp d):
    cdef cnp.npy_intp[2] shape = [d, d]
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t i, k
    for i in range(d):
        for k in range(d):
            (<double*>result.data)[i * d + k] = rows[k * d + i]
    return result


@cython.final
cdef class ModeSet:
    def __init__(self, Objective objective):
        self.objective, self.d = objective, objective.d
        self.highest = self.record = -INFINITY
        by_gradient = objective.target.exact_gradient and self.d > MOST_BY_VALUES
        self.newton = (GradientNewton if by_gradient else Newton)(objective)
        self.work, self.generators = take(&self.arena, self.d), take(&self.arena, self.d)
        find_generators(self.d, self.generators)

    def __dealloc__(self):
        release(self.arena)

    cdef int maximize_from(
        self, const double* point, double log_density, const double* widths, bint trusting
    ) except -1 nogil:
        # Adds the mode that a start leads to, if it is new. If `trusting`, a start from which the
        # density rises all the way to a known mode is taken to lead there.
        cdef int progress, _
        cdef double gain
        if self.is_full():
            return 0
        if not self.spare:
            self.spare = new_mode(&self.arena, self.d)
        self.newton.start(point, log_density, widths)
        if self.leads_to_known(INFINITY if trusting else 0.1):
            return 0
        for _ in range(3):
            progress = self.run_newton(widths)
            if progress == KNOWN:
                return 0
            self.read_newton(self.spare)
            if not self.is_worth_finishing(self.spare, progress == CONVERGED):
                self.maxima += progress == CONVERGED
                return 0
            self.finish(self.spare)
            gain = self.spare.log_density - self.newton.log_density
            if gain < (1e-9 if self.spare.top == UNFINISHED and not self.dead_ends else 1.0):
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
        if self.dead_ends >= MANY_DEAD_ENDS:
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

    cdef bint matters(self, const Mode* mode) noexcept nogil:
        return mode.sound and (
            mode.log_mass > self.best.log_mass - NEGLIGIBLE or mode.log_density >= self.highest
        )

    cdef bint is_full(self) noexcept nogil:
        return self.count >= MAX_MODES

    cdef list to_list(self):
        # The fields of `inference.modes.Mode`, for the unsound modes and those that matter.
        cdef Mode* mode = self.first
        found = []
        while mode:
            if not mode.sound or self.matters(mode):
                found.append((
                    vector(mode.point, self.d),
                    mode.log_density,
                    transposed(mode.axes, self.d),
                    vector(mode.sds, self.d),
                    mode.log_mass,
                    mode.rounding,
                    mode.top == SMOOTH,
                    mode.sound,
                    mode.top != UNFINISHED,
                    vector(mode.escape, self.d) if mode.top == ENDLESS else None,
                ))
            mode = mode.next
        return found

    cdef int leads_to_known(self, double sds) except -1 nogil:
        # The hill-valley test: whether the nearest mode is within so many sds of Newton's point in
        # every coordinate, and the density never falls on the way to it.
        cdef double[PATH] values
        cdef double distance, previous = self.newton.log_density
        cdef const double* x = self.newton.x
        cdef Mode* mode = self.best
        cdef Mode* nearest = NULL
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

    cdef void read_newton(self, Mode* mode) noexcept nogil:
        cdef double sd = 1 / sqrt(self.newton.curvature)
        cdef int i
        mode.top, mode.log_density = SMOOTH, self.newton.log_density
        mode.rounding = self.newton.rounding
        for i in range(self.d):
            mode.point[i], mode.escape[i] = self.newton.x[i], 0.0
        for i in range(self.d * self.d):
            mode.axes[i] = sd * self.newton.axes[i]

    cdef bint is_worth_finishing(self, Mode* mode, bint converged) noexcept nogil:
        cdef Mode* known = self.first
        cdef double end
        cdef int i
        if not known:
            return True
        if converged and self.best:
            describe(mode, self.d)
            if mode.log_mass < self.best.log_mass - 1.5 * NEGLIGIBLE:
                return mode.log_density > self.highest
        elif mode.log_density < (self.highest if self.best else self.record) - 200:
            return False  # the axes of a search that stalled say nothing about its mass
        if not converged and self.dead_ends >= MANY_DEAD_ENDS and mode.log_density < self.record:
            return False
        # Next to a bound such as 1 the parameter's own rounding makes local maxima.
        for i in range(self.d if mode.log_density < self.record + 1 else 0):
            for end in (self.objective.least[i], self.objective.most[i]):
                if fabs(end) < 700 and fabs(end - mode.point[i]) < 10:
                    return False
        while known and not converged:  # many starts end on one level stretch
            if not known.sound and fabs(known.log_density - mode.log_density) < 1e-6:
                return False
            known = known.next
        return True

    cdef int finish(self, Mode* mode) except -1 nogil:
        # Takes Newton's point to the very top, or else hands it to the direct search.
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

    cdef void add(self, Mode* mode) noexcept nogil:
        cdef Mode** link = &self.first
        cdef Mode* known = self.first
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
        self.dead_ends += not mode.sound
        self.record = fmax(self.record, mode.log_density)
        if mode.sound:
            self.highest = fmax(self.highest, mode.log_density)
            if not self.best or mode.log_mass > self.best.log_mass:
                self.best = mode
            self.count += self.matters(mode)
            self.discoveries += mode.log_mass > self.best.log_mass - NEGLIGIBLE / 3
