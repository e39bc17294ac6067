"""Picks entries out of batches. What is the same for every entry stays a single thing."""

import math

import numpy as np

from ..._typing import Array, Shape
from ...distributions.family import take
from ...variables.law import Law, Values
from .steps import Affine, Chain


def joint_shape(one: Shape, other: Shape) -> Shape:
    return one if one == other or not other else np.broadcast_shapes(one, other)


def take_law(law: Law, shape: Shape, positions: Array) -> Law:
    """The entries at flat `positions` of `law` broadcast to `shape`."""
    if not law.shape:
        return law
    if law.shape != shape:
        positions = take(np.arange(math.prod(law.shape)).reshape(law.shape), shape, positions)
    return law.take(positions)


def take_values(values: Values, shape: Shape, positions: Array) -> Values:
    return take(values, shape, positions) if getattr(values, "ndim", 0) else values


def take_chain(chain: Chain, shape: Shape, positions: Array) -> Chain:
    return tuple(
        Affine(*(take_values(each, shape, positions) for each in step))
        if isinstance(step, Affine)
        else step
        for step in chain
    )
