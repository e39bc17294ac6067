from collections.abc import Callable

from ..._typing import Floats

def gauss_rules(points: Floats, weights: Floats, size: int) -> tuple[Floats, Floats]: ...
def refine(
    change: Callable[[tuple[int, int], tuple[int, int]], float],
    tolerance: Callable[[tuple[int, int]], float],
    levels: int,
) -> tuple[int, int, float]: ...
