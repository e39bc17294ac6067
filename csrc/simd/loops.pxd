# The inner loop of any ufunc, which compiled code can call without the GIL.

cimport numpy as cnp

# NumPy declares the loops as needing the GIL, which those on doubles do not.
ctypedef void (*InnerLoop)(char**, cnp.npy_intp*, cnp.npy_intp*, void*) noexcept nogil


cdef struct Routine:
    InnerLoop loop
    void* data


cdef inline Routine routine_of(cnp.ufunc ufunc, str types) except *:
    # `types` is a signature such as "dd->d". From NumPy 2.5, only Python can read the signatures.
    cdef int number = (<object>ufunc).types.index(types)
    cdef void* data = ufunc.data[number] if ufunc.data else NULL
    return Routine(<InnerLoop><void*>ufunc.functions[number], data)
