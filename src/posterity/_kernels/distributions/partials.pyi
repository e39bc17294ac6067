import numpy as np

normal: np.ufunc
lognormal: np.ufunc
student_t: np.ufunc
weibull: np.ufunc
gamma: np.ufunc
inverse_gamma: np.ufunc
log_gamma: np.ufunc
beta: np.ufunc
logit_beta: np.ufunc
beta_at_logit: np.ufunc
poisson: np.ufunc
binomial: np.ufunc
negative_binomial: np.ufunc
beta_binomial: np.ufunc
binomial_logit: np.ufunc
gamma_sample: np.ufunc
log_between: np.ufunc
tail_slope: np.ufunc
logit_beta_tail: np.ufunc
log_gamma_tail: np.ufunc
student_t_tail: np.ufunc
log1p_over: np.ufunc
