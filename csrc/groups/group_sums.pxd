# out[k] is the log likelihood of all the groups, with its constants, at the mean eta[k] and the
# precision precision[k]. Nothing is checked. It returns 0, or -1 if memory ran out.
cdef int beta_binomial_sum(
    const double* successes, const double* trials, Py_ssize_t groups,
    const double* eta, const double* precision, Py_ssize_t count, double* out,
) noexcept nogil
