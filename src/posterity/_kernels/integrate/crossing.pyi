from collections.abc import Sequence

import numpy as np

from ..._typing import Floats
from .panels import Integrand

REACH: float

class Loop(Integrand):
    def __init__(self, ufunc: np.ufunc, parameters: Floats) -> None: ...

def integrate_crossing(
    tail: Integrand, log_density: Integrand, codes: Sequence[int], table: Floats, atol: float
) -> tuple[Floats, Floats, int]: ...
