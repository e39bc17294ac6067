from collections.abc import Callable
from typing import Any

from ..._typing import Floats

class Term: ...

class Callback(Term):
    def __init__(self, function: Callable[[Floats, Floats, bool], Floats]) -> None: ...

class LowLevel(Term):
    def __init__(self, low_level_callable: Any) -> None: ...

class Target:
    dimension: int
    jacobian: bool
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
