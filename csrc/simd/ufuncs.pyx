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


cdef object make_ufunc(const char* name, int arguments, Prepare prepare, Evaluate evaluate):
    cdef Definition* kernel = <Definition*>PyMem_Malloc(sizeof(Definition))  # lives for ever
    cdef int argument
    if not kernel:
        raise MemoryError
    kernel.arguments = arguments
    kernel.prepare = prepare
    kernel.evaluate = evaluate
    kernel.loop = <cnp.PyUFuncGenericFunction>loop
    kernel.itself = kernel
    for argument in range(arguments + 1):
        kernel.types[argument] = cnp.NPY_DOUBLE
    return cnp.PyUFunc_FromFuncAndData(
        &kernel.loop, &kernel.itself, kernel.types, 1, arguments, 1, cnp.PyUFunc_None,
        <char*>name, NULL, 0,
    )
