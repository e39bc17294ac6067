"""The posterior mean of any function, on a grid that adapts to that function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._typing import Array, Floats, Shape
from ...estimate import Estimate
from .grid import MAX_NODES, Grid, Unbounded, Unsettled, settle

EPSILON = float(np.finfo(float).eps)
MOST_VALUES = 2**24  # of a function with many entries, over all nodes
FAR_OUT = 1e-60  # a node's share
TOO_HEAVY = "the mean does not exist, or its tail is too heavy to sum"


class Centred:
    """The integrand weight * (function - mean), whose sum's error is the mean's.

    Each call leaves its figures in the attributes, with one entry for each of the function's.
    """

    shape: Shape
    mean: Floats
    spread: Floats
    allowed: Floats

    def __init__(self, function: Callable[[Floats], Floats], rtol: float, tol: float | None):
        self.function, self.rtol, self.tol = function, rtol, tol
        self.failures: dict[str, Array] = {}

    def __call__(self, grid: Grid) -> Floats:
        values = np.asarray(self.function(grid.points), float)
        self.shape = values.shape[:-1]
        values = np.broadcast_to(values, (*self.shape, grid.lattice.size))
        values = values.reshape(-1, grid.lattice.size)
        finite = np.isfinite(values)
        zeros = grid.lattice.log_weights == -np.inf
        if finite.all() and not zeros.any():
            return self.terms(values, grid.shares)
        # Overflow is harmless only where the terms have died away before it.
        terms = self.terms(np.where(finite, values, 0.0), grid.shares)

        def beside(nodes: Array) -> Any:
            return np.any([nodes[..., at] & (at >= 0) for at in grid.lattice.neighbours], axis=0)

        # So far out, a density turns 0 only because its formula overflows, as log(1 + x**2) does.
        cut_off = beside(zeros) & (grid.shares < FAR_OUT)
        for cause, bad, cut in (
            ("the function is NaN", np.isnan(values), False),
            (TOO_HEAVY, np.isinf(values), cut_off),
        ):
            harm = np.abs(terms).sum(axis=1, where=beside(bad) | cut)
            harm += (bad @ grid.shares) / self.rtol
            self.failures[cause] = self.failures.get(cause, False) | (harm > 1)
        return self.terms(np.where(finite, values, 0.0), grid.shares)

    def terms(self, values: Floats, shares: Floats) -> Floats:
        self.mean = values @ shares
        terms: Floats = (values - self.mean[:, None]) * shares
        self.mean += terms.sum(axis=1)
        self.spread = np.abs(terms).sum(axis=1)
        size = np.abs(self.mean) + self.spread
        self.allowed = self.rtol * np.minimum(size, 10 * self.spread)
        if self.tol is not None:
            self.allowed = np.minimum(self.allowed, self.tol / 2)
        self.allowed += 8 * EPSILON * size + 1e-300
        terms /= self.allowed[:, None]
        for failed in self.failures.values():
            terms[failed] = 0.0
        return terms


def expectation(
    grid: Grid,
    function: Callable[[Floats], Floats],
    rtol: float,
    rounding: float,
    tol: float | None,
) -> Estimate | None:
    """None if the function is too rough, or has too many entries, for quadrature."""
    integrand = Centred(function, rtol, tol)
    with np.errstate(all="ignore"):
        entries = np.size(function(grid.frame.origin[:, None]))
        most_nodes = min(MAX_NODES, MOST_VALUES // max(entries, 1))
        if not entries or grid.lattice.size > most_nodes:
            return None
        try:
            grid, errors = settle(grid, integrand, most_nodes)
        except Unbounded as direction:
            raise Unbounded(f"{TOO_HEAVY}, as {direction}") from None
        except Unsettled:
            return None
    mean, shape = integrand.mean, integrand.shape
    error = errors * integrand.allowed + rounding * integrand.spread + 4 * EPSILON * np.abs(mean)
    estimate = Estimate(mean.reshape(shape), error.reshape(shape), "quadrature", grid.lattice.size)
    return estimate.refusing({why: at.reshape(shape) for why, at in integrand.failures.items()})
