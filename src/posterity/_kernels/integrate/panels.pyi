from collections.abc import Callable

from ..._typing import Array, Floats, Numbers

class Integrand: ...

class Callback(Integrand):
    def __init__(self, function: Callable[[Floats, Array], Numbers], outputs: int = 1) -> None: ...

def rule() -> Floats: ...
def integrate(
    function: Callable[[Floats, Array], Floats],
    breaks: Floats,
    rtol: Numbers,
    atol: Numbers,
    outputs: int = 1,
    most_splits: int = 50,
    most_panels: int = 200,
    limit: float = 0,
) -> tuple[Floats, int]: ...
