from collections.abc import Iterable

from posterity._kernels.graph.schedule import Block
from posterity._typing import Array, Floats

UNSEEN_EVENTS: float

class Moments:
    draws: int
    centres: Floats
    ranges: Floats
    def __init__(
        self,
        entries: int,
        batches: Iterable[tuple[Array, Block]] = (),
        checkpoints: Array | None = None,
    ) -> None: ...
    def add_counts(self, hits: Floats, draws: int) -> None: ...
    def extend(self, parts: Iterable[Moments]) -> None: ...
    def estimates(self, which: str, is_event: bool, inflation: Floats | None = None) -> Floats: ...
    def running_means(self, is_event: bool) -> Floats: ...
    def suspects(self, squares: bool = False) -> list[int]: ...
