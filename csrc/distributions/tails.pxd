# The tails of counts, which the searches for their quantiles evaluate.

from ..simd.lanes cimport Lanes


cdef Lanes tail_of_poisson(Lanes x, const Lanes* terms) noexcept nogil
cdef Lanes tail_of_binomial(Lanes x, const Lanes* terms) noexcept nogil
cdef Lanes tail_of_negative_binomial(Lanes x, const Lanes* terms) noexcept nogil
