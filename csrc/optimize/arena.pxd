# Blocks of memory that are taken one by one, without the GIL, and released together.

from libc.stdlib cimport calloc, free

ctypedef void* Arena  # the newest block, whose first word points to the one before; NULL if empty


cdef inline double* take(Arena* arena, Py_ssize_t count) except NULL nogil:
    # Room for `count` doubles, all 0.
    cdef double* block = <double*>calloc(count + 2, sizeof(double))
    if not block:
        with gil:
            raise MemoryError
    (<Arena*>block)[0], arena[0] = arena[0], block
    return block + 2


cdef inline void release(Arena arena) noexcept nogil:
    cdef Arena older
    while arena:
        older = (<Arena*>arena)[0]
        free(arena)
        arena = older
