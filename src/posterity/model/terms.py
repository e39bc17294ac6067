"""Expressions in a model's parameters, and how they become the terms of a Target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from .._kernels.distributions import likelihoods
from .._kernels.special import functions as vector
from .._kernels.tape.program import Program
from .._kernels.tape.target import Callback, Term
from .._typing import Array, Floats
from ..graph import Block, Variable
from ..graph.combine import PILOT_DRAWS
from ..graph.dependence import ancestry
from ..graph.expressions import Constant, Elementwise
from ..graph.plan import BLOCK_VALUES, Function
from ..graph.summand import Summand, flatten
from .coordinates import Coordinate
from .functions import UserFunction

QUICKER: dict[Any, np.ufunc] = {
    np.exp: vector.exp,
    np.log: vector.log,
    np.log1p: vector.log1p,
    special.expit: likelihoods.expit,
    special.log_expit: likelihoods.log_expit,
}


class Unknown(Variable):
    """The unconstrained coordinate of a parameter, before there is a fit."""

    is_random = is_continuous = True

    def __init__(self, name: str, typical: float) -> None:
        self.name, self.typical = name, typical

    def draw_block(self, block: Block, *parents: Any) -> Array:
        if block.size != PILOT_DRAWS:  # with which po.apply learns a function's shape
            raise TypeError(f"{self.name} has no distribution until the model is fitted")
        return np.full(block.size, self.typical)


def _loop_on_doubles(function: Any) -> tuple[np.ufunc, int] | None:
    return _find_loop(QUICKER.get(function, function)) if isinstance(function, np.ufunc) else None


@cache
def _find_loop(ufunc: np.ufunc) -> tuple[np.ufunc, int] | None:
    signature = "d" * ufunc.nin + "->d"
    return (ufunc, ufunc.types.index(signature)) if signature in ufunc.types else None


class Unknowns:
    """A model's parameters as Variables: `natural`, each a simple map of one that is `free`."""

    def __init__(self, coordinates: Sequence[Coordinate], typical: Sequence[float]) -> None:
        self.coordinates = tuple(coordinates)
        self.free = tuple(Unknown(c.name, u) for c, u in zip(coordinates, typical, strict=True))
        self.natural = tuple(c.constrain(u) for c, u in zip(coordinates, self.free, strict=True))
        self.variables = self.free + self.natural

    def bounds(self, value: Variable) -> tuple[float, float]:
        """The range of a Variable, as far as is plain."""
        for coordinate, natural in zip(self.coordinates, self.natural, strict=True):
            if natural is value:
                return coordinate.low, coordinate.high
        return -math.inf, math.inf

    def term(self, summand: Summand) -> Term:
        """A compiled term if the expression holds only ufuncs; otherwise one that calls Python."""
        rows = {given: row for row, given in enumerate(self.variables)}
        places = {node: place for place, node in enumerate(ancestry((summand.expression,), rows))}
        loops = {
            node: _loop_on_doubles(node.function if isinstance(node, Elementwise) else None)
            for node in places
            if node not in rows and not isinstance(node, Constant)
        }
        if None in loops.values():
            return Callback(Interpreted(summand, self))

        def slot(node: Variable) -> Any:
            if isinstance(node, Constant):
                return flatten(node.value, summand.shape, summand.chosen)
            if node in rows:
                return rows[node]
            return loops[node], [places[parent] for parent in node.parents]

        count = summand.expression.size if summand.chosen is None else int(summand.chosen.sum())
        return Program(list(map(slot, places)), count, summand.weights, summand.offset)


class Interpreted(UserFunction):
    """A Summand by NumPy calls, on as many points at once as fit in the cache."""

    def __init__(self, summand: Summand, unknowns: Unknowns) -> None:
        function = Function([summand.expression], unknowns.variables)
        super().__init__(function, [c.name for c in unknowns.coordinates], slice(None), True)
        self.summand = summand

    def _on_arrays(self, free: Floats, points: Floats) -> Floats:
        (_, weights, offset, chosen), shape = self.summand, self.summand.shape
        step = max(1, BLOCK_VALUES // math.prod(shape))
        result = np.empty(points.shape[1])
        for first in range(0, len(result), step):
            part = slice(first, first + step)
            (values,) = self.function(*free[:, part], *points[:, part])
            values = np.broadcast_to(values, (*shape, len(result[part])))
            values = values.reshape(-1, values.shape[-1]) if chosen is None else values[chosen]
            result[part] = (values.T * weights).sum(axis=1)
        return result + offset
