"""Newton's method on finite differences, with every step measured in the density's own widths."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, fmax, fmin, isfinite, sqrt
from libc.string cimport memcpy

from .differences cimport (
    MAX_POINTS, NOISE_POINTS, REACH, lay_stencil, noise_in, read_coarse, read_fine, truncation_in,
)
from .eigen cimport Matrix, Vector, diagonalize
from ..tape.target cimport MAX_DIMENSION, Target

from posterity.errors import ComputationError

cdef enum:
    RUNGS = 8
    MAX_STEPS = 2000
    MAX_RESCALINGS = 40
    MAX_REFINEMENTS = 16
    MAX_SUMMITS = 32

cnp.import_array()

cdef double[RUNGS] LADDER = [0.0625, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.5]
# A log or a logit moves this far at most before the density is looked at again: far out, a
# user's formula is often all rounding error, and may be higher there than at the mode.
cdef double LONGEST_LOG_STEP = 2.0
cdef double LONGEST_STEP = 1e303


@cython.final
cdef class Climber:
    """Climbs a target from one start after another."""

    cdef Target target
    cdef int d
    cdef Vector x
    cdef Matrix axes  # a row is one step of the stencil
    cdef Vector slope  # these two are in units of those steps
    cdef Matrix bend  # minus the Hessian
    cdef readonly double log_density, rounding
    cdef readonly bint exhausted  # whether the last climb was still rising when it ended
    cdef double drop  # the second difference that the steps are scaled to
    cdef double[MAX_POINTS * MAX_DIMENSION] points
    cdef double[MAX_POINTS] values
    cdef int summits
    cdef double[MAX_SUMMITS][MAX_DIMENSION] summit_points, summit_sds

    def __init__(self, Target target):
        self.target, self.d = target, target.dimension

    @property
    def point(self):
        cdef cnp.npy_intp size = self.d
        cdef cnp.ndarray point = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
        memcpy(point.data, self.x, 8 * self.d)
        return point

    @property
    def scale(self):
        """A matrix whose columns are the axes of the normal approximation, one sd long."""
        cdef cnp.npy_intp[2] shape = [self.d, self.d]
        cdef cnp.ndarray scale = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef int i, j
        for i in range(self.d):
            for j in range(self.d):
                (<double*>scale.data)[i * self.d + j] = self.axes[j][i] / sqrt(self.drop)
        return scale

    def start(self, point, double log_density, widths):
        cdef int i, j
        self.log_density, self.drop = log_density, 1.0
        for i in range(self.d):
            self.x[i] = point[i]
            for j in range(self.d):
                self.axes[i][j] = 0.0
            self.axes[i][i] = fmax(widths[i], 1e-8 * fabs(self.x[i]))

    def remember(self, point, sds):
        """Later climbs stop when they are plainly bound for this summit."""
        cdef int i
        if self.summits == MAX_SUMMITS:
            raise ComputationError(f"the density has more than {MAX_SUMMITS} modes")
        for i in range(self.d):
            self.summit_points[self.summits][i] = point[i]
            self.summit_sds[self.summits][i] = sds[i]
        self.summits += 1

    cpdef bint nears_a_summit(self, double sds) except -1:
        """Whether a remembered one is within so many sd, with no valley on the way."""
        cdef int i, r, s
        cdef double gap
        cdef bint rising
        for s in range(self.summits):
            rising = True
            for i in range(self.d):
                gap = self.summit_points[s][i] - self.x[i]
                rising &= fabs(gap) <= sds * self.summit_sds[s][i]
                for r in range(RUNGS):
                    self.points[i * RUNGS + r] = self.x[i] + (r + 1.0) / <int>RUNGS * gap
            if rising:
                self.target.probe(self.points, RUNGS, self.values)
                for r in range(RUNGS):
                    rising &= self.values[r] >= (
                        self.values[r - 1] if r else self.log_density
                    ) - 0.1 * self.drop
                if rising:
                    return True
        return False

    def climb(self, double drop):
        """Goes to within about sqrt(drop) sd of a summit; false if that is a remembered one."""
        cdef int k, _, stalls = 0
        cdef double before, promised, wanted
        cdef bint settled
        cdef Vector step
        self.exhausted = False
        for _ in range(MAX_STEPS):
            PyErr_CheckSignals()
            before = self.log_density
            wanted = fmax(drop, 1e-10 * fabs(before))  # stays well above the rounding
            for k in range(self.d):
                self.stretch(k, fmin(sqrt(wanted / self.drop), self.headroom(self.axes[k])))
            self.drop = wanted
            with nogil:
                settled = self.differentiate()
            if not settled:
                break
            with nogil:
                settled = self.newton_step(step, &promised, 1e-4 * wanted)
                if not (settled and self.take_whole(step, promised)):
                    self.search_line(step)
            if self.nears_a_summit(3.0):
                return False
            if settled and promised < wanted:
                break
            stalls = 0 if self.log_density - before > 1e-6 * wanted else stalls + 1
            if stalls == 4:
                break
        else:
            self.exhausted = True
        return True

    cdef void stretch(self, int k, double factor) noexcept nogil:
        cdef int i
        for i in range(self.d):
            self.axes[k][i] *= factor

    cdef double headroom(self, const double* step) noexcept nogil:
        # The most that this step may be multiplied by.
        cdef double most = INFINITY
        cdef bint bounded
        cdef int i
        for i in range(self.d):
            bounded = self.target.low[i] > -INFINITY or self.target.high[i] < INFINITY
            most = fmin(most, (LONGEST_LOG_STEP if bounded else LONGEST_STEP) / fabs(step[i]))
        return most

    cdef int evaluate_stencil(self, int reach) except -1 nogil:
        cdef int k, count = lay_stencil(self.d, self.x, self.axes, reach, self.points)
        self.target.probe(self.points, count, self.values)
        for k in range(count):
            self.values[k] -= self.log_density
        return 0

    cdef int differentiate(self) except -1 nogil:
        # Rescales the axes until their second differences are near `drop`; false at a wall.
        cdef double size, factor
        cdef Vector hardest  # the strongest shrinking allowed; it grows with each use
        cdef bint done
        cdef int j, k, _
        for j in range(self.d):
            hardest[j] = 0.125
        for _ in range(MAX_RESCALINGS):
            self.evaluate_stencil(1)
            read_coarse(self.d, self.values, self.slope, self.bend)
            done = True
            for j in range(self.d):
                size = fabs(self.bend[j][j])
                for k in range(self.d):
                    if isfinite(self.bend[k][k]) and not fabs(self.bend[j][k]) < 1e4 * self.drop:
                        size = fmax(size, fmin(fabs(self.bend[j][k]), INFINITY))  # NaN too
                factor = sqrt(self.drop / size)
                if not size < 100 * self.drop:
                    factor = fmax(factor, hardest[j])
                    hardest[j] = fmax(1e-30, hardest[j] * sqrt(hardest[j]))
                else:
                    factor = fmin(fmin(factor, 1e3), self.headroom(self.axes[j]))
                    if factor < 30 or hardest[j] < 0.125:
                        continue
                self.stretch(j, factor)
                done = False
            if done:
                return True
        return False

    cdef bint newton_step(self, Vector step, double* promised, double floor) noexcept nogil:
        # Also turns the axes to the Hessian's and scales them to `drop`. True if they were nearly
        # so already. The step goes uphill even where the density is not concave.
        cdef Matrix vectors, old
        cdef double slope, bend, length
        cdef bint settled = True
        cdef int i, j, k
        memcpy(old, self.axes, self.d * sizeof(Vector))
        diagonalize(self.d, self.bend, vectors)
        promised[0] = 0.0
        for i in range(self.d):
            step[i] = 0.0
        for k in range(self.d):
            slope = 0.0
            for i in range(self.d):
                slope += vectors[k][i] * self.slope[i]
                self.axes[k][i] = 0.0
                for j in range(self.d):
                    self.axes[k][i] += vectors[k][j] * old[j][i]
            bend = fmax(fabs(self.bend[k][k]), floor)
            length = fabs(slope) / bend
            if self.bend[k][k] < -floor:  # a saddle or a trough has no slope to follow
                length = fmax(length, 1 / sqrt(bend))
            promised[0] += length * fabs(slope)
            settled &= 0.1 * self.drop < self.bend[k][k] < 10 * self.drop or (
                self.bend[k][k] > floor and self.headroom(self.axes[k]) < 2
            )
            length = copysign(fmin(length, self.headroom(self.axes[k])), slope)
            for i in range(self.d):
                step[i] += length * self.axes[k][i]
            self.stretch(k, sqrt(self.drop / bend))
        return settled

    cdef int take_whole(self, const double* step, double promised) except -1 nogil:
        # Takes the step if it gains about what a quadratic would.
        cdef int i
        for i in range(self.d):
            self.points[i] = self.x[i] + step[i]
        self.target.probe(self.points, 1, self.values)
        if not 0.4 * promised < self.values[0] - self.log_density < 0.6 * promised:
            return False
        memcpy(self.x, self.points, 8 * self.d)
        self.log_density = self.values[0]
        return True

    cdef int search_line(self, const double* step) except -1 nogil:
        # Moves to the first summit along the step, trying shorter or longer rungs as needed.
        cdef double[RUNGS] rungs = LADDER
        cdef double best = 0.0
        cdef int i, r, _
        for _ in range(6):
            for i in range(self.d):
                for r in range(RUNGS):
                    self.points[i * RUNGS + r] = self.x[i] + rungs[r] * step[i]
            self.target.probe(self.points, RUNGS, self.values)
            for r in range(RUNGS):
                if self.values[r] > self.log_density:
                    best, self.log_density = rungs[r], self.values[r]
                elif self.values[r] < self.log_density - 0.1 * self.drop:
                    break
            if best == rungs[RUNGS - 1]:
                for r in range(RUNGS):
                    rungs[r] = 1.5 * (rungs[r - 1] if r else best)
            elif best == 0.0 and self.values[0] < self.log_density - 1e-6 * self.drop:
                for r in range(RUNGS):
                    rungs[r] /= 128
            else:
                break
        for i in range(self.d):
            self.x[i] += best * step[i]
        return 0

    def measure_rounding(self):
        """Sets `rounding` from points too close together for anything else to show."""
        cdef double along, span = 1 / sqrt(self.drop * self.d)
        cdef int i, j, k, _
        for _ in range(4):  # half an sd away, or nearer if the density is lopsided
            for i in range(self.d):
                along = 0.0
                for j in range(self.d):
                    along += span * self.axes[j][i]
                for k in range(NOISE_POINTS):
                    self.points[i * NOISE_POINTS + k] = self.x[i] + (0.5 + 1.37e-4 * k) * along
            self.target.probe(self.points, NOISE_POINTS, self.values)
            if self.values[0] > self.log_density - 2:
                break
            span /= 8
        self.rounding = fmax(
            noise_in(self.values), DBL_EPSILON * (1 + 0.5 * fabs(self.log_density))
        )

    def refine(self):
        """Finishes a climb with differences of order 8, and returns the Hessian's relative error.

        That is infinite unless the summit is smooth and concave; then nothing has moved.
        """
        cdef Vector origin, step
        cdef Matrix coarse
        cdef double height = self.log_density, drop = self.drop
        cdef double error = INFINITY, promised, truncation, noise, wanted, floor, flattest
        cdef int i, j, k, _
        memcpy(origin, self.x, sizeof(Vector))
        memcpy(coarse, self.axes, self.d * sizeof(Vector))
        wanted = fmin(fmax(3e-3, 1e7 * self.rounding), 0.1)
        for _ in range(MAX_REFINEMENTS):
            for j in range(self.d):
                self.stretch(j, sqrt(wanted / self.drop))
                for i in range(self.d):  # so that the stencil's points are not rounded
                    self.axes[j][i] = (2 * self.x[i] + self.axes[j][i]) - 2 * self.x[i]
            self.drop = wanted
            with nogil:
                self.evaluate_stencil(REACH)
            truncation = truncation_in(self.d, self.values)
            noise = 2 * self.d * self.d * self.rounding
            if not truncation < fmax(1e-8 * wanted * self.d, noise):
                wanted /= 8
                if wanted < 1e3 * noise:
                    break
                continue
            read_fine(self.d, self.values, self.slope, self.bend)
            floor = 1e-6 * wanted
            self.newton_step(step, &promised, floor)
            flattest = INFINITY
            for k in range(self.d):
                flattest = fmin(flattest, self.bend[k][k])
            if not (flattest > floor and promised < 1):
                break
            for i in range(self.d):
                self.x[i] += step[i]
            self.target.evaluate(self.x, 1, &self.log_density)
            if not self.log_density > height - 1e-3 - noise:
                break
            if flattest > 0.9 * wanted and promised < fmax(3e-10 * wanted, noise * noise / wanted):
                error = (truncation + noise) / wanted
                break
        if error == INFINITY:
            memcpy(self.x, origin, sizeof(Vector))
            memcpy(self.axes, coarse, self.d * sizeof(Vector))
            self.log_density, self.drop = height, drop
        return error
