import numpy as np

from ..._typing import Floats

expit: np.ufunc
log_expit: np.ufunc
log_ratio: np.ufunc  # (numerator, denominator)
log_quotient: np.ufunc  # (x, scale, log of the scale)
log1p_over: np.ufunc  # (z, rate): log1p(rate z) / rate
binomial_logit_ratio: np.ufunc  # (logit, successes, failures)
poisson_log_ratio: np.ufunc  # (log of the rate, count)
binomial_logit: np.ufunc  # as binomial_logit_ratio
poisson_log: np.ufunc  # (u, count): count u - exp(u)
clipped_product: np.ufunc  # (coefficient, entry): 0 where the entry is, and never infinite
gamma_sample: np.ufunc  # (shape, rate, *gamma_statistics)
log_hazard_cdf: np.ufunc
log_between: np.ufunc  # (logcdf(lower), logcdf(upper), logsf(lower), logsf(upper))
guard: np.ufunc  # (x, floor, the greatest valid value)

def gamma_statistics(values: Floats, weights: Floats | None) -> tuple[float, float]: ...
def condensed(values: Floats, counts: Floats | None) -> tuple[Floats, Floats]: ...
