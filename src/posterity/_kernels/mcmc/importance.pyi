from ..._typing import Floats
from ..integrate.continuation import ContinuedDensity
from ..random.stream import Key
from .proposal import Proposal

class Sampler:
    def __init__(self, density: ContinuedDensity, mode: Floats, peak: float) -> None: ...
    def weigh(
        self, proposal: Proposal, key: Key, count: int, is_pilot: bool
    ) -> tuple[Floats, Floats, Floats]: ...
    def growth(
        self, proposal: Proposal, key: Key, sample: object, walkers: int
    ) -> tuple[float, Floats]: ...
