"""A group's posterior as a small mixture of conjugate ones, over a Gauss rule for the fit."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from .._kernels.distributions import densities, quantiles
from .._kernels.groups.gauss_rules import gauss_rules, refine
from .._kernels.optimize.roots import find_roots
from .._kernels.quadrature.posterior import Rows
from .._typing import Array, Floats
from ..errors import ComputationError, holding_warnings
from ..inference.quadrature import GridPosterior
from .conjugates import Conjugate, ConjugateLaw

SIZES = (2, 3, 5, 8, 12, 18, 27, 40)  # of a rule, each way; the last only checks the one before
# A rule grows until probabilities are within TOLERANCE. Once all the groups together have
# MANY_COMPONENTS, LOOSE_TOLERANCE will do.
TOLERANCE, LOOSE_TOLERANCE, MANY_COMPONENTS = 1e-5, 1e-4, 100_000
CAUTION = 4.0  # the error over the difference from the next rule, which may share most of it
PILOT_GROUPS = 3  # of each sort
PILOT_LEVELS = np.array([0.02, 0.16, 0.5, 0.84, 0.98])
# Data without a single event can give such errors. An infinite one leaves the job to Monte Carlo.
WORSE_THAN_DRAWS = 3e-3
SUSPECTS = 16  # the groups whose moments are always summed on the fit's whole grid
# The root search ends within 1e-6, and a normal score needs only 1e-5 before its last Newton step.
SCORE_SCALE = 0.1
CHUNK = 2**14  # components at a time, to stay in cache


class Rule(NamedTuple):
    """Rows of nodes. A row has one value of the second parameter, and many of the first."""

    first: Floats  # of shape (rows, columns), on the parameter's own scale
    second: Floats  # (rows, 1)
    row_weights: Floats  # (rows,)
    within_rows: Floats  # (rows, columns), each row adding up to 1


class NodeMixture(NamedTuple):
    """For each of some groups, the mixture of a column of `components`.

    Arguments have the groups on their last axis.
    """

    conjugate: Conjugate
    components: ConjugateLaw
    weights: Floats

    def pdf(self, x: Floats) -> Floats:
        return self.weights @ self.components.pdf(x[..., None, :])

    def tail(self, x: Floats, upper: bool) -> Floats:
        return np.minimum(self.weights @ self.components.tail(x[..., None, :], upper), 1.0)

    def moments(self) -> Floats:
        """The means and the standard deviations."""
        means, within = np.asarray(self.components.mean()), self.components.std()
        mean, unit = self.weights @ means, self.weights @ within  # so that squares stay in range
        variance = self.weights @ ((within / unit) ** 2 + ((means - mean) / unit) ** 2)
        return np.array([mean, unit * np.sqrt(variance)])

    def rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return np.asarray(self.conjugate.matching(*self.moments()).quantile(q, upper))

    def quantile_and_density(self, q: Floats, upper: bool) -> Floats:
        """By Newton's method on the normal score. With many groups, one step is usually enough."""
        score = quantiles.normal(q, 0.0, 1.0, 1.0 * upper).ravel()

        def excess(x: Floats, searches: Array) -> tuple[Floats, Floats]:
            if len(searches) == q.size:
                law, x = self, x.reshape(q.shape)
            else:
                columns = (
                    np.take(each, searches % q.shape[-1], 1) for each in self.components.parameters
                )
                law = self._replace(components=type(self.components)(*columns))
            reached = quantiles.normal(law.tail(x, upper), 0.0, 1.0, 1.0 * upper).ravel()
            slope = law.pdf(x).ravel() * np.exp(-densities.normal(reached, 0.0, 1.0))
            return SCORE_SCALE * (reached - score[searches]), SCORE_SCALE * slope

        start, (low, high) = self.rough_quantile(q, upper).ravel(), self.components.support()
        inside = np.isfinite(score)
        score[~inside] = np.nan  # which ends those searches at once
        x, slope, _ = find_roots(excess, start, 1.0, low, high, 1.0)
        density = slope / SCORE_SCALE * np.exp(densities.normal(score, 0.0, 1.0))
        return np.where(inside, [x, density], [start, np.inf + 0 * q.ravel()]).reshape(2, *q.shape)


