from collections.abc import Callable, Sequence
from enum import IntEnum

from ..._typing import Array, Floats, Numbers
from ..integrate.continuation import ContinuedDensity
from ..optimize.search import Mode

MOST_NODES: int

class Stopped(Exception): ...

class Outcome(IntEnum):
    SETTLED = 0
    TOO_MANY_NODES = 1
    TOO_MANY_STEPS = 2
    UNBOUNDED = 3
    BEYOND_DOUBLES = 4

class Failure(IntEnum):
    IS_NAN = 1
    OVERFLOWS = 2

class MarginalTable:
    error: float
    evaluations: int
    def logpdf(self, u: Numbers) -> Numbers: ...
    def tail(self, u: Numbers, upper: bool) -> Numbers: ...
    def quantile(self, q: Numbers, upper: bool) -> Numbers: ...

class JointSampler:
    uniforms_needed: int
    def __init__(self, quadrature: Quadrature) -> None: ...
    def draws(self, uniforms: Floats) -> Floats: ...

class Rows:
    t: Floats
    masses: Floats
    def __init__(self, quadrature: Quadrature, parameter: int, least: int) -> None: ...
    def conditionals(self, t: Floats, per_step: int) -> tuple[Floats, Floats, Floats]: ...

class Quadrature:
    density: ContinuedDensity | None
    rtol: float
    size: int
    origin: Floats
    points: Floats
    log_evidence: tuple[float, float]
    def __init__(
        self,
        density: ContinuedDensity,
        modes: Sequence[Mode],
        funnel: tuple[float, float] | None,
        rtol: float,
        rounding: float,
    ) -> None: ...
    def fit(self, most_nodes: int, deep: bool) -> None: ...
    def with_density(self, density: ContinuedDensity | None) -> Quadrature: ...
    def means(
        self,
        function: Callable[[Floats], Floats],
        guides: int,
        tol: float,
        floor: float,
        most_nodes: int,
        rtol: float,
    ) -> tuple[Floats, Floats, Floats, Array, int]: ...
    def marginal(self, parameter: int) -> MarginalTable | None: ...
    def table(self, levels: Floats) -> tuple[Floats, Floats, int] | None: ...
