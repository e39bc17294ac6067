from collections.abc import Sequence

from ..._typing import Array, Floats
from ..tape.target import Target

class Centred:
    def __init__(
        self,
        target: Target,
        levels: Sequence[tuple[Target, Array, Array, Array, Array]],
        sites: Floats,
    ) -> None: ...
    def at(
        self, points: Floats, standard: bool, with_gradient: bool
    ) -> tuple[Floats, Floats, Floats]: ...
    def refit(self, draws: Floats) -> None: ...