def mixture(conjugate: Conjugate, rule: Rule, observed: Floats, size: Floats) -> NodeMixture:
    """The groups' posteriors at the rule's nodes, widened where they would not overlap.

    Where groups hardly differ, each node gives a spike, and a sum of spikes is a staircase that no
    rule of modest size smooths. So part of a row's variance moves from between its components to
    within them. That keeps the row's mean and variance, and nearly its skewness.
    """
    law = conjugate.given(rule.first[..., None], rule.second[..., None], observed, size)
    law = type(law)(*np.broadcast_arrays(*law.parameters, observed)[:2])

    def row_mean(values: Floats) -> Floats:
        return rule.within_rows[:, None] @ values

    means, sds = np.asarray(law.mean()), np.asarray(law.std())
    offsets = means - row_mean(means)
    unit = row_mean(sds + np.abs(offsets))
    variances = (sds / unit) ** 2
    between, within = row_mean((offsets / unit) ** 2), row_mean(variances)
    resolved = rule.first.shape[1] / 8  # the ratio of the two that this many columns can smooth
    moved = 1 / ((1 + resolved) * (1 + (resolved * within / between) ** 4))
    weights = (rule.row_weights[:, None] * rule.within_rows).ravel()
    if moved.max(initial=0) < 1e-4:
        columns = [np.reshape(each, (len(weights), -1)) for each in law.parameters]
        return NodeMixture(conjugate, type(law)(*columns), weights)
    closer = means - (1 - np.sqrt(1 - moved)) * offsets
    shape = conjugate.variance_function(closer)
    variances *= shape / conjugate.variance_function(means)
    variances += (within + moved * between - row_mean(variances)) * (shape / row_mean(shape))
    columns = [each.reshape(len(weights), -1) for each in (closer, unit * np.sqrt(variances))]
    return NodeMixture(conjugate, conjugate.matching(*columns), weights)


class Rules(NamedTuple):
    answering: Rule
    checking: Rule
    least_error: float  # of a probability: two rules can agree at one point by chance


