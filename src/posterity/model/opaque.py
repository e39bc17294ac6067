"""A node that a tape cannot see into, such as one from po.apply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._kernels.tape.backward import LEAST_STEP, RELATIVE_STEP
from .._typing import Floats
from ..errors import ComputationError
from ..graph import Block, Kind, Variable
from ..graph.expressions import Constant
from ..graph.plan import NO_KEY
from .coordinates import name_values
from .functions import OUT_OF_RANGE


class Opaque:
    """Calls one node for a tape. Every array has a row for each entry and a column for each point.

    `natural` holds the parameters, whose `names` an error gives. Unless `strict`, a point at which
    the node raises an arithmetic error gets NaN.
    """

    def __init__(self, node: Variable, names: Sequence[str]) -> None:
        self.node, self.names = node, names
        self.sizes = [parent.size for parent in node.parents]

    @np.errstate(all="ignore")
    def __call__(self, natural: Floats, strict: bool, *operands: Floats) -> Floats:
        points = natural.shape[1]
        try:
            return self._evaluate(points, operands)
        except Exception as error:
            if points == 1 and not strict and isinstance(error, OUT_OF_RANGE):
                return np.full((self.node.size, 1), np.nan)
            if points == 1:
                place = name_values(self.names, natural[:, 0])
                raise ComputationError(f"the log density raised {error!r} at {place}") from error
        parts = [
            self(
                natural[:, half], strict, *(x if x.shape[1] == 1 else x[:, half] for x in operands)
            )
            for half in np.s_[: points // 2, points // 2 :]  # bisect, to find the points that raise
        ]
        return np.concatenate(parts, axis=1)

    def _evaluate(self, points: int, operands: Sequence[Floats]) -> Floats:
        block, arguments = Block(NO_KEY, points, {}, 1), []
        for parent, values in zip(self.node.parents, operands, strict=True):
            if isinstance(parent, Constant):
                arguments.append(parent.draw_block(block))
            else:
                whole = np.broadcast_to(values, (parent.size, points)).reshape(
                    *parent.shape, points
                )
                arguments.append(whole != 0 if parent.kind is Kind.EVENT else whole)
        result = self.node.draw_block(block, *arguments)
        return np.broadcast_to(result, (*self.node.shape, points)).reshape(-1, points).astype(float)

    def pull_back(self, place: int) -> Callable[..., Floats]:
        """The function that turns the node's adjoint into that of one parent, by differences."""
        return partial(self._differences, place)

    @np.errstate(all="ignore")
    def _differences(
        self, place: int, natural: Floats, strict: bool, adjoint: Floats, *operands: Floats
    ) -> Floats:
        x = np.broadcast_to(operands[place], (self.sizes[place], natural.shape[1]))
        step = RELATIVE_STEP * np.abs(x) + LEAST_STEP
        high, low = x + step, np.where(step < np.abs(x), x - step, x)  # 0 ends most domains
        # If each entry of the node reads only its own entry of x, all of them can move at once.
        at_once = self.node.is_entrywise and self.sizes[place] == self.node.size
        result = np.empty(x.shape)
        for moved in [slice(None)] if at_once else range(len(x)):
            ends = []
            for end in high, low:
                changed = x.copy()
                changed[moved] = end[moved]
                ends.append(
                    self(natural, strict, *operands[:place], changed, *operands[place + 1 :])
                )
            rises = np.where(adjoint == 0, 0.0, adjoint * (ends[0] - ends[1]))
            result[moved] = rises if at_once else rises.sum(axis=0)
        slopes: Floats = result / (high - low)
        return slopes
