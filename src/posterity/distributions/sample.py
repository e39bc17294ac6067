"""Observations, and the statistics to which likelihoods reduce them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .._inputs import shape_of
from .._kernels.distributions import likelihoods
from .._typing import Array, Floats, Numbers
from ..graph.expressions import Constant, as_variable
from ..graph.linear import linear_terms
from ..graph.plan import BLOCK_VALUES
from ..graph.summand import Summand, flatten, kernel
from ..graph.variable import Expression, Variable
from .guards import split_known_factor

TALLY_FROM = 64  # fewer values are not worth counting
FEW_REPEATS = 0.8  # above this share of distinct values, a sum is quicker without weights


class Sample:
    """Flat `values`, each seen `counts` times (once, if that is None)."""

    def __init__(self, values: Floats, counts: Floats | None) -> None:
        self.values, self.counts = values, counts
        self.size = float(len(values) if counts is None else counts.sum())

    @property
    def weights(self) -> Numbers:
        return 1.0 if self.counts is None else self.counts

    @property
    def mean(self) -> float:
        return self.total(self.values) / self.size

    def logs(self) -> Sample:
        return Sample(np.log(self.values), self.counts)

    def total(self, values: Numbers) -> float:
        """The sum over the sample of one number, or of one for each value."""
        if isinstance(values, float):
            return values * self.size
        return float((values if self.counts is None else values * self.counts).sum())

    @np.errstate(over="ignore", under="ignore")
    def rms_deviation(self, centre: float) -> float:
        """The root mean square deviation. The squares are scaled so that they stay in range."""
        for values in (self.values[:TALLY_FROM], self.values):  # the first few nearly always do
            if unit := float(np.abs(values - centre).max()):
                squares = self._average(lambda y: np.square((y - centre) / unit))
                if squares < math.inf:
                    return unit * math.sqrt(squares)
        return unit

    def gamma_statistics(self) -> tuple[float, float]:
        """The mean, and the log of its ratio to the geometric mean."""
        shares = None if self.counts is None else self.counts / self.size
        return likelihoods.gamma_statistics(self.values, shares)

    def _average(self, function: Callable[[Floats], Floats]) -> float:
        """The mean of `function(values)`, in pieces that stay in the cache."""
        if self.counts is not None or len(self.values) <= BLOCK_VALUES:
            return self.total(function(self.values)) / self.size
        starts = range(0, len(self.values), BLOCK_VALUES)
        parts = (function(self.values[first : first + BLOCK_VALUES]).sum() for first in starts)
        return math.fsum(parts) / self.size

    def distinct(self, whole: bool) -> Sample:
        """The same sample with repeats counted, where that shortens it enough."""
        if self.counts is not None or len(self.values) < TALLY_FROM:
            return self
        if whole and self.values.max() < len(self.values):
            counts = np.bincount(self.values.astype(np.intp))
            return Sample(np.flatnonzero(counts).astype(float), counts[counts > 0].astype(float))
        values, counts = np.unique(self.values, return_counts=True)
        if len(values) > FEW_REPEATS * len(self.values):
            return self
        return Sample(values, counts.astype(float))


class Rows:
    """The `chosen` entries of the `data` (all, if that is None), in line with any covariates."""

    def __init__(
        self, data: Floats, counts: Floats | None, chosen: Array | None, share_parameters: bool
    ) -> None:
        """`counts` may be given only together with `chosen`."""
        self.data, self.chosen, self.share_parameters = data, chosen, share_parameters
        counted = counts is not None and ((counts != 1) & chosen).any()
        self.sample = Sample(self.flat(data), self.flat(counts) if counted else None)

    def flat(self, values: Any) -> Any:
        return flatten(values, self.data.shape, self.chosen)

    def summand(
        self, expression: Variable, constants: Numbers = 0.0, concave_in: Variable | None = None
    ) -> Summand:
        """The sum over these rows of an expression plus constants."""
        offset = self.sample.total(self.flat(constants))
        return Summand(expression, self.sample.weights, offset, self.chosen, concave_in)

    def sum_of(self, function: Callable[[Floats], Variable], whole: bool = False) -> Summand:
        """The sum of a function of the data, once for each distinct value if rows are alike."""
        if not self.share_parameters:
            return self.summand(function(self.data))
        sample = self.sample.distinct(whole)
        return Summand(function(sample.values), sample.weights)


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
