"""A group's posterior as a small mixture of conjugate ones, over a Gauss rule for the fit."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernels.distributions import quantiles
from .._typing import Array, Floats
from ..distributions.family import ScalarFamily
from ..errors import ComputationError
from ..graph.inversion import invert
from ..graph.law import Law, Values
from ..inference.quadrature.compact import CompactRules, Rule
from ..inference.quadrature.posterior import GridPosterior

SIZES = (2, 3, 5, 8, 12, 18, 27, 40)  # of a rule, each way; the last only checks the one before
# A rule grows until probabilities are within TOLERANCE. Once all the groups together have
# MANY_COMPONENTS, LOOSE_TOLERANCE will do.
TOLERANCE, LOOSE_TOLERANCE, MANY_COMPONENTS = 1e-5, 1e-4, 100_000
CAUTION = 4.0  # the error over the difference from the next rule, which may share most of it
PILOT_GROUPS = 3  # of each sort
PILOT_LEVELS = np.array([0.02, 0.16, 0.5, 0.84, 0.98])
NEWTON_STEPS = 3  # for all groups together; the stragglers get a search with a bracket
CHUNK = 2**14  # components at a time, to stay in cache


class Conjugate(ABC):
    law: Callable[[Values, Values], ScalarFamily]

    @abstractmethod
    def update(self, location: Any, spread: Any, observed: Any, size: Any, /) -> tuple[Any, Any]:
        """The parameters of a group's posterior, for numbers or Variables."""

    @abstractmethod
    def variance_function(self, mean: Values) -> Values:
        """What the variance is proportional to, among posteriors from equally much data."""

    @abstractmethod
    def matching(self, mean: Values, sd: Values) -> ScalarFamily: ...


class NodeMixture(Law):
    """For each of some groups, the mixture of a column of `components`.

    Arguments have the groups on their last axis.
    """

    def __init__(self, conjugate: Conjugate, components: ScalarFamily, weights: Floats) -> None:
        self.conjugate, self.components, self.weights = conjugate, components, weights
        self.shape = components.shape[1:]

    def support(self) -> tuple[Values, Values]:
        return self.components.support()

    def logpdf(self, x: Values) -> Values:
        return np.log(self.weights @ self.components.pdf(x[..., None, :]))

    def tail(self, x: Values, upper: bool) -> Values:
        return np.minimum(self.weights @ self.components.tail(x[..., None, :], upper), 1.0)

    def take(self, positions: Array) -> NodeMixture:
        columns = (each.take(positions, axis=1) for each in self.components.parameters)
        return NodeMixture(self.conjugate, self.conjugate.law(*columns), self.weights)

    def mean(self) -> Values:
        return self.weights @ self.components.mean()

    def std(self) -> Values:
        within, between = self.components.std(), self.components.mean() - self.mean()
        unit = self.weights @ within  # so that squares stay in range
        return unit * np.sqrt(self.weights @ ((within / unit) ** 2 + (between / unit) ** 2))

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        return self.conjugate.matching(self.mean(), self.std()).rough_quantile(q, upper)

    def quantile_and_density(self, q: Floats, upper: bool) -> Floats:
        """By Newton's method on the normal score. With many groups, one step is usually enough."""
        x, score = self.rough_quantile(q, upper), quantiles.normal(q, 0.0, 1.0, 1.0 * upper)
        for _ in range(NEWTON_STEPS):
            tail, density = self.tail(x, upper), self.pdf(x)
            reached = quantiles.normal(tail, 0.0, 1.0, 1.0 * upper)
            x += (score - reached) * np.exp(-(reached**2) / 2) / (math.sqrt(2 * math.pi) * density)
            far = ~(np.abs(tail - q) < 1e-4 * np.minimum(q, 1 - q))
            if np.count_nonzero(far) <= far.size / 4:
                break
        if far.any():
            rest = self.take(np.nonzero(far)[-1])
            x[far] = invert(rest, q[far], upper, x[far])
            density[far] = rest.pdf(x[far])
        return np.array([x, density])


