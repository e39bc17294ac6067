from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Self

from ..._typing import Floats
from ...model.hierarchy import Level
from ..random.stream import Key
from ..tape.target import Target
from .proposal import Proposal

CHAIN_COUNT: int
JUMP_DEGREES: int

class Outcome(IntEnum):
    AGREED = 0
    DISAGREED = 1
    DIVERGED = 2

class Team:
    def __init__(self, has_helper: bool) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_: object) -> None: ...

class Centred:
    def __init__(self, target: Target, levels: Sequence[Level]) -> None: ...
    def __call__(self, points: Floats, standard: bool) -> tuple[Floats, Floats, Floats]: ...

class Ensemble:
    levels: list[Level]
    mixture: Proposal | None
    draws: Floats
    iterations: int
    ess: Floats
    r_hat: Floats
    has_heavy_tails: bool
    def __init__(
        self,
        target: Target,
        levels: list[Level],
        hamiltonian: bool,
        cost: float,
        key: Key,
        team: Team,
        report: Callable[[int], object],
        cross: Callable[[], tuple[list[Level], int]],
    ) -> None: ...
    def start(self, modes: Proposal, lowest: float, key: Key) -> None: ...
    def settle(self, points: Floats, widths: list[float]) -> Floats: ...
    def move(self, points: Floats) -> None: ...
    def run_until_agreed(self, length: int) -> Outcome: ...
    def sample(self, step: float, length: int) -> float: ...

def diagnose(draws: Floats) -> Floats: ...
def bridge_sample(
    target: Target,
    values: Floats,
    levels: list[Level],
    mixture: Proposal | None,
    heavy_tails: bool,
    key: Key,
) -> tuple[float, Floats]: ...
