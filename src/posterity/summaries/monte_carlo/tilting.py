"""Adaptive importance sampling of a mean that rests on a heavy tail or a rare event.

Each distribution in the expression becomes its quantile at a normal score, and the scores are drawn
from a defensive mixture (Hesterberg, 1995). Its first part widens about one score at a time, which
finds the single large jumps that make heavy tails. The next two widen them all, which finds joint
events. Further parts are normals, shifted to the likeliest points of the expression's rare events
and then by the cross-entropy method. The weights stay below 10.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._kernels.random import samplers
from ..._kernels.random.stream import Key
from ..._typing import Array, Floats, Numbers, Shape
from ...distributions import Distribution
from ...graph import Block, Kind, Variable
from ...graph.arrays import Indexed, numbered
from ...graph.dependence import ancestry
from ...graph.expressions import call_ufunc, where
from ...graph.plan import sample_jointly
from . import unseen

JUMP_SCALES, FAR_JUMPS = (4.0, 12.0), 0.25  # the sds of a widened score, and the second's share
JOINT_SCALES = (2.0, 3.5)  # the sds of all the scores, in two parts
MOST_SCORES = 256  # that share one weight
MOST_PILOT_VALUES, FEWEST_PILOT_DRAWS = 2**22, 250
MOST_PILOT_TAILS = 2**19  # that the quantiles of one round may take
SEARCH_STEPS = 10  # for a quantile that has no formula
MOST_COST = 1000.0  # a distribution with dearer quantiles is drawn as usual
MOST_ROUNDS, MOST_DESIGN_POINTS = 6, 12
RARE_DISTANCE = 2.3  # an event whose likeliest scores are nearer to 0 is common
GOOD_EFFICIENCY = 0.01  # the effective share of the draws at which adaptation stops
LEAST_GAIN = 1e-4  # the share of the mean that keeps a shift
FEWEST_ELITE = 30  # the effective draws that a shift is fitted to
EDGE, MOST_AT_EDGE = 0.85, 0.01  # where the last of the scores' reach starts, and what it may hold


class UndefinedError(Exception):
    """The expression overflows, or cannot be evaluated, at some scores far from 0."""


@contextmanager
def evaluating() -> Iterator[None]:
    """Plain draws have been evaluated already, so any failure here comes from the far scores."""
    try:
        yield
    except Exception as error:
        raise UndefinedError from error


class Scores(Variable):
    """Normal scores from the mixture, with their weight after them on the first axis.

    `shifts` has the shape (parts, scores, *batch). Each entry of the batch has its own weight.
    """

    is_random = True

    def __init__(self, shifts: Floats, reach: float) -> None:
        self.shifts, self.reach = shifts, reach
        self.shape = (shifts.shape[1] + 1, *shifts.shape[2:])

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        parts, count = self.shifts.shape[:2]
        shape, rate = (count, *self.shape[1:], block.size), 1 / (count + 1)
        shares = [0.4, 0.05, 0.05, *[0.5 / parts] * parts] if parts else [0.5, 0.25, 0.25]
        z = samplers.normal.draw(block.key.child(0), shape, (0.0, 1.0), 1)
        tickets = samplers.uniform.draw(block.key.child(1), shape, (0.0, 1 / rate), 1)
        choices = samplers.uniform.draw(block.key.child(2), (block.size,), (0.0, 1.0), 1)
        part = np.searchsorted(np.cumsum(shares[:-1]), choices)
        jumps = np.where(tickets < FAR_JUMPS, JUMP_SCALES[1], JUMP_SCALES[0])
        z *= np.where(
            (part == 0) & (tickets < 1), jumps, np.take([1, *JOINT_SCALES, 1], part, mode="clip")
        )
        for number, shift in enumerate(self.shifts, 3):
            z[..., part == number] += shift[..., np.newaxis]

        # Each part's density over that of standard normal scores.
        def widening(squares: Floats, scale: float, count: int = 1) -> Floats:
            return np.exp(squares * ((1 - scale**-2) / 2) - count * math.log(scale))

        near, far = (widening(z * z, scale) for scale in JUMP_SCALES)
        widened = (1 - FAR_JUMPS) * near + FAR_JUMPS * far
        ratio = shares[0] * (1 - rate + rate * widened).prod(axis=0)
        for scale in JOINT_SCALES:
            ratio += shares[1] * widening((z * z).sum(axis=0), scale, count)
        for share, shift in zip(shares[3:], self.shifts[..., np.newaxis], strict=True):
            ratio += share * np.exp((shift * (z - shift / 2)).sum(axis=0))
        return np.concatenate([z.clip(-self.reach, self.reach), 1 / ratio[np.newaxis]])


def _quantile_cost(node: Variable) -> float:
    """About how many tails a quantile takes; infinite if it has none."""
    if not isinstance(node, Distribution) or node.event_shape:
        return math.inf
    terms = len(getattr(node, "parts", ())) or 1.0
    if not node.parents and (law := node.marginal()) is not None:
        terms = law.tail_cost
    return 1.0 if terms == 1 else SEARCH_STEPS * terms


class Tilt:
    """An expression with its distributions written as quantiles of `Scores`.

    If each entry of x rests on the same entry of each of them, it gets scores and a weight of its
    own. Otherwise all entries share them.
    """

    def __init__(self, x: Variable, watched: list[Variable]) -> None:
        nodes = ancestry((x, *watched))
        self.x, self.watched = x, watched
        self.sources = {node: cost for node in nodes if (cost := _quantile_cost(node)) <= MOST_COST}
        self._affected: dict[Variable, None] = {}  # an ordered set
        for node in nodes:
            if node in self.sources or any(each in self._affected for each in node.parents):
                self._affected[node] = None
        self.by_entry = all(n.is_entrywise or n.has_independent_entries for n in self._affected)
        self.batch: Shape = x.shape if self.by_entry else ()
        self.scores_of: dict[Variable, slice] = {}
        self.count = 0
        for source in self.sources:
            first, self.count = self.count, self.count + (1 if self.by_entry else source.size)
            self.scores_of[source] = slice(first, self.count)
        self.width = self.count * (x.size if self.by_entry else 1)
        self.cost = self.width * sum(self.sources.values()) / max(len(self.sources), 1)

    @property
    def is_possible(self) -> bool:
        return 0 < self.count <= MOST_SCORES and self.width * FEWEST_PILOT_DRAWS < MOST_PILOT_VALUES

    def nodes(self, scores: Scores) -> dict[Variable, Variable]:
        """What stands for each node that rests on a source."""
        new: dict[Variable, Variable] = {}
        for node in self._affected:
            own = node.replaced(parents=tuple(new.get(each, each) for each in node.parents))
            if self.by_entry and isinstance(own, Distribution):
                own = own.broadcast_to(self.batch)
            elif self.by_entry:
                own.shape = self.batch
            if node in self.sources and isinstance(own, Distribution):
                z = Indexed(scores, numbered(scores)[self.scores_of[node]].reshape(own.shape))
                tail = call_ufunc(special.ndtr, -abs(z))
                own = where(z < 0, own.ppf(tail), own.isf(tail))
            new[node] = own
        return new

    def design_points(self, z: Floats, draws: dict[Variable, Array]) -> list[Floats]:
        """The likeliest scores drawn for each rare outcome that takes several scores at once.

        Such outcomes are too seldom drawn for their weight to be known. Those of a product's
        factors must happen together, so their points are added.
        """
        points: dict[Variable, list[Floats]] = {}
        outcomes = dict(unseen.departures(draws))
        for node in self._affected:
            lists = [points[parent] for parent in dict.fromkeys(node.parents) if points.get(parent)]
            found = list({id(point): point for each in lists for point in each}.values())
            if len(lists) == 2 and getattr(node, "function", None) in (np.multiply, np.logical_and):
                found += [np.where(abs(a) > abs(b), a, b) for a, b in product(*lists)]
            # A cap or a floor only bends a factor. One that is usually 0 switches it on.
            is_switch = node in outcomes and np.mean(draws[node] == 0) > 0.5
            is_switch |= node in outcomes and node.kind is Kind.EVENT
            if is_switch and outcomes[node].shape[1:] == self.batch:
                used = np.zeros(z.shape[1:], bool)
                for source in filter(self.sources.__contains__, ancestry((node,))):
                    used[self.scores_of[source]] = True
                distances = np.where(outcomes[node], (z * z * used).sum(axis=1), np.inf)
                nearest = np.take_along_axis(z, distances.argmin(axis=0)[None, None, ...], 0)[0]
                least = distances.min(axis=0)
                if np.any(is_rare := (least > RARE_DISTANCE**2) & np.isfinite(least)):
                    found.append(nearest * used * is_rare)
            points[node] = found[-4 * MOST_DESIGN_POINTS :]
        joint = [point for point in points[self.x] if np.count_nonzero(point, axis=0).max() > 1]
        return sorted(joint, key=lambda point: float((point * point).sum()))[:MOST_DESIGN_POINTS]


class Pilot(NamedTuple):
    """What a few draws from the mixture show about the mean of some terms."""

    weighted: Variable  # the terms times their weights, whose plain mean is the one wanted
    outlying: Floats  # for each entry, the mean of the terms' size where it is large
    spread: Floats  # the sd of the weighted terms
    out_of_reach: Array  # the entries for which that still grows where the scores end
    draws: dict[Variable, Array]  # of the nodes that were watched


def _shift(z: Floats, gains: Floats) -> Floats:
    """The mean score under the highest power of the gains that leaves enough effective draws.

    The square gives the shift that lowers the variance most. Lower powers take smaller steps.
    """
    gains = gains / np.maximum(gains.max(axis=0), np.finfo(float).tiny)
    shift = np.zeros(z.shape[1:])
    for power in (0.1, 0.25, 0.5, 1.0, 2.0):
        shares = gains**power
        total = np.maximum(shares.sum(axis=0), 1.0)
        enough = total**2 >= FEWEST_ELITE * (shares * shares).sum(axis=0)
        fitted = (z * shares[:, np.newaxis]).sum(axis=0) / total
        shift = np.where(enough | (power == 0.1), fitted, shift)
    return shift


def _refitted(shifts: Floats, z: Floats, gains: Floats) -> Floats:
    """Moves each shift to the gains that lie nearest it, and adds one for those near none.

    A shift that gains nothing in any entry is dropped.
    """
    closeness = [(shift * (z - shift / 2)).sum(axis=1) for shift in shifts]
    nearest = np.argmax([*closeness, np.zeros(gains.shape)], axis=0)
    parts = [gains * (nearest == number) for number in range(len(shifts) + 1)]
    least = LEAST_GAIN * gains.sum(axis=0)
    return np.array([_shift(z, own) for own in parts if np.any(own.sum(axis=0) > least)])


def _own_entries(node: Variable, draws: Array) -> tuple[Variable, Array]:
    """Undoes the broadcasting of a node's draws to the whole batch."""
    added = (0,) * (draws.ndim - 1 - node.ndim)
    index: tuple[int | slice, ...] = (slice(None), *added, *map(slice, node.shape))
    return node, draws[index]


