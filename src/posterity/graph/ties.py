"""Makes arithmetic on counts compare and round as it would on paper.

In doubles, 57 / 100 - 52 / 100 is not 0.05, and such ties have real probability. So a comparison of
discrete quantities moves its threshold by more than rounding, and far less than their spacing.
"""

from functools import partial, reduce

import numpy as np

from .._kernels.graph.schedule import ancestry
from .._typing import Numbers
from .analysis import ARRAY_STEPS, is_whole
from .expressions import Constant, Elementwise, call_ufunc
from .linear import linear_terms
from .operations import choose
from .variable import Kind, Variable, implements

OF_A_STEP = 1e-8  # of the least coefficient of a count; it covers counts up to about 1e7
OF_CONSTANTS = 4e-15
WITHOUT_STEPS = 1e-12  # of the constants, where the spacing is unknown, as in a ratio of counts
OF_A_FACTOR = 1e-10  # of the finest constant beneath a kink or a sum over a batch
PIECEWISE_LINEAR = (np.add, np.subtract, np.negative, np.absolute, np.maximum, np.minimum, choose)


def _may_round(*sides: Variable) -> bool:
    for side in sides:
        if side.kind is Kind.REAL:
            return False
    return any(side.parents and not side.is_random for side in sides)


def _finest_constant(x: Variable) -> float:
    """The least constant or reciprocal in a piecewise linear function of counts; otherwise 0."""

    def operands(node: Variable) -> tuple[Variable, ...]:
        function = node.operation and node.operation.function
        by_constant = [isinstance(parent, Constant) for parent in node.parents]
        is_linear = (
            function in PIECEWISE_LINEAR
            or isinstance(node, ARRAY_STEPS)
            or (function is np.multiply and any(by_constant))
            or (function is np.divide and by_constant[1])
        )
        return node.parents if is_linear else ()

    finest = 1.0
    for node in ancestry((x,), (), operands):
        if isinstance(node, Constant):
            sizes = np.abs(node.value, dtype=float)[(node.value != 0) & np.isfinite(node.value)]
            finest = min(finest, sizes.min(initial=1.0), 1 / sizes.max(initial=1.0))
        elif not (operands(node) or is_whole(node)):
            return 0.0
    return finest


def _slack(*sides: Variable) -> Numbers:
    """How far apart the sides may be and still count as equal; 0 if nothing rounds."""
    if all(isinstance(side, Constant) or is_whole(side) for side in sides):
        return 0.0
    terms = [term for side in sides for term in linear_terms(side, lambda node: node.is_random)]
    constants = sum(np.abs(c) for factor, c in terms if factor is None)
    constants = np.where(np.isfinite(constants), constants, 0.0)
    steps = [np.where(c, np.abs(c), np.inf) for factor, c in terms if factor is not None]
    if uneven := [(x, c) for x, c in terms if x is not None and not is_whole(x)]:
        finest = reduce(np.minimum, [np.abs(c) * _finest_constant(x) for x, c in uneven])
        return WITHOUT_STEPS * constants + OF_A_FACTOR * np.where(finest < np.inf, finest, 0.0)
    if not steps:
        return 0.0
    step = reduce(np.minimum, steps)
    return OF_A_STEP * np.where(step < np.inf, step, 0.0) + OF_CONSTANTS * constants


def _moved(x: Variable, by: Numbers) -> Variable:
    if isinstance(x, Constant):
        moved = x.value + by
        return Constant(moved if np.ndim(moved) else float(moved), x.labels)
    return x + by


def _compare(ufunc: np.ufunc, first: object, second: object) -> Variable:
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


def _round(ufunc: np.ufunc, sign: int, x: Variable) -> Variable:
    slack = _slack(x) if _may_round(x) else 0.0
    return call_ufunc(ufunc, _moved(x, sign * slack) if np.any(slack) else x)


@implements(np.floor_divide)
def _floor_divide(first: object, second: object) -> Variable:
    plain = call_ufunc(np.floor_divide, first, second)
    x, divisor = plain.parents
    if Kind.REAL in (x.kind, divisor.kind) or (is_whole(x) and is_whole(divisor)):
        return plain
    return _round(np.floor, 1, x / divisor)


for _ufunc in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal):
    implements(_ufunc)(partial(_compare, _ufunc))
implements(np.floor)(partial(_round, np.floor, 1))
implements(np.ceil)(partial(_round, np.ceil, -1))
