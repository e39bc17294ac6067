from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeVar

from posterity._kernels.random.stream import Key
from posterity._typing import Array, Floats
from posterity.graph import Variable
from posterity.graph.plan import Rows

Node = TypeVar("Node")  # a Variable, unless `parents_of` leads through something else

class Block:
    key: Key
    size: int
    rows: Rows
    workers: int | None
    first: int
    weights: Floats | None
    def __init__(
        self,
        key: Key,
        size: int,
        rows: Rows,
        workers: int | None,
        first: int = 0,
        weights: Floats | None = None,
    ) -> None: ...

def ancestry(
    outputs: Iterable[Node],
    given: Container[Node] = ...,
    parents_of: Callable[[Node], tuple[Node, ...]] | None = ...,
) -> list[Node]: ...

class Schedule:
    nodes: list[Variable]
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
