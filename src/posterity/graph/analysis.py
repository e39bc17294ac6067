"""What follows from the structure of an expression, found in one pass over its graph."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from .._kernels.graph.schedule import ancestry
from . import dependence
from .arrays import Cumulative, Indexed, MatrixProduct, Reduced, Stacked
from .expressions import Constant
from .operations import Smoothness
from .ranges import Range
from .tails import Tails
from .variable import Expression, Kind, Variable

ARRAY_STEPS = (Indexed, Stacked, Reduced, Cumulative, MatrixProduct)
MOST_NODES = 1000  # tracing who shares a source is quadratic, so a larger graph counts as dependent


class Analysis:
    """The tail classes and ranges of an expression's nodes, each found once.

    A fact holds for all the entries of a node, so it is that of the worst of them.
    """

    def __init__(self, *outputs: Variable) -> None:
        self.nodes = ancestry(outputs)
        self._tails: dict[Variable, Tails] = {}
        self._sources: dict[Variable, dependence.Sources] = {}

    @cached_property
    def ranges(self) -> dict[Variable, Range]:
        """For each node, an interval that holds every value of every entry."""
        ranges: dict[Variable, Range] = {}
        for node in self.nodes:
            ranges[node] = node.range_given(*[ranges[parent] for parent in node.parents])
        return ranges

    def tails(self, x: Expression) -> Tails:
        """The tail classes of a node, or of numbers or any expression in the nodes."""
        if not isinstance(x, Variable):
            return Tails().within(Range.spanning(x, x))
        found = self._tails
        for node in ancestry((x,), found):
            if node not in found:
                own = node.range_given(*[found[parent].range for parent in node.parents])
                found[node] = (node.tail_bound or node.tails_given(self)).within(own)
                if node.kind is Kind.EVENT and self._may_be_certain(node):
                    found[node] = found[node].bounds()
        return found[x]

    def _may_be_certain(self, event: Variable) -> bool:
        """Whether its operands' ranges suggest that some entry is always true or always false."""
        if not (event.is_comparison and event.operation):
            return not all(self._tails[parent].upper.attained for parent in event.parents)
        x, cut = sorted(event.parents, key=lambda side: isinstance(side, Constant))
        (low, high), cuts = self._tails[x].range, self._tails[cut].range
        if not isinstance(cut, Constant):
            return high <= cuts.low or cuts.high <= low
        # The ends of a count's range have mass, but those of a continuous range do not.
        if x.kind is Kind.REAL:
            low, high = math.nextafter(low, high), math.nextafter(high, low)
        sides = [np.array([[low], [high]]), np.array(cuts)]
        at_low, at_high = event.operation.function(*sides[:: 1 if x is event.parents[0] else -1])
        return bool(np.any(at_low == at_high))

    def independent(self, x: Variable, y: Variable) -> bool:
        """Whether each entry of x is known to be independent of its partner in y."""
        if isinstance(x, Constant) or isinstance(y, Constant):
            return True
        return len(self.nodes) <= MOST_NODES and dependence.independent(x, y, self._sources)

    def has_independent_entries(self, x: Variable) -> bool:
        """Whether the entries of x are known to be independent of one another."""
        return all(
            (node.is_entrywise or node.has_independent_entries or isinstance(node, Constant))
            and (node.shape == x.shape or not node.is_random)
            for node in ancestry((x,))
        )


def range_of(x: Variable) -> Range:
    return Analysis(x).ranges[x]


def is_whole(x: Variable) -> bool:
    """Whether it is known to take only whole numbers."""

    def passed_on(node: Variable) -> tuple[Variable, ...]:
        """The parents, if it is whole just when they all are."""
        keeps = node.operation.keeps_whole if node.operation else isinstance(node, ARRAY_STEPS)
        return node.parents if keeps else ()

    def is_by_itself(node: Variable) -> bool:
        if isinstance(node, Constant):
            return bool(np.all(np.floor(node.value) == node.value))
        if node.operation is not None and node.kind is Kind.DISCRETE:
            return node.operation.gives is not None and node.operation.function is not np.heaviside
        return node.kind is Kind.EVENT or node.is_count

    return all(passed_on(node) or is_by_itself(node) for node in ancestry((x,), (), passed_on))


def own_smoothness(node: Variable) -> Smoothness:
    """That of this one step, in its parents."""
    if node.operation is not None:
        return node.operation.smoothness
    if isinstance(node, Reduced) and node.ufunc is not np.add:
        return Smoothness.KINKS
    return Smoothness.SMOOTH if isinstance(node, (Constant, *ARRAY_STEPS)) else Smoothness.JUMPS


def pole_of(node: Variable) -> Variable | None:
    """The operand that must keep one sign for this step to be smooth, if there is one."""
    if node.operation is None or node.operation.pole is None:
        return None
    last = node.parents[-1]
    is_power = node.operation.function in (np.power, np.float_power)
    if (
        is_power
        and isinstance(last, Constant)
        and np.all((last.value >= 0) & (last.value % 1 == 0))
    ):
        return None
    return node.parents[node.operation.pole]
