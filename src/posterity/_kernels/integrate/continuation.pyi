from collections.abc import Sequence

from ..._typing import Floats
from ..tape.target import Target

class ContinuedDensity:
    target: Target
    def __init__(
        self, target: Target, to_bounds: bool, noisy_ends: Sequence[tuple[int, float, float, float]]
    ) -> None: ...
    def __call__(self, points: Floats, strict: bool = True) -> tuple[Floats, Floats]: ...
