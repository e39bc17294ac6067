"""The marginal law of each group, with the model's two parameters integrated out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from .._typing import Array, Floats, Numbers
from ..graph.law import Law, Measured
from .conjugates import Conjugate
from .groups_mixture import Mixtures, NodeMixture

SHARING = 8  # the most values that one group's mixture takes at once


class GroupsLaw(Law):
    """`entries` count through all the groups of the first of `fits`, then those of the next."""

    method = "quadrature"
    density_error_factor = 30.0  # the density is summed, not differenced

    def __init__(
        self, conjugate: Conjugate, fits: Sequence[Mixtures], groups_in_each: int, entries: Array
    ) -> None:
        self.conjugate, self.fits, self.groups_in_each = conjugate, fits, groups_in_each
        self.entries, self.shape = entries, entries.shape

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        first = self.entries.flat[:1] // self.groups_in_each
        return sum(self.fits[number].rules.answering.first.size for number in first)

    def _each(self, method: Callable[..., Floats], results: int, x: Numbers) -> list[Floats]:
        """The `results` rows of `method(fit, groups, x)`, gathered for every entry."""
        shape = np.broadcast_shapes(self.shape, np.shape(x))
        # A few values for each group, such as the ends of an interval, share its mixture.
        rows = math.prod(shape[: len(shape) - len(self.shape)])
        rows = rows if 0 < rows <= SHARING else 1
        entries = np.broadcast_to(self.entries, shape).reshape(rows, -1)[0]
        points = np.broadcast_to(x, shape).reshape(rows, -1)
        numbers, groups = np.divmod(entries, self.groups_in_each)
        found = np.empty((results, *points.shape))
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            own = numbers == number if len(self.fits) > 1 else slice(None)
            found[..., own] = method(self.fits[number], groups[own], points[:, own])
        return list(found.reshape(results, *shape))

    def support(self) -> tuple[Numbers, Numbers]:
        return self.conjugate.population(0.5, 1.0).support()

    def take(self, positions: Array) -> GroupsLaw:
        entries = np.asarray(self.entries.ravel()[positions])
        return GroupsLaw(self.conjugate, self.fits, self.groups_in_each, entries)

    def logpdf(self, x: Numbers) -> Floats:
        return np.log(self._each(partial(Mixtures.evaluate, function=NodeMixture.pdf), 1, x)[0])

    def tail(self, x: Numbers, upper: bool) -> Floats:
        return self._each(partial(Mixtures.tail, upper=upper), 1, x)[0]

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        tail, error = self._each(partial(Mixtures.measure_tail, upper=upper), 2, x)
        return Measured(tail, error, self.evaluations)

    def probability_error(self, x: Numbers) -> Numbers:
        return self.measure_tail(x, False).error

    def quantile(self, q: Numbers, upper: bool) -> Floats:
        return self._each(partial(Mixtures.quantile_and_density, upper=upper), 2, q)[0]

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
        x, error = self._each(partial(Mixtures.measure_quantile, upper=upper), 2, q)
        return Measured(x, error, self.evaluations)

    @cached_property
    def _moments(self) -> list[Floats]:
        return self._each(lambda fit, groups, _: fit.moments(groups)[:, None], 4, 0.0)

    def mean(self) -> Floats:
        return self._moments[0]

    def std(self) -> Floats:
        return self._moments[1]

    def var(self) -> Floats:
        return np.square(self.std())

    def moment_error(self, order: int) -> Floats:
        return self._moments[2] if order == 1 else 2 * self._moments[1] * self._moments[3]
