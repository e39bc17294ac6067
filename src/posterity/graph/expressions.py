"""Variables that are functions of other Variables."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import special

from .._inputs import ANY, NON_NEGATIVE, common_shape, numbers, shape_of
from .._typing import Array, Numbers
from .law import Law
from .variable import Block, Kind, Recipe, Variable

COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
LOGIC: dict[np.ufunc, np.ufunc] = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
LOGIC |= {logical: logical for logical in LOGIC.values()}
ROUNDINGS = {np.floor, np.ceil, np.rint, np.trunc, np.sign, np.floor_divide, np.heaviside}
# outer(inner(x)) without the overflow or rounding in between; None stands for x itself.
COMPOSITIONS: dict[tuple[Any, Any], np.ufunc | None] = {
    (np.log, np.exp): None,
    (special.logit, special.expit): None,
    (np.log, special.expit): special.log_expit,
}


def as_floats(draws: Any) -> Any:
    return draws if isinstance(draws, float) else np.asarray(draws, float)


class Constant(Variable):
    """Numbers within an expression."""

    kind = Kind.DISCRETE
    is_bounded = True

    def __init__(self, value: Numbers) -> None:
        self.value = value
        self.shape = shape_of(value)

    def draw_block(self, block: Block, *parents: Any) -> Any:
        return self.value if isinstance(self.value, float) else self.value[..., np.newaxis]


def as_variable(name: str, value: Any) -> Variable:
    if isinstance(value, Variable):
        return value
    return Constant(numbers(name, value, ANY, keep=True))


def kind_of_function_of(*operands: Variable) -> Kind:
    return Kind.REAL if Kind.REAL in [each.kind for each in operands] else Kind.DISCRETE


class Elementwise(Variable):
    """`function(*operands)`, for a function that broadcasts as a ufunc does."""

    def __init__(self, function: Callable[..., Any], operands: tuple[Variable, ...], kind: Kind):
        self.function = function
        self.parents = operands
        self.kind = kind
        self.is_comparison = function in COMPARISONS
        for operand in operands:
            if operand.shape and self.shape not in ((), operand.shape):
                self.shape = common_shape({f"operand {i}": x for i, x in enumerate(operands, 1)})
                break
            self.shape = self.shape or operand.shape

    def draw_block(self, block: Block, *parents: Any) -> Any:
        if self.function in LOGIC or self.function is _choose:
            return self.function(*parents)
        return self.function(*map(as_floats, parents))

    def shortcut(self) -> Recipe | None:
        return self.parents[0].transformed_recipe(self.function)


def known_factor(value: Any) -> tuple[Numbers, Any]:
    """(c, x), where `value` is c times x and c is finite and not negative."""
    if isinstance(value, Elementwise) and value.function is np.multiply:
        for factor, rest in (value.parents, value.parents[::-1]):
            if isinstance(factor, Constant) and NON_NEGATIVE.holds(factor.value):
                return factor.value, rest
    return 1.0, value


def require_event(operation: str, operand: Variable) -> None:
    if isinstance(operand, Constant) and np.isin(operand.value, (0, 1)).all():
        return
    if operand.kind is not Kind.EVENT:
        raise TypeError(
            f"{operation} needs events, such as `x > 0`; mind the brackets in `(x > 0) & (y > 0)`"
        )


@cache
def _gives_booleans(ufunc: np.ufunc) -> bool:
    doubles = "d" * ufunc.nin
    if ufunc.signature or not {f"{doubles}->d", f"{doubles}->?"} & set(ufunc.types):
        raise TypeError(f"{ufunc.__name__} does not map real numbers to one number; see po.apply")
    return f"{doubles}->?" in ufunc.types


def call_ufunc(ufunc: np.ufunc, *inputs: Any) -> Variable:
    operands = tuple([as_variable("operand", value) for value in inputs])
    if ufunc in LOGIC:
        for operand in operands:
            require_event("each of &, | and ~", operand)
        return Elementwise(LOGIC[ufunc], operands, Kind.EVENT)
    if _gives_booleans(ufunc):
        return Elementwise(ufunc, operands, Kind.EVENT)
    inner = operands[0]
    if isinstance(inner, Elementwise) and (ufunc, inner.function) in COMPOSITIONS:
        direct = COMPOSITIONS[ufunc, inner.function]
        return call_ufunc(direct, *inner.parents) if direct else inner.parents[0]
    last = operands[-1]
    from_one = ufunc is np.subtract and isinstance(inputs[0], int | float) and inputs[0] == 1
    if from_one and isinstance(last, Elementwise) and last.function is special.expit:
        return call_ufunc(special.expit, -last.parents[0])  # keeps its digits near 1
    kind = Kind.DISCRETE if ufunc in ROUNDINGS else kind_of_function_of(*operands)
    return Elementwise(ufunc, operands, kind)


def _choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    if np.result_type(if_true, if_false) == np.bool_:
        return np.where(condition, if_true, if_false)
    return np.where(condition, as_floats(if_true), as_floats(if_false))


def where(condition: Any, if_true: Any, if_false: Any) -> Variable:
    event = as_variable("condition", condition)
    require_event("the condition of np.where", event)
    choices = as_variable("x", if_true), as_variable("y", if_false)
    both_events = all(choice.kind is Kind.EVENT for choice in choices)
    kind = Kind.EVENT if both_events else kind_of_function_of(*choices)
    return Elementwise(_choose, (event, *choices), kind)


class Indexed(Variable):
    """The entries of `whole` at flat `positions`."""

    def __init__(self, whole: Variable, positions: Array) -> None:
        self.positions = positions
        self.parents = (whole,)
        self.kind = whole.kind
        self.shape = positions.shape

    def draw_block(self, block: Block, *parents: Any) -> Array:
        rows: Array = parents[0].reshape(self.parents[0].size, parents[0].shape[-1])
        return rows[self.positions[()]]  # a scalar index makes a view

    def transformed_recipe(self, function: Callable[..., Any]) -> Recipe | None:
        whole = self.parents[0].transformed_recipe(function)
        if whole is None:
            return None
        return whole._replace(
            draw=lambda block, *draws: self.draw_block(block, whole.draw(block, *draws))
        )

    def marginal(self) -> Law | None:
        return self.parents[0].marginal_at(self.positions)


def index(whole: Variable, key: Any) -> Variable:
    if any(isinstance(part, Variable) for part in (key if isinstance(key, tuple) else (key,))):
        raise TypeError("an index cannot be a Variable; use np.where or po.Mixture to choose")
    if isinstance(whole, Indexed):
        return Indexed(whole.parents[0], np.array(whole.positions[key]))
    return Indexed(whole, np.array(np.arange(whole.size).reshape(whole.shape)[key]))


class Reduced(Variable):
    """The sum, maximum or minimum over axes of a batch."""

    def __init__(self, ufunc: np.ufunc, whole: Variable, axis: int | tuple[int, ...] | None):
        self.ufunc = ufunc
        self.axes = normalize_axis_tuple(range(whole.ndim) if axis is None else axis, whole.ndim)
        if ufunc is not np.add and any(whole.shape[axis] == 0 for axis in self.axes):
            raise ValueError(f"an empty batch has no {ufunc.__name__}")
        self.parents = (whole,)
        self.kind = kind_of_function_of(whole) if ufunc is np.add else whole.kind
        self.shape = tuple(n for axis, n in enumerate(whole.shape) if axis not in self.axes)

    def draw_block(self, block: Block, *parents: Any) -> Any:
        dtype = np.bool_ if self.kind is Kind.EVENT else np.float64
        return self.ufunc.reduce(parents[0], axis=self.axes, dtype=dtype)
