from posterity._typing import Array, Floats

LARGEST_INDEX: int

def ellipsoids(extents: list[list[tuple[int, int, int]]]) -> Array: ...

class Lattice:
    dimension: int
    size: int
    largest_index: int
    keys: Array
    log_weights: Floats
    weights: Floats
    neighbours: Array
    peak: float
    total: float
    def __init__(self, dimension: int, keys: Array, log_weights: Floats) -> None: ...
    def indices(self) -> Array: ...
    def frontier(
        self, importance: Floats, threshold: float, longest_steps: tuple[float, ...]
    ) -> Array: ...
    def halving(self, axis: int, importance: Floats, threshold: float) -> tuple[Array, Array]: ...
    def joined(self, own_keys: Array, new_keys: Array, new_log_weights: Floats) -> Lattice: ...
    def errors(
        self, terms: Floats, longest_steps: tuple[float, ...], most_gain: float
    ) -> Floats: ...
