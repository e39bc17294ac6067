"""A batch of independent segments, each of which is built only when a question needs it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from .._kernels.graph.schedule import Block
from .._typing import Array, Floats
from ..estimate import Estimate
from .arrays import Indexed, Stacked
from .passes import ancestry, rebuild
from .variable import Variable


class Missing(Variable):
    """Stands for a segment that could not be built. Its draws are NaN."""

    is_random = is_missing = True

    def __init__(self, cause: str) -> None:
        self.cause = cause

    def draw_block(self, block: Block, *parents: Array) -> Array:
        return np.full(block.size, math.nan)


class Deferred(Variable):
    """A table with a row for each segment. Expressions read it through Indexed nodes."""

    is_random = is_continuous = is_deferred = True

    def row(self, number: int, keep: bool) -> Sequence[Variable]:
        """Its scalar entries. A row that is kept is the same quantity whenever it is asked for."""
        raise NotImplementedError

    def tabulated(self, positions: Array, question: str | Floats) -> Estimate | None:
        """The "mean" or "std" of these entries, or their quantiles, if those are known already."""
        return None

    def resolve(self, outputs: Sequence[Variable]) -> list[Variable]:
        return resolve(outputs)


def rows_read(outputs: Sequence[Variable]) -> int:
    """How many segments the outputs rest on."""
    rows: dict[Variable, list[Array]] = {}
    for node in ancestry(outputs):
        if isinstance(node, Indexed) and (whole := node.parents[0]).is_deferred:
            rows.setdefault(whole, []).append(node.positions // whole.shape[1])
    return sum(len(np.unique(np.concatenate(each, axis=None))) for each in rows.values())


def missing_cause(outputs: Sequence[Variable]) -> str | None:
    """Why a segment that these resolved outputs rest on is missing, if one is."""
    return next((node.cause for node in ancestry(outputs) if isinstance(node, Missing)), None)


def resolve(outputs: Sequence[Variable], keep: bool = True) -> list[Variable]:
    """The same quantities, on the segments' own Variables."""

    @cache
    def row(table: Deferred, number: int) -> Sequence[Variable]:
        return table.row(number, keep)

    def resolved(node: Variable, parents: tuple[Variable, ...]) -> Variable:
        if not (isinstance(node, Indexed) and isinstance(table := node.parents[0], Deferred)):
            return node.with_parents(parents)
        distinct, places = np.unique(node.positions, return_inverse=True)
        pairs = (divmod(position, table.shape[1]) for position in distinct.tolist())
        parts: tuple[Variable, ...] = tuple(row(table, number)[column] for number, column in pairs)
        if not node.shape:
            return parts[0]
        whole = parts[0] if len(parts) == 1 else Stacked(parts, 0)
        return Indexed(whole, places.reshape(node.shape), node.labels)

    return rebuild(outputs, resolved)
