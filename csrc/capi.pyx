"""The functions of posterity/capi.pxd, each of which hands its work to a kernel."""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc

from .random.broadcast cimport Broadcast, add_outer_axis, finish_broadcast, start_broadcast
from .random.chunks cimport MAX_PARAMETERS
from .groups.group_sums cimport beta_binomial_sum as beta_binomial_kernel
from .simd.lanes cimport WIDTH, Lanes, load_up_to, splat, store_up_to, where
from .distributions.likelihoods cimport gamma_sum as gamma_kernel
from .special.log_gamma cimport (
    lbeta as lbeta_kernel, lgamma as lgamma_kernel, log_rising_factorial as rising_kernel,
)
from .random.samplers cimport Method, Sampler, fill_range
from .random.stream cimport Stream as State, seed_stream

from posterity._kernels.random import samplers


cdef enum Stride:
    SAME = 0
    EACH = 8

ctypedef Lanes (*Kernel)(Lanes, Lanes) noexcept nogil


cdef Method* method_of(Sampler sampler):
    return &sampler.method


cdef Method* UNIFORM = method_of(samplers.uniform)
cdef Method* NORMAL = method_of(samplers.normal)
cdef Method* LOGNORMAL = method_of(samplers.lognormal)
cdef Method* STUDENT_T = method_of(samplers.student_t)
cdef Method* EXPONENTIAL = method_of(samplers.exponential)
cdef Method* WEIBULL = method_of(samplers.weibull)
cdef Method* GAMMA = method_of(samplers.gamma)
cdef Method* LOG_GAMMA = method_of(samplers.log_gamma)
cdef Method* INVERSE_GAMMA = method_of(samplers.inverse_gamma)
cdef Method* BETA = method_of(samplers.beta)
cdef Method* POISSON = method_of(samplers.poisson)
cdef Method* BINOMIAL = method_of(samplers.binomial)
cdef Method* NEGATIVE_BINOMIAL = method_of(samplers.negative_binomial)
cdef Method* BETA_BINOMIAL = method_of(samplers.beta_binomial)


cdef Stream* new_stream(uint64_t key_low, uint64_t key_high, uint64_t block) noexcept nogil:
    cdef State* state = <State*>malloc(sizeof(State))
    if state:
        seed_stream(state, key_low, key_high, block)
    return <Stream*>state


cdef void free_stream(Stream* stream) noexcept nogil:
    free(stream)


cdef int fill(
    const Method* method, Stream* stream, void* out, Py_ssize_t count, const double** parameters,
    Stride stride,
) noexcept nogil:
    cdef Broadcast[MAX_PARAMETERS] sources
    cdef int i
    if count <= 0:
        return 0
    for i in range(method.arity):
        start_broadcast(sources + i, parameters[i])
        add_outer_axis(sources + i, count, stride)
        finish_broadcast(sources + i, count)
    return 0 if fill_range(method, <State*>stream, <double*>out, 0, count, sources) else -1


cdef void fill_uniform(
    Stream* stream, double* out, Py_ssize_t count, double low, double high
) noexcept nogil:
    fill(UNIFORM, stream, out, count, [&low, &high], SAME)


cdef void fill_normal(
    Stream* stream, double* out, Py_ssize_t count, double mean, double sd
) noexcept nogil:
    fill(NORMAL, stream, out, count, [&mean, &sd], SAME)


cdef void fill_lognormal(
    Stream* stream, double* out, Py_ssize_t count, double mean_log, double sd_log
) noexcept nogil:
    fill(LOGNORMAL, stream, out, count, [&mean_log, &sd_log], SAME)


cdef void fill_student_t(
    Stream* stream, double* out, Py_ssize_t count, double df, double loc, double scale
) noexcept nogil:
    fill(STUDENT_T, stream, out, count, [&df, &loc, &scale], SAME)


cdef void fill_exponential(
    Stream* stream, double* out, Py_ssize_t count, double rate
) noexcept nogil:
    fill(EXPONENTIAL, stream, out, count, [&rate], SAME)


cdef void fill_weibull(
    Stream* stream, double* out, Py_ssize_t count, double shape, double scale
) noexcept nogil:
    fill(WEIBULL, stream, out, count, [&shape, &scale], SAME)


cdef void fill_gamma(
    Stream* stream, double* out, Py_ssize_t count, double shape, double rate
) noexcept nogil:
    fill(GAMMA, stream, out, count, [&shape, &rate], SAME)


cdef void fill_log_gamma(
    Stream* stream, double* out, Py_ssize_t count, double shape, double rate
) noexcept nogil:
    fill(LOG_GAMMA, stream, out, count, [&shape, &rate], SAME)


