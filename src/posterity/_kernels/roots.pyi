from collections.abc import Callable
from typing import Any

from .._typing import Array, Floats

def find_roots(
    excess: Callable[[Floats, Array], Floats],
    start: Floats,
    slope: Any,
    low: Any,
    high: Any,
    close_enough: float,
    most_steps: int | None = None,
) -> tuple[Floats, Floats, Floats]: ...
