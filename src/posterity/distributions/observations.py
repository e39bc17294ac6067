"""Observations, and the sums over them that are the terms of a log density."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._kernels.distributions import likelihoods
from .._typing import Array, Floats, Numbers, Numeric, Shape
from ..graph.plan import BLOCK_VALUES
from ..graph.variable import Variable

TALLY_FROM = 64  # fewer values are not worth counting
FEW_REPEATS = 0.8  # above this share of distinct values, a sum is quicker without weights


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
        for values in (self.values[:TALLY_FROM], self.values):  # the first few usually differ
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

    def flat(self, values: Numeric) -> Numeric:
        """Those at these rows, of an array that broadcasts to the data. A float stays."""
        if isinstance(values, float):
            return values
        shape = self.data.shape
        values = values if values.shape == shape else np.broadcast_to(values, shape)
        return values.ravel() if self.chosen is None else np.compress(self.chosen.ravel(), values)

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
