# Queries, the parameters that they index, and direct calls of a ufunc's loop on them.

from ..simd.loops cimport InnerLoop, Routine, routine_of


cdef enum:
    MOST_ARGUMENTS = 16  # of a ufunc, with its result
    LOOP_LENGTH = 256
    SHORTEST_RUN = 16  # of queries that share their parameters, which a kernel then prepares once


cdef struct Query:
    double x  # a point, or the level of a quantile
    Py_ssize_t entry  # the flat position in the law's batch
    double upper  # 1 for the upper tail, and 0 for the lower
    double value, error  # the answer
    double allowed  # an absolute error that would do, which can spare an integral its far nodes


cdef inline Query query(double x, Py_ssize_t entry, bint upper) noexcept nogil:
    return Query(x, entry, 1.0 if upper else 0.0, NAN, 0, 0)


cdef inline Py_ssize_t blocks(Py_ssize_t count) noexcept nogil:
    return (count + WIDTH - 1) // WIDTH


cdef inline Lanes load_field(const double* first, Py_ssize_t left) noexcept nogil:
    # One field of consecutive queries, of which `left` remain.
    return load_strided(<const char*>first, sizeof(Query), left)


cdef inline void store_field(double* first, Py_ssize_t left, Lanes x) noexcept nogil:
    store_strided(<char*>first, sizeof(Query), left, x)


cdef double signed_score(Query level) noexcept nogil:
    # The standard normal's answer to a query for a quantile.
    return normal_score(splat(level.x))[0] * (-1 if level.upper else 1)


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef cnp.ndarray as_doubles(values):
    return cnp.PyArray_FROMANY(
        values, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST
    )


cdef struct Column:  # a number for each entry
    const double* first
    Py_ssize_t step  # 0 if all entries share it


cdef Column column(values, tuple shape, list owners) except *:
    # Its memory lives as long as `owners`.
    cdef cnp.ndarray array = as_doubles(values)
    if cnp.PyArray_SIZE(array) != 1 and (<object>array).shape != shape:
        given, array = array, np.empty(shape)
        array[...] = given
    owners.append(array)
    return Column(doubles(array), cnp.PyArray_SIZE(array) != 1)


cdef inline double at(Column numbers, Py_ssize_t entry) noexcept nogil:
    return numbers.first[entry * numbers.step]


cdef Lanes at_each(Column numbers, const Query* queries, Py_ssize_t left) noexcept nogil:
    cdef Py_ssize_t[WIDTH] entries
    cdef Py_ssize_t lane
    if not numbers.step:
        return splat(numbers.first[0])
    for lane in range(WIDTH):
        entries[lane] = queries[min(lane, left - 1)].entry
    return gather(numbers.first, entries)


cdef struct Loop:
    # A ufunc of doubles. The queries give its argument `x_at`, and `upper_at` unless that is -1.
    InnerLoop function  # NULL if there is none
    void* data
    int count, x_at, upper_at
    Column[MOST_ARGUMENTS] arguments


cdef int bind(
    Loop* loop, cnp.ufunc ufunc, tuple arguments, int x_at, int upper_at, CompiledLaw owner
) except -1:
    # The `arguments` that the queries give are None.
    cdef int i, width = len(arguments) + 1
    if width > MOST_ARGUMENTS or width != ufunc.nargs:
        raise ValueError("a kernel was given the wrong number of parameters")
    loop.count, loop.x_at, loop.upper_at = width - 1, x_at, upper_at
    for i in range(loop.count):
        if arguments[i] is not None:
            loop.arguments[i] = owner.column(arguments[i])
    cdef Routine found = routine_of(ufunc, "d" * loop.count + "->d")
    loop.function, loop.data = found.loop, found.data
    return 0


cdef inline Py_ssize_t run_length(
    const Query* queries, Py_ssize_t most, bint by_entry, bint by_side
) noexcept nogil:
    # How many queries have the entry and the side of the first, as far as those matter.
    cdef Py_ssize_t i
    for i in range(1, most if by_entry or by_side else 0):
        if (by_entry and queries[i].entry != queries.entry) or (
            by_side and queries[i].upper != queries.upper
        ):
            return i
    return most


cdef inline Py_ssize_t count_equal(const Query* queries, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t i = 1
    while i < most and queries[i].x == queries.x and queries[i].upper == queries.upper:
        i += 1
    return i


cdef void run(const Loop* loop, Query* queries, Py_ssize_t count) noexcept nogil:
    # The arguments are copied, since NumPy rounds differently where they overlap the result.
    cdef double[MOST_ARGUMENTS][LOOP_LENGTH] buffers
    cdef char* arrays[MOST_ARGUMENTS]
    cdef cnp.npy_intp[MOST_ARGUMENTS] steps
    cdef cnp.npy_intp size
    cdef Py_ssize_t i, most, equal
    cdef bint by_entry = False, is_run
    cdef Column own
    cdef int j
    for j in range(loop.count):
        by_entry |= j != loop.x_at and j != loop.upper_at and loop.arguments[j].step != 0
    while count:
        # A batch of maps of one law asks it the same thing many times, which is answered once.
        equal = 1 if by_entry else count_equal(queries, count)
        most = min(count, <Py_ssize_t>LOOP_LENGTH) if equal < SHORTEST_RUN else 1
        size = run_length(queries, most, by_entry, loop.upper_at >= 0)
        is_run = size >= min(most, <Py_ssize_t>SHORTEST_RUN)
        size = size if is_run else most
        for j in range(loop.count + 1):
            arrays[j], steps[j] = <char*>buffers[j], sizeof(double)
            if j == loop.x_at:
                for i in range(size):
                    buffers[j][i] = queries[i].x
            elif j == loop.upper_at:
                steps[j] *= not is_run
                for i in range(1 if is_run else size):
                    buffers[j][i] = queries[i].upper
            elif j < loop.count:
                own = loop.arguments[j]
                steps[j] *= own.step != 0 and not is_run
                for i in range(size if steps[j] else 1):
                    buffers[j][i] = at(own, queries[i].entry)
        loop.function(arrays, &size, steps, loop.data)
        for i in range(size):
            queries[i].value, queries[i].error = buffers[loop.count][i], 0
        for i in range(size, equal):
            queries[i].value, queries[i].error = queries.value, 0
        size = max(<Py_ssize_t>size, equal)
        queries, count = queries + size, count - size
