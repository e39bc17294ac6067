from .code cimport Code


cdef int differentiate(Code code) except -1
cdef bint has_exact_gradient(list instructions) except -1
