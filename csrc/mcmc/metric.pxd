# The covariance that shapes the moves: S (1 + U' (diag(variances) - 1) U) S, with S diagonal and a
# few orthonormal rows in U. With all of them it is dense.

from ..simd.lanes cimport Lanes, Slot, splat
from .rows cimport PARTS


cdef struct Metric:
    Py_ssize_t d, rank  # the rank is a multiple of 4; rows of zeros fill it up
    Slot* scales  # a row for each coordinate, since chains have their own while they settle
    const double* axes
    # Three lists of `rank` numbers: each variance to the power 1, 1/2 and -1/2, less 1.
    const double* factors


cdef inline void stretch(const Metric* metric, int power, Slot* x) noexcept nogil:
    # Multiplies by the middle matrix to one of those powers. Four axes at a time hide the latency.
    cdef Py_ssize_t i, j, v, d = metric.d
    cdef const double* axes
    cdef const double* factors
    cdef Lanes a, b, c, e, own
    for j in range(metric.rank // 4):
        axes, factors = metric.axes + 4 * j * d, metric.factors + power * metric.rank + 4 * j
        for v in range(PARTS):
            a = b = c = e = splat(0.0)
            for i in range(d):
                own = x[i * PARTS + v]
                a, b = a + own * axes[i], b + own * axes[d + i]
                c, e = c + own * axes[2 * d + i], e + own * axes[3 * d + i]
            a, b, c, e = a * factors[0], b * factors[1], c * factors[2], e * factors[3]
            for i in range(d):
                x[i * PARTS + v] = x[i * PARTS + v] + a * axes[i] + b * axes[d + i] + (
                    c * axes[2 * d + i] + e * axes[3 * d + i]
                )


cdef inline void to_velocity(const Metric* metric, const Slot* momentum, Slot* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(metric.d * PARTS):
        out[k] = momentum[k] * metric.scales[k]
    stretch(metric, 0, out)
    for k in range(metric.d * PARTS):
        out[k] = out[k] * metric.scales[k]


cdef inline void to_displacement(const Metric* metric, Slot* normals) noexcept nogil:
    cdef Py_ssize_t k
    stretch(metric, 1, normals)
    for k in range(metric.d * PARTS):
        normals[k] = normals[k] * metric.scales[k]


cdef inline void to_momentum(const Metric* metric, Slot* normals) noexcept nogil:
    cdef Py_ssize_t k
    stretch(metric, 2, normals)
    for k in range(metric.d * PARTS):
        normals[k] = normals[k] / metric.scales[k]
