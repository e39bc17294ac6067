"""The elementary and special functions as ufuncs. They do not check their arguments."""

from ..simd.elementary cimport exp as lane_exp, expm1 as lane_expm1
from ..simd.elementary cimport log as lane_log, log1p as lane_log1p
from ..simd.lanes cimport Lanes, absolute, maximum, where
from ..simd.ufuncs cimport make_ufunc
from .log_gamma cimport lbeta as lane_lbeta, lgamma as lane_lgamma
from .log_gamma cimport log_rising_factorial as lane_log_rising_factorial


cdef Lanes log_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return lane_log(x)


cdef Lanes log1p_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return lane_log1p(x)


cdef Lanes exp_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return lane_exp(x)


cdef Lanes expm1_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return lane_expm1(x)


cdef Lanes lgamma_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return lane_lgamma(x)


cdef Lanes lbeta_kernel(Lanes a, const Lanes* b) noexcept nogil:
    return lane_lbeta(a, b[0])


cdef Lanes log_rising_factorial_kernel(Lanes x, const Lanes* n) noexcept nogil:
    return lane_log_rising_factorial(x, n[0])


cdef Lanes log_add_exp_kernel(Lanes a, const Lanes* b) noexcept nogil:
    return maximum(a, b[0]) + lane_log1p(
        lane_exp(where(a == b[0], 0.0, -absolute(a - b[0])))  # infinities may be equal
    )


log_add_exp = make_ufunc("log_add_exp", 2, NULL, log_add_exp_kernel)
log = make_ufunc("log", 1, NULL, log_kernel)
log1p = make_ufunc("log1p", 1, NULL, log1p_kernel)
exp = make_ufunc("exp", 1, NULL, exp_kernel)
expm1 = make_ufunc("expm1", 1, NULL, expm1_kernel)
lgamma = make_ufunc("lgamma", 1, NULL, lgamma_kernel)
lbeta = make_ufunc("lbeta", 2, NULL, lbeta_kernel)
log_rising_factorial = make_ufunc("log_rising_factorial", 2, NULL, log_rising_factorial_kernel)
