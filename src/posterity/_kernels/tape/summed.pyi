from ..._typing import Floats
from .target import Term

class Summed(Term):
    def __init__(
        self, terms: tuple[Term, ...], dimension: int, combinations: Floats, log_masses: Floats
    ) -> None: ...
