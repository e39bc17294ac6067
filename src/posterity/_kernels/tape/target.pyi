from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..._typing import Floats, Numbers

class Term:
    has_gradient: bool
    exact_gradient: bool
    def reads(self, row: int) -> bool: ...

class Callback(Term):
    function: Callable[[Floats, bool], Floats]
    def __init__(self, function: Callable[[Floats, bool], Floats]) -> None: ...

class LowLevel(Term):
    def __init__(self, low_level_callable: Any) -> None: ...

class Summed(Term):
    def __init__(
        self, terms: tuple[Term, ...], dimension: int, combinations: Floats, log_masses: Floats
    ) -> None: ...

class Target:
    dimension: int
    jacobian: bool
    exact_gradient: bool
    evaluations: int
    coordinates: tuple[Any, ...]
    terms: tuple[Term, ...]
    def __init__(
        self, coordinates: tuple[Any, ...], terms: tuple[Term, ...], jacobian: bool = True
    ) -> None: ...
    def reads_natural(self, i: int) -> bool: ...
    def __call__(self, points: Any, strict: bool = True) -> Floats: ...
    def at_natural(self, natural: Floats) -> Floats: ...
    def with_gradient(self, points: Floats) -> tuple[Floats, Floats]: ...

def call_at_each(
    function: Callable[..., object],
    points: Floats,
    failed: Callable[[Exception, Sequence[float]], float],
    checked: Callable[[object, Floats], Floats],
) -> Floats: ...
def name_values(names: Sequence[str], values: Iterable[float]) -> str: ...
def to_natural(u: Numbers, low: float, high: float) -> Floats: ...
def to_free(x: Numbers, low: float, high: float) -> Floats: ...
def log_jacobian(u: Numbers, low: float, high: float) -> Floats: ...
