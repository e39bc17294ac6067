"""Sums over observations, which are the terms of a log density."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array, Numbers, Shape
from .expressions import Constant, Elementwise
from .variable import Kind, Variable


@dataclass(eq=False, slots=True)
class Summand:
    """`offset` plus the weighted sum of an expression's entries, or of those `chosen`."""

    expression: Variable
    weights: Numbers = 1.0  # an array has one for each entry that is summed
    offset: float = 0.0
    chosen: Array | None = None  # a mask, to whose shape the expression broadcasts
    concave_in: Variable | None = None  # a predictor of which the sum is a concave function

    @property
    def shape(self) -> Shape:
        return self.expression.shape if self.chosen is None else self.chosen.shape


def kernel(ufunc: Callable[..., Any], *arguments: Any) -> Variable:
    """`ufunc` of Variables and checked numbers, which are not copied."""
    return Elementwise(
        ufunc, tuple(x if isinstance(x, Variable) else Constant(x) for x in arguments), Kind.REAL
    )


def call(ufunc: Callable[..., Any], *arguments: Any) -> Any:
    """`ufunc(*arguments)`: numbers for numbers, and a `kernel` if any argument is a Variable."""
    for argument in arguments:
        if isinstance(argument, Variable):
            return kernel(ufunc, *arguments)
    return ufunc(*arguments)


def argument_of(function: Any, value: Any) -> Variable | None:
    """x, if `value` is `function(x)`."""
    is_call = isinstance(value, Elementwise) and value.function is function
    return value.parents[0] if is_call else None


def flatten(values: Numbers, shape: Shape, chosen: Array | None) -> Numbers:
    """The `chosen` entries, or all, of an array that broadcasts to `shape`. A float stays."""
    if isinstance(values, float):
        return values
    values = values if values.shape == shape else np.broadcast_to(values, shape)
    return values.reshape(-1) if chosen is None else np.compress(chosen.reshape(-1), values)
