"""Reads an expression as a sum of unknown factors times known coefficients."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Numbers
from .arrays import MatrixProduct
from .expressions import Constant, Elementwise
from .passes import fold
from .variable import Kind, Variable

ARITHMETIC = (np.negative, np.add, np.subtract, np.multiply, np.divide)


class LinearTerm(NamedTuple):
    """`factor` times `coefficient`, which broadcast. A factor of None stands for 1."""

    factor: Variable | None
    coefficient: Numbers


def _times(one: LinearTerm, other: LinearTerm) -> LinearTerm:
    if one.factor is None or other.factor is None:
        factor = other.factor if one.factor is None else one.factor
    else:
        factor = Elementwise(np.multiply, (one.factor, other.factor), Kind.REAL)
    for unit, rest in (one, other), (other, one):  # spares a copy of a long column
        if isinstance(unit.coefficient, float) and unit.coefficient == 1:
            return LinearTerm(factor, rest.coefficient)
    return LinearTerm(factor, one.coefficient * other.coefficient)


def _negated(terms: list[LinearTerm]) -> list[LinearTerm]:
    return [LinearTerm(factor, -coefficient) for factor, coefficient in terms]


def _expand(node: Variable, *parents: list[LinearTerm]) -> list[LinearTerm] | None:
    if isinstance(node, MatrixProduct):
        matrix, vector = node.parents
        if isinstance(matrix, Constant) and vector.ndim == 1:
            columns = np.moveaxis(np.asarray(matrix.value), -1, 0)
            return [LinearTerm(vector[place], column) for place, column in enumerate(columns)]
        return None
    function = node.operation and node.operation.function
    if function is np.negative:
        return _negated(parents[0])
    if function is np.add:
        return parents[0] + parents[1]
    if function is np.subtract:
        return parents[0] + _negated(parents[1])
    if function is np.divide and len(parents[1]) == 1:
        ((divisor, coefficient),) = parents[1]
        inverse = None if divisor is None else Elementwise(np.reciprocal, (divisor,), Kind.REAL)
        function, parents = (
            np.multiply,
            (parents[0], [LinearTerm(inverse, 1 / np.float64(coefficient))]),
        )
    # A product of two sums is left alone, since its terms could cancel.
    if function is np.multiply and min(map(len, parents)) == 1:
        return [_times(one, other) for one in parents[0] for other in parents[1]]
    return None


@np.errstate(all="ignore")
def linear_terms(
    x: Variable, is_factor: Callable[[Variable], bool] = lambda node: False, most: int = 64
) -> list[LinearTerm]:
    """Terms that add up to x. It is linear in some Variables if every factor is one of them.

    A node stays whole, as a factor, if it `is_factor`, is no sum or product, or would expand into
    more than `most` terms. Equal factors are not gathered.
    """

    def operands(node: Variable) -> tuple[Variable, ...]:
        is_arithmetic = isinstance(node, Elementwise) and node.function in ARITHMETIC
        return node.parents if is_arithmetic and not is_factor(node) else ()

    def rule(node: Variable) -> list[LinearTerm]:
        if isinstance(node, Constant):
            return [LinearTerm(None, node.value)]
        terms = None if is_factor(node) else _expand(node, *[found[x] for x in operands(node)])
        return terms if terms is not None and len(terms) <= most else [LinearTerm(node, 1.0)]

    found: dict[Variable, list[LinearTerm]] = {}
    return fold(x, rule, found, operands)
