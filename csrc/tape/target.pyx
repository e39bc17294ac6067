"""A log posterior as a sum of terms, with the map from R^d to the parameters' own ranges."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isnan, log
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, all_lanes, load, load_up_to, splat, store, store_up_to,
)
from .bounds cimport Constrained, constrain, pull_back, unconstrain

import numpy as np

from posterity.errors import ComputationError


cdef extern from "Python.h":
    PyObject* borrow_item "PyTuple_GET_ITEM"(PyObject*, Py_ssize_t) nogil
    Py_ssize_t tuple_size "PyTuple_GET_SIZE"(PyObject*) nogil

cdef enum:
    # Points are taken in chunks that stay in the cache, and fill whole passes of a tape. A term
    # without an exact gradient may call Python, which takes more points to repay.
    CHUNK = 528
    LONG_CHUNK = 4 * CHUNK
    CHUNK_VALUES = 16384  # the most coordinates of all the points of a chunk
    STACK_DOUBLES = 4096  # a chunk up to this size needs no call of malloc
    NAMED_VALUES = 20  # a message lists no more coordinates

cdef enum Reading:
    STRICT
    LENIENT
    NATURAL  # strict, of natural values, and without the Jacobian

cdef double RELATIVE_STEP = 6e-6  # of central differences: the cube root of the rounding unit

cnp.import_array()


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + WIDTH - 1) // WIDTH * WIDTH


cdef class Term:
    """One part of a log density."""

    cpdef bint reads(self, Py_ssize_t row):
        return True

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        return 0

    cdef int add_gradient(
        self, const Batch* batch, double* total, double* adjoints
    ) except -1 nogil:
        return 0


cdef class Target:
    """The sum of `terms` over `coordinates`, with the log Jacobian unless `jacobian` is false."""

    def __init__(self, tuple coordinates, tuple terms, bint jacobian=True):
        cdef int i, d = len(coordinates)
        cdef double low, high, least, most
        self.dimension, self.coordinates, self.terms = d, coordinates, terms
        self.jacobian, self.exact_gradient = jacobian, True
        for term in terms:
            self.exact_gradient &= (<Term?>term).exact_gradient
        self.free_is_read.resize(d)
        self.natural_is_read.resize(d)
        for i, coordinate in enumerate(coordinates):
            low, high, (least, most) = coordinate.low, coordinate.high, coordinate.trusted
            self.low.push_back(low)
            self.high.push_back(high)
            self.finite_low.push_back(max(low, -DBL_MAX))
            self.finite_high.push_back(min(high, DBL_MAX))
            self.least.push_back(least)
            self.most.push_back(most)
            for term in terms:
                self.free_is_read[i] |= (<Term>term).reads(i)
                self.natural_is_read[i] |= (<Term>term).reads(d + i)
            if high - low < INFINITY:
                self.log_widths += log(high - low)

    def reads_natural(self, int i):
        """Whether any term reads this parameter's own value, and not just its coordinate."""
        return self.natural_is_read[i] or not is_bounded(self, i)

    def __call__(self, points, bint strict=True):
        """`evaluate`, or `probe` if not `strict`, on an array of shape (d, n)."""
        return run_on_array(self, points, STRICT if strict else LENIENT, False)

    def at_natural(self, natural):
        """The terms alone at (d, n) natural values; see Model.log_density."""
        return run_on_array(self, natural, NATURAL, False)

    def with_gradient(self, points):
        """The n values and the (d, n) gradients that `gradient` gives at (d, n) points."""
        return run_on_array(self, points, LENIENT, True)

    cdef int evaluate(self, const double* points, Py_ssize_t count, double* out) except -1 nogil:
        return run(self, points, count, out, NULL, STRICT)

    cdef int probe(self, const double* points, Py_ssize_t count, double* out) except -1 nogil:
        return run(self, points, count, out, NULL, LENIENT)

    cdef int gradient(
        self, const double* points, Py_ssize_t count, double* out, double* slopes
    ) except -1 nogil:
        return run(self, points, count, out, slopes, LENIENT)


