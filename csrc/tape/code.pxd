cimport cython

from .instructions cimport Op


@cython.final
cdef class Value:
    cdef Op op
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t extent  # how many entries its loop runs over
    cdef tuple operands
    cdef object payload  # see Op; for an elementwise instruction, its Kernel if it has one
    cdef double number
    cdef Py_ssize_t row
    cdef Py_ssize_t place  # in its list of instructions
    cdef bint differentiable  # whether a gradient can pass from it to an input


@cython.final
cdef class Kernel:
    cdef readonly object function, ufunc
    cdef readonly tuple partials
    cdef int loop  # which of the ufunc's loops is for doubles


cdef class Code:
    cdef readonly bint for_gradient
    cdef list values, outputs
    cdef dict known, taken, broadcasts
    cdef readonly dict lowered
    cdef double offset

    cdef Value new(self, Op op, tuple operands, Py_ssize_t size, Py_ssize_t extent, payload)
    cdef Value emit(self, Op op, tuple operands, Py_ssize_t size, Py_ssize_t extent, payload)
    cdef Value elementwise(self, Op op, tuple operands, payload=*)
    cdef Value number(self, double x)
    cdef Value output(self, Value value, Py_ssize_t size, Py_ssize_t row, double weight)
    cdef Value chain(self, Value a, Value b)
    cdef tuple scale_and_rest(self, Value value)
    cdef Value sum_of_kernel(self, Value value, Py_ssize_t size)
    cdef Value native(self, Kernel kernel, tuple operands)
    cdef Value normal_in_pieces(self, Value x, Value mean, Value sd)
    cdef Value lower_with(self, root, dict lowered)
    cdef list finish(self)

    cpdef Value constant(self, values)
    cpdef Value input(self, Py_ssize_t row, Py_ssize_t size)
    cpdef Value call(self, function, tuple operands)
    cpdef Value take(self, Value value, index, int depth=*)
    cpdef Value broadcast(self, Value value, tuple own, tuple shape)
    cpdef Value concatenate(self, tuple parts, sizes)
    cpdef Value sum(self, Value value, Py_ssize_t size)
    cpdef Value scatter(self, Value value, index, Py_ssize_t size, bint greatest=*)
