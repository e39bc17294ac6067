"""Which sources of randomness the nodes of a graph share, entry by entry."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from operator import or_

import numpy as np

from .._typing import Array
from .arrays import Indexed
from .batches import flat_positions, take
from .bijectors import every
from .expressions import Constant
from .operations import Smoothness
from .passes import fold
from .variable import Kind, Variable

SUMS, PRODUCTS = (np.add, np.subtract), (np.multiply, np.divide, np.power)


def _bits(mask: int) -> Iterator[int]:
    while mask:
        yield (lowest := mask & -mask)
        mask -= lowest


def _carried(node: Variable, place: int, used: Array | None) -> Array | None:
    """The entry of a source that each entry of `node` reads through `parents[place]`."""
    if used is None or node.is_entrywise or node.has_independent_entries:
        return used
    parent = node.parents[place]
    if isinstance(node, Indexed):
        return take(used, parent.shape, node.positions)
    if node.is_random or not parent.size:
        return None
    axes = [node.aligned_axis(axis, place) for axis in range(node.ndim)]
    mixed = tuple(axis for axis in range(parent.ndim) if axis not in axes)
    each = np.broadcast_to(used, parent.shape)
    least: Array = each.min(axis=mixed)
    shape = [parent.shape[axis] if axis >= 0 else 1 for axis in axes]
    return least.reshape(shape) if every(least == each.max(axis=mixed)) else None


class Dependence:
    """Answers any number of questions about one graph, and walks each node once for them all.

    A set of sources is an integer with a bit for each. Stored draws that pair by row share a bit.
    """

    def __init__(self) -> None:
        self._bit_of: dict[Hashable, int] = {}
        self._sources: dict[Variable, int] = {}
        self._entries: dict[int, dict[Variable, Array | None]] = {}  # by the bit of a batch
        self._separate: dict[Variable, bool] = {}

    def bit_of(self, source: Variable) -> int:
        key = source.pairing if source.is_stored else source
        bit = self._bit_of.setdefault(key, 1 << len(self._bit_of))
        if source.batch_shape and not source.is_stored:
            self._entries.setdefault(bit, {})
        return bit

    def sources(self, x: Variable) -> int:
        """The random nodes among x and its ancestors."""

        def rule(node: Variable) -> int:
            own = self.bit_of(node) if node.is_random else 0
            return reduce(or_, map(self._sources.__getitem__, node.parents), own)

        return fold(x, rule, self._sources)

    def entries_read(self, x: Variable, bit: int) -> Array | None:
        """The flat position in a source's batch that each entry of x rests on, if on only one."""
        if (found := self._entries.get(bit)) is None:
            return None

        def parents_of(node: Variable) -> tuple[Variable, ...]:
            return tuple([each for each in node.parents if self._sources[each] & bit])

        def rule(node: Variable) -> Array | None:
            paths = [
                _carried(node, place, found[parent])
                for place, parent in enumerate(node.parents)
                if parent in found
            ]
            if not paths:  # the source itself, whose entries depend on the rest of their vector
                batch = node.batch_shape
                return flat_positions(batch + (1,) * (node.ndim - len(batch)))
            if any(path is None for path in paths):
                return None
            return paths[0] if all(every(path == paths[0]) for path in paths[1:]) else None

        return fold(x, rule, found, parents_of)

    def overlap(self, x: Variable, y: Variable, among: int = -1) -> Iterator[int]:
        """The sources of which an entry of x and its partner in y may read the same entry."""
        for bit in _bits(self.sources(x) & self.sources(y) & among):
            ours, theirs = self.entries_read(x, bit), self.entries_read(y, bit)
            if ours is None or theirs is None or not every(ours != theirs):
                yield bit

    def independent(self, x: Variable, y: Variable) -> bool:
        """Whether each entry of x is known to be independent of its partner in y."""
        return not any(self.overlap(x, y))

    def has_independent_entries(self, x: Variable) -> bool:
        """Whether the entries of x are known to be independent of one another."""

        def rule(node: Variable) -> bool:
            if not (node.is_entrywise or node.has_independent_entries):
                return isinstance(node, Constant)
            return all(
                self._separate[each] and (each.shape == node.shape or not self.sources(each))
                for each in node.parents
            )

        return fold(x, rule, self._separate)


def independent(x: Variable, y: Variable) -> bool:
    """Whether each entry of x is independent of the entry of y that it broadcasts against."""
    if x is not y and not (x.parents or y.parents or x.is_stored):
        return True
    return Dependence().independent(x, y)


def dependent_pair(parts: Sequence[Variable]) -> tuple[int, int] | None:
    """The numbers of two parts that are not `independent`, without trying every pair."""
    dependence, users = Dependence(), dict[int, list[int]]()
    for number, part in enumerate(parts):
        for bit in _bits(dependence.sources(part)):
            users.setdefault(bit, []).append(number)
    for bit, numbers in users.items():
        if len(numbers) == 1:
            continue
        read = [dependence.entries_read(parts[number], bit) for number in numbers]
        positions = [each for each in read if each is not None]
        if len(positions) < len(read):
            whole = next(place for place, each in enumerate(read) if each is None)
            return numbers[0], numbers[whole or 1]
        table = np.reshape(np.broadcast_arrays(*positions), (len(numbers), -1))
        order = np.argsort(table, axis=0, kind="stable")
        for rank, entry in np.argwhere(np.diff(np.take_along_axis(table, order, 0), axis=0) == 0):
            return numbers[order[rank, entry]], numbers[order[rank + 1, entry]]
    return None


def ties_are_impossible(comparison: Variable) -> bool:
    """Whether the two sides are equal with probability 0, so that a tie comes from rounding.

    That is so if their difference is nowhere flat in some continuous source, whatever the other
    sources are. The pass finds, for each node, the sources in which it is nowhere flat.
    """
    dependence, not_flat = Dependence(), dict[Variable, int]()

    def operands(node: Variable) -> tuple[Variable, ...]:
        """The parents, if this step can be nowhere flat in them."""
        if node is comparison or isinstance(node, Indexed):
            return node.parents
        if node.operation is None or node.kind is not Kind.REAL:
            return ()
        is_curve = len(node.parents) == 1 and node.operation.smoothness > Smoothness.JUMPS
        return node.parents if is_curve or node.function in SUMS + PRODUCTS else ()

    def never_zero(node: Variable) -> bool:
        return bool(np.all(node.value) if isinstance(node, Constant) else not_flat[node])

    def rule(node: Variable) -> int:
        if node.is_random:
            return dependence.bit_of(node) if node.is_continuous else 0
        inherited = reduce(or_, [not_flat[each] for each in operands(node)], 0)
        if not inherited or len(node.parents) == 1:
            return inherited
        if node.function in PRODUCTS and not all(map(never_zero, node.parents)):
            return 0
        return inherited - sum(dependence.overlap(node.parents[0], node.parents[1], inherited))

    return bool(fold(comparison, rule, not_flat, operands))
