# The highest of the points that a scan has offered as starts.

from libc.math cimport INFINITY

from .arena cimport Arena, take


cdef struct Shortlist:
    int d, count, capacity
    double* values  # the highest first
    double** points


cdef inline int allocate(Shortlist* starts, Arena* arena, int d, int most) except -1 nogil:
    cdef double* rows = take(arena, most * d)
    cdef int k
    starts.d, starts.values, starts.points = d, take(arena, most), <double**>take(arena, most)
    for k in range(most):
        starts.points[k] = rows + k * d
    return 0


cdef inline void clear(Shortlist* starts, int capacity) noexcept nogil:
    starts.count, starts.capacity = 0, capacity


cdef inline void offer(
    Shortlist* starts, double value, const double* origin, const double* direction, double step
) noexcept nogil:
    # Offers the point origin + step * direction.
    cdef int i, k = min(starts.count, starts.capacity - 1)
    cdef double* point = starts.points[k]
    if not value > (starts.values[k] if k < starts.count else -INFINITY):
        return
    starts.count = k + 1
    while k and starts.values[k - 1] < value:
        starts.values[k], starts.points[k] = starts.values[k - 1], starts.points[k - 1]
        k -= 1
    starts.values[k], starts.points[k] = value, point
    for i in range(starts.d):
        point[i] = origin[i] + step * direction[i]
