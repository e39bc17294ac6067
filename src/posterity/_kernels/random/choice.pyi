import numpy as np

from posterity._kernels.random.stream import Key
from posterity._typing import Array, Floats, Shape

MAX_CATEGORIES: int

def categorical(key: Key, shape: Shape, weights: list[float]) -> Array: ...

class RowPicker:
    def __init__(self, count: int, weights: Floats | None, picks: int) -> None: ...
    def pick(self, key: Key, size: int) -> Array: ...

if_below: np.ufunc  # (ticket, limit, first, second)
