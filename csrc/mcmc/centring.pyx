"""A posterior in coordinates that remove the funnels of its hierarchical priors.

Let u have a prior with location m and scale s, and let the data act on it like an estimate y with
precision I. Given m and s it is then about normal, and the chains move its standard score z:

    u = m + (1 - q) (y - m) + s sqrt(q) z,    q = 1 / (1 + s^2 I)

The weight q is 1 for the non-centred form and 0 for the centred one. Unlike the fixed weights of
Gorinova, Moore and Hoffman (2020), it follows s, so it suits both ends of a funnel at once. The map
is a bijection whatever I and y are: they affect only how quickly the chains mix.
"""

cimport cython
from libc.math cimport INFINITY, isfinite
from libcpp.algorithm cimport nth_element

from ..optimize.arena cimport release
from ..random.stream cimport Stream, seed_stream
from ..simd.elementary cimport log
from ..simd.lanes cimport Lanes, reciprocal_root, splat, where
from .rows cimport LANES, PARTS, copy_rows, fill_normal, take_rows

import numpy as np

cdef double NUDGE = 1e-4  # of z, for a second derivative


cdef const Py_ssize_t* indices(const Py_ssize_t[::1] array) except NULL:
    return &array[0]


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
    """`target` in the coordinates z. `sites` holds I and y for each coordinate, and is shared."""

    def __init__(self, Target target, levels, double[:, ::1] sites):
        cdef Level level
        self.target, self.d, self.owners = target, target.dimension, (levels, sites)
        self.information, self.estimates = &sites[0, 0], &sites[1, 0]
        for link, rows, parents, location_slots, scale_slots in levels:
            level.link, level.size, level.parent_count = <PyObject*>link, len(rows), len(parents)
            level.slot_count = link.dimension - len(parents)
            level.rows, level.parents = indices(rows), indices(parents)
            level.location_slots, level.scale_slots = indices(location_slots), indices(scale_slots)
            level.inputs = take_rows(&self.arena, link.dimension)
            level.slopes = take_rows(&self.arena, link.dimension)
            level.partials = take_rows(&self.arena, 4 * level.size)
            self.levels.push_back(level)

    def __dealloc__(self):
        release(self.arena)

    cdef int read_link(self, Level* level, const Slot* u) except -1 nogil:
        # The link is linear in its weights, so its slopes by them are the locations and scales.
        cdef double[LANES] unused
        cdef Py_ssize_t i
        for i in range(level.parent_count):
            copy_rows(level.inputs + i * PARTS, u + level.parents[i] * PARTS, 1)
        for i in range(level.parent_count * PARTS, (level.parent_count + level.slot_count) * PARTS):
            level.inputs[i] = splat(0.0)
        return (<Target>level.link).gradient(
            <double*>level.inputs, LANES, unused, <double*>level.slopes
        )

    cdef int forward(self, Level* level, Slot* u, Slot* log_jacobian) except -1 nogil:
        # Turns the level's rows of `u` from z into u.
        cdef const Slot* slots = level.slopes + level.parent_count * PARTS
        cdef Slot* partials
        cdef Lanes m, s, z, q, root_q, gap, product
        cdef Py_ssize_t i, v, row
        cdef double information
        self.read_link(level, u)
        for v in range(PARTS):
            product = splat(1.0)
            for i in range(level.size):
                row, partials = level.rows[i], level.partials + 4 * (i * PARTS + v)
                m = slots[level.location_slots[i] * PARTS + v]
                s = slots[level.scale_slots[i] * PARTS + v]
                information, z = self.information[row], u[row * PARTS + v]
                root_q = reciprocal_root(1.0 + s * s * information)
                q = root_q * root_q
                gap = s * information * q * (self.estimates[row] - m)
                u[row * PARTS + v] = m + s * (gap + root_q * z)
                partials[0] = q  # du / dm
                partials[1] = s * root_q  # du / dz
                partials[2] = q * (2.0 * gap + root_q * z)  # du / ds
                partials[3] = s
                product = product * partials[1]
                if i % 4 == 3 or i == level.size - 1:  # four factors share a logarithm
                    log_jacobian[v] = log_jacobian[v] + log(product)
                    product = splat(1.0)
        return 0

    cdef int backward(self, Level* level, Slot* gradient) except -1 nogil:
        cdef Slot* weights = level.inputs + level.parent_count * PARTS
        cdef const Slot* partials
        cdef double[LANES] unused
        cdef Py_ssize_t i, v, k
        cdef Lanes adjoint
        for i in range(level.size):
            for v in range(PARTS):
                k, partials = level.rows[i] * PARTS + v, level.partials + 4 * (i * PARTS + v)
                adjoint = gradient[k]
                gradient[k] = adjoint * partials[1]
                k = level.location_slots[i] * PARTS + v
                weights[k] = weights[k] + adjoint * partials[0]
                k = level.scale_slots[i] * PARTS + v
                weights[k] = weights[k] + adjoint * partials[2] + partials[0] / partials[3]
        (<Target>level.link).gradient(<double*>level.inputs, LANES, unused, <double*>level.slopes)
        for i in range(level.parent_count):
            for v in range(PARTS):
                k = level.parents[i] * PARTS + v
                gradient[k] = gradient[k] + level.slopes[i * PARTS + v]
        return 0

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
            self.forward(&self.levels[k], u, log_jacobian)
        if gradient:
            self.target.gradient(<double*>u, LANES, log_density, <double*>gradient)
            for k in range(count - 1, -1, -1):
                self.backward(&self.levels[k], gradient)
        else:
            self.target.probe(<double*>u, LANES, log_density)
        for k in range(PARTS):
            total = (<Slot*>log_density)[k] + log_jacobian[k]
            (<Slot*>log_density)[k] = where(total < INFINITY, total, -INFINITY)
        return 0

    cdef int standardize(self, const Slot* u, Slot* z) except -1 nogil:
        # The inverse map.
        cdef const Slot* slots
        cdef Level* level
        cdef Lanes m, s, odds
        cdef Py_ssize_t i, k, v, row
        copy_rows(z, u, self.d)
        for k in range(<Py_ssize_t>self.levels.size()):
            level = &self.levels[k]
            self.read_link(level, u)
            slots = level.slopes + level.parent_count * PARTS
            for i in range(level.size):
                row = level.rows[i]
                for v in range(PARTS):
                    m = slots[level.location_slots[i] * PARTS + v]
                    s = slots[level.scale_slots[i] * PARTS + v]
                    odds = s * s * self.information[row]
                    z[row * PARTS + v] = reciprocal_root(1.0 + odds) / s * (
                        u[row * PARTS + v] - m + odds * (u[row * PARTS + v] - self.estimates[row])
                    )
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
        """Estimates I and y from draws of u, of shape (n, d, LANES).

        Children come first. A parent then sees the data through them, as if they were integrated
        out, because their z stay fixed while it moves.
        """
        cdef Py_ssize_t k
        for k in range(<Py_ssize_t>self.levels.size() - 1, -1, -1):
            self.refit_level(&self.levels[k], draws)

    cdef int refit_level(self, Level* level, const double[:, :, ::1] draws) except -1:
        # All the level's entries are nudged at once, with random signs, so that cross terms average
        # out (Hutchinson's estimator). Medians ignore chains that are still far from the mass.
        cdef Py_ssize_t i, j, k, c, row, n = draws.shape[0]
        cdef double[:, :, ::1] work = np.empty((5, self.d + 2, LANES))
        cdef double[:, :, ::1] found = np.empty((2, level.size, n * LANES))
        cdef double[:, ::1] z = work[0], u = work[1], before = work[2], after = work[3]
        cdef double[:, ::1] signs = work[4]
        cdef double[LANES] unused
        cdef double sd, q, information, pull
        cdef const Slot* partials
        cdef vector[double] values
        cdef Stream stream
        seed_stream(&stream, 0, 0, 0)
        with nogil:
            for k in range(n):
                self.standardize(<const Slot*>&draws[k, 0, 0], <Slot*>&z[0, 0])
                self.evaluate(<Slot*>&z[0, 0], <Slot*>&u[0, 0], unused, <Slot*>&before[0, 0])
                fill_normal(&stream, <Slot*>&signs[0, 0], level.size)
                for i in range(level.size):
                    for c in range(LANES):
                        signs[i, c] = NUDGE if signs[i, c] > 0 else -NUDGE
                        z[level.rows[i], c] += signs[i, c]
                self.evaluate(<Slot*>&z[0, 0], <Slot*>&u[0, 0], unused, <Slot*>&after[0, 0])
                for i in range(level.size):
                    row = level.rows[i]
                    for c in range(LANES):
                        j = c // (LANES // PARTS)
                        partials, j = level.partials + 4 * (i * PARTS + j), c % (LANES // PARTS)
                        q, sd = partials[0][j], partials[1][j]
                        # The curvature and the slope by u, less those of a normal prior.
                        found[0, i, k * LANES + c] = (
                            (before[row, c] - after[row, c]) / signs[i, c] - q
                        ) / (sd * sd)
                        found[1, i, k * LANES + c] = (
                            (after[row, c] + z[row, c]) / sd
                            + self.information[row] * (self.estimates[row] - u[row, c])
                        )
            for i in range(level.size):
                row = level.rows[i]
                information = finite_median(&found[0, i, 0], n * LANES, values)
                pull = finite_median(&found[1, i, 0], n * LANES, values)
                # Where the likelihood is nearly linear, the floor keeps y within two sds.
                information = max(information, 0.25 * pull * pull, 1e-300)
                for k in range(n * LANES):
                    found[1, i, k] /= information
                    found[1, i, k] += draws[k // LANES, row, k % LANES]
                self.information[row] = information if information > 1e-300 else 0.0
                self.estimates[row] = finite_median(&found[1, i, 0], n * LANES, values)
        return 0
