"""The distribution of correlation matrices of Lewandowski, Kurowicka and Joe (2009)."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from .._inputs import POSITIVE, draw_count
from .._kernels.random import samplers
from .._kernels.random.stream import Key, key_from
from .._typing import Array, Numbers, Numeric, Rng, Shape
from ..graph.batches import take
from ..graph.law import Law
from .affine import AffineLaw
from .base import Distribution
from .beta import BetaLaw
from .family import Family
from .form import form_of

TOLERANCE = 1e-6  # of the symmetry and the diagonal; lets in a matrix that was held as float32


class LKJLaw(Family):
    """The partial correlations of a C-vine are independent, each 2 Beta(a, a) - 1."""

    n: int
    concentration: Any

    bounds = (-1.0, 1.0)
    closed_support = True

    def vine_shape(self, column: int) -> Numbers:
        """The shape a of the partial correlations below the diagonal in this column."""
        return self.concentration + (self.n - 2 - column) / 2

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        key, factor = key_from(rng), np.zeros((self.n, self.n, *batch))
        left = np.ones((self.n, *batch))  # the length that each row of the factor has yet to take
        for column in range(self.n - 1):
            a, below = self.vine_shape(column), slice(column + 1, None)
            logits = samplers.logit_beta.draw(key.child(column), left[below].shape, (a, a), workers)
            factor[column, column], factor[below, column] = (
                left[column],
                np.tanh(logits / 2) * left[below],
            )
            left[below] /= np.cosh(np.clip(logits / 2, -700, 700))
        factor[-1, -1] = left[-1]
        matrices = np.einsum("ik...,jk...->...ij", factor, factor).clip(-1, 1)
        return np.where(np.eye(self.n, dtype=bool), 1.0, matrices)

    def log_normalizer(self) -> Numbers:
        """The log of the integral of det(x)**(concentration - 1)."""
        shapes: list[Any] = [self.vine_shape(column) for column in range(self.n - 1)]
        return sum((self.n - 1 - i) * special.betaln(0.5, a) for i, a in enumerate(shapes))

    def logpdf(self, x: Any) -> Numbers:
        flaw = np.maximum(np.abs(x - x.mT), np.eye(self.n) * np.abs(x - 1)).max(axis=(-2, -1))
        roots = np.linalg.eigvalsh(np.where(np.isfinite(x), x, 0.0))
        inside = (self.concentration - 1) * np.log(roots).sum(axis=-1) - self.log_normalizer()
        return np.where((flaw <= TOLERANCE) & (roots[..., 0] > 0), inside, -np.inf)

    def marginal(self, positions: Array | None) -> Law | None:
        if positions is None or np.any(positions % self.n**2 % (self.n + 1) == 0):  # the diagonal
            return None
        a = take(self.vine_shape(0), np.shape(self.concentration), positions // self.n**2)
        return AffineLaw(BetaLaw(a, a), 2.0, -1.0)

    def mean(self) -> Numbers:
        return np.eye(self.n)

    def var(self) -> Numbers:
        return np.multiply.outer(1 / (2 * self.vine_shape(0) + 1), 1 - np.eye(self.n))

    def mode(self) -> Numbers:
        return np.multiply.outer(np.where(self.concentration > 1, 1.0, np.nan), np.eye(self.n))


class LKJ(Distribution):
    """An `n` by `n` correlation matrix, with density proportional to det**(concentration - 1).

    Examples
    --------
    >>> LKJ(2, 1.5).var().tolist()
    [[0.0, 0.25], [0.25, 0.0]]
    """

    constraint = "correlation"

    def __init__(self, n: int, concentration: Numeric) -> None:
        self.event_shape = (draw_count("n", n, at_least=2),) * 2
        super().__init__(
            form_of(partial(LKJLaw, self.event_shape[0]), concentration=POSITIVE), concentration
        )

    @property
    def parameters(self) -> dict[str, Any]:
        return {"n": self.event_shape[0], **super().parameters}
