"""One parameter's law under a quadrature fit."""

from __future__ import annotations

import numpy as np

from ..._kernels.integrate.marginal import MarginalTable
from ..._typing import Array, Numbers, Shape
from ...graph.law import Law


class Marginal(Law):
    """The law of an unconstrained parameter, repeated over `shape`."""

    method = "quadrature"

    def __init__(self, table: MarginalTable, shape: Shape) -> None:
        self.table, self.shape, self.evaluations = table, shape, table.evaluations

    def support(self) -> tuple[Numbers, Numbers]:
        return -np.inf, np.inf

    def logpdf(self, x: Numbers) -> Numbers:
        return self.table.logpdf(x)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.table.tail(x, upper)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.table.quantile(q, upper)

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.quantile(q, upper)

    def probability_error(self, x: Numbers) -> Numbers:
        return self.table.error

    def take(self, positions: Array) -> Marginal:
        return Marginal(self.table, positions.shape)
