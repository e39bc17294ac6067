from collections.abc import Callable
from typing import TypeAlias

from ..._typing import Array, Floats, Numbers

_Tail: TypeAlias = Callable[[Floats, bool, Array], tuple[Numbers, Numbers, int]]

def density(tail: _Tail, x: Floats, steps: Floats, upper: bool) -> Floats: ...
def level_ends(
    tail: _Tail, survey: Floats, prob: float, error_factor: float
) -> tuple[Floats, Floats, int]: ...
