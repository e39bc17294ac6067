# A user's own function as a term of a Target.

from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer

from .columns cimport as_columns

ctypedef double (*Function)(int, double*, void*) noexcept nogil


cdef class Callback(Term):
    """`function(natural, strict)` of a (d, n) array, which returns n values."""

    cdef readonly object function

    def __init__(self, function):
        self.function = function

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        cdef const double* values
        cdef Py_ssize_t k
        with gil:
            natural = as_columns(batch.natural, batch.dimension, batch.stride, batch.count)
            result = self.function(natural, batch.strict)
            result = np.ascontiguousarray(result, float).reshape(batch.count)
            values = <const double*>cnp.PyArray_DATA(result)
            for k in range(batch.count):
                total[k] += values[k]
        return 0


def call_at_each(function, const double[:, :] points, failed, checked):
    """`function(*point)` for each column of points.

    `failed(error, point)` replaces a call that raises, and `checked(result, point)` any result that
    is not a float.
    """
    cdef Py_ssize_t i, k
    cdef cnp.ndarray values = np.empty(points.shape[1])
    for k in range(points.shape[1]):
        point = tuple([points[i, k] for i in range(points.shape[0])])
        try:
            result = function(*point)
        except Exception as error:
            result = failed(error, point)
        if not isinstance(result, float):
            result = checked(result, np.array(point))
        (<double*>values.data)[k] = result
    return values


cdef class LowLevel(Term):
    """The `double (int, double *, void *)` in a scipy.LowLevelCallable."""

    cdef object owner
    cdef Function function
    cdef void* user_data

    def __init__(self, low_level_callable):
        signature, wanted = low_level_callable.signature, "double (int, double *, void *)"
        if signature != wanted:
            raise ValueError(f"f has the signature {signature!r}, not {wanted!r}")
        self.owner = low_level_callable
        capsule = tuple.__getitem__(low_level_callable, 0)
        self.function = <Function>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.user_data = PyCapsule_GetContext(capsule)

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        cdef vector[double] point
        cdef Py_ssize_t i, k
        point.resize(batch.dimension)
        for k in range(batch.count):
            for i in range(batch.dimension):
                point[i] = batch.natural[i * batch.stride + k]
            total[k] += self.function(batch.dimension, point.data(), self.user_data)
        return 0
