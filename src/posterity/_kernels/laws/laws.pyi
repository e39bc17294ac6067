from collections.abc import Callable
from typing import Literal, TypeAlias

from ..._typing import Array, Floats, Numbers, Shape
from ...graph.bijectors import Affine, Chain
from ...graph.expressions import UnaryMap
from ...graph.law import Kernels, Law

_Found: TypeAlias = tuple[Floats, Floats, int]
_Columns: TypeAlias = tuple[Numbers, ...]

# The questions of `ask`.
LOG_DENSITY: int
TAIL: int
QUANTILE: int
INVERSE: int
# The operations of a pair.
ADD: int
MINUS_KNOWN: int
KNOWN_MINUS: int
MULTIPLY: int
OVER_KNOWN: int
KNOWN_OVER: int

LOBATTO_NODES: int

class NoRouteError(Exception): ...

def gauss_rule() -> Floats: ...
def chain_shape(chain: Chain, values: Numbers | Law) -> Shape: ...
def chain_forward(chain: Chain, x: Numbers) -> Numbers: ...
def chain_backward(chain: Chain, y: Numbers) -> Numbers: ...
def chain_log_slope(chain: Chain, x: Numbers) -> Numbers: ...
def chain_image(chain: Chain, low: Numbers, high: Numbers) -> tuple[Numbers, Numbers]: ...
def find_mode(score: Callable[[Floats], Numbers], points: Floats, discrete: bool) -> Numbers: ...
def ask(law: Law, question: int, x: Numbers, upper: bool, /) -> _Found: ...

class CompiledLaw: ...

class Leaf(CompiledLaw):
    def __init__(
        self, law: Law, shape: Shape, kernels: Kernels | None, take: Callable[[Array], Law], /
    ) -> None: ...

class Mixture(CompiledLaw):
    def __init__(self, law: Law, shape: Shape, /) -> None: ...

class Map(CompiledLaw):
    def __init__(self, law: Law, shape: Shape, base: Law, chain: Chain, /) -> None: ...

class RoundedMap(Map):
    def __init__(
        self, law: Law, shape: Shape, base: Law, affine: Affine, shift_error: Numbers, /
    ) -> None: ...

class CountMap(Map):
    def __init__(
        self, law: Law, shape: Shape, base: Law, chain: Chain, maps: tuple[UnaryMap, ...], /
    ) -> None: ...

class Integral(CompiledLaw):
    def __init__(
        self, law: Law, shape: Shape, first: Law, second: Law, operation: int, corner: Numbers, /
    ) -> None: ...

class TwoArms(Integral):
    def __init__(
        self,
        law: Law,
        shape: Shape,
        first: Law,
        second: Law,
        operation: int,
        corner: Numbers,
        family: int,
        in_logs: bool,
        first_arm: _Columns,
        second_arm: _Columns,
        /,
    ) -> None: ...

class Sum(CompiledLaw):
    def __init__(
        self,
        law: Law,
        shape: Shape,
        other: Law,
        counted: Law,
        operation: int,
        mean: Numbers | None,
        sd: Numbers,
        ratios: _Columns,
        /,
    ) -> None: ...

class Contest:
    def __init__(
        self,
        rule: Floats,
        laws: list[Law],
        axis: Chain,
        present: Array,
        leaders: Array,
        floors: Floats,
        /,
    ) -> None: ...
    def run(self) -> Floats: ...

class Surveyor:
    def __init__(
        self, law: Law, prob: float, levels: list[float], edges: _Columns, pieces: int, /
    ) -> None: ...

class IntervalSearch(Surveyor):
    def run(self) -> _Found: ...

class RegionSearch(Surveyor):
    def run(self) -> _Found | Literal[True] | None: ...

class CountIntervalSearch:
    def __init__(self, law: Law, prob: float, /) -> None: ...
    def run(self) -> _Found: ...

class Expectation:
    def __init__(
        self,
        function: Callable[..., list[Array]],
        sources: tuple[list[Law], ...],
        constants: list[Numbers],
        correlation: Numbers,
        shape: Shape,
        order: int,
        steep: int,
        /,
    ) -> None: ...
    def run(self) -> tuple[Floats, int]: ...
