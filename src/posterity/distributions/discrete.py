"""Distributions on a finite list of values."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from .._inputs import (
    ANY,
    FINITE,
    NON_NEGATIVE,
    PROBABILITY,
    WHOLE,
    first_entry,
    numbers,
    observations,
    shape_of,
)
from .._kernels.distributions.tables import search_rows
from .._kernels.random import samplers
from .._labels import common_labels
from .._typing import Array, Floats, Numbers, Numeric, Shape
from ..graph.arrays import Indexed
from ..graph.batches import flat_positions
from ..graph.variable import Kind, Variable
from .base import Distribution
from .dirichlet import check_total, checked_total
from .family import ScalarFamily, Seed
from .form import Form, Parameter, checked


def _cumulative(shares: Floats) -> Floats:
    sums = np.cumsum(shares, axis=-1)
    return sums / sums[..., -1:]  # dividing last keeps ties among whole weights exact


class DiscreteLaw(ScalarFamily):
    """A law on increasing `values`, the same for all entries, with `shares` on a last axis."""

    values: Floats
    shares: Floats

    closed_support = has_atoms = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.discrete = WHOLE.holds(self.values)

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return shape_of(self.shares)[:-1]

    def take(self, positions: Array) -> DiscreteLaw:
        table = self.shares.reshape(-1, len(self.values))
        return DiscreteLaw(self.values, table[positions])

    def _pick(self, table: Floats, columns: Array) -> Numbers:
        """These columns of each entry's row, in a table with the shape of `shares`."""
        rows = flat_positions(self.shape)
        positions = np.asarray(rows * len(self.values) + columns)
        return Indexed(table, positions) if isinstance(table, Variable) else table.take(positions)

    @cached_property
    def _masses(self) -> Floats:
        return self.shares / self.shares.sum(axis=-1)[..., np.newaxis]

    @cached_property
    def _at_most(self) -> Floats:
        return _cumulative(self.shares)

    @cached_property
    def _at_least(self) -> Floats:
        return _cumulative(self.shares[..., ::-1])[..., ::-1]

    def support(self) -> tuple[Numbers, Numbers]:
        return float(self.values[0]), float(self.values[-1])

    def atoms(self) -> Floats:
        return self.values

    def is_atom(self, x: Numbers) -> Array | bool:
        return np.isin(x, self.values)

    def impossible(self, data: Floats) -> tuple[Array, str]:
        return ~np.isin(data, self.values), "is not among the values of"

    def logpdf(self, x: Any) -> Numbers:
        if isinstance(x, Variable):
            return np.log((self._masses * (x[..., np.newaxis] == self.values)).sum(axis=-1))
        columns = np.searchsorted(self.values[:-1], x)
        return np.log(self._pick(self._masses, columns)) + np.log(1.0 * (self.values[columns] == x))

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        columns = np.searchsorted(self.values, x, side="right") - (not upper)
        within = np.clip(columns, 0, len(self.values) - 1)
        return self._pick(self._at_least if upper else self._at_most, within) * (columns == within)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        # The last value reaches every level, so it is left out of the search.
        tails = self._at_least[..., 1:] if upper else self._at_most[..., :-1]
        return self.values.take(search_rows(tails, q, upper))

    def _average(self, values: Floats) -> Floats:
        return np.where(self.shares > 0, self._masses * values, 0.0).sum(axis=-1)

    def mean(self) -> Floats:
        return self._average(self.values)

    def var(self) -> Numbers:
        mean = self.mean()
        spread = self._average(np.square(self.values - mean[..., np.newaxis]))
        return np.where(np.isinf(mean), np.inf, spread)

    def mode(self) -> Numbers:
        return self.values[np.argmax(self.shares, axis=-1)]


def _check_weights(weights: Floats) -> None:
    with np.errstate(over="ignore"):
        totals = weights.sum(axis=-1)
    if not totals.all():
        raise ValueError("weights are all 0; at least one must be positive")
    numbers("the sum of weights", totals)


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

    kind, is_count = Kind.DISCRETE, False

    def __init__(self, values: Numeric, weights: Numeric = None) -> None:
        common_labels({"values": values, "weights": weights})
        values = observations("values", values, ANY)
        if values.ndim != 1:
            raise ValueError(f"values must lie along one axis, but have shape {values.shape}")
        weights = np.ones(len(values)) if weights is None else weights
        given = checked("weights", weights, NON_NEGATIVE)
        if shape_of(given)[-1:] != values.shape:
            raise ValueError(f"weights needs {len(values)} entries on its last axis, one a value")
        self.values, places = np.unique(values, return_inverse=True)
        if not np.array_equal(self.values, values):
            weights = _merged(given, places, len(self.values))
        own = (Parameter("weights", NON_NEGATIVE, rank=1),)
        super().__init__(Form(partial(DiscreteLaw, self.values), own, _check_weights), weights)
        self.is_count = WHOLE.holds(self.values)

    @property
    def parameters(self) -> dict[str, Any]:
        """The distinct `values` in order, and their `weights`."""
        return {"values": self.values.copy(), **super().parameters}


