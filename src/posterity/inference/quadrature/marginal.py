"""One parameter's law, from polynomials through the logarithms of a grid's row sums."""

from __future__ import annotations

import copy
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.polynomial.polynomial import polyfromroots, polyval

from ..._typing import Array, Floats
from ...graph.law import Law, Values
from .grid import Grid, settle, weights_in_units_of

STENCIL, CHECKING_STENCIL = 10, 8
# Rows count down to this share of the tolerance. Their nodes go far deeper, so that even the last
# row has a smooth logarithm.
LAST_ROW, DEPTH = 1e-3, 1e-5
_NODES, _WEIGHTS = leggauss(10)
NODES, WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2


@cache
def lagrange(size: int) -> Floats:
    """Entry [cell, power, node] for polynomials in the position within that cell of a stencil."""

    def basis(cell: int, node: int) -> Floats:
        others = np.delete(np.arange(size), node)
        return np.asarray(polyfromroots(others - cell) / np.prod(node - others), float)

    table = [[basis(cell, node) for node in range(size)] for cell in range(size - 1)]
    return np.swapaxes(table, 1, 2)


def interpolate(logs: Floats, cells: Array, limits: Array, size: int) -> Floats:
    """Coefficients [power, cell], from the rows nearest each cell within its two `limits`."""
    start = np.clip(cells - (size // 2 - 1), limits[0], limits[1] - (size - 1))
    rises = logs[start[:, None] + np.arange(size)] - logs[cells, None]
    coefficients: Floats = np.einsum("cpn,cn->pc", lagrange(size)[cells - start], rises)
    coefficients[0] = logs[cells]
    return coefficients


def integrate(coefficients: Floats, start: Values, length: Values) -> Floats:
    """The integral of exp(polynomial) over part of each cell."""
    positions = np.asarray(start)[..., None] + np.asarray(length)[..., None] * NODES
    logs = polyval(positions, coefficients[..., None], tensor=False)
    result: Floats = np.exp(logs) @ WEIGHTS * length
    return result


class Marginal(Law):
    """The law of the unconstrained parameter that the grid's first index fixes.

    Cell i lies between rows i and i + 1. Beyond the last row that counts, the density is 0.
    """

    shape = ()
    method = "quadrature"

    def __init__(self, grid: Grid, parameter: int, tolerance: float, error: float) -> None:
        frame = grid.frame
        self.stretch, self.step = frame.stretches[0], frame.steps[0]
        self.origin, self.scale = frame.origin[parameter], frame.axes[parameter, 0]
        self.evaluations = grid.lattice.size
        rows = grid.lattice.indices()[0]
        self.first_row = rows[0] - 1  # an empty row at each end
        sums = np.append(np.bincount(rows - self.first_row, grid.shares), 0.0)
        counts = sums > LAST_ROW * tolerance * self.step
        changes = np.flatnonzero(np.diff(counts))
        first, last = changes[::2] + 1, changes[1::2]
        long = last - first >= STENCIL - 1
        first, last = first[long], last[long]
        cells = np.flatnonzero(np.cumsum(np.isin(np.arange(len(sums)), [first, last])) % 2)
        limits = np.repeat([first, last], last - first, axis=1)
        logs = np.log(sums)
        fine = interpolate(logs, cells, limits, STENCIL)
        masses = integrate(fine, 0.0, 1.0)
        check = integrate(interpolate(logs, cells, limits, CHECKING_STENCIL), 0.0, 1.0)
        left_out = np.delete(sums, cells).sum() + sums[first].sum()
        self.own_error = 2 * np.abs(masses - check).sum() + left_out + abs(masses.sum() - 1)
        self.error = error + self.own_error

        self.coefficients = np.zeros((STENCIL, len(sums)))
        self.coefficients[0] = -np.inf
        self.coefficients[:, cells] = fine
        self.coefficients[0] -= np.log(masses.sum()) if len(cells) else 0.0
        shares = np.bincount(cells, masses / masses.sum(), len(sums))
        self.below = np.append(0.0, np.cumsum(shares))
        self.above = np.append(np.cumsum(shares[::-1])[::-1], 0.0)

    def _locate(self, x: Values) -> tuple[Array, Floats, Floats]:
        """The cell, the position within it, and the cells per unit of x."""
        t, slope = self.stretch.coordinates((x - self.origin) / self.scale)
        place = np.clip(t / self.step - self.first_row, 0, len(self.below) - 2)
        cell = np.fmax(place, 0).astype(np.intp)
        return cell, place - cell, slope / (self.step * self.scale)

    def support(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    def logpdf(self, x: Values) -> Values:
        cell, position, rate = self._locate(x)
        return polyval(position, self.coefficients[:, cell], tensor=False) + np.log(rate)

    def tail(self, x: Values, upper: bool) -> Values:
        cell, position, _ = self._locate(x)
        whole = self.above[cell + 1] if upper else self.below[cell]
        start, length = (position, 1 - position) if upper else (0.0, position)
        return np.minimum(whole + integrate(self.coefficients[:, cell], start, length), 1.0)

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        tails, places = self.above if upper else self.below, np.arange(len(self.below))
        with_mass = slice(None, None, -1 if upper else 1)
        place = np.interp(np.log(q), np.log(tails[with_mass] + 1e-300), places[with_mass])
        t = (place + self.first_row) * self.step
        return self.origin + self.scale * self.stretch.positions(t)

    def probability_error(self, x: Values) -> Values:
        return self.error

    def take(self, positions: Array) -> Marginal:
        law = copy.copy(self)
        law.shape = positions.shape
        return law


def marginal(grid: Grid, parameter: int, rtol: float, rounding: float) -> Marginal:
    """Refines `grid`, whose first index fixes `parameter`, until probabilities are within rtol."""
    tolerance = max(rtol / 10, 2 * rounding)
    integrand = weights_in_units_of(rtol - rounding)
    while True:
        grid, errors = settle(grid, integrand, depth=DEPTH)
        with np.errstate(all="ignore"):
            law = Marginal(grid, parameter, tolerance, errors[0] * rtol + rounding)
        if law.own_error <= tolerance:
            return law
        grid = grid.halved(0, grid.lattice.weights, 0.0)
