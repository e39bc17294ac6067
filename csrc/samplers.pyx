"""Every family's sampler."""

from . cimport draw_alias, draw_counts, draw_gamma, draw_inverse, draw_normal
from .chunks cimport Fill
from .draw_alias cimport FillRun
from .sampler cimport Method, make_sampler

from posterity._kernels.sampler import Sampler  # no-cython-lint


cdef object continuous(Fill fill, int arity):
    return make_sampler(Method(fill, NULL, arity, False))


cdef object discrete(Fill fill, int arity, FillRun fill_run):
    return make_sampler(Method(fill, fill_run, arity, True))


uniform = continuous(draw_inverse.uniform, 2)
exponential = continuous(draw_inverse.exponential, 1)
weibull = continuous(draw_inverse.weibull, 2)
log_weibull = continuous(draw_inverse.log_weibull, 2)

normal = box_muller = continuous(draw_normal.normal, 2)
lognormal = continuous(draw_normal.lognormal, 2)
student_t = continuous(draw_normal.student_t, 3)

gamma = continuous(draw_gamma.gamma, 2)
log_gamma = continuous(draw_gamma.log_gamma, 2)
inverse_gamma = continuous(draw_gamma.inverse_gamma, 2)
log_inverse_gamma = continuous(draw_gamma.log_inverse_gamma, 2)
beta = continuous(draw_gamma.beta, 2)
logit_beta = continuous(draw_gamma.logit_beta, 2)

poisson = discrete(draw_counts.poisson, 1, draw_alias.poisson_run)
binomial = discrete(draw_counts.binomial, 2, draw_alias.binomial_run)
negative_binomial = discrete(draw_counts.negative_binomial, 2, draw_alias.negative_binomial_run)
beta_binomial = discrete(draw_counts.beta_binomial, 3, NULL)
