"""Which expressions are smooth functions of their random parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..._typing import Array, Floats
from ...graph.analysis import own_smoothness, pole_of
from ...graph.operations import Smoothness
from ...graph.plan import Function
from ...graph.variable import Variable


class NoRouteError(Exception):
    """The expression is not smooth, or its random parts have no nodes."""


def is_smooth(node: Variable) -> bool:
    """Whether this one step is, away from any pole."""
    return own_smoothness(node) is Smoothness.SMOOTH or getattr(node, "is_smooth", False)


def steep_arguments(steps: Sequence[Variable]) -> list[Variable]:
    """The operands of saturating steps, which turn a steep slope into a narrow feature."""
    return [step.parents[0] for step in steps if step.operation and step.operation.saturates]


def smooth_function(
    x: Variable, steps: Sequence[Variable], given: Sequence[Variable]
) -> Callable[..., tuple[Array, list[Array]]]:
    """x as a function of the given Variables, which `steps` lead from.

    It also returns the values of the `steep_arguments`, and raises NoRouteError at a pole.
    """
    poles = [pole for step in steps if (pole := pole_of(step)) is not None]
    function = Function([x, *poles, *steep_arguments(steps)], given)

    def evaluate(*values: Floats) -> tuple[Array, list[Array]]:
        try:
            result, *watched = function(*values)
        except ValueError as error:  # a distribution's parameter left its range
            raise NoRouteError from error
        for operand in map(np.atleast_1d, watched[: len(poles)]):
            if np.any((operand.min(axis=-1) < 0) & (operand.max(axis=-1) > 0)):
                raise NoRouteError
        return result, watched[len(poles) :]

    return evaluate
