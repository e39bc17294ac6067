"""Bijectors written as expressions, which the graph can simplify and a tape can differentiate.

A parameter with fixed bounds needs only `constrain`. One whose entries constrain one another, or
whose bounds are other parameters, is a Transform of coordinates that have no bounds.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from .._typing import Shape
from ..graph import Expression, Variable
from ..graph.arrays import Cumulative, Indexed, stack
from ..graph.batches import flat_positions
from ..graph.bijectors import every
from ..graph.expressions import as_variable, call_ufunc, kernel, where

REALS, POSITIVE, UNIT = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)
WIDE = 100.0  # a value near 0 loses few digits if it is measured from a bound within this distance

_exp, _log, _log_expit = (partial(call_ufunc, f) for f in (np.exp, np.log, special.log_expit))


def _is_finite(end: Expression) -> Any:
    if isinstance(end, float):
        return abs(end) < math.inf
    return True if isinstance(end, Variable) else np.isfinite(end)


def _is(end: Expression, number: float) -> bool:
    return not isinstance(end, Variable) and every(end == number)


def constrain(u: Variable, low: Any, high: Any) -> Variable:
    """The value within (low, high) whose coordinate is u, as `Coordinate` defines that."""
    has_low, has_high = _is_finite(low), _is_finite(high)
    if u.shape and any(np.any(has) != np.all(has) for has in (has_low, has_high)):
        ends = [x * np.ones(u.shape) for x in (low, high)]
        entries = stack(constrain(u[i], ends[0][i], ends[1][i]) for i in np.ndindex(u.shape))
        return Indexed(entries, flat_positions(u.shape), u.labels)
    if not every(has_low):
        return as_variable("high", high) - _exp(u) if every(has_high) else u
    if every(has_high):
        return _between(u, low, high)
    x = kernel(np.exp, u)
    return x if _is(low, 0) else low + x


def _between(u: Variable, low: Any, high: Any) -> Variable:
    """Measured from the lower bound; or if that is far, from whichever point is nearest to 0."""
    origin, width, share = low, high - low, kernel(special.expit, u)
    if not isinstance(width, Variable) and every(low < -WIDE):
        if every(3 * high < -low):
            origin, width, share = high, -width, kernel(special.expit, -u)
        elif every(high < -3 * low):
            # The share is -tanh(u / 2), in monotone steps that the summaries can invert.
            origin, width = (low + high) / 2, -width / 2
            share = kernel(np.expm1, -kernel(np.log1p, kernel(np.expm1, u) / 2))
    x: Variable = share if _is(width, 1) else width * share
    return x if _is(origin, 0) else origin + x


def unconstrain(x: Variable, low: Expression, high: Expression) -> Variable:
    """The inverse of `constrain`."""
    if type(low) is type(high) is float and high == math.inf:
        return x if low == -math.inf else _log(x - low if low else x)
    has_low, has_high = _is_finite(low), _is_finite(high)
    below, above = _log(x - low), _log(high - x)
    return where(has_low, below - where(has_high, above, 0), where(has_high, above, x))


def _log_jacobian(u: Variable, low: Expression, high: Expression) -> Variable:
    """That of `constrain`, summed over the entries."""
    has_low, has_high = _is_finite(low), _is_finite(high)
    terms = where(has_low | has_high, u, 0)
    if np.any(both := has_low & has_high):
        logistic = _log(high - low) + _log_expit(u) + _log_expit(-u)
        terms = where(both, logistic, terms)
    return terms.sum()


class Transform(ABC):
    """A map from unbounded coordinates. Any batch axes come first.

    A value is built with masks, not `where`, so that the summaries can tell that it is smooth.
    """

    @staticmethod
    def free_shape(shape: Shape) -> Shape:
        """The shape of the coordinates of a value."""
        return shape

    def ranges(self, shape: Shape) -> list[tuple[float, float]]:
        """For each coordinate, the range of the quantity whose log or logit it is."""
        return [UNIT] * math.prod(shape)

    @abstractmethod
    def forward(self, u: Variable) -> tuple[Variable, Variable]:
        """The value, and the log of the determinant of the Jacobian."""

    @abstractmethod
    def inverse(self, x: Variable) -> Variable: ...


class Interval(Transform):
    """Between bounds that may be Variables."""

    def __init__(self, low: Expression, high: Expression) -> None:
        self.ends = low, high

    def ranges(self, shape: Shape) -> list[tuple[float, float]]:
        bounds = sum(every(_is_finite(end)) for end in self.ends)
        return [(REALS, POSITIVE, UNIT)[bounds]] * math.prod(shape)

    def forward(self, u: Variable) -> tuple[Variable, Variable]:
        return constrain(u, *self.ends), _log_jacobian(u, *self.ends)

    def inverse(self, x: Variable) -> Variable:
        return unconstrain(x, *self.ends)


class Ordered(Interval):
    """An increasing vector: its first entry and the logs of its gaps, once they are unbounded."""

    def ranges(self, shape: Shape) -> list[tuple[float, float]]:
        return [POSITIVE if i % shape[-1] else own for i, own in enumerate(super().ranges(shape))]

    def forward(self, u: Variable) -> tuple[Variable, Variable]:
        later = np.arange(u.shape[-1]) > 0
        steps = u * ~later + _exp(u * later) * later
        x, log_jacobian = super().forward(Cumulative(self._sign() * steps, axis=-1))
        return x, log_jacobian + u[..., 1:].sum()

    def inverse(self, x: Variable) -> Variable:
        v, places = self._sign() * super().inverse(x), np.arange(x.shape[-1])
        return where(places == 0, v, _log(v - v[..., places - 1]))

    def _sign(self) -> float:
        """A value with only an upper bound falls as its coordinate rises."""
        low, high = self.ends
        return -1.0 if every(_is_finite(high)) and not every(_is_finite(low)) else 1.0


class Simplex(Transform):
    """Stick-breaking: each coordinate is the logit of an entry's share of what is left.

    The coordinates of a Dirichlet variable are then independent.
    """

    @staticmethod
    def free_shape(shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)

    def forward(self, u: Variable) -> tuple[Variable, Variable]:
        places, last = np.arange(u.shape[-1] + 1), u.shape[-1]
        share = _log_expit(u)[..., places % last]
        left = Cumulative(_log_expit(-u), axis=-1)[..., places - 1]
        logs = share * (places < last) + left * (places > 0)
        return _exp(logs), logs.sum()

    def inverse(self, x: Variable) -> Variable:
        later = Cumulative(x[..., :0:-1], axis=-1)[..., ::-1]
        return _log(x[..., :-1]) - _log(later)


class Correlation(Transform):
    """A correlation matrix from the partial correlations of a C-vine, each tanh(u / 2).

    The coordinates run down the columns below the diagonal.
    """

    @staticmethod
    def free_shape(shape: Shape) -> Shape:
        return (*shape[:-2], math.comb(shape[-1], 2))

    @staticmethod
    def log_slack(u: Variable) -> Variable:
        """log(1 - z**2) of each partial correlation z. They sum to the log determinant."""
        return math.log(4) + _log_expit(u) + _log_expit(-u)

    def forward(self, u: Variable) -> tuple[Variable, Variable]:
        n = math.isqrt(2 * u.shape[-1]) + 1
        columns, rows = np.triu_indices(n, 1)
        places, below = np.zeros((n, n), int), np.tri(n, k=-1, dtype=bool)
        places[rows, columns] = np.arange(len(rows))
        slack = self.log_slack(u)
        lost = slack[..., places] * below
        length_left = _exp((Cumulative(lost, axis=-1) - lost) / 2)
        correlations = call_ufunc(np.tanh, u / 2)[..., places] * below + np.eye(n)
        factor = correlations * length_left  # Cholesky's
        products = (factor[..., rows, :] * factor[..., columns, :]).sum(axis=-1)
        matrix = products[..., places + places.T] * (below | below.T) + np.eye(n)
        return matrix, (slack * ((n - columns) / 2) - math.log(2)).sum()

    def inverse(self, x: Variable) -> Variable:
        partials = []
        for _ in range(x.shape[-1] - 1):  # each Schur complement conditions on one more entry
            first, rest = x[..., 0, 0], x[..., 1:, 0]
            for row in range(1, x.shape[-1]):
                partials.append(x[..., row, 0] * (first * x[..., row, row]) ** -0.5)
            x = x[..., 1:, 1:] - rest[..., :, None] * rest[..., None, :] / first[..., None, None]
        return 2 * call_ufunc(np.arctanh, stack(partials, axis=-1))
