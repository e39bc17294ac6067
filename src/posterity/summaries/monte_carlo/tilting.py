"""Adaptive importance sampling of a mean that rests on a heavy tail or a rare event.

Each distribution in the expression becomes its quantile at a normal score, and the scores are drawn
from the defensive mixture of `scores`. Its shifted parts start at the likeliest points
of the expression's rare events, and move by the cross-entropy method.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._kernels.random.stream import Key
from ..._typing import Array, Floats, Shape
from ...distributions import Distribution
from ...graph import Block, Kind, Variable
from ...graph.analysis import tails_of
from ...graph.arrays import Indexed
from ...graph.batches import flat_positions
from ...graph.expressions import call_ufunc, where
from ...graph.passes import ancestry, rebuild
from ...graph.plan import sample_jointly
from .scores import Scores
from .unseen import FEWEST_PILOT_DRAWS, MOST_PILOT_VALUES, PILOT_STREAM, Watch

LIMITS = (20.0, 8.0)  # of the scores' size; the second serves if the first overflows
MOST_SCORES = 256  # that share one weight
MOST_PILOT_TAILS = 2**19  # that the quantiles of one round may take
SEARCH_STEPS = 10  # for a quantile that has no formula
MOST_COST = 1000.0  # a distribution with dearer quantiles is drawn as usual
MOST_ROUNDS, MOST_DESIGN_POINTS = 6, 12
RARE_DISTANCE = 2.3  # an event whose likeliest scores are nearer to 0 is common
GOOD_EFFICIENCY = 0.01  # the effective share of the draws at which adaptation stops
EDGE, MOST_AT_EDGE = 0.85, 0.01  # where the last of the scores' range starts, and what it may hold


class UndefinedError(Exception):
    """The expression overflows, or cannot be evaluated, at some scores far from 0."""


@contextmanager
def evaluating() -> Iterator[None]:
    """Plain draws have been evaluated already, so any failure here comes from the far scores."""
    try:
        yield
    except Exception as error:
        raise UndefinedError from error


class AtScores(Variable):
    """The quantiles of one distribution at normal scores, each found from its nearer tail alone."""

    is_entrywise = True

    def __init__(self, source: Distribution, z: Variable) -> None:
        self.source, self.parents, self.shape, self.kind = source, (z,), z.shape, source.kind

    def draw_block(self, block: Block, *parents: Array) -> Array:
        z = parents[0].ravel()
        values, lower, upper = special.ndtr(-abs(z)), np.flatnonzero(z < 0), np.flatnonzero(z >= 0)
        values[lower] = self.source.ppf(values[lower])
        values[upper] = self.source.isf(values[upper])
        return np.reshape(values, parents[0].shape)


class Pilot(NamedTuple):
    """What a few draws from the mixture show about the mean of some terms."""

    scores: Scores
    weighted: Variable  # the terms times their weights, whose plain mean is the one wanted
    outlying: Floats  # for each entry, the mean of the terms' size where it is large
    spread: Floats  # the sd of the weighted terms
    out_of_reach: Array  # the entries for which that still grows where the scores end


def _quantile_cost(node: Variable) -> float:
    """About how many tails a quantile takes; infinite if it has none."""
    if not isinstance(node, Distribution) or node.event_shape:
        return math.inf
    terms = len(getattr(node, "parts", ())) or 1.0
    if not node.parents and (law := node.marginal()) is not None:
        terms = law.tail_cost
    is_searched = terms > 1 or (node.is_count and bool(node.parents))
    return SEARCH_STEPS * terms if is_searched else 1.0


class Tilt:
    """An expression with its distributions written as quantiles of `Scores`.

    If each entry of x rests on the same entry of each of them, it gets scores and a weight of its
    own. Otherwise all entries share them.
    """

    def __init__(self, x: Variable, watch: Watch) -> None:
        self.x, self.watch, nodes = x, watch, ancestry((x, *watch.nodes))
        costs = {node: cost for node in nodes if (cost := _quantile_cost(node)) <= MOST_COST}
        self.affected: dict[Variable, None] = {}  # an ordered set
        for node in nodes:
            if node in costs or any(each in self.affected for each in node.parents):
                self.affected[node] = None
        self.by_entry = all(n.is_entrywise or n.has_independent_entries for n in self.affected)
        self.batch: Shape = x.shape if self.by_entry else ()
        self.scores_of: dict[Variable, slice] = {}
        self.count = 0
        for source in costs:
            first, self.count = self.count, self.count + (1 if self.by_entry else source.size)
            self.scores_of[source] = slice(first, self.count)
        self.width = self.count * math.prod(self.batch)
        self.cost = self.width * sum(costs.values()) / max(len(costs), 1)

    def on_scores(self, outputs: Sequence[Variable], scores: Scores) -> list[Variable]:
        """The outputs, with each of x's distributions replaced by its quantile at the scores."""

        def rule(node: Variable, parents: tuple[Variable, ...]) -> Variable:
            if node not in self.affected:
                return node.with_parents(parents)
            own = node.replaced(parents=parents)
            if self.by_entry and isinstance(own, Distribution):
                own = own.broadcast_to(self.batch)
            elif self.by_entry:
                own.shape = self.batch
            if node in self.scores_of and isinstance(own, Distribution):
                places = flat_positions(scores.shape)[self.scores_of[node]]
                z = Indexed(scores, places.reshape(own.shape))
                if isinstance(node, Distribution) and node.law and not node.shape:
                    own = AtScores(node, z)
                else:
                    tail = call_ufunc(special.ndtr, -abs(z))
                    own = where(z < 0, own.ppf(tail), own.isf(tail))
                # The weights are bounded, so weighted draws have every moment that plain ones have.
                own.tail_bound = tails_of(node).bounds()
            return own

        return rebuild(outputs, rule)

    def _design_points(self, z: Floats) -> list[Floats]:
        """The likeliest scores drawn for each rare outcome that takes several scores at once.

        Such outcomes are too seldom drawn for their weight to be known. Those of a product's
        factors must happen together, so their points are added.
        """
        points: dict[Variable, list[Floats]] = {}
        outcomes = self.watch.departures()
        for node in self.affected:
            lists = [points[parent] for parent in dict.fromkeys(node.parents) if points.get(parent)]
            found = list({id(point): point for each in lists for point in each}.values())
            if len(lists) == 2 and getattr(node, "function", None) in (np.multiply, np.logical_and):
                found += [np.where(abs(a) > abs(b), a, b) for a, b in product(*lists)]
            # A cap or a floor only changes a factor's slope. One that is usually 0 switches it on.
            is_switch = node in outcomes and (
                node.kind is Kind.EVENT or np.mean(self.watch.draws[node] == 0) > 0.5
            )
            if is_switch and outcomes[node].shape[1:] == self.batch:
                used = np.zeros(z.shape[1:], bool)
                for source in filter(self.scores_of.__contains__, ancestry((node,))):
                    used[self.scores_of[source]] = True
                happened = outcomes[node].reshape(len(z), -1)
                distances = np.where(happened, (z * z * used).sum(axis=1), np.inf)
                nearest = np.take_along_axis(z, distances.argmin(axis=0)[None, None], 0)[0]
                least = distances.min(axis=0)
                if np.any(is_rare := (least > RARE_DISTANCE**2) & np.isfinite(least)):
                    found.append(nearest * used * is_rare)
            points[node] = found[-4 * MOST_DESIGN_POINTS :]
        joint = [point for point in points[self.x] if np.count_nonzero(point, axis=0).max() > 1]
        return sorted(joint, key=lambda point: float((point * point).sum()))[:MOST_DESIGN_POINTS]

    def _adapt(
        self, large: Floats, negligible: Floats, key: Key, draws: int, limit: float
    ) -> Pilot:
        shifts, watched = np.empty((math.prod(self.batch), 0, self.count)), self.watch.nodes
        for turn in range(MOST_ROUNDS):
            scores = Scores(shifts, self.batch, limit)
            x, *steps = self.on_scores([self.x, *watched], scores)
            with evaluating():
                terms, z, *seen = sample_jointly([x, scores, *steps], draws, key.child(turn), 1, 1)
            terms, z = terms.reshape(draws, -1), z.reshape(draws, self.count + 1, -1)
            z, weights = z[:, :-1], z[:, -1]
            gains = np.where(abs(terms) > large, abs(terms), 0.0) * weights
            if not np.isfinite(gains).all():
                raise UndefinedError
            self.watch.draws = dict(map(_own_entries, watched, seen))
            outlying = gains.mean(axis=0)
            shares = np.where(outlying > negligible, gains / outlying, 0.0)
            if turn == 0 and (points := self._design_points(z)):
                shifts = np.array(points).transpose(2, 0, 1)
            elif np.all((shares**2).mean(axis=0) * GOOD_EFFICIENCY < 1):
                break
            else:
                pooled = shares if self.by_entry else shares.sum(axis=1, keepdims=True)
                shifts = scores.refitted(z.T, pooled.T)
        out_of_reach = (shares * (abs(z).max(axis=1) > EDGE * limit)).mean(axis=0) > MOST_AT_EDGE
        spread = (terms * weights).std(axis=0)
        return Pilot(scores, x * scores.weights(), outlying, spread, out_of_reach)

    def pilots(self, large: Floats, negligible: Floats, key: Key, draws: int) -> Iterator[Pilot]:
        """Mixtures adapted to the terms x that exceed `large`, unless their mean is `negligible`.

        There is one for each limit on the scores at which x can be evaluated, the widest first.
        """
        if 0 < self.count <= MOST_SCORES and self.width * FEWEST_PILOT_DRAWS < MOST_PILOT_VALUES:
            draws = min(draws, self.watch.most_draws, int(MOST_PILOT_TAILS / self.cost))
            draws, key = max(draws, FEWEST_PILOT_DRAWS), key.child(PILOT_STREAM)
            for limit in LIMITS:
                with suppress(UndefinedError):
                    yield self._adapt(large, negligible, key, draws, limit)
                self.watch.draws = {}


def _own_entries(node: Variable, draws: Array) -> tuple[Variable, Array]:
    """Undoes the broadcasting of a node's draws to the whole batch."""
    added = (0,) * (draws.ndim - 1 - node.ndim)
    index: tuple[int | slice, ...] = (slice(None), *added, *map(slice, node.shape))
    return node, draws[index]
