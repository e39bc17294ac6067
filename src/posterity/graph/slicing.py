"""Cuts expressions along one axis, down to their leaves, so that a slice costs only its rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from .._kernels.graph.schedule import ancestry
from .._typing import Array
from .arrays import Indexed, MatrixProduct, Reduced, Stacked, numbered
from .expressions import Constant
from .variable import Variable

Cut = tuple[Variable, int | None]  # a node, and its axis that is cut, or None to leave it whole


def _parent_axes(node: Variable, axis: int) -> Iterator[int]:
    """The axis of each parent that lines up with this one; nothing if the node mixes along it."""
    if isinstance(node, MatrixProduct):
        if axis < node.parents[0].ndim - 1:
            yield from (axis, -1)
    elif isinstance(node, Reduced):
        yield [each for each in range(node.parents[0].ndim) if each not in node.axes][axis]
    elif isinstance(node, Stacked):
        if axis != node.axis:
            yield from (axis - (axis > node.axis) + x.ndim + 1 - node.ndim for x in node.parents)
    elif node.is_entrywise or axis < len(node.batch_shape):
        batch = node.ndim if node.is_entrywise else len(node.batch_shape)
        for parent, rank in zip(node.parents, node.parent_ranks or repeat(0), strict=False):
            yield axis + parent.ndim - rank - batch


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
            return tuple(
                (parent, own if own >= 0 and parent.shape[own] == node.shape[axis] else None)
                for parent, own in zip(node.parents, _parent_axes(node, axis), strict=False)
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
        return Indexed(node, numbered(node).take(rows, axis))
    shape = (*node.shape[:axis], len(rows), *node.shape[axis + 1 :])
    if isinstance(node, Stacked):
        part_shape = shape[: node.axis] + shape[node.axis + 1 :]
        return node.replaced(parents=parents, shape=shape, part_shape=part_shape, labels=())
    return node.restricted(np.empty(shape, int), parents)
