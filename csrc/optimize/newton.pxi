# Newton's method, with a Hessian from differences of values or of gradients.
#
# The differences are taken along axes that each step turns to the Hessian's eigenvectors and scales
# to the density's own widths, so the parameters' units and correlations do not matter.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, fmax, fmin, isfinite, isnan, sqrt

from .arena cimport Arena, release, take

cdef enum:
    TRIALS = 8  # step lengths in one round of the line search
    MAX_RESCALINGS = 40
    MAX_REFINEMENTS = 16
    NOISE_POINTS = 16

cdef double[TRIALS] FIRST_TRIALS = [0.0625, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.5]
# A log or a logit moves this far at most before the density is looked at again: far out, a
# user's formula is often all rounding error, and may be higher there than at the mode.
cdef double LONGEST_LOG_STEP = 2.0
cdef double LONGEST_STEP = 1e303


cdef enum Progress:
    RISING
    CONVERGED
    STALLED  # at a wall, a kink or a level stretch
    KNOWN  # bound for a mode that the search has already


# How the last refinement of a mode takes its differences.
cdef struct Refinement:
    double curvature  # the first second difference to try
    double tolerance  # the truncation error allowed, as a share of the second difference
    double noise  # the part of that error which rounding explains
    double flattest  # the least eigenvalue, as such a share, at which the axes need no second look


