from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from posterity._kernels.random.stream import Key
from posterity._typing import Array
from posterity.graph import Variable
from posterity.graph.plan import Rows

class Block:
    key: Key
    size: int
    rows: Rows
    workers: int | None
    def __init__(self, key: Key, size: int, rows: Rows, workers: int | None) -> None: ...

def ancestry(
    outputs: Iterable[Variable],
    given: Container[Variable] = ...,
    parents_of: Callable[[Variable], tuple[Variable, ...]] = ...,
) -> list[Variable]: ...

class Schedule:
    sources: list[Any]
    widest: int
    outputs: list[int]
    def __init__(self, outputs: Sequence[Variable], given: Sequence[Variable] = ()) -> None: ...
    def run(
        self,
        block: Block,
        given: Sequence[Any] = (),
        ties: list[tuple[Variable, int]] = ...,
        mend: Callable[[Variable, int, list[int], list[Array], Array], Array] = ...,
    ) -> list[Array]: ...
