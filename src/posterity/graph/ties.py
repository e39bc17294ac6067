"""Makes arithmetic on counts compare and round as it would on paper.

In doubles, 57 / 100 - 52 / 100 is not 0.05, and such ties have real probability. So a comparison of
discrete quantities moves its threshold by more than rounding, and far less than their spacing.
"""

from functools import partial, reduce

import numpy as np

from .._typing import Numbers
from .analysis import is_whole
from .expressions import Constant, Elementwise, as_variable, call_ufunc
from .linear import linear_terms
from .variable import Kind, Variable, implements

OF_A_STEP = 1e-8  # of the least coefficient of a count; it covers counts up to about 1e7
OF_CONSTANTS = 4e-15
WITHOUT_STEPS = 1e-12  # of the constants, where the spacing is unknown, as in a ratio of counts


def _may_round(*sides: Variable) -> bool:
    kinds = [side.kind for side in sides]
    return Kind.REAL not in kinds and any(side.operation for side in sides)


def _slack(*sides: Variable) -> Numbers:
    """How far apart the sides may be and still count as equal; 0 if nothing rounds."""
    terms = [term for side in sides for term in linear_terms(side, lambda node: node.is_random)]
    constants = sum(np.abs(c) for factor, c in terms if factor is None)
    constants = np.where(np.isfinite(constants), constants, 0.0)
    steps = [np.where(c, np.abs(c), np.inf) for factor, c in terms if factor is not None]
    if not all(is_whole(factor) for factor, _ in terms if factor is not None):
        return WITHOUT_STEPS * constants
    if not steps or all(is_whole(side) or isinstance(side, Constant) for side in sides):
        return 0.0
    step = reduce(np.minimum, steps)
    return OF_A_STEP * np.where(step < np.inf, step, 0.0) + OF_CONSTANTS * constants


def _moved(x: Variable, by: Numbers) -> Variable:
    if isinstance(x, Constant):
        moved = x.value + by
        return Constant(moved if np.ndim(moved) else float(moved), x.labels)
    return x + by


def _compare(ufunc: np.ufunc, first: object, second: object) -> Variable:
    left, right = as_variable("operand", first), as_variable("operand", second)
    plain = call_ufunc(ufunc, left, right)  # which checks their shapes and labels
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


for _ufunc in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal):
    implements(_ufunc)(partial(_compare, _ufunc))
implements(np.floor)(partial(_round, np.floor, 1))
implements(np.ceil)(partial(_round, np.ceil, -1))
