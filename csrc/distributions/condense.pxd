# Replaces a sum over any number of groups by one over a few weighted nodes.
#
# A function that is analytic wherever its argument has a positive real part equals, to rounding,
# its Chebyshev interpolant of degree 19 on each octave [2**e, 2**(e + 1)). So its sum over the
# values in an octave is a weighted sum at 20 nodes, with weights that depend on the data alone.

from libc.math cimport INFINITY, M_PI, cos, frexp, ldexp
from libc.stdlib cimport calloc, free

from ..simd.lanes cimport WIDTH, Lanes, Slot, lane_sum, load, splat, store


cdef enum:
    NODES = 20
    COLUMNS = 3
    ROOM = 24  # the first multiple of every WIDTH above NODES


cdef struct Node:
    double value
    double[COLUMNS] weights  # the first counts the values; the others total the caller's columns


cdef struct Condensed:
    Node* nodes  # octave by octave; the caller frees them
    Py_ssize_t size
    int octaves  # at most


cdef struct Octave:
    # Holds the distinct values themselves until they outnumber the nodes. From then on, values
    # wait here to join the Chebyshev moments a few vectors at a time.
    int held
    bint interpolated
    double[ROOM] mantissas
    double[COLUMNS][ROOM] weights  # 0 past those held
    double[COLUMNS][NODES * WIDTH] moments  # a part in each lane


cdef inline void add_moments(Octave* octave) noexcept nogil:
    cdef Lanes[COLUMNS] weights
    cdef Lanes t, previous, current
    cdef int i, k, column
    for i in range(ROOM // WIDTH):
        previous = t = 4.0 * load(octave.mantissas + i * WIDTH) - 3.0
        current = splat(1.0)
        for column in range(COLUMNS):
            weights[column] = load(octave.weights[column] + i * WIDTH)
            store(octave.weights[column] + i * WIDTH, splat(0.0))
        for k in range(NODES):
            for column in range(COLUMNS):
                (<Slot*>octave.moments[column])[k] += current * weights[column]
            previous, current = current, 2.0 * t * current - previous
    octave.held, octave.interpolated = 0, True


cdef inline void add_value(Octave* octave, double mantissa, const double* weights) noexcept nogil:
    cdef int column, k = octave.held if octave.interpolated else 0
    while k < octave.held and octave.mantissas[k] != mantissa:
        k += 1
    octave.mantissas[k], octave.held = mantissa, max(octave.held, k + 1)
    for column in range(COLUMNS):
        octave.weights[column][k] += weights[column]
    if octave.held == ROOM:
        add_moments(octave)


cdef inline void interpolate(Octave* octave) noexcept nogil:
    # Leaves the Chebyshev nodes and their weights as the values that it holds.
    cdef double[4 * NODES] cosines
    cdef double[NODES] moments
    cdef int j, k, column
    cdef double total
    add_moments(octave)
    for k in range(4 * NODES):
        cosines[k] = cos(M_PI * k / (2 * NODES))
    for column in range(COLUMNS):
        for k in range(NODES):
            moments[k] = lane_sum(load(octave.moments[column] + k * WIDTH))
        for j in range(NODES):
            total = 0.0
            for k in range(NODES - 1, 0, -1):
                total += cosines[k * (2 * j + 1) % (4 * NODES)] * moments[k]
            octave.weights[column][j] = (moments[0] + 2 * total) / <int>NODES
            octave.mantissas[j] = (cosines[2 * j + 1] + 3) / 4
    octave.held = NODES


cdef inline bint condense(
    Condensed* result, const double* values, const double* first, const double* second,
    Py_ssize_t count,
) noexcept nogil:
    # Leaves out values of 0. The columns `first` and `second` may be NULL. False without memory.
    cdef double mantissa, least = INFINITY, most = 0.0
    cdef double[COLUMNS] weights
    cdef int exponent, lowest, k, column
    cdef Py_ssize_t i
    for i in range(count):
        if 0 < values[i] < INFINITY:
            least, most = min(least, values[i]), max(most, values[i])
    frexp(min(least, most), &lowest)
    frexp(most, &exponent)
    result.size, result.octaves = 0, exponent - lowest + 1
    result.nodes = <Node*>calloc(result.octaves * NODES, sizeof(Node))
    cdef Octave* octaves = <Octave*>calloc(result.octaves, sizeof(Octave))
    if not octaves or not result.nodes:
        free(octaves)
        return False
    for i in range(count):
        if 0 < values[i] < INFINITY:
            weights = [1.0, first[i] if first else 0.0, second[i] if second else 0.0]
            mantissa = frexp(values[i], &exponent)
            add_value(&octaves[exponent - lowest], mantissa, weights)
    for i in range(result.octaves):
        if octaves[i].interpolated or octaves[i].held > NODES:
            interpolate(&octaves[i])
        for k in range(octaves[i].held):
            result.nodes[result.size].value = ldexp(octaves[i].mantissas[k], lowest + i)
            for column in range(COLUMNS):
                result.nodes[result.size].weights[column] = octaves[i].weights[column][k]
            result.size += 1
    free(octaves)
    return True
