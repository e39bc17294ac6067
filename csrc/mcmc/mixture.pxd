# A mixture of multivariate t distributions, from which chains propose jumps between modes.

from libc.math cimport INFINITY, sqrt
from libc.math cimport log as scalar_log

from ..random.stream cimport Stream
from ..simd.elementary cimport exp, log, log1p
from ..simd.lanes cimport Lanes, Slot, maximum, splat
from .rows cimport LANES, PARTS, fill_normal, fill_uniform


cdef enum:
    DEGREES = 6  # even, so that a chi-squared draw is the log of a product of uniform ones


cdef struct Mixture:
    Py_ssize_t d, count
    const double* shares
    const double* log_peaks  # the log of each share over the determinant of its scale
    const double* centres
    const double* scales  # a matrix for each component
    const double* inverses


cdef inline void draw_mixture(
    const Mixture* mixture, Stream* stream, Slot* normals, double* out
) noexcept nogil:
    cdef double[4 * LANES] uniform
    cdef Py_ssize_t c, i, j, k, d = mixture.d
    cdef double total, widening
    fill_normal(stream, normals, d)
    fill_uniform(stream, uniform)
    fill_uniform(stream, uniform + 2 * LANES)
    for c in range(LANES):
        k, total = 0, mixture.shares[0]
        while total < uniform[c] and k < mixture.count - 1:
            k += 1
            total += mixture.shares[k]
        total = uniform[LANES + c] * uniform[2 * LANES + c] * uniform[3 * LANES + c]
        widening = sqrt(-0.5 * DEGREES / scalar_log(total))
        for i in range(d):
            total = 0.0
            for j in range(d):
                total += mixture.scales[(k * d + i) * d + j] * (<double*>normals)[j * LANES + c]
            out[i * LANES + c] = mixture.centres[k * d + i] + widening * total


cdef inline void mixture_log_density(
    const Mixture* mixture, const Slot* x, double* out
) noexcept nogil:
    # Up to a constant.
    cdef Py_ssize_t i, j, k, v, d = mixture.d
    cdef Lanes standard, distance, own, top, total, higher
    for v in range(PARTS):
        top, total = splat(-INFINITY), splat(0.0)
        for k in range(mixture.count):
            distance = splat(0.0)
            for i in range(d):
                standard = splat(0.0)
                for j in range(d):
                    standard = standard + mixture.inverses[(k * d + i) * d + j] * (
                        x[j * PARTS + v] - mixture.centres[k * d + j]
                    )
                distance = distance + standard * standard
            own = mixture.log_peaks[k] - 0.5 * (DEGREES + d) * log1p(distance / <double>DEGREES)
            higher = maximum(own, top)
            total, top = total * exp(top - higher) + exp(own - higher), higher
        (<Slot*>out)[v] = top + log(total)
