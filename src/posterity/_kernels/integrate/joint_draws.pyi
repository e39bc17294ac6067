from ..._typing import Floats
from .posterior import Quadrature

class JointSampler:
    uniforms_needed: int
    def __init__(self, quadrature: Quadrature) -> None: ...
    def draws(self, uniforms: Floats) -> Floats: ...
