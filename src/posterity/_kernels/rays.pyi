from .._typing import Floats
from .target import Target

def rises(
    target: Target, point: Floats, scale: Floats, directions: Floats, radii: tuple[float, ...]
) -> list[tuple[float, Floats]]: ...
