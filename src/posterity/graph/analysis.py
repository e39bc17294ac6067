"""What follows from the structure of an expression: its range, tails and smoothness.

A fact holds for all the entries of a node, so it is that of the worst of them. Each is found once
from those of the node's parents, and then stays on the node.
"""

from __future__ import annotations

import math

import numpy as np

from .arrays import Cumulative, Indexed, MatrixProduct, Reduced, Stacked
from .bijectors import every
from .dependence import Dependence
from .expressions import Constant, sides_of
from .operations import Smoothness
from .passes import OnNodes, fold
from .ranges import Range
from .tails import Tails
from .variable import Expression, Kind, Variable

ARRAY_STEPS = (Indexed, Stacked, Reduced, Cumulative, MatrixProduct)
MOST_SHARED = 64  # each shared source takes a walk, so operands that share more count as dependent

_RANGES = OnNodes[Range]("_known_range")
_TAILS = OnNodes[Tails]("_known_tails")
_WHOLE = OnNodes[bool]("_known_whole")


class Analysis(Dependence):
    """A pass that finds tail classes, whose rules must know which operands are independent."""

    def independent(self, x: Variable, y: Variable) -> bool:
        if isinstance(x, Constant) or isinstance(y, Constant):
            return True
        shared = self.sources(x) & self.sources(y)
        return not shared or (shared.bit_count() <= MOST_SHARED and super().independent(x, y))

    def tails(self, x: Expression) -> Tails:
        """The tail classes of a Variable or of numbers."""
        if not isinstance(x, Variable):
            return Tails().within(Range.spanning(x, x))
        return fold(x, self._tails_from_parents, _TAILS)

    def _tails_from_parents(self, node: Variable) -> Tails:
        own = node.range_given(*[_TAILS[parent].range for parent in node.parents])
        tails = (node.tail_bound or node.tails_given(self)).within(own)
        if node.is_count and tails.upper.is_bounded and (law := node.marginal()) is not None:
            with np.errstate(all="ignore"):  # a count that can be positive passes on a heavy tail
                can_be_positive = every(law.tail(0.0, True) > 0)
            tails = tails._replace(upper=tails.upper._replace(attained=can_be_positive))
        return tails.bounds() if node.kind is Kind.EVENT and _may_be_certain(node) else tails


def tails_of(x: Expression) -> Tails:
    return Analysis().tails(x)


def _may_be_certain(event: Variable) -> bool:
    """Whether its operands' ranges suggest that some entry is always true or always false."""
    if not event.is_comparison:
        return not all(_TAILS[parent].upper.attained for parent in event.parents)
    x, cut, *_ = sides_of(event)
    (low, high), cuts = _TAILS[x].range, _TAILS[cut].range
    if not isinstance(cut, Constant):
        return high <= cuts.low or cuts.high <= low
    # The ends of a count's range have mass, but those of a continuous range do not.
    if x.kind is Kind.REAL:
        low, high = math.nextafter(low, high), math.nextafter(high, low)
    sides = [np.array([[low], [high]]), np.array(cuts)]
    at_low, at_high = event.function(*sides[:: 1 if x is event.parents[0] else -1])
    return bool(np.any(at_low == at_high))


def range_of(x: Variable) -> Range:
    """An interval that holds every value of every entry."""
    return fold(x, lambda node: node.range_given(*[_RANGES[p] for p in node.parents]), _RANGES)


def _whole_if(node: Variable) -> tuple[Variable, ...]:
    """The parents, if it is whole whenever they all are."""
    keeps = node.operation.keeps_whole if node.operation else isinstance(node, ARRAY_STEPS)
    return node.parents if keeps else ()


def _whole_from_parents(node: Variable) -> bool:
    if parents := _whole_if(node):
        return all(_WHOLE[parent] for parent in parents)
    if isinstance(node, Constant):
        return every(np.floor(node.value) == node.value)
    if node.operation is not None and node.kind is Kind.DISCRETE:
        return node.operation.gives is not None and node.function is not np.heaviside
    return node.kind is Kind.EVENT or node.is_count


def is_whole(x: Variable) -> bool:
    """Whether it is known to take only whole numbers."""
    return fold(x, _whole_from_parents, _WHOLE, _whole_if)


def own_smoothness(node: Variable) -> Smoothness:
    """How smooth a function of its parents this one node is."""
    if node.operation is not None:
        return node.operation.smoothness
    if isinstance(node, Reduced) and node.ufunc is not np.add:
        return Smoothness.KINKS
    return Smoothness.SMOOTH if isinstance(node, (Constant, *ARRAY_STEPS)) else Smoothness.JUMPS


def pole_of(node: Variable) -> Variable | None:
    """The operand that must keep one sign for this step to be smooth, if there is one."""
    if node.operation is None or node.operation.pole is None:
        return None
    if node.function in (np.power, np.float_power) and isinstance(n := node.parents[1], Constant):
        return None if every((n.value >= 0) & (n.value % 1 == 0)) else node.parents[0]
    return node.parents[node.operation.pole]
