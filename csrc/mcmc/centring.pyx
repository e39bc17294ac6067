"""A posterior in coordinates z that remove the funnels of its hierarchical priors."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from libc.math cimport INFINITY, isfinite
from libcpp.algorithm cimport nth_element

from ..optimize.arena cimport release
from ..random.stream cimport Stream, seed_stream
from ..simd.lanes cimport WIDTH, Lanes, splat, where
from .level cimport KEPT, SCALE, SCORE, SD, WEIGHT, backward, forward, invert, kept
from .rows cimport LANES, PARTS, copy_rows, fill_normal, take_rows

import numpy as np

cnp.import_array()

cdef double NUDGE = 1e-4  # of z, for a second derivative


cdef void* data_of(array) except? NULL:
    if array is not None and not array.flags.c_contiguous:
        raise ValueError("the arrays of a level must be contiguous")
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef double finite_median(const double* x, Py_ssize_t n, vector[double]& room) except? -1 nogil:
    cdef Py_ssize_t k
    room.clear()
    for k in range(n):
        if isfinite(x[k]):
            room.push_back(x[k])
    if room.empty():
        return 0.0
    nth_element(room.begin(), room.begin() + room.size() // 2, room.end())
    return room[room.size() // 2]


@cython.final
cdef class Centred:
    """`target` after the maps of `levels`, whose arrays it shares."""

    def __init__(self, Target target, levels):
        cdef Level level
        self.target, self.d, self.owners = target, target.dimension, list(levels)
        for given in self.owners:
            link = given.link.target
            level.link, level.parent_count = <PyObject*>link, len(given.link.parents)
            level.slot_count = link.dimension - level.parent_count
            level.size, level.width = given.scale_slots.shape
            level.source_count = 0 if given.sources is None else len(given.sources)
            level.rows = <Py_ssize_t*>data_of(given.rows)
            level.parents = <Py_ssize_t*>data_of(given.link.parents)
            level.location_slots = <Py_ssize_t*>data_of(given.location_slots)
            level.scale_slots = <Py_ssize_t*>data_of(given.scale_slots)
            level.sources = <Py_ssize_t*>data_of(given.sources)
            level.information = <double*>data_of(given.information)
            level.estimates = <double*>data_of(given.estimates)
            level.coupling = <double*>data_of(given.coupling)
            level.axes = <double*>data_of(given.axes)
            level.inputs = take_rows(&self.arena, link.dimension)
            level.slopes = take_rows(&self.arena, link.dimension)
            level.partials = take_rows(&self.arena, <int>KEPT * level.size)
            level.work = take_rows(&self.arena, level.size)
            level.gathered = take_rows(&self.arena, level.source_count)
            self.levels.push_back(level)

    def __dealloc__(self):
        release(self.arena)

    cdef int evaluate(
        self, const Slot* z, Slot* u, double* log_density, Slot* gradient
    ) except -1 nogil:
        cdef Lanes[PARTS] log_jacobian
        cdef Lanes total
        cdef Py_ssize_t k, count = self.levels.size()
        copy_rows(u, z, self.d)
        for k in range(PARTS):
            log_jacobian[k] = splat(0.0)
        for k in range(count):
            forward(&self.levels[k], u, log_jacobian)
        if gradient:
            self.target.gradient(<double*>u, LANES, log_density, <double*>gradient)
            for k in range(count - 1, -1, -1):
                backward(&self.levels[k], gradient)
        else:
            self.target.probe(<double*>u, LANES, log_density)
        for k in range(PARTS):
            total = (<Slot*>log_density)[k] + log_jacobian[k]
            (<Slot*>log_density)[k] = where(total < INFINITY, total, -INFINITY)
        return 0

    cdef int standardize(self, const Slot* u, Slot* z) except -1 nogil:
        cdef Py_ssize_t k
        copy_rows(z, u, self.d)
        for k in range(<Py_ssize_t>self.levels.size() - 1, -1, -1):
            invert(&self.levels[k], z)
        return 0

    def at(self, const double[:, :, ::1] points, bint standard, bint with_gradient):
        """z, its log density and its gradient at (n, d, LANES) points: z if `standard`, or u."""
        cdef Py_ssize_t k, n = points.shape[0]
        cdef double[:, :, ::1] z = np.array(points), gradients = np.empty((n, self.d, LANES))
        cdef double[:, ::1] values = np.empty((n, LANES)), u = np.empty((self.d, LANES))
        with nogil:
            for k in range(n):
                if not standard:
                    self.standardize(<const Slot*>&points[k, 0, 0], <Slot*>&z[k, 0, 0])
                self.evaluate(
                    <Slot*>&z[k, 0, 0], <Slot*>&u[0, 0], &values[k, 0],
                    <Slot*>&gradients[k, 0, 0] if with_gradient else NULL,
                )
        return z.base, values.base, gradients.base

    def refit(self, const double[:, :, ::1] draws):
        """Estimates each adaptive level's I and y from draws of u, of shape (n, d, LANES).

        Children come first. A parent then sees the data through them, as if they were integrated
        out, because their z stay fixed while it moves. The same goes within a vector.
        """
        cdef Py_ssize_t k, column
        for k in range(<Py_ssize_t>self.levels.size() - 1, -1, -1):
            for column in range(self.levels[k].width if self.owners[k].adapts else 0)[::-1]:
                self.refit_column(&self.levels[k], column, draws)

    cdef int refit_column(
        self, Level* level, Py_ssize_t column, const double[:, :, ::1] draws
    ) except -1:
        # All the entries are nudged at once, with random signs, so that cross terms average out
        # (Hutchinson's estimator). Medians ignore chains that are still far from the mass.
        cdef Py_ssize_t i, k, c, row, entry, n = draws.shape[0], size = level.size // level.width
        cdef double[:, :, ::1] work = np.empty((5, self.d + 2, LANES))
        cdef double[:, :, ::1] found = np.empty((2, size, n * LANES))
        cdef double[:, ::1] z = work[0], u = work[1], before = work[2], after = work[3]
        cdef double[:, ::1] signs = work[4]
        cdef double[LANES] unused
        cdef double sd, information, pull
        cdef const Slot* own
        cdef vector[double] room
        cdef Stream stream
        seed_stream(&stream, 0, 0, 0)
        with nogil:
            for k in range(n):
                self.standardize(<const Slot*>&draws[k, 0, 0], <Slot*>&z[0, 0])
                self.evaluate(<Slot*>&z[0, 0], <Slot*>&u[0, 0], unused, <Slot*>&before[0, 0])
                fill_normal(&stream, <Slot*>&signs[0, 0], size)
                for i in range(size):
                    for c in range(LANES):
                        signs[i, c] = NUDGE if signs[i, c] > 0 else -NUDGE
                        z[level.rows[i * level.width + column], c] += signs[i, c]
                self.evaluate(<Slot*>&z[0, 0], <Slot*>&u[0, 0], unused, <Slot*>&after[0, 0])
                for i in range(size):
                    entry = i * level.width + column
                    row = level.rows[entry]
                    for c in range(LANES):
                        # The curvature and the slope by u, less those of a normal prior.
                        own = kept(level, entry, c // WIDTH)
                        sd = own[<int>SD][c % WIDTH]
                        found[0, i, k * LANES + c] = (
                            (before[row, c] - after[row, c]) / signs[i, c]
                            - own[<int>WEIGHT][c % WIDTH]
                        ) / (sd * sd)
                        found[1, i, k * LANES + c] = (
                            after[row, c] / sd + (own[<int>SCORE] / own[<int>SCALE])[c % WIDTH]
                        )
            for i in range(size):
                entry = i * level.width + column
                information = finite_median(&found[0, i, 0], n * LANES, room)
                pull = finite_median(&found[1, i, 0], n * LANES, room)
                # Where the likelihood is nearly linear, the floor keeps y within two sds.
                information = max(information, 0.25 * pull * pull, 1e-300)
                for k in range(n * LANES):
                    found[1, i, k] /= information
                    found[1, i, k] += draws[k // LANES, level.rows[entry], k % LANES]
                level.information[entry] = information if information > 1e-300 else 0.0
                level.estimates[entry] = finite_median(&found[1, i, 0], n * LANES, room)
        return 0