def _merged(weights: Floats, places: Array, count: int) -> Array:
    """The total weight at each of `count` places."""
    if not isinstance(weights, Variable):
        return np.apply_along_axis(partial(np.bincount, places), -1, weights)
    if count == len(places):
        return weights[..., places.argsort()]
    return weights @ (1.0 * (places[:, np.newaxis] == np.arange(count)))


def _categories(p: Floats) -> DiscreteLaw:
    total = checked_total(p.sum(axis=-1)[..., np.newaxis])
    return DiscreteLaw(np.arange(float(p.shape[-1])), p / total if isinstance(p, Variable) else p)


class Categorical(Distribution):
    """One of the categories 0 to k - 1, whose k probabilities lie on the last axis of `p`.

    Examples
    --------
    >>> Categorical([0.25, 0.25, 0.5]).cdf(1)
    0.5
    """

    def __init__(self, p: Numeric) -> None:
        own = (Parameter("p", PROBABILITY, rank=1),)
        super().__init__(Form(_categories, own, partial(check_total, "p")), p)


class OrderedLogisticLaw(DiscreteLaw):
    def __init__(self, location: Numbers, cutpoints: Floats) -> None:
        self.parameters = self.location, self.cutpoints = location, cutpoints
        self.values, self.discrete = np.arange(cutpoints.shape[-1] + 1.0), True

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return np.broadcast_shapes(shape_of(self.location), self.cutpoints.shape[:-1])

    @cached_property  # type: ignore[misc]
    def shares(self) -> Floats:  # type: ignore[override]
        return np.exp(np.stack([self._log_mass(k) for k in range(len(self.values))], axis=-1))

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        """The number of cutpoints below a logistic variable."""
        latent = self.location + samplers.logit_beta.draw(rng, batch, (1.0, 1.0), workers)
        return search_rows(self.cutpoints, latent, False)

    def logpdf(self, x: Any) -> Numbers:
        """Uses expit(a) - expit(b) = expit(a) expit(-b) (1 - exp(b - a)), which cannot cancel."""
        if isinstance(x, Variable) or self.cutpoints.ndim > 1:
            terms = [np.where(x == k, self._log_mass(k), 0.0) for k in range(len(self.values))]
            return np.where(sum(1.0 * (x == k) for k in self.values) > 0, sum(terms), -np.inf)
        known = self.is_atom(x)
        return self._log_mass(np.where(known, x, 0).astype(int)) + np.log(1.0 * known)

    def _log_mass(self, k: Array | int) -> Numbers:
        last = len(self.values) - 1
        above, below = (self.cutpoints[..., np.clip(each, 0, last - 1)] for each in (k, k - 1))
        result = special.log_expit(above - self.location) * (k < last)
        result = result + special.log_expit(self.location - below) * (k > 0)
        if last == 1:
            return result
        # Only inner categories have the third factor; a gap of inf makes it 1 for the others.
        gap = np.maximum(above - below, 0.0) + np.where((k > 0) & (k < last), 0.0, np.inf)
        return result + np.log(-np.expm1(-gap))


def _check_order(location: Numbers, cutpoints: Floats) -> None:
    if not cutpoints.shape[-1]:
        raise ValueError("cutpoints is empty; two categories need one")
    if (bad := np.diff(cutpoints, prepend=-np.inf) < 0).any():
        raise ValueError(f"{first_entry('cutpoints', cutpoints, bad)} is below the one before it")


class OrderedLogistic(Distribution):
    """One of the categories 0 to k, for k increasing `cutpoints` on the last axis.

    P(y <= j) is expit(cutpoints[j] - location).

    Examples
    --------
    >>> round(OrderedLogistic(1, [-1, 1, 2]).cdf(1), 9)
    0.5
    """

    def __init__(self, location: Numeric, cutpoints: Numeric) -> None:
        own = Parameter("location", FINITE), Parameter("cutpoints", FINITE, rank=1)
        super().__init__(Form(OrderedLogisticLaw, own, _check_order), location, cutpoints)
