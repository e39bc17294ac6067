import numpy as np

from ..._typing import Floats

LONGEST_VECTOR: int  # that multivariate_normal takes

def multivariate_normal(x: Floats, mean: Floats, whitening: Floats, peak: float) -> Floats: ...

uniform: np.ufunc
normal: np.ufunc
lognormal: np.ufunc
student_t: np.ufunc
exponential: np.ufunc
weibull: np.ufunc
gamma: np.ufunc
inverse_gamma: np.ufunc
beta: np.ufunc
log_gamma: np.ufunc
logit_beta: np.ufunc
beta_at_logit: np.ufunc  # (logit x, a, b): the log density of x
poisson: np.ufunc
binomial: np.ufunc
negative_binomial: np.ufunc
beta_binomial: np.ufunc
half_normal: np.ufunc
half_cauchy: np.ufunc
double_exponential: np.ufunc
pareto: np.ufunc
