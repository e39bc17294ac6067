"""Variables that factor or build small matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._typing import Floats
from .arrays import Indexed, numbered
from .expressions import as_variable
from .variable import Block, Variable, implements


@implements(np.linalg.cholesky)
class Cholesky(Variable):
    """The lower triangular factor of each matrix on the last two axes, from its lower triangle."""

    def __init__(self, matrices: Variable) -> None:
        if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
            raise ValueError(f"cholesky needs square matrices, but the shape is {matrices.shape}")
        self.parents, self.shape = (matrices,), matrices.shape

    def draw_block(self, block: Block, *parents: Any) -> Floats:
        return np.moveaxis(np.linalg.cholesky(np.moveaxis(parents[0], -1, 0)), 0, -1)


class Whitened(Variable):
    """The z with `factors @ z == vectors`, for lower triangular factors. Batches broadcast."""

    def __init__(self, factors: Variable, vectors: Variable) -> None:
        self.parents = factors, vectors
        self.shape = np.broadcast_shapes(factors.shape[:-1], vectors.shape)

    def draw_block(self, block: Block, *parents: Any) -> Floats:
        factors, vectors = parents
        solved = np.array(np.broadcast_to(vectors, (*self.shape, block.size)), float)
        for i in range(self.shape[-1]):
            solved[..., i, :] /= factors[..., i, i, :]
            solved[..., i + 1 :, :] -= factors[..., i + 1 :, i, :] * solved[..., i : i + 1, :]
        return solved


@implements(np.outer)
def outer(first: object, second: object) -> Variable:
    a, b = as_variable("a", first), as_variable("b", second)
    return Indexed(a, numbered(a).reshape(-1, 1)) * Indexed(b, numbered(b).reshape(1, -1))


@implements(np.diag)
def diag(x: Variable) -> Variable:
    if x.ndim == 1:
        return Indexed(x, numbered(x)) * np.eye(x.size)
    return Indexed(x, np.diag(numbered(x)).copy())
