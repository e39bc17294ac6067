"""The multinomial distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._inputs import COUNT, PROBABILITY
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._kernels.random.stream import Key, key_from
from .._typing import Array, Floats, Numbers, Numeric, Rng, Shape
from ..graph.law import Law
from ..graph.summand import call
from ..graph.tails import Tails
from ..graph.variable import Variable
from .base import Distribution
from .binomial import BinomialLaw
from .dirichlet import check_total, checked_total
from .family import Family, TailsOf
from .form import Form, Parameter


class MultinomialLaw(Family):
    n: Any
    p: Any

    discrete = closed_support = True

    @property
    def _entries(self) -> BinomialLaw:
        n = self.n if isinstance(self.n, float) else self.n[..., np.newaxis]
        return BinomialLaw(n, self.p / checked_total(self.p.sum(axis=-1)[..., np.newaxis]))

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        """Each count is binomial, given those before it."""
        key, left, counts = key_from(rng), np.broadcast_to(self.n, batch).astype(np.int64), []
        rests = np.cumsum(self.p[..., ::-1], axis=-1)[..., ::-1]
        shares = self.p / np.where(rests > 0, rests, 1.0)
        for place in range(self.p.shape[-1]):
            parameters = np.asarray(left, float), shares[..., place]
            counts.append(samplers.binomial.draw(key.child(place), batch, parameters, workers))
            left = left - counts[-1]
        return np.stack(counts, axis=-1)

    def support(self) -> tuple[Numbers, Numbers]:
        return self._entries.support()

    def impossible(self, data: Floats) -> tuple[Array, str]:
        wrong = np.floor(data) != data
        if not isinstance(self.n, Variable):
            wrong = wrong | (data.sum(axis=-1) != self.n)[..., np.newaxis]
        return wrong, "is in a row that must hold whole numbers that sum to n under"

    def logpdf(self, x: Any) -> Numbers:
        """Independent Poisson counts, given their total. At these rates no term is large."""
        each = call(densities.poisson, x, self._entries.mean()).sum(axis=-1)
        inside = each - call(densities.poisson, self.n, self.n)
        return np.where(x.sum(axis=-1) == self.n, inside, -np.inf)

    def marginal(self, positions: Array | None) -> Law | None:
        return self._entries.marginal(positions)

    def mean(self) -> Numbers:
        return self._entries.mean()

    def var(self) -> Numbers:
        return self._entries.var()

    def tail_classes(self, of: TailsOf) -> Tails:
        return BinomialLaw(self.n, 0.5).tail_classes(of)


def _check(n: Numbers, p: Floats) -> None:
    check_total("p", p)


FORM = Form(MultinomialLaw, (Parameter("n", COUNT), Parameter("p", PROBABILITY, rank=1)), _check)


class Multinomial(Distribution):
    """The counts of each category in `n` trials, with the probabilities on the last axis of `p`.

    Examples
    --------
    >>> round(Multinomial(3, [0.5, 0.25, 0.25]).pmf([1, 1, 1]), 9)
    0.1875
    """

    def __init__(self, n: Numeric, p: Numeric) -> None:
        super().__init__(FORM, n, p)

    def _event_shape_of(self, *values: Any) -> Shape:
        return tuple(values[1].shape[-1:])
