from posterity._typing import Array, Floats

SUMS_PER_ENTRY: int
CENTRE: int
UNIT: int

def add_counts(sums: Floats, hits: Floats, n: int) -> None: ...
def add_draws(
    sums: Floats, draws: Array, weights: Floats | None, first: int = 0, counts: Array = ...
) -> Floats: ...
def add_sums(sums: Floats, more: Floats) -> None: ...
def statistics(
    sums: Floats,
    which: str,
    unseen: float,
    always_unseen: bool,
    largest_share: float,
    inflation: Floats | None = None,
) -> tuple[Floats, list[int]]: ...
