# out[k] is the log likelihood of all the positive `values`, with its constants, under the gamma
# distribution with shape[k] and rate[k]. Nothing is checked.
cdef void gamma_sum(
    const double* values, Py_ssize_t size,
    const double* shape, const double* rate, Py_ssize_t count, double* out,
) noexcept nogil

# The sum of a ufunc over at most 2,000 rows, given a pointer for each argument. Bit i of `by_row`
# says whether argument i is a contiguous column, rather than one value.
ctypedef double (*Total)(const double** columns, int by_row, Py_ssize_t count) noexcept nogil

# One that is quicker than the ufunc's own loop, or NULL.
cdef Total total_of(ufunc, int by_row) noexcept