cdef inline bint is_bounded(Target target, Py_ssize_t i) noexcept nogil:
    return target.low[i] > -INFINITY or target.high[i] < INFINITY


cdef inline bint is_mapped(Target target, Py_ssize_t i) noexcept nogil:
    # Whether a coordinate's natural value is needed, for a term or for the Jacobian.
    return target.natural_is_read[i] or is_bounded(target, i)


cdef run_on_array(Target target, points, Reading reading, bint with_gradient):
    cdef cnp.ndarray given = cnp.PyArray_FROM_OTF(points, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    if given.ndim != 2 or given.shape[0] != target.dimension:
        raise ValueError(f"points must have the shape ({target.dimension}, n)")
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(1, &given.shape[1], cnp.NPY_DOUBLE, 0)
    gradients = cnp.PyArray_EMPTY(2, given.shape, cnp.NPY_DOUBLE, 0) if with_gradient else None
    cdef double* slopes = <double*>cnp.PyArray_DATA(gradients) if with_gradient else NULL
    with nogil:
        run(target, <double*>given.data, given.shape[1], <double*>out.data, slopes, reading)
    return (out, gradients) if with_gradient else out


def name_values(names, values):
    """A point, for a message."""
    listed = [f"{name} = {x:.17g}" for name, x in zip(names, values, strict=True)]
    return ", ".join(listed[:NAMED_VALUES]) + ", ..." * (len(listed) > NAMED_VALUES)


cdef int refuse(Target target, const Batch* batch, Py_ssize_t k, double value) except -1 with gil:
    cdef Py_ssize_t i
    place = name_values([coordinate.name for coordinate in target.coordinates], [
        (batch.natural if is_bounded(target, i) else batch.free)[i * batch.stride + k]
        for i in range(batch.dimension)
    ])
    if not isnan(value):
        raise ComputationError(f"the log density is infinite at {place}")
    raise ComputationError(
        f"the log density is NaN at {place}; the bounds or the priors must keep every "
        "parameter where the formula or the likelihood is defined"
    )


cdef inline Mask copy_row(
    double* to, const double* row, Py_ssize_t count, double least, double most
) noexcept nogil:
    # Pads the copy with its last entry, and tells in which lanes all are within the limits.
    cdef Py_ssize_t k = 0
    cdef Mask within = splat(0.0) == 0.0
    cdef Lanes x
    while k < count:
        if count - k >= WIDTH:
            x = load(row + k)
        else:
            x = splat(row[k]) if count - k == 1 else load_up_to(row + k, count - k)
        store(to + k, x)
        within, k = within & (x >= least) & (x <= most), k + WIDTH
    return within


cdef inline void copy_out(double* to, const double* row, Py_ssize_t count) noexcept nogil:
    # For a few points, as of chains, a call of memcpy would cost more than the copy.
    cdef Py_ssize_t k = 0
    while k + WIDTH <= count:
        store(to + k, load(row + k))
        k += WIDTH
    while k < count:
        to[k], k = row[k], k + 1


cdef Py_ssize_t keep_within(
    double* rows, const Batch* batch, const double* least, const double* most, Py_ssize_t* places
) noexcept nogil:
    # Moves the points that are within the limits to the front, and lists where they were.
    cdef Py_ssize_t i, k, kept = 0
    cdef bint inside
    for k in range(batch.count):
        inside, places[kept] = True, k
        for i in range(batch.dimension):
            rows[i * batch.stride + kept] = rows[i * batch.stride + k]
            inside &= least[i] <= rows[i * batch.stride + k] <= most[i]
        kept += inside
    for i in range(batch.dimension):
        for k in range(kept, padded(kept)):
            rows[i * batch.stride + k] = rows[i * batch.stride + kept - 1]
    return kept


cdef bint on_bound(Target target, const Batch* batch, Py_ssize_t k) noexcept nogil:
    cdef int i
    for i in range(batch.dimension):
        if batch.natural[i * batch.stride + k] in (target.low[i], target.high[i]):
            return True
    return False


cdef int run(
    Target target, const double* points, Py_ssize_t count, double* out, double* slopes,
    Reading reading,
) except -1 nogil:
    # Takes the points a chunk at a time. `slopes` is NULL unless gradients are wanted.
    cdef Py_ssize_t i, k, place, length, first = 0, d = target.dimension
    cdef Py_ssize_t chunk = CHUNK if target.exact_gradient else LONG_CHUNK
    chunk = min(chunk, padded(CHUNK_VALUES // (d + 1) + 1))
    cdef Py_ssize_t stride = padded(min(count, chunk))
    cdef Py_ssize_t[LONG_CHUNK] places
    cdef Py_ssize_t size = (5 * d + 4 if slopes else 3 * d + 1) * stride
    cdef double[STACK_DOUBLES + WIDTH] stack
    cdef void* memory = malloc(8 * (size + WIDTH)) if size > STACK_DOUBLES else <void*>stack
    if not memory:
        raise MemoryError
    cdef double* rows = <double*>((<size_t>memory + 8 * WIDTH - 1) // (8 * WIDTH) * (8 * WIDTH))
    cdef double* total = rows + 3 * d * stride
    cdef double* adjoints = total + stride
    cdef Batch batch = Batch(
        rows, rows + d * stride, rows + 2 * d * stride, 0, stride, d, reading != LENIENT
    )
    cdef Mask within
    cdef double floor = -DBL_MAX if slopes else -INFINITY
    cdef bint plain, natural = reading == NATURAL
    cdef double* given = rows + natural * d * stride
    cdef const double* least = target.finite_low.data() if natural else target.least.data()
    cdef const double* most = target.finite_high.data() if natural else target.most.data()
    target.evaluations += count
    try:
        while first < count:
            length, within = min(count - first, chunk), splat(0.0) == 0.0
            for i in range(d):
                within = within & copy_row(
                    given + i * stride, points + i * count + first, length, least[i], most[i]
                )
            batch.count, plain = length, all_lanes(within)
            if not plain:
                batch.count = keep_within(given, &batch, least, most, places)
            if batch.count:
                complete(target, &batch, total, natural)
                if slopes:
                    add_gradients(target, &batch, total, adjoints)
                else:
                    for i in range(tuple_size(<PyObject*>target.terms)):
                        (<Term>borrow_item(<PyObject*>target.terms, i)).add(&batch, total)
            if plain and all_lanes(copy_row(total, total, length, floor, DBL_MAX)):
                copy_out(out + first, total, length)
                for i in range(d if slopes else 0):
                    copy_out(slopes + i * count + first, adjoints + i * stride, length)
            else:
                for k in range(length):
                    out[first + k] = -INFINITY
                for i in range(d if slopes else 0):
                    memset(slopes + i * count + first, 0, 8 * length)
                for k in range(batch.count):
                    place = first + (k if plain else places[k])
                    if total[k] < INFINITY or (natural and total[k] == INFINITY):
                        out[place] = total[k]
                        for i in range(d if slopes and total[k] > -INFINITY else 0):
                            slopes[i * count + place] = adjoints[i * stride + k]
                    elif batch.strict and not (natural and on_bound(target, &batch, k)):
                        refuse(target, &batch, k, total[k])
            first += chunk
            if first < count and first % (32 * chunk) == 0:
                with gil:
                    PyErr_CheckSignals()
    finally:
        if memory != stack:
            free(memory)
    return 0


cdef void complete(Target target, const Batch* batch, double* total, bint natural) noexcept nogil:
    # Fills in the rows that are needed and not given, and starts `total` with the log Jacobian.
    cdef bint jacobian = target.jacobian and not natural
    cdef Py_ssize_t i, k, d = batch.dimension
    for k in range(padded(batch.count)):
        total[k] = target.log_widths if jacobian else 0.0
    for i in range(d):
        if natural:
            fill_free(target, batch, i)
        elif is_mapped(target, i):
            fill_natural(batch, i, target.low[i], target.high[i], total if jacobian else NULL)


cdef void fill_free(Target target, const Batch* batch, Py_ssize_t i) noexcept nogil:
    cdef double low = target.low[i], high = target.high[i]
    cdef bint needed = target.free_is_read[i] or not is_bounded(target, i)
    cdef Py_ssize_t k = i * batch.stride
    while k < i * batch.stride + batch.count:
        store(<double*>batch.room + k, high - load(batch.natural + k))
        if needed:
            store(<double*>batch.free + k, unconstrain(load(batch.natural + k), low, high))
        k += WIDTH


cdef inline void fill_natural(
    const Batch* batch, Py_ssize_t i, double low, double high, double* log_jacobian
) noexcept nogil:
    cdef Py_ssize_t k = 0, row = i * batch.stride
    cdef Constrained at
    while k < batch.count:
        at = constrain(load(batch.free + row + k), low, high)
        store(<double*>batch.natural + row + k, at.x)
        store(<double*>batch.room + row + k, at.room)
        if log_jacobian:
            store(log_jacobian + k, load(log_jacobian + k) + at.log_jacobian)
        k += WIDTH


cdef int add_gradients(
    Target target, const Batch* batch, double* total, double* adjoints
) except -1 nogil:
    # Leaves the gradient in the first d of the 2 d + 3 rows of `adjoints`.
    cdef Py_ssize_t i, k, d = batch.dimension
    cdef PyObject* term
    memset(adjoints, 0, 8 * d * batch.stride)
    for i in range(d):
        if is_mapped(target, i):
            memset(adjoints + (d + i) * batch.stride, 0, 8 * batch.stride)
    for i in range(tuple_size(<PyObject*>target.terms)):
        term = borrow_item(<PyObject*>target.terms, i)
        if (<Term>term).has_gradient:
            (<Term>term).add_gradient(batch, total, adjoints)
        else:
            (<Term>term).add(batch, total)
            add_differences(target, <Term>term, batch, adjoints)
    for i in range(d):
        if not is_mapped(target, i):
            continue
        k = i * batch.stride
        while k < i * batch.stride + batch.count:
            store(adjoints + k, load(adjoints + k) + pull_back(
                load(batch.free + k), load(adjoints + d * batch.stride + k),
                target.low[i], target.high[i], target.jacobian,
            ))
            k += WIDTH
    return 0


cdef int add_differences(
    Target target, Term term, const Batch* batch, double* adjoints
) except -1 nogil:
    # Central differences of one term along each coordinate, which stay in its trusted range.
    cdef Py_ssize_t i, k, side, stride = batch.stride
    cdef double* centre = adjoints + 2 * batch.dimension * stride
    cdef double* rise = centre + stride
    cdef double* span = rise + stride
    cdef double* u
    for i in range(batch.dimension):
        u = <double*>batch.free + i * stride
        memcpy(centre, u, 8 * stride)
        memset(rise, 0, 8 * 2 * stride)
        for side in range(2):
            for k in range(padded(batch.count)):
                u[k] = centre[k] + (2 * side - 1) * RELATIVE_STEP * max(1.0, abs(centre[k]))
                u[k] = min(max(u[k], target.least[i]), target.most[i])
                rise[k], span[k] = -rise[k], u[k] - span[k]
            fill_natural(batch, i, target.low[i], target.high[i], NULL)
            term.add(batch, rise)
        for k in range(batch.count):
            adjoints[i * stride + k] += rise[k] / span[k]
        memcpy(u, centre, 8 * stride)
        fill_natural(batch, i, target.low[i], target.high[i], NULL)
    return 0


include "functions.pxi"
include "summed.pxi"
include "bijector.pxi"