class Mixtures:
    """The mixtures of all of a fit's groups. Equal groups share one, and nothing is done early.

    The methods take the numbers of some groups, and arguments with those on their last axis.
    """

    def __init__(self, conjugate: Conjugate, data: Floats, posterior: GridPosterior) -> None:
        """`data` has two rows: what was observed, and its size."""
        self.conjugate, self.data, self.posterior = conjugate, data, posterior

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        """One group of each kind, in order of size, and each group's kind."""
        return np.unique(self.data[1] + 1j * self.data[0], True, True)[1:]

    def _apply(
        self, function: Callable[..., Floats], rule: Rule, groups: Array, *arguments: Floats
    ) -> Floats:
        """`function(mixture, *arguments)`, in constant memory."""
        results, step = [], max(CHUNK // rule.first.size, 64)
        for start in range(0, len(groups), step):
            part = slice(start, start + step)
            law = mixture(self.conjugate, rule, *self.data.take(groups[part], axis=1))
            results.append(function(law, *(each[..., part] for each in arguments)))
        return np.concatenate(results, axis=-1)

    @cached_property
    def rules(self) -> Rules:
        """Grows the rule's rows and its columns for as long as that moves a few groups' answers."""
        grid, distinct = Rows(self.posterior.adaptive, 1, 3 * SIZES[-1] // 2 + 1), self._distinct[0]
        first, second = self.posterior.problem.coordinates

        @cache
        def rule(rows: int, columns: int) -> Rule:
            """A Gauss rule for the second parameter, and at each node one for the first."""
            (nodes,), (row_weights,) = gauss_rules(grid.t[None], grid.masses[None], SIZES[rows])
            fixed, along, weights = grid.conditionals(nodes, math.ceil(SIZES[columns] / 6))
            along, within = gauss_rules(along, weights, SIZES[columns])
            values = first.constrain(along), second.constrain(fixed[:, None])
            return Rule(*values, row_weights, within)

        # The pilot has the groups that depend most on the parameters, and some of every size.
        own_share = self._apply(
            lambda law: np.min(law.components.std(), axis=0) / law.moments()[1],
            rule(0, 0),
            distinct,
        )
        spaced = np.linspace(0, len(distinct) - 1, PILOT_GROUPS).astype(np.intp)
        pilot = distinct[np.union1d(np.argsort(own_share)[:PILOT_GROUPS], spaced)]
        levels = np.repeat(PILOT_LEVELS[:, None], len(pilot), axis=1)
        x = self._apply(lambda law, q: law.rough_quantile(q, False), rule(1, 1), pilot, levels)
        tails = cache(
            lambda at: self._apply(lambda law, x: law.tail(x, False), rule(*at), pilot, x)
        )

        def tolerance(at: tuple[int, int]) -> float:
            many = rule(*at).first.size * len(distinct) > MANY_COMPONENTS
            return LOOSE_TOLERANCE if many else TOLERANCE

        rows, columns, error = refine(
            lambda at, to: CAUTION * np.abs(tails(to) - tails(at)).max(), tolerance, len(SIZES)
        )
        if math.isnan(error):
            raise ComputationError("the groups' posteriors are beyond the range of doubles")
        least_error = error / 4 + self.posterior.rtol
        return Rules(rule(rows, columns), rule(rows + 1, columns + 1), least_error)

    def evaluate(
        self, groups: Array, x: Floats, function: Callable[..., Floats], rule: Rule | None = None
    ) -> Floats:
        """`function(mixture, x)`, but only once for equal groups at equal x."""
        _, first, places = np.unique(self._distinct[1][groups], True, True)
        if not np.array_equal(x, x[:, first[places]]):
            first = places = np.arange(len(groups))
        found = self._apply(function, rule or self.rules.answering, groups[first], x[:, first])
        return found[..., places]

    def tail(self, groups: Array, x: Floats, upper: bool, rule: Rule | None = None) -> Floats:
        return self.evaluate(groups, x, lambda law, x: law.tail(x, upper), rule)

    def _error_of(self, tail: Floats, groups: Array, x: Floats, upper: bool) -> Floats:
        check = self.tail(groups, x, upper, self.rules.checking)
        error = CAUTION * np.abs(tail - check) + self.rules.least_error
        return np.where(error > max(WORSE_THAN_DRAWS, 3 * self.posterior.rtol), np.inf, error)

    def measure_tail(self, groups: Array, x: Floats, upper: bool) -> Floats:
        tail = self.tail(groups, x, upper)
        return np.array([tail, self._error_of(tail, groups, x, upper)])

    def quantile_and_density(self, groups: Array, q: Floats, upper: bool) -> Floats:
        return self.evaluate(groups, q, lambda law, q: law.quantile_and_density(q, upper))

    def measure_quantile(self, groups: Array, q: Floats, upper: bool) -> Floats:
        x, density = self.quantile_and_density(groups, q, upper)
        return np.array([x, self._error_of(q, groups, x, upper) / density])

    def moments(self, groups: Array) -> Floats:
        """Rows: the means, the standard deviations, and the errors of each.

        A moment can come from far in the posterior's tail, where a small rule has no node. So the
        groups that are least sure are summed on the whole grid, and all the others too if that
        shows the rule's error to be understated.
        """
        _, first, places = np.unique(self._distinct[1][groups], True, True)
        groups, rules = groups[first], self.rules
        value, check = (self._apply(NodeMixture.moments, rule, groups) for rule in rules[:2])
        found = np.vstack([value, CAUTION * np.abs(value - check) + value[1] * rules.least_error])
        has_data = self.data[1, groups] > 0
        if not has_data.all():  # a new group, whose moments may not exist
            found[:, ~has_data] = self._moments_on_grid(groups[~has_data], value[1, ~has_data])
        order = np.argsort(-found[2:].max(axis=0) / value[1])
        order = order[has_data[order]]
        for at in (each for each in np.split(order, range(SUSPECTS, len(order), 256)) if len(each)):
            exact = self._moments_on_grid(groups[at], value[1, at])
            # The rule's answer stands where the grid gives none.
            exact = np.where(np.isnan(exact), found[:, at], exact)
            confirmed = np.abs(exact[:2] - found[:2, at]) <= found[2:, at]
            found[:, at] = exact
            if confirmed.all() and at[0] == order[0]:
                break
        return found[:, places]

    def _moments_on_grid(self, groups: Array, unit: Floats) -> Floats:
        """The rows of `moments`, which are NaN where the sum does not converge."""
        first, second = self.posterior.problem.coordinates
        data = self.data[:, groups, None]

        def expect(function: Callable[[ConjugateLaw], Floats]) -> tuple[Floats, Floats]:
            def at(points: Floats) -> Floats:
                parameters = first.constrain(points[:1]), second.constrain(points[1:])
                return function(self.conjugate.given(*parameters, *data))

            with suppress(ComputationError), holding_warnings():
                if (found := self.posterior.expectation(at, None)) is not None:
                    return found.value, found.error
            return unit * np.nan, unit * np.nan

        mean, mean_error = expect(lambda law: np.asarray(law.mean()))
        centre, scale = mean[:, None], unit[:, None]  # the unit keeps the squares in range
        variance, error = expect(
            lambda law: (law.std() / scale) ** 2 + ((law.mean() - centre) / scale) ** 2
        )
        return np.array([mean, unit * np.sqrt(variance), mean_error, unit * error / variance**0.5])
