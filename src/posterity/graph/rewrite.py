"""Moves a selection of entries down a graph, so that only those entries are worked out.

`push_indices` shows the analytic routes what an entry is, `narrowed` spares draws that nothing
reads, and `Slicer` cuts a model's rows into segments.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from .._typing import Array
from .arrays import Indexed, MatrixProduct, Stacked
from .batches import flat_positions, positions_in, take
from .expressions import Constant, Elementwise, UnaryMap, as_unary_map
from .passes import ancestry, rebuild
from .variable import Kind, Variable

# A larger expression is left unread, which keeps the recursions over the result shallow.
MOST_NODES = 200
LEAST_NARROWED = 8  # a batch of fewer entries is drawn whole
Cut = tuple[Variable, int | None]  # a node, and its axis that is cut, or None to leave it whole


def _partners(node: Variable, parent: Variable, positions: Array | None) -> Array | None:
    """The flat positions in `parent` that these entries of `node` rest on. None stands for all."""
    if isinstance(node, Indexed):
        return node.positions if positions is None else np.asarray(node.positions.flat[positions])
    if positions is None or not parent.shape:
        return None
    if isinstance(node, MatrixProduct):
        return flat_positions(parent.shape)[positions] if parent.ndim == 2 else None
    return positions_in(parent.shape, node.shape, positions)


def _entries(node: Variable, positions: Array | None) -> Variable:
    if positions is None:
        return node
    if isinstance(node, Constant):
        values = take(node.value, node.shape, positions)
        return Constant(values if values.ndim else float(values))
    return Indexed(node, positions)


class _TooLargeError(Exception):
    pass


def push_indices(x: Variable) -> Variable:
    """The same quantity with its indexing at the leaves: `(b / a)[3]` as `b[3] / a[3]`.

    One that is too large to read gives a bare node on top of x, which matches no pattern.
    """
    visits = 0

    def pushed(node: Variable, positions: Array | None) -> Variable:
        nonlocal visits
        if (visits := visits + 1) > MOST_NODES:
            raise _TooLargeError
        if node.is_entrywise:
            parents = tuple([pushed(x, _partners(node, x, positions)) for x in node.parents])
            if node.function is np.divide and (lift := _as_lift(*parents)) is not None:
                return lift
            if positions is None:
                return node.with_parents(parents)
            return node.restricted(positions, parents)
        if positions is None and not node.parents:
            return node
        if isinstance(node, Indexed):
            (whole,) = node.parents
            if whole.is_entrywise or isinstance(whole, Constant | Stacked):
                return pushed(whole, _partners(node, whole, positions))
        if isinstance(node, Stacked) and positions is not None and positions.size:
            fewer, places = node.only_parts_at(positions)
            if len(fewer.parents) == 1:
                (part,) = fewer.parents
                places = positions_in(part.shape, fewer.part_shape, places)
                return pushed(part, places if part.shape else None)
        return _entries(node, positions)

    try:
        return pushed(x, None)
    except _TooLargeError:
        return Variable().replaced(shape=x.shape, parents=(x,))


def _as_lift(top: Variable, bottom: Variable) -> Variable | None:
    """`(b - a) / a` as `b / a - 1`, in which each quantity appears once."""
    if top.function is not np.subtract or bottom.kind is not Kind.REAL:
        return None
    first, second = top.parents
    if same(second, bottom):
        return first / bottom - 1
    return 1 - second / bottom if same(first, bottom) else None


def same(x: Variable, y: Variable) -> bool:
    """Whether these are one quantity, though perhaps written out twice."""
    if x is y:
        return True
    if isinstance(x, Constant) and isinstance(y, Constant):
        return np.array_equal(x.value, y.value)
    if isinstance(x, Indexed) and isinstance(y, Indexed):
        return x.parents[0] is y.parents[0] and np.array_equal(x.positions, y.positions)
    if isinstance(x, Elementwise) and isinstance(y, Elementwise):
        return x.function is y.function and all(map(same, x.parents, y.parents))
    return False


def peel(x: Variable, whole: Container[Variable] = ()) -> tuple[Variable, list[UnaryMap]]:
    """The quantity under any unary maps, and those maps, the inmost first; `whole` stay so."""
    maps: list[UnaryMap] = []
    while isinstance(x, Elementwise) and x not in whole:
        if not (found := as_unary_map(x.function, x.parents)):
            break
        maps.insert(0, found[0])
        x = found[1]
    return x, maps


def _is_separable(node: Variable) -> bool:
    """Whether some of its entries can be worked out without the others."""
    if isinstance(node, MatrixProduct):
        return [x.ndim for x in node.parents] == [2, 1]  # then each entry reads one row
    is_picked = isinstance(node, Indexed) or node.is_stored
    return node.is_entrywise or node.has_independent_entries or is_picked


def _without_unread_parts(node: Variable, parents: tuple[Variable, ...]) -> Variable:
    if isinstance(node, Indexed) and isinstance(whole := parents[0], Stacked) and node.size:
        fewer, positions = whole.only_parts_at(node.positions)
        if fewer.shape != whole.shape:
            return node.replaced(parents=(fewer,), positions=positions)
    return node.with_parents(parents)


def narrowed(x: Variable, least: int = LEAST_NARROWED) -> Variable:
    """A quantity distributed as x is, whose ancestors have only the entries that it reads.

    A question about two of 20,000 groups then draws only those two. Nothing is done unless x
    indexes a batch of at `least` so many entries.
    """
    nodes = ancestry((x,))
    if not any(isinstance(n, Indexed) and n.parents[0].size >= least for n in nodes):
        return x
    (x,) = rebuild([x], _without_unread_parts)
    nodes = ancestry((x,))
    # Backwards, each node keeps the union of the entries that its children read.
    reads: defaultdict[Variable, list[Any]] = defaultdict(list, {x: [None]})
    kept: dict[Variable, Array] = {}
    for node in reversed(nodes):
        if node.shape and _is_separable(node) and all(at is not None for at in reads[node]):
            positions = np.unique(np.concatenate(reads[node], axis=None))
            if len(positions) < node.size:
                kept[node] = positions
        for parent in node.parents:
            reads[parent].append(_partners(node, parent, kept.get(node)))

    def narrow(node: Variable, parents: tuple[Variable, ...]) -> Variable:
        def read(old: Variable, new: Variable) -> Variable:
            at: Any = _partners(node, old, kept.get(node))
            return _entries(new, np.asarray(kept[old].searchsorted(at)) if old in kept else at)

        parents = tuple(map(read, node.parents, parents))
        if isinstance(node, Indexed):
            return parents[0]
        return node.restricted(kept[node], parents) if node in kept else node.with_parents(parents)

    return rebuild([x], narrow)[0]


class Slicer:
    """Gives the `outputs` at any positions along their axes, with their structure unchanged."""

    def __init__(self, outputs: Sequence[Cut]) -> None:
        self.outputs = outputs
        self.steps = self._walk(cuts_random=True)
        # A slice of a random node is a new quantity, so nothing else may read that node.
        cut = [node for node, axis in self.steps if node.is_random and self.steps[node, axis]]
        whole = ancestry([node for (node, _), parents in self.steps.items() if not parents])
        if len(set(cut) - set(whole)) < len(cut):
            self.steps = self._walk(cuts_random=False)

    def _walk(self, cuts_random: bool) -> dict[Cut, tuple[Cut, ...]]:
        """Each cut that the outputs need, after those of its parents, which it lists."""

        def parents_of(cut: Cut) -> tuple[Cut, ...]:
            node, axis = cut
            if axis is None or (node.is_random and not cuts_random):
                return ()
            axes = [node.aligned_axis(axis, place) for place in range(len(node.parents))]
            if not (node.is_entrywise or axis < len(node.batch_shape) or any(a >= 0 for a in axes)):
                return ()  # its entries mix along this axis
            return tuple(
                (parent, own if own >= 0 and parent.shape[own] == node.shape[axis] else None)
                for parent, own in zip(node.parents, axes, strict=True)
            )

        walk: Any = ancestry  # which takes any hashable nodes
        return {cut: parents_of(cut) for cut in walk(self.outputs, (), parents_of)}

    def __call__(self, rows: Array) -> list[Variable]:
        made: dict[Cut, Variable] = {}
        for (node, axis), cuts in self.steps.items():
            parents = tuple([made[cut] for cut in cuts])
            made[node, axis] = node if axis is None else _sliced(node, axis, rows, parents)
        return [made[cut] for cut in self.outputs]


def _sliced(node: Variable, axis: int, rows: Array, parents: tuple[Variable, ...]) -> Variable:
    if isinstance(node, Constant):
        return Constant(np.asarray(node.value)[(slice(None),) * axis + (rows,)])
    if isinstance(node, Indexed):
        return Indexed(node.parents[0], node.positions[(slice(None),) * axis + (rows,)])
    if not parents:
        return Indexed(node, flat_positions(node.shape).take(rows, axis))
    shape = (*node.shape[:axis], len(rows), *node.shape[axis + 1 :])
    return node.restricted(np.empty(shape, int), parents)
