# Where lattice nodes lie: a stretch along each axis, and then an affine map.
#
# The node with the indices i lies at origin + sum(direction * z) over the axes, where each z solves
# t(z) = i * step. The stretch t(z) is the sum of span * asinh((z - centre) / (span * width)) over
# the axis's foci. So nodes are step * width apart for `span` widths around each centre, and further
# out their gaps grow geometrically.

from libc.math cimport INFINITY, fabs, log, sinh
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ..optimize.roots cimport Search, newton_step, start_search
from ..simd.elementary cimport expm1, log1p
from ..simd.lanes cimport (
    WIDTH, Lanes, absolute, first_lanes, lane_sum, load_strided, load_up_to, root, splat,
    store_up_to, where,
)
from .lattice cimport MOST_AXES, NONE, index_of, index_range


cdef struct Focus:
    double centre, width, span


cdef struct Axis:
    vector[Focus] foci
    double span  # the sum of the foci's
    double step
    double[MOST_AXES] direction
    int parameter  # the one that this axis moves and no later axis does
    # z and log(dz / dt), kept for a range of indices that begins at `first`.
    int64_t first
    vector[double] positions, log_gaps


cdef struct Frame:
    vector[Axis] axes
    double[MOST_AXES] origin
    bint upright  # whether each axis moves only its own parameter


cdef inline (double, double) stretch(Axis* axis, double z) noexcept nogil:
    # t(z) and dt / dz, with a focus in each lane.
    cdef Py_ssize_t i = 0, count = axis.foci.size()
    cdef Lanes width, span, x, size, cosh, t = splat(0.0), rate = splat(0.0)
    cdef Focus* focus
    while i < count:
        focus = &axis.foci[i]
        width = load_strided(<char*>&focus.width, sizeof(Focus), count - i)
        span = load_strided(<char*>&focus.span, sizeof(Focus), count - i)
        x = (z - load_strided(<char*>&focus.centre, sizeof(Focus), count - i)) / (span * width)
        size = where(absolute(x) > 1e150, 1e150, absolute(x))  # so that its square is finite
        cosh = root(1.0 + size * size)
        size = span * log1p(size + size * size / (1.0 + cosh))
        t = t + first_lanes(where(x < 0.0, -size, size), count - i)
        rate = rate + first_lanes(1.0 / (width * cosh), count - i)
        i += WIDTH
    return lane_sum(t), lane_sum(rate)


cdef inline double coordinate(Axis* axis, double z) noexcept nogil:
    return stretch(axis, z)[0]


cdef inline double slope(Axis* axis, double z) noexcept nogil:
    return stretch(axis, z)[1]


cdef inline double position(Axis* axis, double t) noexcept nogil:
    # z(t). It lies between the points at which each focus alone would give its share of t.
    cdef double z = 0, low = INFINITY, high = -INFINITY, shared = sinh(t / axis.span)
    cdef double reached, rate, place = t / axis.step - axis.first
    cdef size_t i
    for i in range(axis.foci.size()):
        z = axis.foci[i].centre + axis.foci[i].span * axis.foci[i].width * shared
        low, high = min(low, z), max(high, z)
    if not low < high:
        return z
    if 0 <= place < axis.positions.size() - 1.0:  # the kept positions give a close start
        i = <size_t>place
        z = axis.positions[i] + (place - i) * (axis.positions[i + 1] - axis.positions[i])
    cdef Search search = start_search(z, 1.0, low, high)
    while True:
        reached, rate = stretch(axis, search.x)
        if not newton_step(&search, reached - t, rate, 1e-17):
            return search.x


cdef inline void to_positions(Axis* axis, double* t, Py_ssize_t count) noexcept nogil:
    # `position`, in place.
    cdef Focus focus = axis.foci[0]
    cdef Py_ssize_t i = 0
    cdef Lanes x, size
    if axis.foci.size() > 1:
        for i in range(count):
            t[i] = position(axis, t[i])
        return
    while i < count:
        x = load_up_to(t + i, count - i) / focus.span
        size = expm1(absolute(x))
        size = (0.5 * focus.span * focus.width) * (size + size / (size + 1.0))
        store_up_to(t + i, count - i, focus.centre + where(x < 0.0, -size, size))
        i += WIDTH


cdef inline void set_step(Axis* axis, double step) noexcept nogil:
    axis.step, axis.first = step, 0
    axis.positions.clear()


cdef inline double longest_step(Axis* axis) noexcept nogil:
    # The most nodes that a run gains at once: far out, they go e**1.5 times as far.
    return 1.5 * axis.span / axis.step


cdef inline int cover(Axis* axis, int64_t low, int64_t high) except -1 nogil:
    # Makes the axis keep the positions of these indices, with a margin for the grid's growth.
    cdef int64_t i, count = axis.positions.size(), margin = 6 + (high - low) // 8
    cdef vector[double] positions
    if axis.first <= low and high < axis.first + count:
        return 0
    low, high = min(low - margin, axis.first), max(high + margin, axis.first + count - 1)
    count = high - low + 1
    positions.resize(count)
    for i in range(count):
        positions[i] = (low + i) * axis.step
    to_positions(axis, positions.data(), count)
    axis.log_gaps.resize(count)
    for i in range(count):
        axis.log_gaps[i] = -log(slope(axis, positions[i]))
    axis.first = low
    axis.positions.swap(positions)
    return 0


cdef inline double place(
    Frame* frame, vector[int64_t]& keys, vector[double]& points, vector[double]* log_volumes
) except -1 nogil:
    # Writes the nodes' points, of shape (dimension, nodes), and unless `log_volumes` is NULL the
    # log of the product of their dz / dt. Returns the greatest |z|.
    cdef Py_ssize_t i, count = keys.size()
    cdef int number, parameter, dimension = frame.axes.size()
    cdef double farthest = 0, along
    cdef vector[double] z
    cdef double* out
    cdef int64_t low, high
    cdef Axis* axis
    points.assign(dimension * count, 0.0)
    z.resize(count)
    if log_volumes != NULL:
        log_volumes.assign(count, 0.0)
    for number in range(dimension if count else 0):
        axis = &frame.axes[number]
        low, high = index_range(keys, number)
        cover(axis, low, high)
        farthest = max(
            farthest, fabs(axis.positions[low - axis.first]), axis.positions[high - axis.first]
        )
        for i in range(count):
            z[i] = axis.positions[index_of(keys[i], number) - axis.first]
        for i in range(count if log_volumes != NULL else 0):
            log_volumes[0][i] += axis.log_gaps[index_of(keys[i], number) - axis.first]
        for parameter in range(dimension):
            out, along = points.data() + parameter * count, axis.direction[parameter]
            for i in range(count if along else 0):
                out[i] += along * z[i]
    for parameter in range(dimension):  # last, so that a far origin rounds each point only once
        out, along = points.data() + parameter * count, frame.origin[parameter]
        for i in range(count):
            out[i] += along
    return farthest


cdef inline double log_cell_volume(Frame* frame) noexcept nogil:
    cdef double total = 0
    cdef size_t i
    for i in range(frame.axes.size()):
        total += log(frame.axes[i].direction[frame.axes[i].parameter] * frame.axes[i].step)
    return total


cdef inline int axis_that_fixes(Frame* frame, int parameter) noexcept nogil:
    # The axis whose index alone decides this parameter, or NONE.
    cdef int i
    for i in range(<int>frame.axes.size() if frame.upright else 1):
        if frame.axes[i].parameter == parameter:
            return i
    return NONE
