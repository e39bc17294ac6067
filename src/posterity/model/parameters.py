"""A model's parameters: their names, shapes and labels, and where they lie among its coordinates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from .._labels import Labels
from .._typing import Array, Floats, Shape
from ..graph import Block, Variable
from ..graph.arrays import Indexed, stack
from ..graph.combine import PILOT_DRAWS
from .coordinates import Coordinate, constrain

MOST_COORDINATES = 2000
Guess = tuple[float, float]  # roughly where a coordinate lies, and how far from there


class Unknown(Variable):
    """The unconstrained coordinates of a parameter, before there is a fit."""

    is_random = is_continuous = True

    def __init__(self, name: str, shape: Shape, labels: Labels, guesses: Sequence[Guess]) -> None:
        self.name, self.shape, self.labels, self.guesses = name, shape, labels, guesses

    def typical(self) -> Floats:
        """One plausible value, as a single draw."""
        return np.array([centre for centre, _ in self.guesses]).reshape(*self.shape, 1)

    def draw_block(self, block: Block, *parents: Any) -> Array:
        if block.size != PILOT_DRAWS:  # with which po.apply learns a function's shape
            raise TypeError(f"{self.name} has no distribution until the model is fitted")
        return self.typical().repeat(block.size, axis=-1)


def entry_names(name: str, shape: Shape, labels: Labels) -> list[str]:
    """`name[label]` for each entry, with positions along the axes that have no labels."""
    axes = zip(shape, labels or (None,) * len(shape), strict=True)
    keys = product(*(range(length) if axis is None else axis.tolist() for length, axis in axes))
    return [f"{name}[{', '.join(map(str, key))}]" for key in keys] if shape else [name]


class Parameter:
    """One named parameter, whose entries are the model's coordinates from `offset` on.

    `free` and `natural` are the Variables that stand for it in the model's expressions, on the
    unconstrained scale and on its own.
    """

    def __init__(self, free: Unknown, offset: int, coordinates: Sequence[Coordinate]) -> None:
        self.name, self.shape, self.labels = free.name, free.shape, free.labels
        self.free, self.offset, self.coordinates = free, offset, coordinates
        self.natural = self.constrain(free)

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + len(self.coordinates))

    def part_of(self, joint: Variable) -> Variable:
        """Its own entries of a Variable that has one for each of the model's coordinates."""
        positions = np.arange(self.rows.start, self.rows.stop).reshape(self.shape)
        return Indexed(joint, positions, self.labels)

    def constrain(self, free: Variable) -> Variable:
        """The parameter, given its unconstrained coordinates."""
        first = self.coordinates[0]
        if not self.shape or len({(c.low, c.high) for c in self.coordinates}) == 1:
            return constrain(free, first.low, first.high)
        low, high = np.array([(c.low, c.high) for c in self.coordinates]).T.reshape(2, *self.shape)
        if all(np.isfinite(end).all() or np.isinf(end).all() for end in (low, high)):
            return constrain(free, low, high)
        places = zip(self.coordinates, np.ndindex(self.shape), strict=True)
        entries = stack(constrain(free[place], c.low, c.high) for c, place in places)
        return Indexed(entries, np.arange(free.size).reshape(self.shape), self.labels)

    def unconstrain(self, x: Variable) -> Variable:
        """The coordinate of a scalar parameter, given its value."""
        _, low, high, _ = self.coordinates[0]
        below, above = np.log(x - low), np.log(high - x)
        if low == -np.inf:
            return x if high == np.inf else above
        return below if high == np.inf else below - above


class Parameters:
    """The parameters of a model in order, and their entries as one flat list of coordinates."""

    def __init__(self, listed: Sequence[Parameter]) -> None:
        self._listed = listed
        self.names = tuple([each.name for each in listed])
        self.coordinates = tuple([c for each in listed for c in each.coordinates])
        self.guesses = [guess for each in listed for guess in each.free.guesses]

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._listed)

    def __getitem__(self, name: str) -> Parameter:
        return self._listed[self.names.index(name)]

    def variables(self, joint: Variable) -> dict[str, Variable]:
        """Each parameter by name, from a Variable of all the unconstrained coordinates."""
        return {each.name: each.constrain(each.part_of(joint)) for each in self}

    def unflatten(self, natural: Sequence[float] | Floats) -> dict[str, float | Floats]:
        """Each parameter by name, from the natural value of each coordinate."""
        flat = np.asarray(natural, float)
        return {
            each.name: flat[each.rows].reshape(each.shape)
            if each.shape
            else float(flat[each.offset])
            for each in self
        }


def require_few(count: int) -> None:
    if count > MOST_COORDINATES:
        raise ValueError(
            f"a model has at most {MOST_COORDINATES:,} parameters, counting each entry, but this "
            f"has {count:,}; the models of po.models integrate any number of groups out"
        )
