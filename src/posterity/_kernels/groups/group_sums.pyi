from ..._typing import Floats
from ..tape.target import Term

class BetaBinomialSum(Term):
    def __init__(self, successes: Floats, trials: Floats, high: float) -> None: ...

class GammaPoissonSum(Term):
    def __init__(self, events: Floats, exposure: Floats) -> None: ...

class NormalNormalSum(Term):
    def __init__(self, estimates: Floats, se: Floats, centre: float) -> None: ...
