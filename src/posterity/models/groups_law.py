"""The marginal law of each group, with the fit's parameters integrated out."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._typing import Array, Floats
from ..distributions.family import ScalarFamily
from ..errors import ComputationError
from ..graph.law import Law, Measured, Values
from ..inference.quadrature.compact import Rule
from .groups_mixture import CAUTION, Mixtures, NodeMixture

# Data without a single event can give such errors. An infinite one leaves the job to Monte Carlo.
WORSE_THAN_DRAWS = 3e-3
SHARING = 8  # the most values that one group's mixture takes at once


class GroupsLaw(Law):
    method = "quadrature"
    density_error_factor = 30.0  # the density is summed, not differenced

    def __init__(self, mixtures: Mixtures, groups: Array) -> None:
        self.mixtures, self.groups, self.shape = mixtures, groups, groups.shape

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        return self.mixtures.rules.answering.first.size

    def _each(self, function: Callable[..., Floats], x: Values, rule: Rule | None = None) -> Floats:
        """`function(mixture, x)` for every entry, but only once for equal groups at equal x."""
        mixtures, shape = self.mixtures, np.broadcast_shapes(self.shape, np.shape(x))
        # A few values for each group, such as the ends of an interval, share its mixture.
        rows = math.prod(shape[: len(shape) - len(self.shape)])
        rows = rows if 0 < rows <= SHARING else 1
        kinds = np.broadcast_to(mixtures.kinds[self.groups], shape).reshape(rows, -1)[0]
        x = np.broadcast_to(x, shape).reshape(rows, -1)
        _, first, places = np.unique(kinds, return_index=True, return_inverse=True)
        if not np.array_equal(x, x[:, first[places]]):
            first = places = np.arange(len(kinds))
        results = mixtures.apply(
            function, rule or mixtures.rules.answering, kinds[first], x[:, first]
        )
        return results[..., places].reshape(results.shape[:-2] + shape)

    def _checked(self, function: Callable[..., Floats], x: Values) -> tuple[Floats, Floats]:
        value = self._each(function, x)
        return value, CAUTION * np.abs(
            value - self._each(function, x, self.mixtures.rules.checking)
        )

    def support(self) -> tuple[Values, Values]:
        return self.mixtures.conjugate.law(1.0, 1.0).support()

    def logpdf(self, x: Values) -> Values:
        return self._each(NodeMixture.logpdf, x)

    def tail(self, x: Values, upper: bool) -> Values:
        return self._each(lambda law, x: law.tail(x, upper), x)

    def quantile(self, q: Values, upper: bool) -> Values:
        return self._each(lambda law, q: law.quantile_and_density(q, upper), q)[0]

    def probability_error(self, x: Values) -> Values:
        return self.measure_tail(x, False).error

    def _error_of(self, tail: Values, x: Values, upper: bool) -> Floats:
        rules = self.mixtures.rules
        check = self._each(lambda law, x: law.tail(x, upper), x, rules.checking)
        error = CAUTION * np.abs(tail - check) + rules.least_error
        return np.where(error > WORSE_THAN_DRAWS, np.inf, error)

    def measure_tail(self, x: Values, upper: bool) -> Measured:
        tail = self.tail(x, upper)
        return Measured(tail, self._error_of(tail, x, upper), self.evaluations)

    def measure_quantile(self, q: Values, upper: bool) -> Measured:
        x, density = self._each(lambda law, q: law.quantile_and_density(q, upper), q)
        return Measured(x, self._error_of(q, x, upper) / density, self.evaluations)

    def take(self, positions: Array) -> GroupsLaw:
        return GroupsLaw(self.mixtures, np.asarray(self.groups.ravel()[positions]))

    @cached_property
    def _moments(self) -> Floats:
        """[mean or sd, value or error, *entry]"""
        moments = np.array(
            [
                self._checked(lambda law, _: law.mean()[None], 0),
                self._checked(lambda law, _: law.std()[None], 0),
            ]
        )
        moments[:, 1] += moments[1, 0] * self.mixtures.rules.least_error
        without_data = self.mixtures.data.real[self.groups] == 0
        if without_data.any():
            moments[:, :, without_data] = self._population_moments()[..., None]
        return moments

    def _population_moments(self) -> Floats:
        """With no data to tame their tails they may not exist, which only the full grid shows."""
        conjugate, posterior = self.mixtures.conjugate, self.mixtures.posterior
        first, second = posterior.problem.coordinates

        def expect(function: Callable[[ScalarFamily], Floats]) -> tuple[float, float]:
            def at(points: Floats) -> Floats:
                parameters = first.constrain(points[0]), second.constrain(points[1])
                return function(conjugate.law(*conjugate.update(*parameters, 0.0, 0.0)))

            try:
                found = posterior.expectation(at, None)
            except ComputationError:
                found = None
            return (np.nan, np.nan) if found is None else (found.value, found.error)

        mean, mean_error = expect(lambda law: law.mean())
        variance, error = expect(lambda law: law.var() + (law.mean() - mean) ** 2)
        return np.array([[mean, mean_error], [np.sqrt(variance), error / np.sqrt(variance)]])

    def mean(self) -> Values:
        return self._moments[0, 0]

    def std(self) -> Values:
        return self._moments[1, 0]

    def var(self) -> Values:
        return np.square(self.std())

    def moment_error(self, order: int) -> Values:
        return self._moments[0, 1] if order == 1 else 2 * self._moments[1].prod(axis=0)
