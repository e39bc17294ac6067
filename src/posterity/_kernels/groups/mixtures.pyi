from collections.abc import Callable, Sequence
from enum import IntEnum

from ..._typing import Floats
from ..quadrature.posterior import Quadrature

CAUTION: float

class Question(IntEnum):
    DENSITY = 0
    TAIL = 1
    QUANTILE = 2
    MOMENTS = 4

def answer(
    population: str, rule: Floats, question: Question, data: Floats, x: Floats, upper: bool = False
) -> Floats: ...
def choose_rules(
    population: str, data: Floats, fit: Quadrature, to_natural: Sequence[Callable[[Floats], Floats]]
) -> tuple[Floats, Floats, float]: ...
