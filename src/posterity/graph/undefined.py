"""Draws an expression in which some step gives NaN, which is harmless where it is not used.

Each result carries marks: 0 where it is defined, and elsewhere the number of the step at fault. A
NaN itself is replaced by a defined draw, so that later steps neither hide it nor trip over it.
"""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from .._kernels.graph.schedule import Block, Schedule
from .._typing import Array
from ..errors import ComputationError
from .operations import choose

if TYPE_CHECKING:
    from .variable import Variable

DEFINED = np.array(0)


def _passed_on(node: Variable, block: Block, inputs: list[Array], marks: list[Array]) -> Array:
    """The marks of a step's result, from those of its inputs."""
    function = node.function
    if function is choose:
        return np.maximum(marks[0], np.where(inputs[0], *marks[1:]))
    if node.is_entrywise or node.has_independent_entries:
        worst = reduce(np.maximum, marks)
        if function in (np.logical_and, np.logical_or):  # one defined operand can decide these
            for value, own in zip(inputs, marks, strict=True):
                worst = np.where((value == (function is np.logical_or)) & (own == 0), 0, worst)
        return worst
    spread = [np.broadcast_to(own, np.shape(x)) for x, own in zip(inputs, marks, strict=True)]
    if node.only_moves_entries:
        return node.draw_block(block, *spread)
    by_draw: list[Array] = [own.max(tuple(range(own.ndim - 1)), initial=0) for own in spread]
    return reduce(np.maximum, by_draw)


def run_past_nan(
    steps: Schedule, block: Block, ties: list[tuple[Variable, int]], required: int | None
) -> list[Array]:
    """The outputs' draws. Raises only if one of the first `required` rests on a NaN."""
    marks: dict[int, Array] = {}
    faults: list[Variable] = []

    def mend(
        node: Variable, place: int, places: list[int], inputs: list[Array], drawn: Array
    ) -> Array:
        if any(each in marks for each in places):
            marks[place] = _passed_on(
                node, block, inputs, [marks.get(each, DEFINED) for each in places]
            )
        if np.any(undefined := np.isnan(drawn)):
            faults.append(node)
            earlier = marks.get(place, 0)
            marks[place] = np.where(undefined & (earlier == 0), len(faults), earlier)
            first = np.argmin(np.atleast_1d(undefined), axis=-1, keepdims=True)
            stand_in = np.take_along_axis(np.atleast_1d(drawn), first, -1)
            return np.where(undefined, np.where(np.isnan(stand_in), 1.0, stand_in), drawn)
        return drawn

    results = steps.run(block, (), ties, mend)
    found = [int(np.max(marks.get(place, 0), initial=0)) for place in steps.outputs[:required]]
    if fault := max(found, default=0):
        node = faults[fault - 1]
        name = getattr(node.function or type(node), "__name__", "a function")
        raise ComputationError(
            f"{name} gave NaN for some draws, as from the log of a negative number, 0 / 0 or "
            "inf - inf; keep its arguments where it is defined, or leave them out with np.where"
        )
    return results
