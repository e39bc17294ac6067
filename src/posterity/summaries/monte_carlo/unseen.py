"""What events that the draws seldom or never met could add to a mean.

A step of the expression whose draws are nearly all equal may hide a rare value: an event, a count,
a kink, or a narrow bump. It is forced to that value, to see how far the result then moves.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..._kernels.random.stream import Key
from ..._typing import Array, Floats, Numbers
from ...distributions.conditional import Conditional
from ...errors import ComputationError
from ...graph import Kind, Variable
from ...graph.analysis import Analysis, own_smoothness
from ...graph.dependence import ancestry
from ...graph.operations import Smoothness
from ...graph.plan import sample_jointly
from .. import analytic

FEW_HITS = 5
FLAT = 0.9  # the share of equal draws from which a bump counts as narrow
FORCED_DRAWS = 200
NEAREST = 30  # the draws whose spacing shows how a quantity approaches a kink
MOST_WATCHED = 64  # the steps that are looked at, from the last
MOST_STEPS = 20_000  # that forcing them all may take, in a large expression


def _is_kink(node: Variable) -> bool:
    return len(node.parents) == 2 and own_smoothness(node) is Smoothness.KINKS


def _is_density(node: Variable) -> bool:
    return isinstance(node, Conditional) and node.method == "pdf"


def candidates(analysis: Analysis) -> list[Variable]:
    """The steps that could hide a rare value, and for a kink, which side it takes."""
    found: list[Variable] = []
    for node in analysis.nodes[::-1]:
        is_curve = node.is_entrywise and node.kind is Kind.REAL
        is_bounded = is_curve and analysis.ranges[node].is_bounded
        if _is_kink(node):
            found += [node, node.parents[0] - node.parents[1]]
        elif node.kind is Kind.EVENT or node.is_count or _is_density(node) or is_bounded:
            found.append(node)
        if len(found) >= min(MOST_WATCHED, MOST_STEPS / len(analysis.nodes)):
            break
    return found


def _median(values: Array) -> Array:
    return np.asarray(np.partition(values, len(values) // 2, axis=0)[len(values) // 2])


def departures(draws: dict[Variable, Array]) -> Iterator[tuple[Variable, Array]]:
    """For each of the `candidates` that has a usual outcome, which of its draws have another."""
    steps = iter(draws.items())
    for node, values in steps:
        if _is_kink(node):
            values = next(steps)[1] > 0
        others = values != _median(values)
        is_flat = np.any(others.mean(axis=0) < (0.5 if node.is_count else 1 - FLAT))
        if _is_kink(node) or node.kind is Kind.EVENT or is_flat:
            yield node, others


def _rare_values(
    analysis: Analysis, draws: dict[Variable, Array]
) -> Iterator[tuple[Variable, Array, Variable]]:
    """Each step that hides a rare value, the entries that do, and the step with those forced."""
    outcomes, following = dict(departures(draws)), dict(pairwise(draws))
    for node, others in outcomes.items():
        rare, values = others.sum(axis=0) < FEW_HITS, draws[node]
        usual = _median(values)
        if node.kind is Kind.EVENT:
            forced = node ^ rare
        elif _is_kink(node):
            forced = node + np.nan_to_num(rare * _overshoot(draws[following[node]]))
        elif node.is_count:
            forced = node + rare * np.where(usual > 0, -1.0, 1.0)
        elif _is_density(node) or outcomes.keys().isdisjoint(node.parents):
            low, high = analysis.ranges[node]
            far: Numbers | Variable = np.where(usual - low < high - usual, high, low)
            if _is_density(node):  # a density's peak is about 1 / sd
                far = 1 / node.replaced(method="std", parents=node.parents[:-1])
            rare = (others.mean(axis=0) < 1 - FLAT) & (_carriers(values - usual) < FEW_HITS)
            forced = np.where(rare, far, node)
        else:  # it only passes on what its parent hides
            continue
        if rare.any():
            yield node, rare, forced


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


def _with_forced(analysis: Analysis, node: Variable, forced: Variable) -> Variable:
    new = {node: forced}
    for each in analysis.nodes:
        if any(parent in new for parent in each.parents):
            new[each] = each.replaced(parents=tuple(new.get(p, p) for p in each.parents))
    return new[analysis.nodes[-1]]


def _chance(event: Variable, rare: Array) -> float:
    """The greatest probability of an event's rare outcomes, if it can be found without draws."""
    is_plain = not any(node.is_stored for node in ancestry((event,)))
    found = analytic.probability(event, "auto", None) if is_plain else None
    if found is None:
        return math.inf
    return float(np.max((np.minimum(found.value, 1 - found.value) + found.error) * rare))


def allowance(
    analysis: Analysis, draws: dict[Variable, Array], chance: Floats, errors: Floats, key: Key
) -> Floats:
    """For each entry of the analysed terms, the error to add for rare values of this `chance`.

    `draws` are those of the `candidates`, and `errors` those that the entries have so far.
    """
    terms, total = analysis.nodes[-1], np.zeros(len(errors))
    for node, rare, forced in _rare_values(analysis, draws):
        try:
            change = _with_forced(analysis, node, forced) - terms
            changes = sample_jointly([change], FORCED_DRAWS, key, 1)[0].reshape(FORCED_DRAWS, -1)
        except (ComputationError, ValueError):  # the forced value is one that cannot occur
            continue
        # Where several forced entries feed one result, a rare draw would change only one of them.
        size = np.hypot.reduce(changes, axis=0) / math.sqrt(FORCED_DRAWS)
        size /= max(np.count_nonzero(rare) / terms.size, 1)
        size, own = np.where(np.isfinite(size), size, 0.0), chance
        if node.kind is Kind.EVENT and np.any(size * chance > errors / 4):
            own = np.minimum(chance, _chance(node, rare))
        total = np.maximum(total, size * own)
    return total
