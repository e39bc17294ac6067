# The log masses that other kernels use.

from ..simd.lanes cimport Lanes


cdef Lanes poisson_kernel(Lanes k, const Lanes* rate) noexcept nogil
cdef void negative_binomial_terms(Lanes* terms) noexcept nogil
cdef Lanes negative_binomial_kernel(Lanes k, const Lanes* terms) noexcept nogil
cdef void beta_binomial_terms(Lanes* terms) noexcept nogil
cdef Lanes beta_binomial_kernel(Lanes k, const Lanes* terms) noexcept nogil
