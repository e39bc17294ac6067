"""A log density, continued to where doubles, or its formula, cannot follow it.

A power law at a bound is a straight line in the unconstrained log density. So a point near a bound
is reached along a line from three anchors that doubles hold exactly, and their curvature gives the
error. So is a point beyond where a user's formula keeps its digits.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, exp, fabs, fmin, isfinite, nextafter
from libc.string cimport memcpy, memset

from ..simd.lanes cimport splat
from ..tape.bounds cimport constrain, unconstrain

cnp.import_array()

cdef double LOG_LIMIT = 700.0  # the trusted range of a log whose exponential must be a double
# This far inside the trusted range, rounding moves the distance to a bound by 1e-8 of itself.
cdef double COARSE_ZONE = 18.0


cdef inline double spacing(double x) noexcept nogil:
    return nextafter(fabs(x), INFINITY) - fabs(x)


cdef End end_at_bound(Target target, int axis, double sign) noexcept:
    cdef double trusted = target.most[axis] if sign > 0 else -target.least[axis]
    cdef bint rounded = trusted < LOG_LIMIT
    cdef double plain = trusted - COARSE_ZONE * rounded
    if target.high[axis] - target.low[axis] < INFINITY:  # the two zones must not overlap
        plain = max(plain, 1.0)
    return End(axis, sign, plain, trusted, rounded, trusted / 4 if trusted > LOG_LIMIT else 50.0)


cdef (double, double) extrapolate(
    const End* end, double u, const double* anchors, const double* values
) noexcept nogil:
    # The line through the first two anchors, at u, and its error.
    cdef double slope = (values[1] - values[0]) / (anchors[1] - anchors[0])
    cdef double turn = fabs((values[2] - values[1]) / (anchors[2] - anchors[1]) - slope)
    if not end.rounded:  # terms the size of u cancel in a value, and leave their rounding
        turn -= 4 * spacing(anchors[0]) / end.gap
        turn = 0.0 if turn < 0 else turn
    cdef double line = values[0] + slope * (u - anchors[0])
    cdef double error = fabs(turn / (anchors[2] - anchors[0]) * (u - anchors[0]) * (u - anchors[1]))
    # The slope's own rounding may not show in the curvature.
    error += fabs(spacing(anchors[0]) * (u - anchors[0]) / (anchors[1] - anchors[0]))
    if end.rounded:  # the points just short of the zone hold about `slope` of its mass
        error += fmin(fabs(slope), 1.0) * exp(-COARSE_ZONE) / 2
    return line if isfinite(line) else -INFINITY, error


cdef class ContinuedDensity:
    """`target`, continued near its bounds if `to_bounds`, and past each of `noisy_ends`.

    A noisy end is (axis, sign, the value of sign * u at which it lies, the gap between anchors).
    """

    def __init__(self, Target target not None, bint to_bounds, noisy_ends):
        cdef int axis
        self.target = target
        for axis in range(target.dimension if to_bounds else 0):
            if isfinite(target.low[axis]) or isfinite(target.high[axis]):
                self.add_end(end_at_bound(target, axis, -1.0))
                self.add_end(end_at_bound(target, axis, 1.0))
        for axis, sign, plain, gap in noisy_ends:
            self.add_end(End(axis, sign, plain, plain + 1, False, gap))

    def __call__(self, points, bint strict=True):
        """The log density at (d, n) points, and the errors of its continuation."""
        cdef cnp.ndarray given = cnp.PyArray_FROM_OTF(
            points, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY
        )
        if given.ndim != 2 or given.shape[0] != self.target.dimension:
            raise ValueError(f"points must have the shape ({self.target.dimension}, n)")
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(1, &given.shape[1], cnp.NPY_DOUBLE, 0)
        cdef cnp.ndarray errors = cnp.PyArray_EMPTY(1, &given.shape[1], cnp.NPY_DOUBLE, 0)
        with nogil:
            self.evaluate(
                <double*>given.data, given.shape[1], <double*>out.data, <double*>errors.data, strict
            )
        return out, errors

    cdef int add_end(self, End end) except -1 nogil:
        # Of two ends on one side, the inner one stands.
        cdef size_t i
        for i in range(self.ends.size()):
            if self.ends[i].axis == end.axis and self.ends[i].sign == end.sign:
                if end.plain < self.ends[i].plain:
                    self.ends[i] = end
                return 0
        self.ends.push_back(end)
        return 0

    cdef double anchor(self, const End* end, double u, int number) noexcept nogil:
        # One of three values near u, going inwards, at which the parameter is not rounded.
        cdef double first = min(end.sign * u, end.trusted - 1)
        if not end.rounded:
            return end.sign * (first - end.gap * number)
        cdef double low = self.target.low[end.axis], high = self.target.high[end.axis]
        u = end.sign * (first - max(1e-3, 2 * exp(first - end.trusted)) * number)
        return unconstrain(constrain(splat(u), low, high).x, low, high)[0]

    cdef int evaluate(
        self, const double* points, Py_ssize_t count, double* out, double* errors, bint strict
    ) except -1 nogil:
        return self.evaluate_from(0, points, count, out, errors, strict) if count else 0

    cdef int evaluate_from(
        self, size_t first_end, const double* points, Py_ssize_t count, double* out,
        double* errors, bint strict,
    ) except -1 nogil:
        # Replaces each point beyond this end by its anchors, which the later ends then treat alike.
        if first_end == self.ends.size():
            memset(errors, 0, count * sizeof(double))
            if strict:
                return self.target.evaluate(points, count, out)
            return self.target.probe(points, count, out)
        cdef End end = self.ends[first_end]
        cdef const double* u = points + end.axis * count
        cdef Py_ssize_t i, k, axis, beyond = 0
        for i in range(count):
            beyond += end.sign * u[i] > end.plain
        if not beyond:
            return self.evaluate_from(first_end + 1, points, count, out, errors, strict)

        # The first anchor takes its point's place, and the other two follow all the points.
        cdef Py_ssize_t total = count + 2 * beyond
        cdef vector[double] moved, found, inherited
        moved.resize(self.target.dimension * total)
        found.resize(total)
        inherited.resize(total)
        cdef double* row
        for axis in range(self.target.dimension):
            row, k = moved.data() + axis * total, count
            memcpy(row, points + axis * count, count * sizeof(double))
            for i in range(count):
                if end.sign * u[i] > end.plain:
                    row[k] = row[k + 1] = row[i]
                    if axis == end.axis:
                        row[i] = self.anchor(&end, u[i], 0)
                        row[k], row[k + 1] = self.anchor(&end, u[i], 1), self.anchor(&end, u[i], 2)
                    k += 2
        self.evaluate_from(
            first_end + 1, moved.data(), total, found.data(), inherited.data(), strict
        )

        cdef double[3] anchors, values
        cdef double value, error
        row, k = moved.data() + end.axis * total, count
        for i in range(count):
            out[i], errors[i] = found[i], inherited[i]
            if end.sign * u[i] > end.plain:
                anchors, values = [row[i], row[k], row[k + 1]], [found[i], found[k], found[k + 1]]
                value, error = extrapolate(&end, u[i], anchors, values)
                out[i], errors[i] = value, fmin(error + inherited[i], 1.0)
                k += 2
        return 0
