"""What events that the draws seldom or never met could add to a mean.

A step of the expression whose draws are nearly all equal may hide a rare value: an event, a count,
a kink, or a narrow bump. It is forced to that value, to see how far the result then moves.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._typing import Array, Floats
from ...distributions.conditional import Conditional
from ...errors import ComputationError
from ...estimate import Estimate
from ...graph import Expression, Kind, Variable
from ...graph.analysis import own_smoothness, range_of
from ...graph.operations import Smoothness
from ...graph.passes import ancestry, rebuild
from ...graph.plan import sample_jointly
from .. import analytic
from .simulation import Simulation

FEW_HITS = 5
FLAT = 0.9  # the share of equal draws from which a bump counts as narrow
FORCED_DRAWS = 200
NEAREST = 30  # the draws whose spacing shows how a quantity approaches a kink
MOST_WATCHED = 64  # the steps that are looked at, from the last
MOST_STEPS = 20_000  # that forcing them all may take, in a large expression
FEWEST_PILOT_DRAWS, MOST_PILOT_DRAWS, MOST_PILOT_VALUES = 250, 6000, 2**22
PILOT_STREAM, FORCED_STREAM = 2**62, 2**62 + 2


def _is_density(node: Variable) -> bool:
    return isinstance(node, Conditional) and node.method == "pdf"


def _median(values: Array) -> Array:
    return np.asarray(np.partition(values, len(values) // 2, axis=0)[len(values) // 2])


def _overshoot(differences: Floats) -> Floats:
    """How far past a kink a rare draw may go, times its chance beside that of the nearest draw.

    It extends the draws that come nearest by a Pareto tail of index 2.
    """
    gaps = np.sort(np.where(_median(differences) > 0, differences, -differences), axis=0)
    spacing = gaps[min(NEAREST, len(gaps) - 1)] - gaps[0]
    return np.asarray(spacing / (1 + np.maximum(gaps[0], 0.0) / spacing))


def _carriers(deviations: Floats) -> Floats:
    """About how many draws make up the sum of the deviations."""
    sizes = np.abs(deviations)
    return np.asarray(np.nan_to_num(sizes.sum(axis=0) / sizes.max(axis=0)))


def known_probability(event: Variable) -> Estimate | None:
    """Its probability, if that takes no draws."""
    is_stored = any(node.is_stored for node in ancestry((event,)))
    return None if is_stored else analytic.probability(event, "auto", None)


def well_sampled(x: Variable) -> Variable:
    """The same step, marked as one whose rare values the draws are known to meet often."""
    return x.replaced(is_well_sampled=True)


class Watch:
    """The `steps` of an expression that could hide a rare value, and a pilot run's `draws` of them.

    For a kink, the difference of its operands is drawn too, which tells the side that it takes.
    """

    def __init__(self, x: Variable) -> None:
        self.steps: list[Variable] = []
        self.kinks: dict[Variable, Variable] = {}
        self.draws: dict[Variable, Array] = {}  # with the draws on the first axis
        skipped = {node for node in ancestry((x,)) if hasattr(node, "is_well_sampled")}
        nodes = [node for node in ancestry((x,), skipped) if node not in skipped]
        for node in reversed(nodes):
            if len(node.parents) == 2 and own_smoothness(node) is Smoothness.KINKS:
                self.kinks[node] = node.parents[0] - node.parents[1]
            is_bump = node.is_entrywise and node.kind is Kind.REAL and range_of(node).is_bounded
            is_discrete = node.kind is Kind.EVENT or node.is_count
            if node in self.kinks or is_discrete or is_bump or _is_density(node):
                self.steps.append(node)
            if len(self.steps) + len(self.kinks) >= min(MOST_WATCHED, MOST_STEPS / len(nodes)):
                break
        self.nodes = [*self.steps, *self.kinks.values()]
        width = x.size + sum(node.size for node in self.nodes)
        self.most_draws = min(MOST_PILOT_DRAWS, MOST_PILOT_VALUES // width)

    def departures(self) -> dict[Variable, Array]:
        """For each step that has a usual outcome, which of its draws have another."""
        found = {}
        for node in self.steps:
            values = self.draws[self.kinks[node]] > 0 if node in self.kinks else self.draws[node]
            others = values != _median(values)
            is_flat = np.any(others.mean(axis=0) < (0.5 if node.is_count else 1 - FLAT))
            if is_flat or values.dtype == bool:
                found[node] = others
        return found

    def _rare_values(self) -> Iterator[tuple[Variable, Array, Variable]]:
        """Each step that hides a rare value, its entries that do, and it with those forced."""
        outcomes = self.departures()
        for node, others in outcomes.items():
            rare, values = others.sum(axis=0) < FEW_HITS, self.draws[node]
            if node.kind is Kind.EVENT:
                forced = node ^ rare
            elif node in self.kinks:
                forced = node + np.nan_to_num(rare * _overshoot(self.draws[self.kinks[node]]))
            elif node.is_count:
                forced = node + rare * np.where(_median(values) > 0, -1.0, 1.0)
            elif _is_density(node) or outcomes.keys().isdisjoint(node.parents):
                usual, (low, high) = _median(values), range_of(node)
                far: Expression = np.where(usual - low < high - usual, high, low)
                if _is_density(node):  # a density's peak is about 1 / sd
                    far = 1 / node.replaced(method="std", parents=node.parents[:-1])
                rare = (others.mean(axis=0) < 1 - FLAT) & (_carriers(values - usual) < FEW_HITS)
                forced = np.where(rare, far, node)
            else:  # it only passes on what its parent hides
                continue
            if rare.any():
                yield node, rare, forced

    def allowance(self, terms: Variable, run: Simulation, chance: Floats, errors: Floats) -> Floats:
        """For each entry of the terms, the error to add for rare values of this `chance`.

        `errors` are those that the entries have so far.
        """
        if not self.draws:
            count = max(min(run.draws, self.most_draws), FEWEST_PILOT_DRAWS)
            drawn = sample_jointly(self.nodes, count, run.key.child(PILOT_STREAM), 1, required=0)
            self.draws = dict(zip(self.nodes, drawn, strict=True))
        total, key = np.zeros(terms.size), run.key.child(FORCED_STREAM)
        for node, rare, forced in self._rare_values():
            try:
                change = rebuild([terms], replacements={node: forced})[0] - terms
                changes = sample_jointly([change], FORCED_DRAWS, key, 1)[0]
            except (ComputationError, ValueError):  # the forced value is one that cannot occur
                continue
            size = np.hypot.reduce(changes, axis=0).ravel() / math.sqrt(FORCED_DRAWS)
            # Where several forced entries feed one result, a rare draw would change only one.
            size /= max(np.count_nonzero(rare) / terms.size, 1)
            size, own = np.where(np.isfinite(size), size, 0.0), chance
            matters = node.kind is Kind.EVENT and np.any(size * chance > errors / 4)
            if matters and (known := known_probability(node)) is not None:
                seldom = np.minimum(known.value, 1 - known.value) + known.error
                own = np.minimum(chance, np.max(seldom * rare))
            total = np.maximum(total, size * own)
        return total
