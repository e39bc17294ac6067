import numpy as np

normal: np.ufunc
lognormal: np.ufunc
gamma: np.ufunc
log_gamma: np.ufunc
beta: np.ufunc
logit_beta: np.ufunc
student_t: np.ufunc
normal_inverse: np.ufunc
lognormal_inverse: np.ufunc
gamma_inverse: np.ufunc
log_gamma_inverse: np.ufunc
beta_inverse: np.ufunc
logit_beta_inverse: np.ufunc
student_t_inverse: np.ufunc
