from collections.abc import Callable
from typing import Any

import numpy as np

from ..._typing import Array, Floats

midpoint: np.ufunc  # the double with as many doubles between it and either of two

def find_roots(
    excess: Callable[[Floats, Array], Floats],
    start: Floats,
    slope: Any,
    low: Any,
    high: Any,
    close_enough: float,
    most_steps: int | None = None,
) -> tuple[Floats, Floats, Floats]: ...
