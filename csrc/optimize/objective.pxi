# A target as the search reads it: along lines, with some coordinates perhaps held fixed.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, fabs, isnan
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from .arena cimport Arena, release, take
from ..tape.target cimport Target

cdef double ONE = 1.0
# In seconds. Taking the GIL more often would make the search wait for other threads.
cdef double SIGNAL_INTERVAL = 0.05


# Points origin + steps[r] * directions[k], numbered k * length + r. A direction is a row.
cdef struct Lines:
    const double* origin
    const double* directions
    Py_ssize_t count
    const double* steps
    Py_ssize_t length
    const double* reach  # if given, a point with a larger offset in a coordinate counts as -inf


@cython.final
cdef class Objective:
    """`target` as a function of the rows that are not in `held`, a dict of values by row.

    A point, and a gradient, is a row. NaN and overflow give -inf, except in `strictly_at`.
    """

    cdef Target target
    cdef int d  # the number of free coordinates, which all arrays below and all arguments have
    cdef double* low  # the bounds of the natural values
    cdef double* high
    cdef double* least  # the range in which each coordinate can be evaluated
    cdef double* most
    cdef double* zeros

    cdef Arena arena
    cdef int* rows  # the target's row for each free coordinate
    cdef double* held  # each of the target's rows is held at this value, or is free if it is NaN
    cdef Py_ssize_t capacity
    cdef double* points
    cdef double* gradients
    cdef double next_signal_check

    def __init__(self, Target target, dict held=None):
        cdef int row, i = 0, dimension = target.dimension
        self.target, self.d = target, dimension - len(held or ())
        self.capacity = max(64, 4096 // dimension)
        self.points = take(&self.arena, dimension * self.capacity)
        self.held, self.zeros = take(&self.arena, dimension), take(&self.arena, dimension)
        self.rows = <int*>take(&self.arena, self.d)
        self.low, self.high = take(&self.arena, self.d), take(&self.arena, self.d)
        self.least, self.most = take(&self.arena, self.d), take(&self.arena, self.d)
        for row in range(dimension):
            self.held[row] = held.get(row, NAN) if held else NAN
            if isnan(self.held[row]):
                self.rows[i], self.low[i], self.high[i] = row, target.low[row], target.high[row]
                self.least[i], self.most[i] = target.least[row], target.most[row]
                i += 1

    def __dealloc__(self):
        release(self.arena)

    cdef bint is_bounded(self, int i) noexcept nogil:
        return self.low[i] > -INFINITY or self.high[i] < INFINITY

    cdef int along(self, Lines lines, double* values, double* gradients) except -1 nogil:
        cdef Py_ssize_t i, k, count, first = 0, total = lines.count * lines.length
        if gradients and not self.gradients:
            self.gradients = take(&self.arena, self.target.dimension * self.capacity)
        while first < total:
            count = min(total - first, self.capacity)
            self.lay(lines, first, count)
            if gradients:
                self.target.gradient(self.points, count, values + first, self.gradients)
                for k in range(count):
                    for i in range(self.d):
                        gradients[(first + k) * self.d + i] = (
                            self.gradients[self.rows[i] * count + k]
                        )
            else:
                self.target.probe(self.points, count, values + first)
            first += count
            self.check_signals()
        return 0

    cdef int at(self, const double* points, Py_ssize_t count, double* values) except -1 nogil:
        return self.along(Lines(self.zeros, points, count, &ONE, 1, NULL), values, NULL)

    cdef int gradient_at(
        self, const double* point, double* value, double* gradient
    ) except -1 nogil:
        return self.along(Lines(self.zeros, point, 1, &ONE, 1, NULL), value, gradient)

    cdef double strictly_at(self, const double* point) except? -1 nogil:
        # NaN raises an error that names the parameters' values.
        cdef double value
        self.lay(Lines(self.zeros, point, 1, &ONE, 1, NULL), 0, 1)
        self.target.evaluate(self.points, 1, &value)
        return value

    cdef void lay(self, Lines lines, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        # Writes `count` of the points in the target's layout, a row for each coordinate.
        cdef Py_ssize_t i, k, line, r
        cdef double offset, reach
        cdef double* row
        for i in range(self.target.dimension):
            if not isnan(self.held[i]):
                for k in range(count):
                    self.points[i * count + k] = self.held[i]
        for i in range(self.d):
            row = self.points + self.rows[i] * count
            line, r = first // lines.length, first % lines.length
            reach = lines.reach[i] if lines.reach else INFINITY
            for k in range(count):
                offset = lines.steps[r] * lines.directions[line * self.d + i]
                row[k] = lines.origin[i] + offset if fabs(offset) <= reach else INFINITY
                r += 1
                if r == lines.length:
                    line, r = line + 1, 0

    cdef int check_signals(self) except -1 nogil:
        cdef timespec now
        clock_gettime(CLOCK_MONOTONIC, &now)
        cdef double seconds = now.tv_sec + 1e-9 * now.tv_nsec
        if seconds > self.next_signal_check:
            if self.next_signal_check:
                with gil:
                    PyErr_CheckSignals()
            self.next_signal_check = seconds + SIGNAL_INTERVAL
        return 0
