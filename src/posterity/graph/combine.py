"""Functions of several Variables at once."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._inputs import common_shape
from .._typing import Array, Rng, Size
from .expressions import as_variable, kind_of_function_of
from .plan import sample_jointly
from .variable import Block, Kind, Variable

PILOT_DRAWS = 13  # unlikely to be mistaken for the length of another axis


def sample(
    *variables: Variable, size: Size = (), rng: Rng = None, workers: int | None = None
) -> tuple[Array, ...]:
    """Joint draws of several Variables, as a tuple of arrays; see `Variable.sample`.

    Examples
    --------
    >>> import posterity as po
    >>> x = po.Normal(0, 1)
    >>> draws, doubled = po.sample(x, 2 * x, size=100, rng=1)
    >>> bool((doubled == 2 * draws).all())
    True
    """
    if not variables or not all(isinstance(each, Variable) for each in variables):
        raise TypeError("po.sample takes one or more Variables; give the size as size=")
    return tuple(sample_jointly(variables, size, rng, workers))


class Stacked(Variable):
    def __init__(self, parts: tuple[Variable, ...], axis: int) -> None:
        shape = common_shape({f"variables[{i}]": part for i, part in enumerate(parts)})
        self.part_shape = shape
        self.axis = normalize_axis_index(axis, len(shape) + 1)
        self.shape = (*shape[: self.axis], len(parts), *shape[self.axis :])
        self.parents = parts
        all_events = all(part.kind is Kind.EVENT for part in parts)
        self.kind = Kind.EVENT if all_events else kind_of_function_of(*parts)

    def draw_block(self, block: Block, *parents: Any) -> Array:
        stacked = np.empty((*self.shape, block.size), np.result_type(*parents))
        for place, draws in enumerate(parents):
            stacked[(slice(None),) * self.axis + (place,)] = draws
        return stacked


def stack(variables: Iterable[Any], axis: int = 0) -> Variable:
    """Joins Variables, and numbers, along a new axis; their shapes broadcast.

    Examples
    --------
    >>> import posterity as po
    >>> po.stack([po.Normal(0, 1), po.Gamma(2, rate=1)]).shape
    (2,)
    """
    parts = tuple(as_variable(f"variables[{i}]", part) for i, part in enumerate(variables))
    if not parts:
        raise ValueError("variables is empty; po.stack needs at least one")
    return Stacked(parts, axis)