cdef class Newton:
    """Maximizes an objective from one start after another. A subclass gives the derivatives."""

    cdef Objective objective
    cdef int d, most_steps
    cdef int stalls  # the steps in a row that gained nothing
    cdef double* x
    cdef double log_density, rounding
    cdef double* axes  # a row is one step of the differences
    cdef double curvature  # the second difference that the axes are scaled to
    cdef double slack  # the factor by which the true one may differ from that, at convergence
    cdef double* gradient  # this and `precision` are in units of the axes
    cdef double* precision  # minus the Hessian
    cdef double* eigenvalues
    cdef double* step

    cdef Arena arena
    cdef double* changes  # at the points of the differences
    cdef double* shrinkage
    cdef double* saved  # x and the axes, from before a refinement
    cdef double* work  # room for 2 d + 8 rows

    def __init__(self, Objective objective):
        cdef int d = objective.d
        self.objective, self.d, self.slack = objective, d, 10.0
        self.most_steps = max(20, min(2000, 20_000 // d))
        self.x, self.step = take(&self.arena, d), take(&self.arena, d)
        self.gradient, self.eigenvalues = take(&self.arena, d), take(&self.arena, d)
        self.axes, self.precision = take(&self.arena, d * d), take(&self.arena, d * d)
        self.saved, self.shrinkage = take(&self.arena, d * (d + 1)), take(&self.arena, d)
        self.work = take(&self.arena, (2 * d + 8) * d)

    def __dealloc__(self):
        release(self.arena)

    cdef void start(self, const double* x, double log_density, const double* widths) noexcept nogil:
        cdef int i
        self.log_density, self.curvature, self.stalls = log_density, 1.0, 0
        copy(self.x, x, self.d)
        for i in range(self.d * self.d):
            self.axes[i] = 0.0
        for i in range(self.d):
            self.axes[i * self.d + i] = fmax(widths[i], 1e-8 * fabs(x[i]))

    cdef int iterate(self, double curvature) except -1 nogil:
        # One step, and its Progress. Convergence is to within about sqrt(curvature) sd.
        cdef double before = self.log_density, decrement, most
        cdef bint settled
        cdef int k
        self.advance()
        curvature = fmax(curvature, 1e-10 * fabs(self.log_density))  # well above the rounding
        for k in range(self.d):
            most = self.largest_multiple(self.axes + k * self.d)
            self.stretch(k, fmin(sqrt(curvature / self.curvature), most))
        self.curvature = curvature
        if not self.fit_axes():
            return STALLED
        settled = self.find_step(&decrement, 1e-4 * curvature)
        if not (settled and self.take_whole_step(decrement)):
            self.search_line()
        if settled and decrement < curvature:
            return CONVERGED
        self.stalls = 0 if self.log_density - before > 1e-6 * curvature else self.stalls + 1
        return STALLED if self.stalls >= 4 else RISING

    cdef int advance(self) except -1 nogil:
        # Makes whatever progress is cheaper than a Hessian.
        return 0

    cdef int differentiate(self) except -1 nogil:
        # Sets `gradient` and `precision`.
        return 0

    cdef double differentiate_finely(self) except -1 nogil:
        # The same by a higher order, and returns the truncation error.
        return INFINITY

    cdef Refinement refinement(self) noexcept nogil:
        return Refinement(0.0, 0.0, 0.0, 0.0)

    cdef void stretch(self, int k, double factor) noexcept nogil:
        cdef int i
        for i in range(self.d):
            self.axes[k * self.d + i] *= factor

    cdef double largest_multiple(self, const double* step) noexcept nogil:
        # The most that this step may be multiplied by.
        cdef double longest, most = INFINITY
        cdef int i
        for i in range(self.d):
            longest = LONGEST_LOG_STEP if self.objective.is_bounded(i) else LONGEST_STEP
            most = min(most, longest / fabs(step[i]))
        return most

    cdef int fit_axes(self) except -1 nogil:
        # Differentiates, and rescales the axes until their second differences are near
        # `curvature`. False if they never are, as against a wall.
        cdef double size, entry, factor
        cdef double* shrinkage = self.shrinkage  # the strongest allowed; it grows with each use
        cdef bint done
        cdef int j, k, _, d = self.d
        for j in range(d):
            shrinkage[j] = 0.125
        for _ in range(MAX_RESCALINGS):
            self.differentiate()
            done = True
            for j in range(d):
                size = fabs(self.precision[j * d + j])
                for k in range(d):
                    entry = fabs(self.precision[j * d + k])
                    if not entry < 1e4 * self.curvature and isfinite(self.precision[k * d + k]):
                        size = INFINITY if isnan(entry) else fmax(size, entry)
                factor = sqrt(self.curvature / size)
                if not size < 100 * self.curvature:
                    factor = fmax(factor, shrinkage[j])
                    shrinkage[j] = fmax(1e-30, shrinkage[j] * sqrt(shrinkage[j]))
                else:
                    factor = fmin(fmin(factor, 1e3), self.largest_multiple(self.axes + j * d))
                    if factor < 30 or shrinkage[j] < 0.125:
                        continue
                self.stretch(j, factor)
                done = False
            if done:
                return True
        return False

    cdef bint find_step(self, double* decrement, double floor) noexcept nogil:
        # Sets `step`, which goes uphill even where the density is not concave, and the squared
        # Newton decrement. Turns the axes to the Hessian's and scales them to `curvature`; true if
        # they were nearly so already. Eigenvalues count as at least `floor` in size.
        cdef double* vectors = self.precision
        cdef double* axis
        cdef double slope, eigenvalue, size, length
        cdef bint settled = True
        cdef int i, k, d = self.d
        decrement[0] = 0.0
        for i in range(d):
            self.step[i] = 0.0
        if not diagonalize(d, vectors, self.eigenvalues):
            return False
        copy(self.work, self.axes, d * d)
        multiply(d, vectors, self.work, False, self.axes)
        for k in range(d):
            axis, eigenvalue = self.axes + k * d, self.eigenvalues[k]
            slope, size = dot(d, vectors + k * d, self.gradient), fmax(fabs(eigenvalue), floor)
            length = fabs(slope) / size
            if eigenvalue < -floor:  # a saddle or a minimum has no slope to follow
                length = fmax(length, 1 / sqrt(size))
            decrement[0] += length * fabs(slope)
            settled &= 1 / self.slack < eigenvalue / self.curvature < self.slack or (
                eigenvalue > floor and self.largest_multiple(axis) < 2
            )
            length = copysign(fmin(length, self.largest_multiple(axis)), slope)
            for i in range(d):
                self.step[i] += length * axis[i]
            self.stretch(k, sqrt(self.curvature / size))
        return settled

    cdef int take_whole_step(self, double decrement) except -1 nogil:
        # Takes the step if it gains about what a quadratic would, which is half the decrement.
        cdef double value
        cdef int i
        for i in range(self.d):
            self.work[i] = self.x[i] + self.step[i]
        self.objective.at(self.work, 1, &value)
        if not 0.4 * decrement < value - self.log_density < 0.6 * decrement:
            return False
        copy(self.x, self.work, self.d)
        self.log_density = value
        return True

    cdef int search_line(self) except -1 nogil:
        # Moves to the first maximum along the step, trying shorter or longer multiples as needed.
        cdef double[TRIALS] trials = FIRST_TRIALS
        cdef double[TRIALS] values
        cdef double best = 0.0
        cdef int i, r, _
        for _ in range(6):
            self.objective.along(
                Lines(self.x, self.step, 1, &trials[0], TRIALS, NULL), values, NULL
            )
            for r in range(TRIALS):
                if values[r] > self.log_density:
                    best, self.log_density = trials[r], values[r]
                elif values[r] < self.log_density - 0.1 * self.curvature:
                    break
            if best == trials[TRIALS - 1]:
                for r in range(TRIALS):
                    trials[r] = 1.5 * (trials[r - 1] if r else best)
            elif best == 0.0 and values[0] < self.log_density - 1e-6 * self.curvature:
                for r in range(TRIALS):
                    trials[r] /= 128
            else:
                break
        if best:
            for i in range(self.d):
                self.x[i] += best * self.step[i]
        return 0

    cdef int measure_rounding(self) except -1 nogil:
        # Sets `rounding`, half an sd from x, or nearer if the density is lopsided.
        cdef double[NOISE_POINTS] steps, values
        cdef double span = 1 / sqrt(self.curvature * self.d)
        cdef int i, k, _
        for i in range(self.d):
            self.work[i] = 0.0
        for k in range(self.d):
            for i in range(self.d):
                self.work[i] += self.axes[k * self.d + i]
        for _ in range(4):
            for k in range(NOISE_POINTS):
                steps[k] = span * (0.5 + 1.37e-4 * k)
            self.objective.along(
                Lines(self.x, self.work, 1, &steps[0], NOISE_POINTS, NULL), values, NULL
            )
            if values[0] > self.log_density - 2:
                break
            span /= 8
        cdef double noise = noise_in(values, NOISE_POINTS, 8)
        self.rounding = fmax(
            noise if isfinite(noise) else 0.0, DBL_EPSILON * (1 + 0.5 * fabs(self.log_density))
        )
        return 0

    cdef double refine(self) except -1 nogil:
        # Converges fully with precise derivatives, and returns the Hessian's relative error. That
        # is infinite unless the maximum is smooth and strictly concave; then nothing has moved.
        cdef Refinement rule = self.refinement()
        cdef double log_density = self.log_density, coarse = self.curvature
        cdef double curvature = rule.curvature, decrement, truncation, flattest
        cdef int i, k, _, d = self.d
        copy(self.saved, self.x, d)
        copy(self.saved + d, self.axes, d * d)
        for _ in range(MAX_REFINEMENTS):
            for k in range(d):
                self.stretch(k, sqrt(curvature / self.curvature))
                for i in range(d):  # so that the stencil's points are not rounded
                    self.axes[k * d + i] = (2 * self.x[i] + self.axes[k * d + i]) - 2 * self.x[i]
            self.curvature = curvature
            truncation = self.differentiate_finely()
            if not truncation < fmax(rule.tolerance * curvature, rule.noise):
                curvature /= 8
                if curvature < 1e3 * rule.noise:
                    break
                continue
            self.find_step(&decrement, 1e-6 * curvature)
            flattest = INFINITY
            for k in range(d):
                flattest = fmin(flattest, self.eigenvalues[k] / curvature)
            if not (flattest > 1e-6 and decrement < 1):
                break
            for i in range(d):
                self.x[i] += self.step[i]
            self.log_density = self.objective.strictly_at(self.x)
            if not self.log_density > log_density - 1e-3 - rule.noise:
                break
            if flattest > rule.flattest and decrement < fmax(1e-12, fmax(
                3e-10 * curvature, rule.noise * rule.noise / curvature
            )):
                return (truncation + rule.noise) / curvature
        copy(self.x, self.saved, d)
        copy(self.axes, self.saved + d, d * d)
        self.log_density, self.curvature = log_density, coarse
        return INFINITY
