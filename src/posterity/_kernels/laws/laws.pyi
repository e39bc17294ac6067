from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Literal, TypeAlias

from ..._typing import Array, Floats, Numbers, Shape
from ...graph.bijectors import Affine, Chain
from ...graph.expressions import UnaryMap
from ...graph.law import Kernels, Law

_Found: TypeAlias = tuple[Floats, Floats, int]

class NoRouteError(Exception): ...

class Question(IntEnum):
    LOG_DENSITY = ...
    TAIL = ...
    QUANTILE = ...
    INVERSE = ...

class Operation(IntEnum):
    ADD = ...
    MINUS_KNOWN = ...
    KNOWN_MINUS = ...
    MULTIPLY = ...
    OVER_KNOWN = ...
    KNOWN_OVER = ...

def ask(law: Law, question: Question, x: Numbers, upper: bool = False) -> _Found: ...

class CompiledLaw: ...

class Leaf(CompiledLaw):
    def __init__(
        self, law: Law, shape: Shape, kernels: Kernels | None, take: Callable[[Array], Law]
    ) -> None: ...

class Mixture(CompiledLaw):
    def __init__(self, law: Law, shape: Shape) -> None: ...

class Map(CompiledLaw):
    def __init__(self, law: Law, shape: Shape, base: Law, chain: Chain) -> None: ...

class RoundedMap(Map):
    def __init__(
        self, law: Law, shape: Shape, base: Law, affine: Affine, shift_error: Numbers
    ) -> None: ...

class CountMap(Map):
    def __init__(
        self, law: Law, shape: Shape, base: Law, chain: Chain, maps: tuple[UnaryMap, ...]
    ) -> None: ...

class Integral(CompiledLaw):
    def __init__(
        self, law: Law, shape: Shape, first: Law, second: Law, operation: Operation, corner: Numbers
    ) -> None: ...

class TwoArms(Integral):
    def __init__(
        self,
        law: Law,
        shape: Shape,
        first: Law,
        second: Law,
        operation: Operation,
        corner: Numbers,
        family: int,
        in_logs: bool,
        first_shapes: tuple[Numbers, Numbers],
        second_shapes: tuple[Numbers, Numbers],
        scales: Sequence[Numbers],
    ) -> None: ...

class Sum(CompiledLaw):
    def __init__(
        self,
        law: Law,
        shape: Shape,
        other: Law,
        counted: Law,
        operation: Operation,
        mean: Numbers | None,
        sd: Numbers,
        ratios: Sequence[tuple[Numbers, Numbers, Numbers]],
    ) -> None: ...

class Surveyor:
    def __init__(
        self, law: Law, prob: float, levels: Sequence[float], edges: Sequence[Numbers], pieces: int
    ) -> None: ...

class IntervalSearch(Surveyor):
    def run(self) -> _Found: ...

class RegionSearch(Surveyor):
    def run(self) -> _Found | Literal[True] | None: ...

class CountIntervalSearch:
    def __init__(self, law: Law, prob: float, trials: int) -> None: ...
    def run(self) -> _Found: ...

class Expectation:
    def __init__(
        self,
        function: Callable[..., list[Array]],
        sources: Sequence[Sequence[Law]],
        constants: Sequence[Numbers],
        correlation: Numbers,
        shape: Shape,
        order: int,
        steep: int,
    ) -> None: ...
    def run(self) -> tuple[Floats, int]: ...
