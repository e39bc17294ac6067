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
# What a user may pass for numbers: scalars, sequences, arrays, pandas and Polars columns.
Numeric: TypeAlias = Any
# Checked numbers. A scalar stays a Python float, which is far quicker to handle than an array.
Numbers: TypeAlias = float | Floats
