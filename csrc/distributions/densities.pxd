# The log densities that quicker sums over many rows fall back on.

from ..simd.lanes cimport Lanes


cdef void student_t_terms(Lanes* terms) noexcept nogil
cdef Lanes student_t_kernel(Lanes x, const Lanes* terms) noexcept nogil
cdef Lanes poisson_kernel(Lanes k, const Lanes* rate) noexcept nogil
cdef void negative_binomial_terms(Lanes* terms) noexcept nogil
cdef Lanes negative_binomial_kernel(Lanes k, const Lanes* terms) noexcept nogil
cdef void beta_binomial_terms(Lanes* terms) noexcept nogil
cdef Lanes beta_binomial_kernel(Lanes k, const Lanes* terms) noexcept nogil
