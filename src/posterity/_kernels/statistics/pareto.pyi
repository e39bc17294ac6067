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
