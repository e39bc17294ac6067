"""Every family's sampler."""

from .chunks cimport Fill
from .draw_alias cimport FillRun, binomial_run, negative_binomial_run, poisson_run
from .draw_beta cimport fill_beta, fill_logit_beta
from .draw_counts cimport fill_beta_binomial, fill_binomial, fill_negative_binomial, fill_poisson
from .draw_elementary cimport (
    fill_box_muller, fill_exponential, fill_half_normal, fill_log_weibull, fill_lognormal,
    fill_normal, fill_pareto, fill_student_t, fill_uniform, fill_weibull,
)
from .draw_gamma cimport fill_gamma, fill_inverse_gamma, fill_log_gamma, fill_log_inverse_gamma
from .sampler cimport Method, make_sampler

from posterity._kernels.random.sampler import Sampler  # no-cython-lint


cdef object continuous(Fill fill, int arity):
    return make_sampler(Method(fill, NULL, arity, False))


cdef object discrete(Fill fill, int arity, FillRun fill_run):
    return make_sampler(Method(fill, fill_run, arity, True))


uniform = continuous(fill_uniform, 2)
exponential = continuous(fill_exponential, 1)
pareto = continuous(fill_pareto, 2)
weibull = continuous(fill_weibull, 2)
log_weibull = continuous(fill_log_weibull, 2)

normal = continuous(fill_normal, 2)
box_muller = continuous(fill_box_muller, 2)
half_normal = continuous(fill_half_normal, 1)
lognormal = continuous(fill_lognormal, 2)
student_t = continuous(fill_student_t, 3)

gamma = continuous(fill_gamma, 2)
log_gamma = continuous(fill_log_gamma, 2)
inverse_gamma = continuous(fill_inverse_gamma, 2)
log_inverse_gamma = continuous(fill_log_inverse_gamma, 2)
beta = continuous(fill_beta, 2)
logit_beta = continuous(fill_logit_beta, 2)

poisson = discrete(fill_poisson, 1, poisson_run)
binomial = discrete(fill_binomial, 2, binomial_run)
negative_binomial = discrete(fill_negative_binomial, 2, negative_binomial_run)
beta_binomial = discrete(fill_beta_binomial, 3, NULL)
