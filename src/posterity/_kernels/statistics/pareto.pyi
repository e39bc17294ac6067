from collections.abc import Iterable

from posterity._kernels.graph.schedule import Block
from posterity._typing import Array, Floats

def fit_pareto(excesses: Floats) -> tuple[float, float]: ...
def tail_allowance(
    extremes: Floats,
    exists: Array,
    order: int,
    draws: int,
    is_weighted: bool,
    stored: Floats | None,
) -> Floats: ...
def largest_deviations(
    entries: Array,
    centres: Floats,
    order: int,
    count: int,
    batches: Iterable[tuple[Array, Block | None]],
) -> Floats: ...
