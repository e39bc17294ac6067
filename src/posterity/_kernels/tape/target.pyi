from collections.abc import Callable
from typing import Any

from ..._typing import Floats

class Term:
    has_gradient: bool
    exact_gradient: bool
    def reads(self, row: int) -> bool: ...

class Callback(Term):
    function: Callable[[Floats, Floats, bool], Floats]
    def __init__(self, function: Callable[[Floats, Floats, bool], Floats]) -> None: ...

class LowLevel(Term):
    def __init__(self, low_level_callable: Any) -> None: ...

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
    @property
    def trusted(self) -> Floats: ...
    def reads_natural(self, i: int) -> bool: ...
    def __call__(self, points: Any, strict: bool = True) -> Floats: ...
    def at_natural(self, natural: Floats) -> Floats: ...
    def with_gradient(self, points: Floats) -> tuple[Floats, Floats]: ...
