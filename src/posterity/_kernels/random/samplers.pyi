import numpy as np

from posterity._kernels.random.stream import Key
from posterity._typing import Array, Floats, Rng, Shape

class Sampler:
    def draw(
        self,
        rng: Key | Rng,
        shape: Shape,
        parameters: tuple[float | Floats, ...],
        workers: int | None,
    ) -> Array: ...

uniform: Sampler  # (low, high)
normal: Sampler  # (mean, sd)
box_muller: Sampler  # as normal
half_normal: Sampler  # (scale,)
pareto: Sampler  # (shape, scale)
lognormal: Sampler  # (mean_log, sd_log)
student_t: Sampler  # (df, loc, scale); df may be inf
exponential: Sampler  # (rate,)
weibull: Sampler  # (shape, scale)
gamma: Sampler  # (shape, rate)
inverse_gamma: Sampler  # (shape, scale)
beta: Sampler  # (a, b)

# With one key, these give transforms of the same draws as the samplers above, without underflow.
log_gamma: Sampler
log_inverse_gamma: Sampler
log_weibull: Sampler
logit_beta: Sampler

# int64 draws
poisson: Sampler  # (rate,)
binomial: Sampler  # (n, p)
negative_binomial: Sampler  # (mean, shape)
beta_binomial: Sampler  # (n, a, b)

MAX_CATEGORIES: int

def categorical(key: Key, shape: Shape, weights: list[float]) -> Array: ...

class RowPicker:
    def __init__(self, count: int, weights: Floats | None, picks: int) -> None: ...
    def pick(self, key: Key, size: int) -> Array: ...

if_below: np.ufunc  # (ticket, limit, first, second)
