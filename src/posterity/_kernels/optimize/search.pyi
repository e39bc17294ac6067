from collections.abc import Sequence

from ..._typing import Floats
from ..tape.target import Target

_Mode = tuple[Floats, float, Floats, Floats, float, float, bool, bool, bool, Floats | None]

def search(
    target: Target,
    guesses: Sequence[tuple[float, float]],
    landmarks: Sequence[tuple[int, float]],
    unimodal: bool,
    thorough: bool,
    held: dict[int, float] | None = None,
) -> tuple[list[_Mode], bool]: ...
def maximize(
    target: Target, start: Floats, widths: Floats, held: dict[int, float]
) -> _Mode | None: ...
