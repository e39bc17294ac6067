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
half_normal: np.ufunc
half_cauchy: np.ufunc
double_exponential: np.ufunc
