"""Picks entries out of batches. What is the same for every entry stays a single thing."""

import math

import numpy as np

from .._typing import Array, Shape
from .law import Law, Values


def joint_shape(one: Shape, other: Shape) -> Shape:
    return one if one == other or not other else np.broadcast_shapes(one, other)


def take(values: Values, shape: Shape, positions: Array) -> Array:
    """The entries at flat `positions` of `values` broadcast to `shape`."""
    if isinstance(values, np.ndarray) and values.shape == shape and values.flags.c_contiguous:
        return np.asarray(values.take(positions))
    return np.asarray(np.broadcast_to(values, shape).flat[positions])


def take_law(law: Law, shape: Shape, positions: Array) -> Law:
    """The entries at flat `positions` of `law` broadcast to `shape`."""
    if not law.shape:
        return law
    if law.shape != shape:
        positions = take(np.arange(math.prod(law.shape)).reshape(law.shape), shape, positions)
    return law.take(positions)


def take_values(values: Values, shape: Shape, positions: Array) -> Values:
    return take(values, shape, positions) if getattr(values, "ndim", 0) else values
