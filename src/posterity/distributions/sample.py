"""Normal regressions, reduced by least squares."""

from __future__ import annotations

import math
import operator
from functools import reduce

import numpy as np

from .._inputs import shape_of
from .._kernels.distributions import likelihoods
from .._typing import Floats, Numbers
from ..graph.expressions import Constant, as_variable
from ..graph.linear import linear_terms
from ..graph.summand import Rows, Summand, kernel
from ..graph.variable import Expression, Variable
from .guards import split_known_factor

LEAST_ROWS_A_COLUMN = 4  # fewer are not worth reducing
MOST_COLUMNS = 64
BLOCK_ROWS = 16_384  # factored at once, so that they stay in the cache and no long sum rounds
CLOSEST_FIT = 1e-2  # relative residuals below this would round by more than the evidence's error


def _level(column: Numbers) -> float:
    """The point of the column's range nearest 0, so that subtracting it enlarges nothing."""
    if isinstance(column, float):
        return column
    return max(float(column.min()), 0.0) or min(float(column.max()), 0.0)


def _triangle(columns: list[tuple[Numbers, float]], scales: Numbers, count: int) -> Floats:
    """R of the QR factorization of the table whose columns are (values - level) * scales."""
    triangles = []
    for first in range(0, count, BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        block = np.empty((len(columns), min(BLOCK_ROWS, count - first)))
        for column, (values, level) in zip(block, columns, strict=True):
            np.subtract(values if isinstance(values, float) else values[rows], level, out=column)
        block *= scales if isinstance(scales, float) else scales[rows]
        triangles.append(np.linalg.qr(block.T, mode="r"))
    if len(triangles) > 1:
        return np.asarray(np.linalg.qr(np.concatenate(triangles), mode="r"))
    return np.asarray(triangles[0])


@np.errstate(all="ignore")  # what overflows fails the test of the residuals
def least_squares(
    mean: Expression, sd: Expression, rows: Rows, in_logs: bool
) -> list[Summand] | None:
    """The log likelihood of the data, or of their logs, under Normal(mean, sd), reduced by QR."""
    unit, sd = split_known_factor(sd)
    if shape_of(sd):
        return None
    sample, flat = rows.sample.logs() if in_logs else rows.sample, rows.flat
    columns = linear_terms(as_variable("mean", mean), lambda node: not node.shape, MOST_COLUMNS)
    too_few = len(sample.values) < LEAST_ROWS_A_COLUMN * (len(columns) + 1)
    if too_few or any(shape_of(factor) for factor, _ in columns):
        return None
    known = [flat(column) for own, column in columns if own is None]
    response = sample.values - sum(known) if known else sample.values
    # Factoring would round in proportion to the columns' levels, so those go to one intercept.
    level = _level(response)
    levels: list[Variable] = []
    unknown: list[Variable] = []
    table: list[tuple[Numbers, float]] = []
    for own, column in columns:
        if own is not None:
            if least := _level(column := flat(column)):
                levels.append(own if least == 1 else kernel(np.multiply, own, least))
            if not isinstance(column, float):
                unknown.append(own)
                table.append((column, least))
    unknown.append(reduce(operator.add, [*levels, Constant(-level)]))
    scales = np.sqrt(sample.weights / sample.size) / flat(unit)
    triangle = _triangle([*table, (1.0, 0.0), (response, level)], scales, len(response))
    spread = abs(float(triangle[-1, -1]))
    if not (np.isfinite(triangle).all() and spread > CLOSEST_FIT * np.abs(triangle[:, -1]).max()):
        return None
    *reduced, centres = np.ascontiguousarray(math.sqrt(len(unknown)) * triangle[:-1].T)
    parts = (
        kernel(likelihoods.clipped_product, own, x) for own, x in zip(unknown, reduced, strict=True)
    )
    expression = kernel(likelihoods.normal_sample, reduce(operator.add, parts), sd, centres, spread)
    offset = -sample.total(np.log(flat(unit))) - (sample.total(sample.values) if in_logs else 0.0)
    return [Summand(expression, sample.size / len(unknown), offset)]
