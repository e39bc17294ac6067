# Replaces a sum over any number of groups by one over a few weighted nodes.
#
# A function that is analytic wherever its argument has a positive real part equals, to rounding,
# its Chebyshev interpolant of degree 19 on each octave [2**e, 2**(e + 1)). So its sum over the
# values in an octave is a weighted sum at 20 nodes, with weights that depend on the data alone.

from libc.math cimport M_PI, cos, frexp, ldexp
from libc.stdlib cimport calloc, free
from libc.string cimport memset


cdef enum:
    NODES = 20
    COLUMNS = 3


cdef struct Node:
    double value
    double[COLUMNS] weights  # the first counts the values; the others total the caller's columns


cdef struct Condensed:
    Node* nodes  # octave by octave; the caller frees them
    Py_ssize_t size
    int octaves  # at most


cdef struct Octave:
    # Holds the distinct values themselves until they outnumber the nodes, then Chebyshev moments.
    int distinct
    Node[NODES] nodes


cdef inline void add_moments(Octave* octave, const Node* node) noexcept nogil:
    cdef int exponent, k, column
    cdef double t = 4 * frexp(node.value, &exponent) - 3
    cdef double previous = t, current = 1.0
    for k in range(NODES):
        for column in range(COLUMNS):
            octave.nodes[k].weights[column] += current * node.weights[column]
        previous, current = current, 2 * t * current - previous


cdef inline void add_value(Octave* octave, const Node* node) noexcept nogil:
    cdef Octave held
    cdef int k, column
    if octave.distinct <= NODES:
        for k in range(octave.distinct):
            if octave.nodes[k].value == node.value:
                for column in range(COLUMNS):
                    octave.nodes[k].weights[column] += node.weights[column]
                return
        octave.distinct += 1
        if octave.distinct <= NODES:
            octave.nodes[octave.distinct - 1] = node[0]
            return
        held = octave[0]
        memset(octave.nodes, 0, sizeof(held.nodes))
        for k in range(NODES):
            add_moments(octave, &held.nodes[k])
    add_moments(octave, node)


cdef inline void interpolate(const Octave* octave, int exponent, Node* nodes) noexcept nogil:
    cdef double[4 * NODES] cosines
    cdef int j, k, column
    cdef double total
    for k in range(4 * NODES):
        cosines[k] = cos(M_PI * k / (2 * NODES))
    for j in range(NODES):
        nodes[j].value = ldexp(cosines[2 * j + 1] + 3, exponent - 2)
        for column in range(COLUMNS):
            total = 0.0
            for k in range(NODES - 1, 0, -1):
                total += cosines[k * (2 * j + 1) % (4 * NODES)] * octave.nodes[k].weights[column]
            nodes[j].weights[column] = (octave.nodes[0].weights[column] + 2 * total) / <int>NODES


cdef inline bint condense(
    Condensed* result, const double* values, const double* first, const double* second,
    Py_ssize_t count,
) noexcept nogil:
    # Leaves out values of 0. The columns `first` and `second` may be NULL. False without memory.
    cdef int exponent, least = 1024, most = -1074, k
    cdef Py_ssize_t i
    cdef Node node
    for i in range(count):
        if values[i] > 0:
            frexp(values[i], &exponent)
            least, most = min(least, exponent), max(most, exponent)
    cdef int span = max(1, most - least + 1)
    cdef Octave* octaves = <Octave*>calloc(span, sizeof(Octave))
    result.nodes, result.size = <Node*>calloc(span * NODES, sizeof(Node)), 0
    result.octaves = span
    if not octaves or not result.nodes:
        free(octaves)
        return False
    for i in range(count):
        if values[i] > 0:
            node.value, node.weights[0] = values[i], 1.0
            node.weights[1] = first[i] if first else 0.0
            node.weights[2] = second[i] if second else 0.0
            frexp(values[i], &exponent)
            add_value(&octaves[exponent - least], &node)
    for i in range(span):
        if octaves[i].distinct > NODES:
            interpolate(&octaves[i], least + i, result.nodes + result.size)
        else:
            for k in range(octaves[i].distinct):
                result.nodes[result.size + k] = octaves[i].nodes[k]
        result.size += min(octaves[i].distinct, <int>NODES)
    free(octaves)
    return True
