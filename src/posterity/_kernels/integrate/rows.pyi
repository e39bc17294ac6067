from ..._typing import Floats
from .posterior import Quadrature

class Rows:
    t: Floats
    masses: Floats
    def __init__(self, quadrature: Quadrature, parameter: int, least: int) -> None: ...
    def conditionals(self, t: Floats, per_step: int) -> tuple[Floats, Floats, Floats]: ...
