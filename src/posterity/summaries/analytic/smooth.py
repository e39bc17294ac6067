"""Which expressions are smooth functions of their random parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from ...distributions.conditional import Conditional
from ...distributions.uniform import UniformLaw
from ...graph.combine import Stacked
from ...graph.expressions import Constant, Elementwise, Indexed, Reduced
from ...graph.plan import Function
from ...graph.variable import Variable

# These turn a steep argument into a feature so narrow that nodes could step over it.
SATURATING = {
    *(np.exp, np.exp2, np.expm1, np.tanh, np.logaddexp),
    *(special.expit, special.log_expit, special.ndtr, special.log_ndtr, special.erf, special.erfc),
}
ENTIRE = SATURATING | {
    *(np.add, np.subtract, np.multiply, np.negative, np.positive, np.square),
    *(np.sin, np.cos, np.sinh, np.cosh, np.arctan, np.arcsinh),
}
# Smooth wherever they are defined; elsewhere they give NaN.
PARTIAL = {
    *(np.log, np.log2, np.log10, np.log1p, np.sqrt, np.arcsin, np.arccos, np.arctanh),
    *(special.logit, special.ndtri, special.xlogy, special.entr),
}
# Smooth as long as the operand at this place keeps one sign.
POLES: dict[Any, int] = {np.divide: 1, np.reciprocal: 0, np.power: 0, np.cbrt: 0, np.hypot: 0}
POLES |= {special.gamma: 0, special.gammaln: 0, special.digamma: 0}


class NoRouteError(Exception):
    """The expression is not smooth, or its random parts have no nodes."""


def _is_polynomial(node: Elementwise) -> bool:
    exponent = node.parents[-1]
    return (
        node.function is np.power
        and isinstance(exponent, Constant)
        and bool(np.all((exponent.value >= 0) & (exponent.value % 1 == 0)))
    )


def is_smooth(node: Variable) -> bool:
    """Whether this one step is, away from any pole."""
    if isinstance(node, Elementwise):
        return node.function in ENTIRE or node.function in PARTIAL or node.function in POLES
    if isinstance(node, Conditional):
        if node.method in ("mean", "var", "std"):
            return True
        if node.method == "quantile":
            return node.kind.value == "real"
        # The ends of a support are kinks, so neither they nor the argument may move.
        return isinstance(node.parents[-1], Constant) and node.form.build is not UniformLaw
    if isinstance(node, Reduced):
        return node.ufunc is np.add
    return isinstance(node, Constant | Indexed | Stacked)


def smooth_function(
    x: Variable, steps: Sequence[Variable], given: Sequence[Variable]
) -> Callable[..., tuple[Any, list[Any]]]:
    """x as a function of the given Variables, which `steps` lead from.

    It also returns the arguments of the saturating steps, and raises NoRouteError at a pole.
    """
    applied = [step for step in steps if isinstance(step, Elementwise)]
    poles = [
        step.parents[POLES[step.function]]
        for step in applied
        if step.function in POLES and not _is_polynomial(step)
    ]
    steep = [step.parents[0] for step in applied if step.function in SATURATING]
    function = Function([x, *poles, *steep], given)

    def evaluate(*values: Any) -> tuple[Any, list[Any]]:
        try:
            result, *watched = function(*values)
        except ValueError as error:  # a distribution's parameter left its range
            raise NoRouteError from error
        for operand in map(np.atleast_1d, watched[: len(poles)]):
            if np.any((operand.min(axis=-1) < 0) & (operand.max(axis=-1) > 0)):
                raise NoRouteError
        return result, watched[len(poles) :]

    return evaluate
