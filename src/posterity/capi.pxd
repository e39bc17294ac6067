# posterity's compiled interface: `from posterity.capi cimport ...`, in C or C++ mode.
# No function needs the GIL or raises. Arrays are contiguous, and their lengths are not checked.

from libc.stdint cimport int64_t, uint64_t


cdef extern from *:
    """
    struct posterity_stream;
    """
    # Opaque. It serves one thread at a time.
    ctypedef struct Stream "struct posterity_stream"


# Every (key, block) gives an independent stream; `posterity.capi.key(rng)` gives a key.
# Returns NULL if there is no memory.
cdef Stream* new_stream(uint64_t key_low, uint64_t key_high, uint64_t block) noexcept nogil
cdef void free_stream(Stream* stream) noexcept nogil

# Each writes `count` draws to `out`. The caller keeps the parameters within their domains.
cdef void fill_uniform(
    Stream* stream, double* out, Py_ssize_t count, double low, double high
) noexcept nogil
cdef void fill_normal(
    Stream* stream, double* out, Py_ssize_t count, double mean, double sd
) noexcept nogil
cdef void fill_lognormal(
    Stream* stream, double* out, Py_ssize_t count, double mean_log, double sd_log
) noexcept nogil
cdef void fill_student_t(
    Stream* stream, double* out, Py_ssize_t count, double df, double loc, double scale
) noexcept nogil
cdef void fill_exponential(
    Stream* stream, double* out, Py_ssize_t count, double rate
) noexcept nogil
cdef void fill_weibull(
    Stream* stream, double* out, Py_ssize_t count, double shape, double scale
) noexcept nogil
cdef void fill_gamma(
    Stream* stream, double* out, Py_ssize_t count, double shape, double rate
) noexcept nogil
cdef void fill_log_gamma(
    Stream* stream, double* out, Py_ssize_t count, double shape, double rate
) noexcept nogil
cdef void fill_inverse_gamma(
    Stream* stream, double* out, Py_ssize_t count, double shape, double scale
) noexcept nogil
cdef void fill_beta(
    Stream* stream, double* out, Py_ssize_t count, double a, double b
) noexcept nogil

# These return 0, or -1 if some count could not be drawn, which is then written as -1.
cdef int fill_poisson(Stream* stream, int64_t* out, Py_ssize_t count, double rate) noexcept nogil
cdef int fill_binomial(
    Stream* stream, int64_t* out, Py_ssize_t count, double n, double p
) noexcept nogil
cdef int fill_negative_binomial(
    Stream* stream, int64_t* out, Py_ssize_t count, double mean, double shape
) noexcept nogil
cdef int fill_beta_binomial(
    Stream* stream, int64_t* out, Py_ssize_t count, double n, double a, double b
) noexcept nogil

# The same with `count` values of each parameter, one a draw.
cdef void fill_normal_each(
    Stream* stream, double* out, Py_ssize_t count, const double* mean, const double* sd
) noexcept nogil
cdef void fill_gamma_each(
    Stream* stream, double* out, Py_ssize_t count, const double* shape, const double* rate
) noexcept nogil
cdef void fill_beta_each(
    Stream* stream, double* out, Py_ssize_t count, const double* a, const double* b
) noexcept nogil
cdef int fill_poisson_each(
    Stream* stream, int64_t* out, Py_ssize_t count, const double* rate
) noexcept nogil
cdef int fill_binomial_each(
    Stream* stream, int64_t* out, Py_ssize_t count, const double* n, const double* p
) noexcept nogil

# For positive arguments (n may be 0); a negative one gives NaN.
cdef double lgamma(double x) noexcept nogil
cdef double lbeta(double a, double b) noexcept nogil
cdef double log_rising_factorial(double x, double n) noexcept nogil
cdef void lgamma_array(const double* x, Py_ssize_t count, double* out) noexcept nogil
cdef void lbeta_array(
    const double* a, const double* b, Py_ssize_t count, double* out
) noexcept nogil
cdef void log_rising_factorial_array(
    const double* x, const double* n, Py_ssize_t count, double* out
) noexcept nogil

# The log likelihood of all the data, with its constants, at each of `count` points. The first
# returns 0, or -1 if there is no memory.
cdef int beta_binomial_sum(
    const double* successes, const double* trials, Py_ssize_t groups,
    const double* eta, const double* precision, Py_ssize_t count, double* out,
) noexcept nogil
cdef void gamma_sum(
    const double* values, Py_ssize_t size,
    const double* shape, const double* rate, Py_ssize_t count, double* out,
) noexcept nogil
