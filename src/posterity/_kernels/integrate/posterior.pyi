from collections.abc import Callable, Sequence
from typing import Protocol

from ..._typing import Array, Floats
from .continuation import ContinuedDensity
from .marginal import MarginalTable

MOST_NODES: int
MOST_STEPS: int

class Stopped(Exception): ...

class _Mode(Protocol):
    @property
    def point(self) -> Floats: ...
    @property
    def log_density(self) -> float: ...
    @property
    def scale(self) -> Floats: ...

class Quadrature:
    density: ContinuedDensity | None
    size: int
    origin: Floats
    points: Floats
    log_evidence: tuple[float, float]
    def __init__(
        self,
        density: ContinuedDensity,
        modes: Sequence[_Mode],
        funnel: tuple[float, float] | None,
        rtol: float,
        rounding: float,
        most_nodes: int,
        deep: bool = False,
    ) -> None: ...
    def with_density(self, density: ContinuedDensity | None) -> Quadrature: ...
    def means(
        self,
        function: Callable[[Floats], Floats],
        guides: int,
        tol: float,
        most_nodes: int,
        rtol: float,
    ) -> tuple[Floats, Floats, Floats, Array, int]: ...
    def marginal(self, parameter: int) -> MarginalTable | None: ...
    def table(self, levels: Floats) -> tuple[Floats, Floats, int] | None: ...
