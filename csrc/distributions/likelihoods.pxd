# out[k] is the log likelihood of all the positive `values`, with its constants, under the gamma
# distribution with shape[k] and rate[k]. Nothing is checked.
cdef void gamma_sum(
    const double* values, Py_ssize_t size,
    const double* shape, const double* rate, Py_ssize_t count, double* out,
) noexcept nogil
