cimport numpy as cnp
from cpython.mem cimport PyMem_Malloc

from .lanes cimport WIDTH, Lanes, load_strided, store_strided


cdef extern from "<fenv.h>" nogil:
    int fetestexcept(int)
    int feclearexcept(int)
    enum: FE_DIVBYZERO, FE_INVALID, FE_OVERFLOW, FE_UNDERFLOW

cnp.import_array()
cnp.import_ufunc()


cdef void loop(
    char** arrays, const cnp.npy_intp* sizes, const cnp.npy_intp* steps, void* data
) noexcept nogil:
    cdef Definition* kernel = <Definition*>data
    cdef int argument, output = kernel.arguments
    cdef Lanes[MAX_TERMS] terms
    cdef Lanes x
    cdef Py_ssize_t done = 0, left = sizes[0]
    cdef bint terms_vary = False
    for argument in range(1, output):
        terms_vary |= steps[argument] != 0
    while left > 0:
        if terms_vary or done == 0:
            for argument in range(1, output):
                terms[argument - 1] = load_strided(
                    arrays[argument] + done * steps[argument], steps[argument], left
                )
            if kernel.prepare:
                kernel.prepare(terms)
        x = kernel.evaluate(load_strided(arrays[0] + done * steps[0], steps[0], left), terms)
        store_strided(arrays[output] + done * steps[output], steps[output], left, x)
        done += WIDTH
        left -= WIDTH
    # Kernels compute both sides of a branch, so the flags say nothing about the result.
    cdef int raised = fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW)
    if raised:  # clearing them is slow
        feclearexcept(raised)


cdef struct Registration:
    Definition kernel
    # NumPy keeps pointers to these three.
    cnp.PyUFuncGenericFunction loop
    void* data
    char[MAX_TERMS] types


cdef object make_ufunc(const char* name, int arguments, Prepare prepare, Evaluate evaluate):
    cdef Registration* entry = <Registration*>PyMem_Malloc(sizeof(Registration))  # lives for ever
    cdef int argument
    if not entry:
        raise MemoryError
    entry.kernel = Definition(arguments, prepare, evaluate)
    entry.loop, entry.data = <cnp.PyUFuncGenericFunction>loop, &entry.kernel
    for argument in range(arguments + 1):
        entry.types[argument] = cnp.NPY_DOUBLE
    return cnp.PyUFunc_FromFuncAndData(
        &entry.loop, &entry.data, entry.types, 1, arguments, 1, cnp.PyUFunc_None, <char*>name, NULL,
        0,
    )


cdef const Definition* definition_of(object ufunc) except NULL:
    return <const Definition*>(<cnp.ufunc?>ufunc).data[0]
