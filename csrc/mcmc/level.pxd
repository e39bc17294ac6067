# One step of the map from the chains' coordinates to the model's, in place.
#
# Let u have a prior with location m and scale s, and let the data act on it like an estimate y with
# precision I. Given m and s it is then about normal, and the chains move its standard score z:
#
#     u = m + (1 - q) (y - m) + s sqrt(q) z,    q = 1 / (1 + s^2 I)
#
# The weight q is 1 for the non-centred form and 0 for the centred one. Unlike the fixed weights of
# Gorinova, Moore and Hoffman (2020), it follows s, so it suits both ends of a funnel at once. The
# map is a bijection whatever I and y are: they affect only how quickly the chains mix.

from cpython.object cimport PyObject

from ..simd.elementary cimport log
from ..simd.lanes cimport Lanes, Slot, reciprocal_root, splat
from ..tape.target cimport Target
from .linear cimport PLAIN, TRANSPOSED, Form, Matrix, multiply
from .rows cimport LANES, PARTS, copy_rows


cdef enum:  # what is kept of each entry
    WEIGHT  # q, which is du / dm
    SD  # du / dz
    BY_SCALE  # du / ds
    SCALE
    SCORE  # (u - m) / s
    KEPT


# See the class of this name in model/hierarchy.py. An array that is left out there is NULL here.
cdef struct Level:
    PyObject* link  # a Target
    Py_ssize_t size, width, parent_count, slot_count, source_count
    bint adapts
    const Py_ssize_t* rows
    const Py_ssize_t* parents
    const Py_ssize_t* location_slots
    const Py_ssize_t* scale_slots
    const Py_ssize_t* sources
    double* information
    double* estimates
    double* coupling
    double* axes
    Slot* inputs  # of the link: the parents, and then a weight for each slot
    Slot* slopes  # of the link
    Slot* partials  # some rows for each entry, which the forward pass leaves for the backward one
    Slot* work  # a row for each entry
    Slot* gathered  # a row for each source, or for each entry


