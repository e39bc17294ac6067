from typing import Any

from ..._typing import Floats
from ..tape.target import Target

def rises(
    target: Target, mode: Any, directions: Floats, radii: tuple[float, ...]
) -> list[tuple[float, Floats]]: ...
