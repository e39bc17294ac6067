"""A look outwards from a mode for the slopes of other modes."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, fmax, fmin

from ..tape.target cimport Target

import numpy as np

cnp.import_array()

# How far a ray goes in a log or a logit, where users' formulas soon lose all their digits.
cdef double FAR_LOG = 12.0
cdef double LEVEL = 0.01  # a smaller fall from one point to the next is none
cdef double BULK = 3.0  # until a ray has fallen this far below the peak, a NaN is no mere overflow


cdef inline double entry(cnp.ndarray matrix, Py_ssize_t i, Py_ssize_t j) noexcept:
    return (<double*>cnp.PyArray_GETPTR2(matrix, i, j))[0]


def rises(Target target, mode, cnp.ndarray directions, tuple radii):
    """(height, point) wherever the density has stopped falling along a ray, and falls again.

    Rays go along the columns of `mode.scale @ directions`, and both ways along each coordinate.
    """
    cdef Py_ssize_t i, j, ray, r, d = target.dimension, length = len(radii)
    cdef Py_ssize_t own = directions.shape[1], count = (own + 2 * d * (d > 1)) * length
    cdef cnp.ndarray rows = np.empty((d + 1, count))
    cdef double* points = <double*>rows.data
    cdef double* heights = points + d * count
    cdef cnp.ndarray scale = mode.scale
    cdef double peak = mode.log_density, centre, width, limit, step, offset
    for i in range(d):
        centre, width, limit = mode.point[i], 0.0, INFINITY
        for j in range(d):
            width += fabs(entry(scale, i, j))
        if target.low[i] > -INFINITY or target.high[i] < INFINITY:
            limit = fmin(fmax(FAR_LOG, 4 * width), 4 * FAR_LOG)
        for ray in range(count // length):
            step = 0.0
            if ray < own:
                for j in range(d):
                    step += entry(scale, i, j) * entry(directions, j, ray)
            elif (ray - own) // 2 == i:
                step = width if ray % 2 else -width
            for r in range(length):
                offset = step * <double>radii[r]
                points[i * count + ray * length + r] = (
                    centre + offset if fabs(offset) <= limit else INFINITY
                )
    with nogil:
        target.probe(points, count, heights)
    for ray in range(count // length):
        r = ray * length
        while (r + 1) % length and heights[r] > peak - BULK:
            r += 1
        if r % length and heights[r] == -INFINITY:
            target(rows[:d, r:r + 1])  # raises if it stands for a NaN
    return [
        (heights[r], rows[:d, r]) for r in range(count)
        if r % length and heights[r] > heights[r - 1] - LEVEL
        and not ((r + 1) % length and heights[r + 1] > heights[r] - LEVEL)
    ]
