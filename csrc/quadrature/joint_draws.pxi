# Joint draws from a grid: a random node, moved by a random jitter.
#
# Jitter alone would widen the posterior. But a sum of uniforms has a B-spline for its density, so
# with the right coefficients for weights, the draws follow a spline through the density.

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from .frame cimport Axis, Frame, to_positions
from .lattice cimport NONE, Lattice, beside, index_of


cdef enum:
    UNIFORMS = 6  # in a jitter, for a quintic spline
    CHUNK = 512
    LEAST_SLOTS = 1 << 15

# The jitter multiplies the spectrum by (s / asin(s))**6, where s**2 acts as minus a quarter of the
# second difference. Its inverse is 1 plus a series in s**2, which begins with these coefficients.
cdef double[4] SHARPEN = [1.0, 13.0 / 15, 139.0 / 189, 592.0 / 945]
cdef double ROUGHNESS = 1e-6  # the mass that sharpening may leave uncertain, along each axis


cdef double sharpen(Lattice* lattice, int axis, vector[double]& weights) except -1 nogil:
    # Turns weights into the spline's coefficients along one axis. Returns the uncertain weight.
    cdef const int32_t* before = beside(lattice, axis, False)
    cdef const int32_t* after = beside(lattice, axis, True)
    cdef vector[double] following, power = weights
    cdef Py_ssize_t term, i
    cdef double uncertain = 0, around
    following.resize(lattice.size)
    for term in range(4):
        for i in range(lattice.size):
            around = power[before[i]] if before[i] != NONE else 0.0
            around += power[after[i]] if after[i] != NONE else 0.0
            following[i] = (2 * power[i] - around) / 4
            weights[i] += SHARPEN[term] * following[i]
        power.swap(following)
    # The terms left out move probabilities by far less than the last one moves the weights.
    for i in range(lattice.size):
        uncertain += fabs(power[i]) / 100 - min(weights[i], 0.0)
    return uncertain


cdef int refine_for_spline(Grid* grid, ContinuedDensity density) except -1 nogil:
    # Halves each step until the spline is close to the density, as far as there is room.
    cdef vector[double] weights
    cdef int axis
    for axis in range(grid.lattice.dimension):
        while 2 * grid.lattice.size <= MAX_NODES:
            weights = grid.lattice.weights
            if sharpen(&grid.lattice, axis, weights) <= ROUGHNESS * grid.lattice.total:
                break
            if halve(grid, density, axis, grid.lattice.weights.data(), 0.0) != SETTLED:
                return 0
    return 0


cdef class JointSampler:
    """Maps uniforms to draws of the unconstrained parameters. Threads may share it."""

    cdef Frame frame
    cdef vector[int64_t] keys
    cdef vector[double] cumulative  # of the nodes' probabilities
    cdef vector[int32_t] guide  # the first node that a uniform in each of its equal slots may pick

    def __init__(self, Quadrature quadrature not None):
        cdef Grid grid = quadrature.posterior.grid
        with nogil:
            if quadrature.density is not None:
                refine_for_spline(&grid, quadrature.density)
            self.tabulate(&grid)

    cdef int tabulate(self, Grid* grid) except -1 nogil:
        cdef Py_ssize_t i, node = 0, size = grid.lattice.size, slots = LEAST_SLOTS
        cdef double total = 0
        self.frame, self.keys, self.cumulative = grid.frame, grid.lattice.keys, grid.lattice.weights
        for i in range(grid.lattice.dimension):
            sharpen(&grid.lattice, i, self.cumulative)
        for i in range(size):
            total += max(self.cumulative[i], 0.0)
            self.cumulative[i] = total
        for i in range(size):
            self.cumulative[i] /= total
        while slots < size:
            slots *= 2
        self.guide.resize(slots)
        for i in range(slots):
            while self.cumulative[node] < <double>i / slots:
                node += 1
            self.guide[i] = node
        return 0

    @property
    def uniforms_needed(self):
        """For each draw."""
        return 1 + UNIFORMS * self.frame.axes.size()

    def draws(self, cnp.ndarray uniforms):
        """Of shape (dimension, n), from C-contiguous uniforms of shape (uniforms_needed, n)."""
        cdef Py_ssize_t first = 0, count = uniforms.shape[1]
        cdef cnp.npy_intp[2] shape = [self.frame.axes.size(), count]
        cdef cnp.ndarray points = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
        with nogil:
            while first < count:
                self.draw_chunk(
                    <double*>uniforms.data + first, <double*>points.data + first,
                    min(count - first, <Py_ssize_t>CHUNK), count,
                )
                first += CHUNK
        return points

    cdef void draw_chunk(
        self, const double* uniforms, double* points, Py_ssize_t count, Py_ssize_t stride
    ) noexcept nogil:
        cdef Py_ssize_t i, node, number, term, parameter, dimension = self.frame.axes.size()
        cdef Py_ssize_t slots = self.guide.size()
        cdef int64_t[CHUNK] keys
        cdef double[CHUNK] t
        cdef const double* jitter
        cdef Axis* axis
        for i in range(count):
            node = self.guide[min(<Py_ssize_t>(uniforms[i] * slots), slots - 1)]
            while self.cumulative[node] < uniforms[i]:
                node += 1
            keys[i] = self.keys[node]
        for number in range(dimension):
            axis, jitter = &self.frame.axes[number], uniforms + (1 + number * UNIFORMS) * stride
            for i in range(count):
                t[i] = index_of(keys[i], number) - UNIFORMS // 2
                for term in range(UNIFORMS):
                    t[i] += jitter[term * stride + i]
                t[i] *= axis.step
            to_positions(axis, t, count)
            for parameter in range(dimension):
                for i in range(count):
                    points[parameter * stride + i] += axis.direction[parameter] * t[i]
        for parameter in range(dimension):
            for i in range(count):
                points[parameter * stride + i] += self.frame.origin[parameter]
