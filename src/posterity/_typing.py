"""Type aliases that every layer uses."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Shape: TypeAlias = tuple[int, ...]
Size: TypeAlias = int | Sequence[int]
Rng: TypeAlias = (
    "int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator"
    " | np.random.Generator | None"
)
