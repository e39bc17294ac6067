"""The elementary and special functions as ufuncs. They do not check their arguments."""

from . cimport elementary, log_gamma
from .lanes cimport Lanes, absolute, maximum, where
from .ufuncs cimport make_ufunc


cdef Lanes log_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return elementary.log(x)


cdef Lanes log1p_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return elementary.log1p(x)


cdef Lanes exp_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return elementary.exp(x)


cdef Lanes expm1_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return elementary.expm1(x)


cdef Lanes lgamma_kernel(Lanes x, const Lanes* _) noexcept nogil:
    return log_gamma.lgamma(x)


cdef Lanes lbeta_kernel(Lanes a, const Lanes* b) noexcept nogil:
    return log_gamma.lbeta(a, b[0])


cdef Lanes log_rising_factorial_kernel(Lanes x, const Lanes* n) noexcept nogil:
    return log_gamma.log_rising_factorial(x, n[0])


cdef Lanes log_add_exp_kernel(Lanes a, const Lanes* b) noexcept nogil:
    return maximum(a, b[0]) + elementary.log1p(
        elementary.exp(where(a == b[0], 0.0, -absolute(a - b[0])))  # infinities may be equal
    )


log_add_exp = make_ufunc("log_add_exp", 2, NULL, log_add_exp_kernel)
log = make_ufunc("log", 1, NULL, log_kernel)
log1p = make_ufunc("log1p", 1, NULL, log1p_kernel)
exp = make_ufunc("exp", 1, NULL, exp_kernel)
expm1 = make_ufunc("expm1", 1, NULL, expm1_kernel)
lgamma = make_ufunc("lgamma", 1, NULL, lgamma_kernel)
lbeta = make_ufunc("lbeta", 2, NULL, lbeta_kernel)
log_rising_factorial = make_ufunc("log_rising_factorial", 2, NULL, log_rising_factorial_kernel)
