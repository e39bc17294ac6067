from ..._typing import Array, Floats
from ..tape.target import Target

def rounding_at(target: Target, origin: Floats, offsets: Array) -> Floats: ...
