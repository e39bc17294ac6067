from collections.abc import Sequence

from ..._typing import Floats
from ..tape.target import Target

class Centred:
    def __init__(self, target: Target, levels: Sequence[object]) -> None: ...
    def at(
        self, points: Floats, standard: bool, with_gradient: bool
    ) -> tuple[Floats, Floats, Floats]: ...
    def refit(self, draws: Floats) -> None: ...
