"""Where lattice nodes lie: a stretch along each axis, and then an affine map."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, asinh, fabs, hypot, isnan, log, sinh
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from .lattice cimport MOST_AXES, index_of

import numpy as np

cnp.import_array()


cdef struct Focus:
    double centre, width, span


cdef class Stretch:
    """t(z), the sum of span asinh((z - centre) / (span width)) over (centre, width, span) foci.

    Even steps in t are `width` apart in z for `span` widths around each centre, and then grow
    geometrically.
    """

    cdef readonly tuple foci
    cdef vector[Focus] terms
    cdef readonly double span

    def __init__(self, tuple foci):
        self.foci = foci
        for centre, width, span in foci:
            self.terms.push_back(Focus(centre, width, span))
            self.span += span

    def __reduce__(self):
        return Stretch, (self.foci,)

    cpdef double coordinate(self, double z) noexcept:
        """t(z)"""
        cdef double t = 0
        for term in self.terms:
            t += term.span * asinh((z - term.centre) / (term.span * term.width))
        return t

    cpdef double slope(self, double z) noexcept:
        """dt / dz"""
        cdef double slope = 0
        for term in self.terms:
            slope += 1 / hypot(term.width, (z - term.centre) / term.span)
        return slope

    cpdef double position(self, double t) noexcept:
        """z(t)"""
        cdef double low = INFINITY, high = -INFINITY, shared = sinh(t / self.span)
        cdef double z = 0, excess, newton, moved = INFINITY
        for term in self.terms:
            z = term.centre + term.span * term.width * shared
            low, high = min(low, z), max(high, z)
        while low < high:
            excess = self.coordinate(z) - t
            low, high = (z, high) if excess < 0 else (low, z)
            newton = z - excess / self.slope(z)
            if fabs(excess) < 1e-9:
                return newton
            if not low < newton < high or fabs(newton - z) > moved / 2:
                newton = low / 2 + high / 2
                if not low < newton < high:
                    break
            z, moved = newton, fabs(newton - z)
        return z

    def positions(self, t):
        if self.terms.size() == 1:  # NumPy's sinh is vectorised
            centre, width, span = self.foci[0]
            return centre + span * width * np.sinh(t / span)
        cdef cnp.ndarray result = np.array(t, dtype=float, order="C")
        cdef double* values = <double*>result.data
        cdef Py_ssize_t i
        for i in range(cnp.PyArray_SIZE(result)):
            values[i] = self.position(values[i])
        return result

    def coordinates(self, z):
        """t and dt / dz at each z."""
        cdef cnp.ndarray t = np.array(z, dtype=float, order="C")
        cdef cnp.ndarray slopes = t.copy()
        cdef double* values = <double*>t.data
        cdef Py_ssize_t i
        for i in range(cnp.PyArray_SIZE(t)):
            (<double*>slopes.data)[i] = self.slope(values[i])
            values[i] = self.coordinate(values[i])
        return t, slopes


def place(cnp.ndarray keys, tuple stretches, tuple steps, cnp.ndarray origin, cnp.ndarray axes):
    """The points origin + axes @ z, log |dz / dt| at each, and the largest |z|."""
    cdef Py_ssize_t dimension = len(stretches), count = keys.shape[0], i, row, axis, slot
    cdef cnp.npy_intp[2] shape = [dimension, count]
    cdef cnp.ndarray points = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray log_volumes = cnp.PyArray_ZEROS(1, &shape[1], cnp.NPY_DOUBLE, 0)
    cdef const int64_t* key = <int64_t*>keys.data
    cdef double* out = <double*>points.data
    cdef double[MOST_AXES] direction
    cdef vector[double] z, log_slope
    cdef int64_t first, last
    cdef double step, start, farthest = 0
    cdef Stretch stretch
    for axis in range(dimension if count else 0):
        stretch, step = stretches[axis], steps[axis]
        first = last = index_of(key[0], axis)
        for i in range(count):
            first, last = min(first, index_of(key[i], axis)), max(last, index_of(key[i], axis))
        z.assign(last - first + 1, NAN)
        log_slope.resize(z.size())
        for row in range(dimension):
            direction[row] = (<double*>cnp.PyArray_GETPTR2(axes, row, axis))[0]
        for i in range(count):
            slot = index_of(key[i], axis) - first
            if isnan(z[slot]):
                z[slot] = stretch.position((first + slot) * step)
                log_slope[slot] = log(stretch.slope(z[slot]))
                farthest = max(farthest, fabs(z[slot]))
            (<double*>log_volumes.data)[i] -= log_slope[slot]
            for row in range(dimension):
                out[row * count + i] += direction[row] * z[slot]
    for row in range(dimension):
        start = (<double*>cnp.PyArray_GETPTR1(origin, row))[0]
        for i in range(count):
            out[row * count + i] += start
    return points, log_volumes, farthest