cdef inline void gather(
    const Slot* x, const Py_ssize_t* rows, Py_ssize_t n, Slot* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        copy_rows(out + i * PARTS, x + rows[i] * PARTS, 1)


cdef inline void rotate(Level* level, Slot* x, Form form) noexcept nogil:
    # PLAIN turns the level's rows onto its axes, and TRANSPOSED turns them back.
    cdef Py_ssize_t i, n = level.size
    gather(x, level.rows, n, level.work)
    multiply(Matrix(level.axes, n, n), form, <double*>level.work, LANES, <double*>level.gathered)
    for i in range(n):
        copy_rows(x + level.rows[i] * PARTS, level.gathered + i * PARTS, 1)


cdef inline Matrix coupling_of(const Level* level) noexcept nogil:
    return Matrix(level.coupling, level.size, level.source_count)


cdef inline int run_link(Level* level) except -1 nogil:
    cdef double[LANES] sums
    return (<Target>level.link).gradient(<double*>level.inputs, LANES, sums, <double*>level.slopes)


cdef inline int prepare(Level* level, const Slot* u) except -1 nogil:
    # Finds the slots, which are the link's slopes by its weights, and leaves each y in `work`.
    cdef Py_ssize_t k
    if level.source_count:
        gather(u, level.sources, level.source_count, level.gathered)
        multiply(coupling_of(level), PLAIN, <double*>level.gathered, LANES, <double*>level.work)
    for k in range(level.size * PARTS):
        level.work[k] = level.estimates[k // PARTS] + (
            level.work[k] if level.source_count else splat(0.0)
        )
    gather(u, level.parents, level.parent_count, level.inputs)
    for k in range(level.parent_count * PARTS, (level.parent_count + level.slot_count) * PARTS):
        level.inputs[k] = splat(0.0)
    return run_link(level)


cdef inline Lanes location_and_scale(
    const Level* level, Py_ssize_t i, Py_ssize_t v, Lanes* scale
) noexcept nogil:
    # Those of entry i, given the earlier entries of its vector. They share a Cholesky factor.
    cdef const Slot* slots = level.slopes + level.parent_count * PARTS + v
    cdef const Py_ssize_t* factors = level.scale_slots + i * level.width
    cdef Py_ssize_t j, earlier = i % level.width if level.width > 1 else 0
    cdef Lanes location = slots[level.location_slots[i] * PARTS]
    for j in range(earlier):
        location += slots[factors[j] * PARTS] * kept(level, i - earlier + j, v)[<int>SCORE]
    scale[0] = slots[factors[earlier] * PARTS]
    return location


cdef inline Slot* kept(const Level* level, Py_ssize_t i, Py_ssize_t v) noexcept nogil:
    return level.partials + <int>KEPT * (i * PARTS + v)


cdef inline int forward(Level* level, Slot* x, Slot* log_jacobian) except -1 nogil:
    cdef Lanes m, s, z, q, root_q, gap, product
    cdef Py_ssize_t i, k, v
    cdef Slot* own
    prepare(level, x)
    for v in range(PARTS):
        product = splat(1.0)
        for i in range(level.size):
            k, own = level.rows[i] * PARTS + v, kept(level, i, v)
            m, z = location_and_scale(level, i, v, &s), x[k]
            root_q = reciprocal_root(1.0 + s * s * level.information[i])
            q = root_q * root_q
            gap = s * level.information[i] * q * (level.work[i * PARTS + v] - m)
            own[<int>WEIGHT], own[<int>SD], own[<int>SCALE] = q, s * root_q, s
            own[<int>BY_SCALE], own[<int>SCORE] = q * (2.0 * gap + root_q * z), gap + root_q * z
            x[k], product = m + s * own[<int>SCORE], product * own[<int>SD]
            if i % 4 == 3 or i == level.size - 1:  # four factors share a logarithm
                log_jacobian[v], product = log_jacobian[v] + log(product), splat(1.0)
    if level.axes:
        rotate(level, x, TRANSPOSED)
    return 0


cdef inline int backward(Level* level, Slot* gradient) except -1 nogil:
    # After `forward`, turns the gradient by u into that by z, with the log Jacobian's added.
    cdef Slot* weights = level.inputs + level.parent_count * PARTS
    cdef const Py_ssize_t* factors
    cdef const Slot* own
    cdef Py_ssize_t i, j, k, v, earlier
    cdef Lanes by_u, by_score, by_location, inverse
    if level.axes:
        rotate(level, gradient, PLAIN)
    for k in range(level.size * PARTS):
        level.work[k] = splat(0.0)  # the adjoint of each score, and afterwards that of its y
    for i in range(level.size - 1, -1, -1):
        earlier = i % level.width if level.width > 1 else 0
        factors = level.scale_slots + i * level.width
        for v in range(PARTS):
            k, own = level.rows[i] * PARTS + v, kept(level, i, v)
            inverse = 1.0 / own[<int>SCALE]
            by_score = level.work[i * PARTS + v] * inverse
            by_u = gradient[k] + by_score
            by_location = by_u * own[<int>WEIGHT] - by_score
            gradient[k] = by_u * own[<int>SD]
            level.work[i * PARTS + v] = by_u * (1.0 - own[<int>WEIGHT])
            k = level.location_slots[i] * PARTS + v
            weights[k] = weights[k] + by_location
            k = factors[earlier] * PARTS + v
            weights[k] = weights[k] + by_u * own[<int>BY_SCALE] + (
                own[<int>WEIGHT] * inverse - by_score * own[<int>SCORE]
            )
            for j in range(earlier):
                k = factors[j] * PARTS + v
                weights[k] = weights[k] + by_location * kept(level, i - earlier + j, v)[<int>SCORE]
                level.work[(i - earlier + j) * PARTS + v] = (
                    level.work[(i - earlier + j) * PARTS + v]
                    + by_location * level.slopes[level.parent_count * PARTS + k]
                )
    if level.source_count:
        multiply(
            coupling_of(level), TRANSPOSED, <double*>level.work, LANES, <double*>level.gathered
        )
    for k in range(level.source_count * PARTS):
        j = level.sources[k // PARTS] * PARTS + k % PARTS
        gradient[j] = gradient[j] + level.gathered[k]
    if level.parent_count:
        run_link(level)
    for k in range(level.parent_count * PARTS):
        j = level.parents[k // PARTS] * PARTS + k % PARTS
        gradient[j] = gradient[j] + level.slopes[k]
    return 0


cdef inline int invert(Level* level, Slot* x) except -1 nogil:
    cdef Lanes m, s, odds
    cdef Py_ssize_t i, k, v
    if level.axes:
        rotate(level, x, PLAIN)
    prepare(level, x)
    for v in range(PARTS):
        for i in range(level.size):
            k, m = level.rows[i] * PARTS + v, location_and_scale(level, i, v, &s)
            kept(level, i, v)[<int>SCORE], odds = (x[k] - m) / s, s * s * level.information[i]
            x[k] = reciprocal_root(1.0 + odds) / s * (
                x[k] - m + odds * (x[k] - level.work[i * PARTS + v])
            )
    return 0
