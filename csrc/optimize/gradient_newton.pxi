# Newton's derivatives from an exact gradient, whose differences give the Hessian.
#
# A Hessian costs d gradients and an eigendecomposition, so unless that is cheap, most of the way is
# covered by L-BFGS (Nocedal, 1980), preconditioned by the last Hessian.

cimport cython
from libc.math cimport INFINITY, fabs, fmax, fmin, isfinite, sqrt

from .arena cimport take

cdef enum:
    HISTORY = 12
    MAX_BACKTRACKS = 20
    MAX_POLISHES = 10

cdef double FORWARD_STEP = 0.1  # of an axis
cdef double[2] CENTRAL_STEPS = [1, -1]
cdef double NEAR_ENOUGH = 1e-3  # the squared decrement at which L-BFGS hands over to Newton


@cython.final
cdef class GradientNewton(Newton):
    """Maximizes an objective that has an exact gradient."""

    cdef bint quasi_newton  # whether L-BFGS runs between Hessians
    cdef double* slope  # the gradient at x, in the coordinates themselves
    cdef double* trial
    cdef double* trial_slope
    cdef double* scaled
    cdef double* moves  # L-BFGS's history: the latest steps, and the falls of the gradient in them
    cdef double* falls

    def __init__(self, Objective objective, bint quasi_newton):
        Newton.__init__(self, objective)
        cdef int d = self.d
        self.quasi_newton = quasi_newton
        self.slack = 1e3  # differences of gradients stay precise over a wide range of steps
        self.slope, self.scaled = take(&self.arena, d), take(&self.arena, d)
        self.trial, self.trial_slope = take(&self.arena, d), take(&self.arena, d)
        self.moves, self.falls = take(&self.arena, HISTORY * d), take(&self.arena, HISTORY * d)
        self.changes = take(&self.arena, 2 * d)

    cdef int advance(self) except -1 nogil:
        cdef int i, k, pairs = 0, d = self.d
        cdef double* move
        cdef double* fall
        cdef double longest, product, factor = 1.0
        self.objective.gradient_at(self.x, &self.log_density, self.slope)
        for _ in range(20 + d // 2 if self.quasi_newton else 0):
            self.find_quasi_newton_step(pairs, factor)
            product = dot(d, self.step, self.slope)
            if not product > NEAR_ENOUGH:
                break
            # Until a step has measured the curvature, it goes one of the axes' sds at most.
            longest = 1.0 if pairs else fmin(1.0, sqrt(factor / product))
            if not self.backtrack(fmin(longest, self.largest_multiple(self.step))):
                break
            for i in range(d):
                self.step[i] = self.trial[i] - self.x[i]
                self.slope[i] -= self.trial_slope[i]
            product = dot(d, self.step, self.slope)
            if product > 0:  # otherwise the density is not concave along the step
                move, fall = self.moves + pairs % HISTORY * d, self.falls + pairs % HISTORY * d
                copy(move, self.step, d)
                copy(fall, self.slope, d)
                apply(d, self.axes, False, fall, self.scaled)
                factor = self.curvature * product / dot(d, self.scaled, self.scaled)
                pairs += 1
            copy(self.x, self.trial, d)
            copy(self.slope, self.trial_slope, d)
        if pairs and self.curvature == 1.0 and 1e-30 < factor < 1:
            for k in range(d):  # the start's widths were only a guess
                self.stretch(k, sqrt(factor))
        return 0

    cdef void precondition(self, double* vector, double factor) noexcept nogil:
        # Multiplies a gradient by `factor` times the covariance that the axes stand for.
        cdef int k
        apply(self.d, self.axes, False, vector, self.scaled)
        for k in range(self.d):
            self.scaled[k] *= factor / self.curvature
        apply(self.d, self.axes, True, self.scaled, vector)

    cdef void find_quasi_newton_step(self, int pairs, double factor) noexcept nogil:
        # The two-loop recursion, over the last HISTORY of so many pairs.
        cdef double[HISTORY] weights, products
        cdef double weight
        cdef int i, k, pair, d = self.d, oldest = max(0, pairs - HISTORY)
        copy(self.step, self.slope, d)
        for pair in range(pairs - 1, oldest - 1, -1):
            k = pair % HISTORY
            products[k] = dot(d, self.moves + k * d, self.falls + k * d)
            weights[k] = dot(d, self.moves + k * d, self.step) / products[k]
            for i in range(d):
                self.step[i] -= weights[k] * self.falls[k * d + i]
        self.precondition(self.step, factor)
        for pair in range(oldest, pairs):
            k = pair % HISTORY
            weight = weights[k] - dot(d, self.falls + k * d, self.step) / products[k]
            for i in range(d):
                self.step[i] += weight * self.moves[k * d + i]

    cdef int backtrack(self, double length) except -1 nogil:
        # Finds a `trial` along the step that meets Armijo's condition, and takes its log density.
        cdef double value, gain, rate = dot(self.d, self.step, self.slope)
        cdef int i, _
        for _ in range(MAX_BACKTRACKS):
            for i in range(self.d):
                self.trial[i] = self.x[i] + length * self.step[i]
            self.objective.gradient_at(self.trial, &value, self.trial_slope)
            gain = (value - self.log_density) / (length * rate)  # as a share of the tangent's
            if gain > 1e-2:
                self.log_density = value
                return True
            length *= fmax(0.5 / (1 - gain), 0.03)  # the top of the parabola through the trial
        return False

    cdef int polish(self) except -1 nogil:
        # Newton steps with the Hessian that the axes stand for, while they shrink the gradient.
        cdef double value, decrement, previous = 1.0
        cdef int i, number
        copy(self.trial, self.x, self.d)
        for number in range(MAX_POLISHES):
            self.objective.gradient_at(self.trial, &value, self.trial_slope)
            copy(self.step, self.trial_slope, self.d)
            self.precondition(self.step, 1.0)
            decrement = dot(self.d, self.step, self.trial_slope)
            if number and not (decrement < previous / 2 and value > self.log_density - 1e-3):
                break
            copy(self.x, self.trial, self.d)
            copy(self.slope, self.trial_slope, self.d)
            self.log_density, previous = value, decrement
            if not 1e-12 < decrement < 1:
                break
            for i in range(self.d):
                self.trial[i] += self.step[i]
        return 0

    cdef int read_differences(self, const double* steps, int length) except -1 nogil:
        # Forward differences of the gradient for one step along each axis, or central for two.
        cdef int i, j, k, d = self.d
        cdef double* slopes = self.work
        cdef double span = steps[0] - (steps[1] if length == 2 else 0.0)
        cdef const double* behind
        self.objective.along(Lines(self.x, self.axes, d, steps, length, NULL), self.changes, slopes)
        for j in range(d):
            behind = slopes + (2 * j + 1) * d if length == 2 else self.slope
            for i in range(d):
                slopes[j * d + i] = (behind[i] - slopes[length * j * d + i]) / span
        multiply(d, slopes, self.axes, True, self.precision)
        for j in range(d):
            for k in range(j):
                self.precision[j * d + k] = self.precision[k * d + j] = 0.5 * (
                    self.precision[j * d + k] + self.precision[k * d + j]
                )
            if not isfinite(self.changes[length * j] + self.changes[length * (j + 1) - 1]):
                self.precision[j * d + j] = INFINITY
        apply(d, self.axes, False, self.slope, self.gradient)
        return 0

    cdef int differentiate(self) except -1 nogil:
        return self.read_differences(&FORWARD_STEP, 1)

    cdef double differentiate_finely(self) except -1 nogil:
        # Second differences of the values have half the truncation error of these, so the gap
        # between the two measures it. The gap is large at a kink or a flat top.
        cdef double gap, truncation = 0.0
        cdef int j
        self.polish()
        self.read_differences(CENTRAL_STEPS, 2)
        for j in range(self.d):
            gap = self.precision[j * (self.d + 1)] + (
                (self.changes[2 * j] - self.log_density)
                + (self.changes[2 * j + 1] - self.log_density)
            )
            truncation = fmax(truncation, 2 * fabs(gap)) if isfinite(gap) else INFINITY
        return truncation

    cdef Refinement refinement(self) noexcept nogil:
        return Refinement(
            curvature=fmin(fmax(1e-6, 1e5 * self.rounding), 0.1),
            tolerance=1e-4,
            noise=40 * self.rounding,
            flattest=0.1,
        )
