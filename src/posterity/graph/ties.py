"""Makes arithmetic on counts compare and round as it would on paper.

In doubles, 57 / 100 - 52 / 100 is not 0.05, and such ties have real probability. So discrete
quantities count as equal within a slack: more than rounding, and far less than their spacing.
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .._typing import Numbers
from . import tails
from .analysis import ARRAY_STEPS, is_whole
from .arrays import MatrixProduct
from .expressions import Constant, Elementwise, call_ufunc, where
from .operations import RELATIONS, Operation, choose, define, one, zero
from .passes import OnNodes, fold
from .variable import Kind, Variable, implements

OF_A_STEP = 1e-8  # it covers terms of up to about 1e7 steps
OF_CONSTANTS = 4e-15
WITHOUT_STEPS = 1e-12  # of the constants, where the spacing is unknown, as in a ratio of counts
SUMS, KINKS = (np.add, np.subtract, np.negative), (np.absolute, np.maximum, np.minimum)


class Spacing(NamedTuple):
    step: Numbers  # the least coefficient of a polynomial in counts; 0 for any other function
    offset: Numbers = 0.0  # the size of its constant terms


_SPACINGS = OnNodes[Spacing]("_known_spacing")


def _linear_in(node: Variable) -> tuple[Variable, ...]:
    """The parents, if the node is piecewise linear in each of them."""
    if node.function in (np.divide, np.remainder):
        return node.parents if isinstance(node.parents[1], Constant) else ()
    if node.function is choose:
        return node.parents[1:]
    is_linear = node.function in (*SUMS, *KINKS, np.multiply) or isinstance(node, ARRAY_STEPS)
    return node.parents if is_linear else ()


def _spacing(node: Variable) -> Spacing:
    """That of one node, from those of its parents."""
    if isinstance(node, Constant):
        size = np.abs(node.value)
        return Spacing(np.where(size > 0, size, np.inf), np.where(size < np.inf, size, 0.0))
    if not (parents := _linear_in(node)):
        return Spacing(float(is_whole(node)))
    steps, offsets = zip(*[_SPACINGS[parent] for parent in parents], strict=True)
    if node.function in (np.multiply, np.divide):
        is_scaled = any(isinstance(parent, Constant) for parent in parents)
        return Spacing(node.function(*steps), node.function(*offsets) if is_scaled else 0.0)
    if node.is_entrywise:  # a kink may cut off a huge constant, so its offsets do not count
        return Spacing(reduce(np.fmin, steps), sum(offsets) if node.function in SUMS else 0.0)
    least = [np.fmin.reduce(step, axis=None, initial=np.inf) for step in steps]
    return Spacing(np.prod(least) if isinstance(node, MatrixProduct) else min(least))


def _slack(*sides: Variable) -> Numbers:
    """How far apart the sides may be and still count as equal, entry by entry."""
    with np.errstate(all="ignore"):
        found = [fold(side, _spacing, _SPACINGS, _linear_in) for side in sides]
        # A large constant, such as a timestamp, says nothing about the spacing.
        step = reduce(np.fmin, [each.step for each in found], np.array(1.0))
        offset = sum(each.offset for each in found)
        slack = np.where(step > 0, OF_A_STEP * step + OF_CONSTANTS * offset, WITHOUT_STEPS * offset)
    slack = np.where(slack < np.inf, slack, 0.0)
    return slack if slack.ndim else float(slack)


def _may_round(*sides: Variable) -> bool:
    """Whether they are discrete, and some arithmetic in them leaves the whole numbers."""
    for side in sides:
        if side.kind is Kind.REAL:
            return False
    is_computed = any(side.parents and not side.is_random for side in sides)
    return is_computed and not all(isinstance(x, Constant) or is_whole(x) for x in sides)


def _moved(x: Variable, by: Numbers) -> Variable:
    if isinstance(x, Constant):
        return Constant(x.value + by, x.labels)
    return x + by


def _compare(ufunc: np.ufunc, first: object, second: object) -> Variable:
    """Moves one side by the slack, so that the analytic routes still see a plain comparison."""
    plain = call_ufunc(ufunc, first, second)  # which checks their shapes and labels
    left, right = plain.parents
    if not (_may_round(left, right) and np.any(slack := _slack(left, right))):
        return plain

    def beside(comparison: np.ufunc, sign: int) -> Variable:
        if isinstance(left, Constant):
            return Elementwise(comparison, (_moved(left, -sign * slack), right), Kind.EVENT)
        return Elementwise(comparison, (left, _moved(right, sign * slack)), Kind.EVENT)

    if ufunc in (np.equal, np.not_equal):
        equal = beside(np.greater_equal, -1) & beside(np.less_equal, 1)
        return equal if ufunc is np.equal else ~equal
    return beside(ufunc, 1 if ufunc in (np.greater, np.less_equal) else -1)


def snap(x: Numbers, slack: Numbers) -> Numbers:
    """The nearest multiple of a half, where roundings jump, if x is within rounding of it."""
    nearest = np.rint(2 * x) / 2
    return np.where(np.abs(x - nearest) <= slack + OF_CONSTANTS * np.abs(nearest), nearest, x)


define(Operation(snap, (one, zero), breaks=(), tail_rule=tails.like_first))


def _snapped(x: Variable) -> Variable:
    if not _may_round(x):
        return x
    return Elementwise(snap, (x, Constant(_slack(x))), Kind.DISCRETE)


def _round(ufunc: np.ufunc, x: Variable) -> Variable:
    return call_ufunc(ufunc, _snapped(x))


def _divide(ufunc: np.ufunc, first: object, second: object) -> Variable:
    """`//` or `%`, by which a quotient that is whole on paper leaves no remainder."""
    plain = call_ufunc(ufunc, first, second)
    x, divisor = plain.parents
    if Kind.REAL in (x.kind, divisor.kind) or (is_whole(x) and is_whole(divisor)):
        return plain
    quotient = _snapped(x / divisor)
    whole = call_ufunc(np.floor, quotient)
    if ufunc is np.floor_divide:
        return whole
    return where(call_ufunc(np.equal, whole, quotient), 0.0, plain)


_ufunc: np.ufunc
for _ufunc in RELATIONS:
    implements(_ufunc)(partial(_compare, _ufunc))
for _ufunc in (np.floor, np.ceil, np.trunc, np.rint, np.sign):
    implements(_ufunc)(partial(_round, _ufunc))
for _ufunc in (np.floor_divide, np.remainder):
    implements(_ufunc)(partial(_divide, _ufunc))