def mixture(conjugate: Conjugate, rule: Rule, observed: Floats, size: Floats) -> NodeMixture:
    """The groups' posteriors at the rule's nodes, widened where they would not overlap.

    Where groups hardly differ, each node gives a spike, and a sum of spikes is a staircase that no
    rule of modest size smooths. So part of a row's variance moves from between its components to
    within them. That keeps the row's mean and variance, and nearly its skewness.
    """
    law = conjugate.law(
        *np.broadcast_arrays(
            *conjugate.update(rule.first[..., None], rule.second[..., None], observed, size)
        )
    )

    def row_mean(values: Floats) -> Floats:
        return rule.within_rows[:, None] @ values

    means, sds = law.mean(), law.std()
    offsets = means - row_mean(means)
    unit = row_mean(sds + np.abs(offsets))
    variances = (sds / unit) ** 2
    between, within = row_mean((offsets / unit) ** 2), row_mean(variances)
    resolved = rule.first.shape[1] / 8  # the ratio of the two that this many columns can smooth
    moved = 1 / ((1 + resolved) * (1 + (resolved * within / between) ** 4))
    weights = (rule.row_weights[:, None] * rule.within_rows).ravel()
    if moved.max(initial=0) < 1e-4:
        columns = [each.reshape(len(weights), -1) for each in law.parameters]
        return NodeMixture(conjugate, conjugate.law(*columns), weights)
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
    """The mixtures of all of a fit's groups. Equal groups share one, and nothing is done early."""

    def __init__(
        self, conjugate: Conjugate, posterior: GridPosterior, observed: Floats, size: Floats
    ) -> None:
        self.conjugate, self.posterior = conjugate, posterior
        self.data = size + 1j * observed  # one array, for np.unique

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        return np.unique(self.data, return_inverse=True)

    @property
    def distinct(self) -> Array:
        return self._distinct[0]

    @property
    def kinds(self) -> Array:
        """Each group's place among the distinct ones, which go from the least data to the most."""
        return self._distinct[1]

    def apply(
        self, function: Callable[..., Floats], rule: Rule, kinds: Array, *arguments: Floats
    ) -> Floats:
        """`function(mixture, *arguments)` for these distinct groups, in constant memory."""
        results, step = [], max(CHUNK // rule.first.size, 64)
        for start in range(0, max(len(kinds), 1), step):
            part = slice(start, start + step)
            data = self.distinct[kinds[part]]
            law = mixture(self.conjugate, rule, data.imag.copy(), data.real.copy())
            results.append(function(law, *(each[..., part] for each in arguments)))
        return np.concatenate(results, axis=-1)

    def _pilot(self, rule: Rule) -> Array:
        """The groups that depend most on the fit's parameters, and some of every size."""
        kinds = np.arange(len(self.distinct))
        own_share = self.apply(lambda law: law.components.std().min(0) / law.std(), rule, kinds)
        spaced = np.linspace(0, kinds[-1], PILOT_GROUPS).astype(np.intp)
        return np.union1d(np.argsort(own_share)[:PILOT_GROUPS], spaced)

    @cached_property
    def rules(self) -> Rules:
        """Grows the rule's rows and its columns for as long as that moves a few groups' answers."""
        compact = CompactRules(self.posterior, SIZES[-1])
        rule = cache(lambda rows, columns: compact.rule(SIZES[rows], SIZES[columns]))
        pilot = self._pilot(rule(0, 0))
        kinds, levels = np.repeat(pilot, len(PILOT_LEVELS)), np.tile(PILOT_LEVELS, len(pilot))
        x = self.apply(lambda law, q: law.rough_quantile(q, False), rule(1, 1), kinds, levels)
        tails = cache(
            lambda *at: self.apply(lambda law, x: law.tail(x, False), rule(*at), kinds, x)
        )
        at = (0, 0)
        while True:
            larger = (at[0] + 1, at[1]), (at[0], at[1] + 1)
            changes = {to: CAUTION * np.abs(tails(*to) - tails(*at)).max() for to in larger}
            if math.isnan(sum(changes.values())):
                raise ComputationError("the groups' posteriors are beyond the range of doubles")
            many = rule(*at).first.size * len(self.distinct) > MANY_COMPONENTS
            enough = max(LOOSE_TOLERANCE if many else TOLERANCE, max(changes.values()) / 5)
            worthwhile = [to for to in larger if changes[to] > enough and max(to) + 1 < len(SIZES)]
            if not worthwhile:
                least_error = sum(changes.values()) / 4 + self.posterior.rtol
                return Rules(rule(*at), rule(at[0] + 1, at[1] + 1), least_error)
            at = max(to[0] for to in worthwhile), max(to[1] for to in worthwhile)
