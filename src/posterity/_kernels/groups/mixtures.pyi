from collections.abc import Callable, Sequence

from ..._typing import Floats
from ..quadrature.posterior import Quadrature

CAUTION: float
# The questions of `answer`.
DENSITY: int
TAIL: int
QUANTILE: int
MOMENTS: int

def answer(
    population: str, rule: Floats, question: int, data: Floats, x: Floats, upper: bool = False, /
) -> Floats: ...
def choose_rules(
    population: str,
    data: Floats,
    fit: Quadrature,
    to_natural: Sequence[Callable[[Floats], Floats]],
    /,
) -> tuple[Floats, Floats, float]: ...
