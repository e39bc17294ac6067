from collections.abc import Callable

from ..._typing import Array, Floats, Numbers

def find_roots(
    function: Callable[[Floats, Array], Floats | tuple[Floats, Floats]],
    start: Floats,
    slope: Numbers,
    low: Numbers,
    high: Numbers,
    tolerance: float,
    most_steps: int | None = None,
) -> tuple[Floats, Floats, Floats]: ...
def find_whole_roots(
    function: Callable[[Floats, Array], Floats], start: Floats, low: Numbers, high: Numbers
) -> Floats: ...
