from posterity._kernels.random.stream import Key
from posterity._typing import Array, Floats, Rng, Shape

class Sampler:
    def draw(
        self,
        rng: Key | Rng,
        shape: Shape,
        parameters: tuple[float | Floats, ...],
        workers: int | None,
    ) -> Array: ...
