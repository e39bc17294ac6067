from collections.abc import Callable

from ..._typing import Array, Floats

def largest(
    evaluate: Callable[[Floats, Array], tuple[Floats, Floats, Floats]],
    count: int,
    leaders: Array,
    floors: Floats,
) -> Floats: ...
