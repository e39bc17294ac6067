"""Questions about how Variables depend on one another. No walk here recurses."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._kernels.graph.schedule import ancestry as ancestry
from .._typing import Array
from .arrays import Indexed, MatrixProduct, Reduced
from .batches import take
from .bijectors import every
from .expressions import Constant, Elementwise
from .operations import Smoothness

if TYPE_CHECKING:
    from .variable import Variable

    # Each random ancestor, with the flat position in its batch that each entry depends on;
    # None if an entry may depend on several.
    Sources = dict[Variable, Array | None]


def _axes_summed(node: Variable, parent: Variable) -> tuple[int, ...]:
    """The axes of `parent` that `node` reduces, if it keeps the others as they are."""
    if isinstance(node, MatrixProduct) and parent is not node.parents[1]:
        return (-1,) if node.parents[1].ndim == 1 else ()
    return node.axes if isinstance(node, Reduced) else ()


def _sources_of_each(
    outputs: Sequence[Variable], found: dict[Variable, Sources] | None = None
) -> dict[Variable, Sources]:
    """Those of the outputs and all their ancestors, added to any that were `found` before."""
    found = {} if found is None else found
    for node in ancestry(outputs, found):
        if node in found:
            continue
        merged: Sources = {}
        for parent in node.parents:
            for source, used in found[parent].items():
                if used is not None and isinstance(node, Indexed):
                    used = take(used, parent.shape, node.positions)
                elif used is not None and (axes := _axes_summed(node, parent)) and parent.size:
                    each = np.broadcast_to(used, parent.shape)
                    least = each.min(axis=axes)
                    used = least if np.all(least == each.max(axis=axes)) else None
                elif not (node.is_entrywise or node.has_independent_entries):
                    used = None
                earlier = merged.get(source, used)
                same = earlier is not None and used is not None and every(earlier == used)
                merged[source] = used if same else None
        if node.is_random:
            batch = node.batch_shape  # an entry depends on the others of its vector, but on no more
            padded = batch + (1,) * (node.ndim - len(batch))
            merged[node] = np.arange(math.prod(batch)).reshape(padded) if batch else None
        found[node] = merged
    return found


def _untouched(source: Variable, ours: Sources, theirs: Sources) -> bool:
    if source not in theirs:
        return True
    used, also_used = ours[source], theirs[source]
    return used is not None and also_used is not None and every(used != also_used)


def independent(x: Variable, y: Variable, found: dict[Variable, Sources] | None = None) -> bool:
    """Whether each entry of x is independent of the entry of y that it broadcasts against.

    Many questions about one graph can share a dict for what is `found`.
    """
    found = _sources_of_each((x, y), found)
    ours, theirs = found[x], found[y]
    tables, others = ({each.pairing for each in side if each.is_stored} for side in (ours, theirs))
    return tables.isdisjoint(others) and all(_untouched(source, ours, theirs) for source in ours)


def dependent_pair(parts: list[Variable]) -> tuple[int, int] | None:
    """The numbers of two parts that are not `independent`, without trying every pair."""
    found = _sources_of_each(parts)
    users: dict[Hashable, dict[int, Array | None]] = {}
    for number, part in enumerate(parts):
        for source, used in found[part].items():  # stored draws may be paired by row
            key, used = (source.pairing, None) if source.is_stored else (source, used)
            users.setdefault(key, {})[number] = used
    for shared in (each for each in users.values() if len(each) > 1):
        numbers, positions = list(shared), [each for each in shared.values() if each is not None]
        if len(positions) < len(numbers):
            whole = next(number for number in numbers[1:] + numbers[:1] if shared[number] is None)
            return numbers[0], numbers[1] if whole == numbers[0] else whole
        table = np.reshape(np.broadcast_arrays(*positions), (len(numbers), -1))
        order = np.argsort(table, axis=0, kind="stable")
        for rank, entry in np.argwhere(np.diff(np.take_along_axis(table, order, 0), axis=0) == 0):
            return numbers[order[rank, entry]], numbers[order[rank + 1, entry]]
    return None


def _is_nowhere_flat(node: Variable) -> bool:
    """Whether it is a continuous function of one operand; no such operation is constant."""
    operation = node.operation
    return (
        len(node.parents) == 1 and operation is not None and operation.smoothness > Smoothness.JUMPS
    )


def ties_are_impossible(comparison: Elementwise) -> bool:
    """Whether the two sides are equal with probability 0, so that a tie comes from rounding."""
    order = ancestry((comparison,))
    sources = _sources_of_each((comparison,))
    # The continuous sources in which a node is strictly monotone, whatever the others are.
    movers: dict[Variable, set[Variable]] = {}

    def never_zero(node: Variable) -> bool:
        return bool(np.all(node.value)) if isinstance(node, Constant) else bool(movers[node])

    for node in order:
        function = node.function if isinstance(node, Elementwise) else None
        if node.is_random:
            movers[node] = {node} if node.is_continuous else set()
        elif isinstance(node, Indexed) or _is_nowhere_flat(node):
            movers[node] = movers[node.parents[0]]
        elif (node is comparison or function in (np.add, np.subtract)) or (
            function in (np.multiply, np.divide, np.power) and all(map(never_zero, node.parents))
        ):
            movers[node] = {
                source
                for one, other in (node.parents, node.parents[::-1])
                for source in movers[one]
                if _untouched(source, sources[one], sources[other])
            }
        else:
            movers[node] = set()
    return bool(movers[comparison])