cdef void fill_inverse_gamma(
    Stream* stream, double* out, Py_ssize_t count, double shape, double scale
) noexcept nogil:
    fill(INVERSE_GAMMA, stream, out, count, [&shape, &scale], SAME)


cdef void fill_beta(
    Stream* stream, double* out, Py_ssize_t count, double a, double b
) noexcept nogil:
    fill(BETA, stream, out, count, [&a, &b], SAME)


cdef int fill_poisson(Stream* stream, int64_t* out, Py_ssize_t count, double rate) noexcept nogil:
    return fill(POISSON, stream, out, count, [&rate], SAME)


cdef int fill_binomial(
    Stream* stream, int64_t* out, Py_ssize_t count, double n, double p
) noexcept nogil:
    return fill(BINOMIAL, stream, out, count, [&n, &p], SAME)


cdef int fill_negative_binomial(
    Stream* stream, int64_t* out, Py_ssize_t count, double mean, double shape
) noexcept nogil:
    return fill(NEGATIVE_BINOMIAL, stream, out, count, [&mean, &shape], SAME)


cdef int fill_beta_binomial(
    Stream* stream, int64_t* out, Py_ssize_t count, double n, double a, double b
) noexcept nogil:
    return fill(BETA_BINOMIAL, stream, out, count, [&n, &a, &b], SAME)


cdef void fill_normal_each(
    Stream* stream, double* out, Py_ssize_t count, const double* mean, const double* sd
) noexcept nogil:
    fill(NORMAL, stream, out, count, [mean, sd], EACH)


cdef void fill_gamma_each(
    Stream* stream, double* out, Py_ssize_t count, const double* shape, const double* rate
) noexcept nogil:
    fill(GAMMA, stream, out, count, [shape, rate], EACH)


cdef void fill_beta_each(
    Stream* stream, double* out, Py_ssize_t count, const double* a, const double* b
) noexcept nogil:
    fill(BETA, stream, out, count, [a, b], EACH)


cdef int fill_poisson_each(
    Stream* stream, int64_t* out, Py_ssize_t count, const double* rate
) noexcept nogil:
    return fill(POISSON, stream, out, count, [rate], EACH)


cdef int fill_binomial_each(
    Stream* stream, int64_t* out, Py_ssize_t count, const double* n, const double* p
) noexcept nogil:
    return fill(BINOMIAL, stream, out, count, [n, p], EACH)


cdef inline Lanes lgamma_of_first(Lanes x, Lanes _) noexcept nogil:
    return lgamma_kernel(x)


cdef inline Lanes guarded(Kernel kernel, Lanes first, Lanes second) noexcept nogil:
    return where((first >= 0.0) & (second >= 0.0), kernel(first, second), NAN)


cdef inline void apply(
    Kernel kernel, const double* first, const double* second, Py_ssize_t count, double* out
) noexcept nogil:
    while count > 0:
        store_up_to(
            out, count, guarded(kernel, load_up_to(first, count), load_up_to(second, count))
        )
        first, second, out, count = first + WIDTH, second + WIDTH, out + WIDTH, count - WIDTH


cdef double lgamma(double x) noexcept nogil:
    return guarded(lgamma_of_first, splat(x), splat(x))[0]


cdef double lbeta(double a, double b) noexcept nogil:
    return guarded(lbeta_kernel, splat(a), splat(b))[0]


cdef double log_rising_factorial(double x, double n) noexcept nogil:
    return guarded(rising_kernel, splat(x), splat(n))[0]


cdef void lgamma_array(const double* x, Py_ssize_t count, double* out) noexcept nogil:
    apply(lgamma_of_first, x, x, count, out)


cdef void lbeta_array(
    const double* a, const double* b, Py_ssize_t count, double* out
) noexcept nogil:
    apply(lbeta_kernel, a, b, count, out)


cdef void log_rising_factorial_array(
    const double* x, const double* n, Py_ssize_t count, double* out
) noexcept nogil:
    apply(rising_kernel, x, n, count, out)


cdef int beta_binomial_sum(
    const double* successes, const double* trials, Py_ssize_t groups,
    const double* eta, const double* precision, Py_ssize_t count, double* out,
) noexcept nogil:
    return beta_binomial_kernel(successes, trials, groups, eta, precision, count, out)


cdef void gamma_sum(
    const double* values, Py_ssize_t size,
    const double* shape, const double* rate, Py_ssize_t count, double* out,
) noexcept nogil:
    gamma_kernel(values, size, shape, rate, count, out)
