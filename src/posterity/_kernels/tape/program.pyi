from typing import Any

from ..._typing import Numbers
from .target import Term

class Program(Term):
    def __init__(self, slots: list[Any], rows: int, weights: Numbers, offset: float) -> None: ...
