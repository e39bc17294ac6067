import numpy as np

normal: np.ufunc
gamma: np.ufunc
log_gamma: np.ufunc
beta: np.ufunc
logit_beta: np.ufunc
student_t: np.ufunc
poisson: np.ufunc
binomial: np.ufunc
negative_binomial: np.ufunc
gamma_shape: np.ufunc  # (the log of the two quantiles' ratio, their two levels)
beta_first_shape: np.ufunc  # (the gap between their logits, their levels, the upper one's logit)
beta_second_shape: np.ufunc  # (the first shape, a level, the logit of its quantile)
half_normal: np.ufunc
half_cauchy: np.ufunc
double_exponential: np.ufunc
triangular: np.ufunc
