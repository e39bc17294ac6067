import numpy as np

from posterity._kernels.stream import Key
from posterity._typing import Array, Shape

MAX_CATEGORIES: int

def categorical(key: Key, shape: Shape, weights: list[float]) -> Array: ...

if_below: np.ufunc  # (ticket, limit, first, second)
