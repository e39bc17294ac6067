from collections.abc import Sequence
from typing import NamedTuple

from ..._typing import Floats
from ..tape.target import Target

class Mode(NamedTuple):
    point: Floats
    log_density: float
    scale: Floats
    sds: Floats
    log_mass: float
    rounding: float
    smooth: bool
    sound: bool
    converged: bool
    escape: Floats | None

class EndlessSpike(Exception): ...

def search(
    target: Target,
    guesses: Sequence[tuple[float, float]],
    landmarks: Sequence[tuple[int, float]],
    unimodal: bool,
    thorough: bool,
    held: dict[int, float] | None = None,
    costly: bool = False,
    starts: Floats | None = None,
) -> tuple[list[Mode], bool]: ...
def maximize(
    target: Target, start: Floats, widths: Floats, held: dict[int, float]
) -> Mode | None: ...
def follow_to_bounds(target: Target, mode: Mode, widths: Floats) -> Mode: ...
def noisy_ends(target: Target, mode: Mode) -> list[tuple[int, float, float, float]]: ...
