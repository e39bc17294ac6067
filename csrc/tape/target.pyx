"""A log posterior as a sum of terms, with the map from R^d to the parameters' own ranges."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isnan, log
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from .bounds cimport Constrained, constrain, unconstrain
from ..simd.lanes cimport WIDTH, load, store

import numpy as np

from posterity.errors import ComputationError


cdef extern from "Python.h":
    PyObject* borrow_item "PyTuple_GET_ITEM"(PyObject*, Py_ssize_t) nogil
    Py_ssize_t tuple_size "PyTuple_GET_SIZE"(PyObject*) nogil

cdef enum:
    CHUNK = 2048  # enough points to repay a call into Python, and few enough to stay in cache

ctypedef double (*Function)(int, double*, void*) noexcept nogil

cnp.import_array()


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + WIDTH - 1) // WIDTH * WIDTH


cdef bint all_within(const double* x, Py_ssize_t count, double least, double most) noexcept nogil:
    cdef Py_ssize_t k, inside = 0
    for k in range(count):
        inside += (least <= x[k]) & (x[k] <= most)
    return inside == count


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
    return kept


cdef class Term:
    """One part of a log density."""

    def __cinit__(self):
        self.rows_read = ~<uint64_t>0

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        return 0


cdef cnp.ndarray copy_rows(const Batch* batch, const double* rows):
    cdef cnp.npy_intp[2] shape = [batch.dimension, batch.count]
    cdef cnp.ndarray copy = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef int i
    for i in range(batch.dimension):
        memcpy(cnp.PyArray_GETPTR2(copy, i, 0), rows + i * batch.stride, 8 * batch.count)
    return copy


cdef class Callback(Term):
    """`function(free, natural, strict)` of two (d, n) arrays, which returns n values."""

    cdef object function

    def __init__(self, function):
        self.function = function

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        cdef const double* values
        cdef Py_ssize_t k
        with gil:
            with np.errstate(all="ignore"):
                result = self.function(
                    copy_rows(batch, batch.free), copy_rows(batch, batch.natural), batch.strict
                )
            result = np.ascontiguousarray(result, float).reshape(batch.count)
            values = <const double*>cnp.PyArray_DATA(result)
            for k in range(batch.count):
                total[k] += values[k]
        return 0


cdef class LowLevel(Term):
    """The `double (int, double *, void *)` in a scipy.LowLevelCallable."""

    cdef object owner
    cdef Function function
    cdef void* user_data

    def __init__(self, low_level_callable):
        self.owner = low_level_callable
        capsule = tuple.__getitem__(low_level_callable, 0)
        self.function = <Function>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.user_data = PyCapsule_GetContext(capsule)

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        cdef double[MAX_DIMENSION] point
        cdef Py_ssize_t i, k
        for k in range(batch.count):
            for i in range(batch.dimension):
                point[i] = batch.natural[i * batch.stride + k]
            total[k] += self.function(batch.dimension, point, self.user_data)
        return 0


cdef class Target:
    """The sum of `terms` over `coordinates`, with the log Jacobian unless `jacobian` is false."""

    def __init__(self, tuple coordinates, tuple terms, bint jacobian=True):
        cdef int i
        if not 1 <= len(coordinates) <= MAX_DIMENSION:
            raise ValueError(
                f"a model has 1 to {MAX_DIMENSION} parameters, but this has {len(coordinates)}"
            )
        self.dimension = len(coordinates)
        self.coordinates, self.jacobian = coordinates, jacobian
        self.terms = terms
        for term in terms:
            self.rows_read |= (<Term?>term).rows_read
        for i, coordinate in enumerate(coordinates):
            self.low[i], self.high[i] = coordinate.low, coordinate.high
            self.least[i], self.most[i] = coordinate.trusted
            self.lowest[i], self.highest[i] = max(self.low[i], -DBL_MAX), min(self.high[i], DBL_MAX)
            if self.high[i] - self.low[i] < INFINITY:
                self.log_widths += log(self.high[i] - self.low[i])

    @property
    def trusted(self):
        """The ends of each coordinate's trusted range, of shape (d, 2)."""
        return np.array([coordinate.trusted for coordinate in self.coordinates])

    def reads_natural(self, int i):
        """Whether any term reads this parameter's own value, and not just its coordinate."""
        return bool(self.rows_read >> (self.dimension + i) & 1)

    def __call__(self, points, bint strict=True):
        """`evaluate`, or `probe` if not `strict`, on an array of shape (d, n)."""
        return self.run_on_array(points, STRICT if strict else LENIENT)

    def at_natural(self, natural):
        """The terms alone at (d, n) natural values; see Model.log_density."""
        return self.run_on_array(natural, NATURAL)

    cdef run_on_array(self, points, Reading reading):
        cdef cnp.ndarray given = cnp.PyArray_FROM_OTF(
            points, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY
        )
        if given.ndim != 2 or given.shape[0] != self.dimension:
            raise ValueError(f"points must have the shape ({self.dimension}, n)")
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(1, &given.shape[1], cnp.NPY_DOUBLE, 0)
        with nogil:
            self.run(<double*>given.data, given.shape[1], <double*>out.data, reading)
        return out

    cdef refuse(self, double value, natural):
        place = ", ".join([f"{c.name} = {x:.17g}" for c, x in zip(self.coordinates, natural)])
        if not isnan(value):
            raise ComputationError(f"the log density is infinite at {place}")
        raise ComputationError(
            f"the log density is NaN at {place}; the bounds or the priors must keep every "
            "parameter where the formula or the likelihood is defined"
        )

    cdef int evaluate(self, const double* points, Py_ssize_t count, double* out) except -1 nogil:
        return self.run(points, count, out, STRICT)

    cdef int probe(self, const double* points, Py_ssize_t count, double* out) except -1 nogil:
        return self.run(points, count, out, LENIENT)

    cdef int run(
        self, const double* points, Py_ssize_t count, double* out, Reading reading
    ) except -1 nogil:
        cdef int i, d = self.dimension
        cdef Py_ssize_t k, length, first = 0, stride = padded(min(count, <Py_ssize_t>CHUNK))
        cdef Py_ssize_t[CHUNK] places
        cdef double* rows = <double*>malloc(8 * ((3 * d + 1) * stride + 1))
        cdef double* total = rows + 3 * d * stride
        cdef Batch batch = Batch(
            rows, rows + d * stride, rows + 2 * d * stride, 0, stride, d, reading != LENIENT
        )
        cdef bint plain, natural = reading == NATURAL
        cdef double* given = rows + natural * d * stride
        cdef const double* least = self.least
        cdef const double* most = self.most
        if natural:
            least, most = self.lowest, self.highest
        if not rows:
            raise MemoryError
        self.evaluations += count
        try:
            while first < count:
                length, plain = min(count - first, <Py_ssize_t>CHUNK), True
                for i in range(d):
                    memcpy(given + i * stride, points + i * count + first, 8 * length)
                    plain &= all_within(given + i * stride, length, least[i], most[i])
                batch.count = length
                if not plain:
                    batch.count = keep_within(given, &batch, least, most, places)
                if batch.count:
                    self.add_terms(&batch, total, natural)
                if plain and all_within(total, length, -INFINITY, DBL_MAX):
                    memcpy(out + first, total, 8 * length)
                else:
                    for k in range(length):
                        out[first + k] = -INFINITY
                    for k in range(batch.count):
                        if total[k] < INFINITY or (natural and total[k] == INFINITY):
                            out[first + (k if plain else places[k])] = total[k]
                        elif batch.strict and not (natural and self.on_bound(&batch, k)):
                            with gil:
                                self.refuse(total[k], copy_rows(&batch, batch.natural)[:, k])
                first += CHUNK
                if first < count and first % (32 * CHUNK) == 0:
                    with gil:
                        PyErr_CheckSignals()
        finally:
            free(rows)
        return 0

    cdef int add_terms(self, const Batch* batch, double* total, bint natural) except -1 nogil:
        cdef double* given = <double*>(batch.natural if natural else batch.free)
        cdef double start = self.log_widths if self.jacobian and not natural else 0.0
        cdef Py_ssize_t i, k
        for k in range(padded(batch.count)):
            total[k] = start
        for i in range(self.dimension):
            for k in range(batch.count, padded(batch.count)):
                given[i * batch.stride + k] = given[i * batch.stride + batch.count - 1]
            if natural:
                self.fill_free(batch, i)
            else:
                self.fill_natural(batch, i, total)
        for i in range(tuple_size(<PyObject*>self.terms)):
            (<Term>borrow_item(<PyObject*>self.terms, i)).add(batch, total)
        return 0

    cdef bint on_bound(self, const Batch* batch, Py_ssize_t k) noexcept nogil:
        cdef int i
        for i in range(self.dimension):
            if batch.natural[i * batch.stride + k] in (self.low[i], self.high[i]):
                return True
        return False

    cdef void fill_free(self, const Batch* batch, int i) noexcept nogil:
        cdef Py_ssize_t k, row = i * batch.stride
        cdef double low = self.low[i], high = self.high[i]
        k = row
        while k < row + batch.count:
            store(<double*>batch.room + k, high - load(batch.natural + k))
            if self.rows_read >> i & 1:
                store(<double*>batch.free + k, unconstrain(load(batch.natural + k), low, high))
            k += WIDTH

    cdef void fill_natural(self, const Batch* batch, int i, double* total) noexcept nogil:
        cdef Py_ssize_t k, row = i * batch.stride
        cdef Constrained at
        k = 0
        while k < batch.count:
            at = constrain(load(batch.free + row + k), self.low[i], self.high[i])
            store(<double*>batch.natural + row + k, at.x)
            store(<double*>batch.room + row + k, at.room)
            if self.jacobian:
                store(total + k, load(total + k) + at.log_jacobian)
            k += WIDTH
