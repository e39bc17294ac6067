"""A model's parameters: names, shapes, labels, and where they lie among its coordinates."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._inputs import ANY, numbers, shape_of
from .._labels import Labels, common_labels
from .._typing import Array, Floats, Numeric, Shape
from ..graph import Block, Variable
from ..graph.apply import PILOT_DRAWS
from ..graph.arrays import Indexed
from ..graph.expressions import Constant
from ..graph.identity import substitute
from ..graph.plan import Function
from .coordinates import Coordinate
from .transforms import Transform, constrain, unconstrain

TOLERANCE = 1e-6  # of a constraint; lets in values that were held as float32
Guess = tuple[float, float]  # roughly where a coordinate lies, and how far from there


class Unknown(Variable):
    """The unconstrained coordinates of a parameter, before there is a fit."""

    is_random = is_continuous = True

    def __init__(self, name: str, shape: Shape, labels: Labels, guesses: Sequence[Guess]) -> None:
        self.name, self.shape, self.labels, self.guesses = name, shape, labels, guesses

    def typical(self) -> Floats:
        """One plausible value, as a single draw."""
        return np.array([centre for centre, _ in self.guesses]).reshape(*self.shape, 1)

    def draw_block(self, block: Block, *parents: Array) -> Array:
        if block.size != PILOT_DRAWS:  # with which po.apply learns a function's shape
            raise TypeError(f"{self.name} has no distribution until the model is fitted")
        return self.typical().repeat(block.size, axis=-1)


class Parameter:
    """One named parameter, which has the model's coordinates from `offset` on.

    In the model's expressions, `free` stands for the coordinates, `natural` for their values within
    their bounds, and `value` for the parameter. The last two differ only if it has a `transform`.
    """

    offset: int  # set by Parameters
    log_jacobian: Variable | None = None  # of the transform

    def __init__(
        self,
        free: Unknown,
        coordinates: Sequence[Coordinate],
        transform: Transform | None = None,
        labels: Labels = (),
    ) -> None:
        self.name, self.free, self.labels = free.name, free, labels
        self.coordinates, self.transform = coordinates, transform
        self.ends: Any = coordinates[0].low, coordinates[0].high
        if free.shape and any((c.low, c.high) != self.ends for c in coordinates):
            self.ends = np.array([(c.low, c.high) for c in coordinates]).T.reshape(2, *free.shape)
        self.value = self.natural = constrain(free, *self.ends)
        if transform:
            value, self.log_jacobian = transform.forward(free)
            self.value = value.replaced(labels=labels)
        self.shape, self.is_discrete = self.value.shape, not free.is_continuous
        # Whether its entries are other than the natural values of a fit's coordinates.
        self.is_transformed = transform is not None or self.is_discrete

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + len(self.coordinates))

    def part_of(self, joint: Variable) -> Variable:
        """Its own entries of a Variable that has one for each of the model's coordinates."""
        positions = np.arange(self.offset, self.rows.stop).reshape(self.free.shape)
        return Indexed(joint, positions, self.free.labels)

    def unconstrain(self, x: Variable) -> Variable:
        """Its coordinates, given its value."""
        return self.transform.inverse(x) if self.transform else unconstrain(x, *self.ends)

    def read(self, given: Numeric) -> Floats:
        """A user's values of it, with its entries flat along the last axis."""
        name, values = self.name, numbers(self.name, given, ANY)
        batch = (shape := shape_of(values))[: len(shape) - len(self.shape)]
        if shape != batch + self.shape:
            raise ValueError(f"{name} has shape {shape}, which must end in its own, {self.shape}")
        if self.labels:
            common_labels({name: given, "its prior": Constant(np.empty(self.shape), self.labels)})
        return np.reshape(values, (*batch, self.value.size))


class Parameters:
    """Some parameters, with their coordinates in the order of `names`, but the discrete last."""

    def __init__(self, parents_first: Sequence[Parameter], names: tuple[str, ...]) -> None:
        self.parents_first, self.names = parents_first, names
        self._named = {each.name: each for each in parents_first}
        self._listed = sorted(map(self._named.__getitem__, names), key=lambda x: x.is_discrete)
        self.coordinates: tuple[Coordinate, ...] = ()
        for each in self._listed:
            each.offset = len(self.coordinates)
            self.coordinates += tuple(each.coordinates)
        self.guesses = [
            guess for x in self._listed for guess in x.free.guesses if not x.is_discrete
        ]
        self.log_jacobians = [x.log_jacobian for x in self._listed if x.log_jacobian is not None]

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._listed)

    def __getitem__(self, name: str) -> Parameter:
        return self._named[name]

    def under(self, joint: Variable, discrete: Mapping[str, Variable]) -> dict[Variable, Variable]:
        """What each `free` and `value` becomes, given the unconstrained coordinates."""
        found: dict[Variable, Variable] = {}
        for each in self.parents_first:
            found[each.free] = discrete[each.name] if each.is_discrete else each.part_of(joint)
            found[each.value] = substitute(each.value, found)
        return found

    @np.errstate(all="ignore")
    def unflatten(self, natural: Sequence[float] | Floats) -> dict[str, float | Floats]:
        """Each parameter by name, from the natural value of each coordinate."""
        flat = np.asarray(natural, float)
        values = [flat[each.rows].reshape(*each.free.shape, 1) for each in self]
        if self.log_jacobians:
            free = np.array([c.unconstrain(x) for c, x in zip(self.coordinates, flat, strict=True)])
            given: dict[Variable, Floats]
            given = {x.free: free[x.rows].reshape(*x.free.shape, 1) for x in self}
            given |= {each.natural: x for each, x in zip(self, values, strict=True)}
            values = Function([each.value for each in self], list(given))(*given.values())
        return {
            each.name: x[..., 0] if each.shape else float(x[0])
            for each, x in zip(self, values, strict=True)
        }

    @np.errstate(all="ignore")
    def flatten(self, values: Mapping[str, Floats]) -> Floats:
        """The inverse of `unflatten`, for points along a last axis. An impossible one gets NaN."""
        rows = dict(values)
        if self.log_jacobians:
            given = {each.name: Unknown(each.name, each.shape, (), ()) for each in self}
            found: dict[Variable, Variable] = {x: x for x in given.values()}
            for each in self.parents_first:
                found[each.free] = free = substitute(each.unconstrain(given[each.name]), found)
                if each.transform:  # the inverse reads only some entries, so the rest are checked
                    again = Function([free, substitute(each.value, found)], list(given.values()))
                    u, x = again(*(values[name] for name in given))
                    close = np.isclose(x, values[each.name], rtol=TOLERANCE, atol=TOLERANCE)
                    rows[each.name] = np.where(close.all(tuple(range(x.ndim - 1))), u, np.nan)
                found[each.value] = given[each.name]
        flat = [rows[each.name] for each in self]
        return np.concatenate([x.reshape(math.prod(x.shape[:-1]), x.shape[-1]) for x in flat])
