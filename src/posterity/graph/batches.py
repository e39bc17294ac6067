"""Picks entries out of batches. What is the same for every entry stays a single thing."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .._typing import Array, Floats, Numbers, Shape

if TYPE_CHECKING:
    from .law import Law


def flatten(shape: Shape, *values: Numbers | Array) -> Floats:
    """A new table with a row for each of `values`, broadcast to `shape` and flattened."""
    table = np.empty((len(values), *shape))
    for row, each in enumerate(values):
        table[row] = each
    return table.reshape(len(values), math.prod(shape))


def take(values: Numbers | Array, shape: Shape, positions: Array) -> Array:
    """The entries at flat `positions` of `values` broadcast to `shape`."""
    if isinstance(values, np.ndarray) and values.shape == shape and values.flags.c_contiguous:
        return np.asarray(values.take(positions))
    return np.asarray(np.broadcast_to(values, shape).flat[positions])


def flat_positions(shape: Shape) -> Array:
    """The flat position of each entry of a batch."""
    return np.arange(math.prod(shape)).reshape(shape)


def positions_in(own: Shape, shape: Shape, positions: Array) -> Array:
    """Where a batch of its `own` shape has the entries at `positions` of its broadcast `shape`."""
    return positions if own == shape else take(flat_positions(own), shape, positions)


def take_law(law: Law, shape: Shape, positions: Array) -> Law:
    """The entries at flat `positions` of `law` broadcast to `shape`."""
    return law.take(positions_in(law.shape, shape, positions)) if law.shape else law


def take_values(values: Numbers, shape: Shape, positions: Array) -> Numbers:
    return take(values, shape, positions) if getattr(values, "ndim", 0) else values


def last_axis_first(draws: Array) -> Array:
    """A quick np.moveaxis, from the layout of draws inside the library to the one users get."""
    return draws.T if draws.ndim <= 2 else draws.transpose(-1, *range(draws.ndim - 1))


def first_axis_last(draws: Array) -> Array:
    return draws.T if draws.ndim <= 2 else draws.transpose(*range(1, draws.ndim), 0)
