"""Which expressions are smooth functions of their random parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..._typing import Array, Floats
from ...distributions.conditional import Conditional
from ...graph.analysis import own_smoothness, pole_of
from ...graph.dependence import ancestry
from ...graph.expressions import Constant
from ...graph.operations import Smoothness
from ...graph.plan import Function
from ...graph.variable import Variable


class NoRouteError(Exception):
    """The expression is not smooth, or its random parts have no nodes."""


def is_smooth(node: Variable) -> bool:
    """Whether this one step is, away from any pole."""
    return own_smoothness(node) is Smoothness.SMOOTH or getattr(node, "is_smooth", False)


def steep_arguments(steps: Sequence[Variable]) -> list[Variable]:
    """Quantities near 0 at any narrow feature that these steps make, and far from 0 elsewhere.

    They are the operands of saturating steps, and the log density under a distribution's method,
    with that of each component if it is a mixture.
    """
    found = []
    for step in steps:
        if step.operation and step.operation.saturates:
            found += [each for each in step.parents if not isinstance(each, Constant)]
        elif isinstance(step, Conditional) and step.method in ("pdf", "logpdf", "tail", "log_tail"):
            log_density = step.replaced(method="logpdf", options={})
            formula = log_density.expression()
            inner = ancestry((formula,), set(step.parents)) if formula is not None else []
            found += [
                log_density,
                *steep_arguments([n for n in inner if n not in set(step.parents)]),
            ]
    return found


def smooth_function(
    x: Variable,
    steps: Sequence[Variable],
    given: Sequence[Variable],
    watched: Sequence[Variable] = (),
) -> Callable[..., tuple[Array, list[Array]]]:
    """x as a function of the given Variables, which `steps` lead from.

    It also returns the values of the `watched`, and raises NoRouteError at a pole.
    """
    poles = [pole for step in steps if (pole := pole_of(step)) is not None]
    function = Function([x, *poles, *watched], given)

    def evaluate(*values: Floats) -> tuple[Array, list[Array]]:
        try:
            result, *others = function(*values)
        except ValueError as error:  # a distribution's parameter left its range
            raise NoRouteError from error
        for operand in map(np.atleast_1d, others[: len(poles)]):
            if np.any((operand.min(axis=-1) < 0) & (operand.max(axis=-1) > 0)):
                raise NoRouteError
        return result, others[len(poles) :]

    return evaluate
