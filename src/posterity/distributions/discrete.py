"""Distributions on a finite list of values."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._inputs import ANY, MAX_COUNT, NON_NEGATIVE, PROBABILITY, Domain, observations, shape_of
from .._labels import common_labels
from .._typing import Array, Floats, Numbers, Numeric, Shape
from ..graph.arrays import Indexed
from ..graph.variable import Kind, Variable
from .base import Distribution
from .counts import search_rows
from .dirichlet import check_total, checked_total
from .family import ScalarFamily
from .form import Form, Parameter, checked

WHOLE = Domain(-MAX_COUNT, MAX_COUNT, "whole", whole=True)


class DiscreteLaw(ScalarFamily):
    """The `values` increase, and are those of every entry. `weights` has them on its last axis."""

    values: Floats
    weights: Any

    closed_support = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.discrete = WHOLE.holds(self.values)

    @property
    def has_atoms(self) -> bool:
        return True

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return shape_of(self.weights)[:-1]

    @cached_property
    def _rows(self) -> Array:
        return np.arange(math.prod(self.shape)).reshape(self.shape)

    def take(self, positions: Array) -> DiscreteLaw:
        table = self.weights.reshape(-1, len(self.values))
        return DiscreteLaw(self.values, table[positions])

    def _pick(self, table: Any, columns: Array) -> Any:
        """From each entry's row of a table that is like the weights."""
        positions = np.asarray(self._rows * len(self.values) + columns)
        return Indexed(table, positions) if isinstance(table, Variable) else table.take(positions)

    @cached_property
    def _masses(self) -> Any:
        return self.weights / self.weights.sum(axis=-1)[..., np.newaxis]

    def _cumulative(self, upper: bool) -> Any:
        """P(X >= value) or P(X <= value). Dividing last keeps ties among whole weights exact."""
        order = slice(None, None, -1 if upper else 1)
        sums = np.cumsum(self.weights[..., order], axis=-1)
        return (sums / sums[..., -1:])[..., order]

    def support(self) -> tuple[Numbers, Numbers]:
        return float(self.values[0]), float(self.values[-1])

    def atoms(self) -> Floats:
        return self.values

    def is_atom(self, x: Numbers) -> Any:
        return np.isin(x, self.values)

    def impossible(self, data: Floats) -> tuple[Array, str]:
        return ~self.is_atom(data), "is not among the values of"

    def logpdf(self, x: Any) -> Numbers:
        if isinstance(x, Variable):
            return np.log((self._masses * (x[..., np.newaxis] == self.values)).sum(axis=-1))
        columns = np.searchsorted(self.values[:-1], x)
        return np.log(self._pick(self._masses, columns)) + np.log(1.0 * (self.values[columns] == x))

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        columns = np.searchsorted(self.values, x, side="right") - (not upper)
        within = np.clip(columns, 0, len(self.values) - 1)
        return self._pick(self._cumulative(upper), within) * (columns == within)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        tails = self._cumulative(upper).reshape(-1, len(self.values))
        # The last value reaches every level.
        columns = search_rows(tails[:, 1:] if upper else tails[:, :-1], self._rows, q, upper)
        return self.values[columns]

    def _average(self, values: Any) -> Numbers:
        return np.where(self.weights > 0, self._masses * values, 0.0).sum(axis=-1)

    def mean(self) -> Numbers:
        return self._average(self.values)

    def var(self) -> Numbers:
        mean: Any = self.mean()
        return np.where(
            np.isinf(mean), np.inf, self._average(np.square(self.values - mean[..., None]))
        )

    def mode(self) -> Numbers:
        return self.values[np.argmax(self.weights, axis=-1)]


def _check_weights(weights: Floats) -> None:
    if not weights.any(axis=-1).all():
        raise ValueError("weights are all 0; at least one must be positive")


class Discrete(Distribution):
    """One of the `values`, with probabilities in proportion to the `weights`.

    Parameters
    ----------
    values : array_like
        Numbers along one axis. They may repeat.
    weights : array_like or Variable, optional
        One for each value on the last axis. By default they are equal.

    Examples
    --------
    >>> Discrete([0.5, 2.5], [3, 1]).mean()
    1.0
    """

    kind = Kind.DISCRETE

    def __init__(self, values: Numeric, weights: Numeric = None) -> None:
        common_labels({"values": values, "weights": weights})
        values = observations("values", values, ANY)
        if values.ndim != 1:
            raise ValueError(f"values must lie along one axis, but have shape {values.shape}")
        given = (
            np.ones(len(values)) if weights is None else checked("weights", weights, NON_NEGATIVE)
        )
        if shape_of(given)[-1:] != values.shape:
            raise ValueError(f"weights needs {len(values)} entries on its last axis, one a value")
        self.values, places = np.unique(values, return_inverse=True)
        if not np.array_equal(self.values, values):
            weights = given = _merged(given, places, len(self.values))
        own = (Parameter("weights", NON_NEGATIVE, rank=1),)
        super().__init__(
            Form(partial(DiscreteLaw, self.values), own, _check_weights),
            given if weights is None else weights,
        )

    @property
    def is_count(self) -> bool:
        return WHOLE.holds(self.values)

    @property
    def parameters(self) -> dict[str, Any]:
        """The distinct `values` in order, and their `weights`."""
        return {"values": self.values.copy(), **super().parameters}


def _merged(weights: Any, places: Array, count: int) -> Any:
    """The total weight at each of `count` places."""
    if weights.ndim == 1 and not isinstance(weights, Variable):
        return np.bincount(places, weights, count)
    return weights @ (1.0 * (places[:, np.newaxis] == np.arange(count)))


def _categories(p: Any) -> DiscreteLaw:
    total = checked_total(p.sum(axis=-1)[..., np.newaxis])
    return DiscreteLaw(np.arange(float(p.shape[-1])), p / total if isinstance(p, Variable) else p)


FORM = Form(_categories, (Parameter("p", PROBABILITY, rank=1),), partial(check_total, "p"))


class Categorical(Distribution):
    """One of the categories 0 to k - 1, whose k probabilities lie on the last axis of `p`.

    Examples
    --------
    >>> Categorical([0.25, 0.25, 0.5]).cdf(1)
    0.5
    """

    def __init__(self, p: Numeric) -> None:
        super().__init__(FORM, p)
