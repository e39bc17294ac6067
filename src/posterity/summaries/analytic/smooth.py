"""Which expressions are smooth functions of their random parts, and their means over a fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..._kernels.laws.laws import NoRouteError
from ..._typing import Array, Floats
from ...distributions.conditional import Conditional
from ...estimate import Estimate
from ...graph.analysis import own_smoothness, pole_of
from ...graph.expressions import Constant
from ...graph.operations import Smoothness
from ...graph.passes import ancestry
from ...graph.plan import Function
from ...graph.variable import Variable
from .formulas import sd_error_from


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
    outputs: Sequence[Variable], given: Sequence[Variable]
) -> Callable[..., list[Array]]:
    """The outputs as a function of the given Variables, which may raise NoRouteError."""
    function = Function(outputs, given)

    def evaluate(*values: Floats) -> list[Array]:
        try:
            return function(*values)
        except ValueError as error:  # a distribution's parameter left its range
            raise NoRouteError from error

    return evaluate


def poles_of(steps: Sequence[Variable]) -> list[Variable]:
    """The operands that must keep their sign."""
    return [pole for step in steps if (pole := pole_of(step)) is not None]


def has_own_nodes(x: Variable) -> bool:
    """Whether x rests on one quantity alone, which has quadrature nodes, as a fit does."""
    kinds = [type(node) for node in ancestry([x]) if node.is_random]
    return len(kinds) == 1 and kinds[0].expectation is not Variable.expectation


def on_own_nodes(x: Variable, which: str, tol: float | None) -> Estimate | None:
    """The "mean", "var" or "std" of such an x, if it is smooth."""
    nodes = ancestry([x])
    (source,) = (node for node in nodes if node.is_random)
    between = [node for node in nodes if not node.is_random]
    if not all(map(is_smooth, between)):
        return None
    expectation = partial(source.expectation, steps=between)
    with_poles = smooth_function([x, *poles_of(between)], [source])

    def function(values: Floats) -> Array:
        result, *operands = with_poles(values)
        for operand in map(np.atleast_1d, operands):
            if np.any((operand.min(axis=-1) < 0) & (operand.max(axis=-1) > 0)):
                raise NoRouteError
        return result

    try:
        mean = expectation(function, tol if which == "mean" else None)
        if mean is None or which == "mean":
            return mean
        centre = np.asarray(mean.value)[..., np.newaxis]
        variance = expectation(lambda values: (function(values) - centre) ** 2, None)
    except NoRouteError:
        return None
    if variance is None or which == "var":
        return variance
    sd = np.sqrt(variance.value)
    return replace(variance, value=sd, error=sd_error_from(sd, variance.error))
