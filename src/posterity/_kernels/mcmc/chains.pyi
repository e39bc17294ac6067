from ..._typing import Array, Floats
from ..random.stream import Key
from .centring import Centred

GROUP_SIZE: int
JUMP_DEGREES: int

class Chains:
    step: float
    duration: float
    wanted_acceptance: float
    most_steps: int
    adaptations: int
    gradients: int
    retries: int
    density: Centred
    jumps: Floats
    wall: Floats
    def __init__(self, density: Centred, key: Key, hamiltonian: bool) -> None: ...
    def place(self, u: Floats) -> None: ...
    def set_metric(self, scales: Floats, axes: Floats, variances: Floats) -> None: ...
    def set_mixture(self, shares: Floats, centres: Array, scales: Array) -> None: ...
    def run(self, out: Floats, stage: str, thinning: int) -> None: ...
