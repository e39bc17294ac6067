import numpy as np

log_add_exp: np.ufunc
log: np.ufunc
log1p: np.ufunc
exp: np.ufunc
expm1: np.ufunc
lgamma: np.ufunc
lbeta: np.ufunc
log_rising_factorial: np.ufunc
