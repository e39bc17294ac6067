from collections.abc import Callable

from .code import Code
from .target import Term

class Tape(Term):
    def __init__(self, write: Callable[[bool], Code]) -> None: ...
    @property
    def calls_back(self) -> bool: ...
    @property
    def cost(self) -> float: ...
