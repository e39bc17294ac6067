"""The marginal law of each group, with the fit's parameters integrated out."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._typing import Array, Floats
from ..distributions.family import ScalarFamily
from ..errors import ComputationError
from ..inference.quadrature.compact import Rule
from ..variables.law import Law, Measured, Values
from .groups_mixture import CAUTION, Mixtures, NodeMixture

# Data without a single event can give such errors. An infinite one leaves the job to Monte Carlo.
WORSE_THAN_DRAWS = 3e-3


class GroupsLaw(Law):
    method = "quadrature"

    def __init__(self, mixtures: Mixtures, groups: Array) -> None:
        self.mixtures, self.groups, self.shape = mixtures, groups, groups.shape

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        return self.mixtures.rules.answering.first.size

    def _each(self, function: Callable[..., Floats], x: Values, rule: Rule | None = None) -> Floats:
        """`function(mixture, x)` for every entry, but only once for equal groups at equal x."""
        mixtures = self.mixtures
        rule = rule or mixtures.rules.answering
        kinds, x = np.broadcast_arrays(mixtures.kinds[self.groups], np.asarray(x, float))
        if 4 * len(mixtures.distinct) > 3 * len(mixtures.kinds):  # too few to repay a sort
            return mixtures.apply(function, rule, kinds.ravel(), x.ravel()).reshape(x.shape)
        pairs = np.empty(x.shape, complex)
        pairs.real, pairs.imag = kinds, x
        pairs, places = np.unique(pairs.ravel(), return_inverse=True)
        results = mixtures.apply(function, rule, pairs.real.astype(np.intp), pairs.imag)
        return results[places].reshape(x.shape)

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
        return self._each(lambda law, q: law.quantile(q, upper), q)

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
        x = self.quantile(q, upper)
        return Measured(x, self._error_of(q, x, upper) / self.pdf(x), self.evaluations)

    def take(self, positions: Array) -> GroupsLaw:
        return GroupsLaw(self.mixtures, np.asarray(self.groups.ravel()[positions]))

    @cached_property
    def _moments(self) -> Floats:
        """[mean or sd, value or error, *entry]"""
        moments = np.array(
            [
                self._checked(lambda law, _: law.mean(), 0),
                self._checked(lambda law, _: law.std(), 0),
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
        first, second = posterior.grid.frame.density.model._coordinates

        def expect(function: Callable[[ScalarFamily], Floats]) -> tuple[float, float]:
            def at(points: Floats) -> Floats:
                parameters = first.constrain(points[0]), second.constrain(points[1])
                return function(conjugate.law(*conjugate.update(*parameters, 0.0, 0.0)))

            try:
                found = posterior._expectation(at, None)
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
