"""The marginal law of each group, with the model's two parameters integrated out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from .._kernels.groups.mixtures import (
    CAUTION,
    DENSITY,
    MOMENTS,
    QUANTILE,
    TAIL,
    answer,
    choose_rules,
)
from .._kernels.statistics.scans import joint_shape
from .._typing import Array, Floats, Numbers
from ..distributions.beta import BetaLaw
from ..distributions.gamma import GammaLaw
from ..distributions.normal import NormalLaw
from ..errors import ComputationError, holding_warnings
from ..graph.law import Measured
from ..inference.quadrature import GridPosterior
from ..summaries.analytic.mapped import MeasuredLaw

if TYPE_CHECKING:
    from .groups import Groups

# Data without a single event can give such errors. An infinite one leaves the job to Monte Carlo.
WORSE_THAN_DRAWS = 3e-3
SUSPECTS = 16  # the groups whose moments are always summed on the fit's whole grid
FEW_GROUPS = 8  # fewer leave vector lanes idle, which their arguments then fill

ConjugateLaw = BetaLaw | GammaLaw | NormalLaw


class Mixtures:
    """Each group of one fit, as a mixture of conjugate laws. `data` has a column for each group."""

    def __init__(self, family: type[Groups], data: Floats, posterior: GridPosterior) -> None:
        self.family, self.data, self.posterior = family, data, posterior

    @cached_property
    def rules(self) -> tuple[Floats, Floats, float]:
        """The Gauss rule that answers, the one that checks it, and the least error to claim."""
        grid = self.posterior
        to_natural = [each.constrain for each in grid.problem.coordinates]
        rule, check, error = choose_rules(
            self.family.population, self.data, grid.adaptive, to_natural
        )
        if math.isnan(error):
            raise ComputationError("the groups' posteriors are beyond the range of doubles")
        return rule, check, error / 4 + grid.rtol  # two rules can agree at a point by chance

    def ask(self, groups: Array, x: Floats, question: int, upper: bool) -> Floats:
        """The answers at x, with a column for each group, and their errors (0 for a density)."""
        (rule, checking, least_error), data = self.rules, self.data.take(groups, axis=1)
        found = answer(self.family.population, rule, question, data, x, upper)
        if question != DENSITY:
            tail, at, slope = (found[0], x, 1.0) if question == TAIL else (x, *found)
            check = answer(self.family.population, checking, TAIL, data, at, upper)[0]
            error = CAUTION * np.abs(tail - check) + least_error
            error[error > max(WORSE_THAN_DRAWS, 3 * self.posterior.rtol)] = np.inf
            found[1] = error / slope
        return found

    def moments(self, groups: Array, _: Floats) -> Floats:
        """Rows: the means, the standard deviations, and the errors of each.

        A moment can come from far in the posterior's tail, where a small rule has no node. So the
        groups that are least sure are summed on the whole grid, and all the others too if that
        shows the rule's error to be understated.
        """
        kinds, places = np.unique([1j, 1] @ self.data[:, groups], return_inverse=True)
        (*rules, least_error), data = self.rules, np.array([kinds.imag, kinds.real])
        value, check = (
            answer(self.family.population, rule, MOMENTS, data, data[:1])[:, 0] for rule in rules
        )
        found = np.vstack([value, CAUTION * np.abs(value - check) + value[1] * least_error])
        if (is_new := data[1] == 0).any():  # such a group's moments may not exist
            found[:, is_new] = self._on_grid(data[:, is_new], value[1, is_new])
        order = np.argsort(-found[2:].max(axis=0) / value[1])
        order = order[~is_new[order]]
        for at in np.split(order, range(SUSPECTS, len(order), 256)) if len(order) else ():
            exact = self._on_grid(data[:, at], value[1, at])
            exact = np.where(np.isnan(exact), found[:, at], exact)
            confirmed = np.abs(exact[:2] - found[:2, at]) <= found[2:, at]
            found[:, at] = exact
            if confirmed.all() and at[0] == order[0]:
                break
        return found[:, None, places]

    def _on_grid(self, data: Floats, unit: Floats) -> Floats:
        """The rows of `moments`, which are NaN where the sum does not converge."""
        first, second = self.posterior.problem.coordinates

        def expect(function: Callable[[ConjugateLaw], Numbers]) -> tuple[Floats, Floats]:
            def at(points: Floats) -> Floats:
                parameters = first.constrain(points[:1]), second.constrain(points[1:])
                return np.asarray(function(self.family.given(*parameters, *data[..., None])))

            with suppress(ComputationError), holding_warnings():
                if (found := self.posterior.expectation(at, None)) is not None:
                    return found.value, found.error
            return unit * np.nan, unit * np.nan

        mean, mean_error = expect(lambda law: law.mean())
        centre, scale = mean[:, None], unit[:, None]  # the unit keeps the squares in range
        variance, error = expect(
            lambda law: (law.std() / scale) ** 2 + ((law.mean() - centre) / scale) ** 2
        )
        return np.array([mean, unit * np.sqrt(variance), mean_error, unit * error / variance**0.5])


class GroupsLaw(MeasuredLaw):
    """`entries` count through all the groups of the first of `fits`, then those of the next."""

    method = "quadrature"
    density_error_factor = 30.0  # the density is summed, not differenced

    def __init__(self, family: type[Groups], fits: Sequence[Mixtures], entries: Array) -> None:
        self.family, self.fits, self.entries = family, fits, entries
        self.shape, self.groups_in_each = entries.shape, fits[0].data.shape[1] if fits else 1

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        first = self.entries.flat[:1] // self.groups_in_each
        return sum(self.fits[number].rules[0][0].size for number in first)

    def _each(self, method: Callable[..., Floats], results: int, x: Numbers) -> list[Floats]:
        """The `results` rows of `method(fit, groups, x)`, gathered for every entry."""
        shape = joint_shape(self, x)
        rows = max(math.prod(shape[: len(shape) - len(self.shape)]), 1)
        rows = rows if self.entries.size >= FEW_GROUPS else 1
        entries = np.broadcast_to(self.entries, shape).reshape(rows, -1)[0]
        points = np.broadcast_to(x, shape).reshape(rows, -1).astype(float)
        numbers, groups = np.divmod(entries, self.groups_in_each)
        found = np.empty((results, *points.shape))
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            own = numbers == number if len(self.fits) > 1 else slice(None)
            found[..., own] = method(self.fits[number], groups[own], points[:, own])
        return list(found.reshape(results, *shape))

    def _ask(self, question: int, x: Numbers, upper: bool) -> Measured:
        ask = partial(Mixtures.ask, question=question, upper=upper)
        value, error = self._each(ask, 2, x)
        return Measured(value, error, self.evaluations)

    def support(self) -> tuple[Numbers, Numbers]:
        return self.family.given(0.5, 1.0, 0.0, 0.0).support()

    def take(self, positions: Array) -> GroupsLaw:
        return GroupsLaw(self.family, self.fits, np.asarray(self.entries.ravel()[positions]))

    def logpdf(self, x: Numbers) -> Numbers:
        return np.log(self._ask(DENSITY, x, False).value)

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        return self._ask(TAIL, x, upper)

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
        return self._ask(QUANTILE, q, upper)

    @cached_property
    def _moments(self) -> list[Floats]:
        return self._each(Mixtures.moments, 4, 0.0)

    def mean(self) -> Floats:
        return self._moments[0]

    def std(self) -> Floats:
        return self._moments[1]

    def var(self) -> Floats:
        return np.square(self.std())

    def moment_error(self, order: int) -> Floats:
        return self._moments[2] if order == 1 else 2 * self._moments[1] * self._moments[3]