def pilot(
    tilt: Tilt,
    large: Floats,
    negligible: Floats,
    key: Key,
    draws: int,
    reach: float,
) -> Pilot:
    """Adapts the mixture to the terms `tilt.x` that exceed `large`, unless they are `negligible`.

    Raises UndefinedError if the expression cannot be evaluated for scores up to `reach`.
    """
    draws = max(min(draws, int(MOST_PILOT_TAILS / tilt.cost)), FEWEST_PILOT_DRAWS)
    watched, shifts = tilt.watched, np.empty((0, tilt.count, *tilt.batch))
    for turn in range(MOST_ROUNDS):
        scores = Scores(shifts, reach)
        new = tilt.nodes(scores)
        outputs = [new[tilt.x], scores, *(new.get(node, node) for node in watched)]
        with evaluating():
            terms, z, *seen = sample_jointly(outputs, draws, key.child(turn), 1, required=1)
        sizes, z, weights = np.abs(terms).reshape(draws, -1), z[:, :-1], z[:, -1]
        gains = np.where(sizes > large, sizes, 0.0) * weights.reshape(draws, -1)
        if not np.isfinite(gains).all():
            raise UndefinedError
        outlying = gains.mean(axis=0)
        matters = outlying > negligible
        shares = np.where(matters, gains / outlying, 0.0)
        if turn == 0 and (points := tilt.design_points(z, dict(zip(watched, seen, strict=True)))):
            shifts = np.array(points)
            continue
        if np.all((shares**2).mean(axis=0) * GOOD_EFFICIENCY < 1):
            break
        pooled = shares.reshape(draws, *tilt.batch) if tilt.by_entry else shares.sum(axis=1)
        shifts = _refitted(shifts, z, pooled)
    at_edge = (np.abs(z).max(axis=1) > EDGE * reach).reshape(draws, -1)
    out_of_reach = (shares * at_edge).mean(axis=0) > MOST_AT_EDGE
    weighted = new[tilt.x] * scores[-1]
    spread = (terms.reshape(draws, -1) * weights.reshape(draws, -1)).std(axis=0)
    return Pilot(weighted, outlying, spread, out_of_reach, dict(map(_own_entries, watched, seen)))
