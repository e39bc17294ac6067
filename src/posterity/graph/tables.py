"""Groups of stored draws that pair row by row."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, cast

import numpy as np

from .._inputs import POSITIVE
from .._kernels.random.choice import RowPicker
from .._typing import Array, Floats

if TYPE_CHECKING:
    from .draws import Draws
    from .variable import Variable


class Table:
    """The Draws of an expression that have one `pairing`, and the rows that they share.

    Rows without weight take no part, so what they hold cannot spoil a result: `length` counts all
    rows, while `rows` and `weights` describe those that are used.
    """

    def __init__(self, members: list[Draws]) -> None:
        first = members[0]
        self.members, self.pairing, self.method = members, first.pairing, first.method
        self.length = self.rows = len(first.values)
        self.weights = first.weights if len(members) == 1 else _shared_weights(members)
        self._used: Array | None = None
        if self.weights is not None and not POSITIVE.holds(self.weights):
            self._used = np.flatnonzero(self.weights)
            self.rows, self.weights = len(self._used), self.weights[self._used]

    def at(self, used: slice | Array) -> slice | Array:
        """The row numbers of these rows among the used ones."""
        return used if self._used is None else self._used[used]

    def picker(self, picks: int | None) -> RowPicker:
        return RowPicker(self.rows, self.weights, picks or self.rows)


def _shared_weights(members: list[Draws]) -> Floats | None:
    lengths = sorted({len(member.values) for member in members})
    if len(lengths) > 1:
        raise ValueError(f"stored draws pair row by row, but these have {lengths} rows")
    weights = [member.weights for member in members if member.weights is not None]
    if any(not np.allclose(each, weights[0], rtol=1e-12, atol=1e-300) for each in weights[1:]):
        raise ValueError(
            "stored draws pair row by row, but these have different weights; if they are "
            "independent, give them the product of their weights, or draw from each with .sample"
        )
    return weights[0] if weights else None


def tables_of(sources: Iterable[Variable]) -> list[Table]:
    """The stored draws among these Variables, grouped by their pairing."""
    groups: dict[Hashable, list[Draws]] = {}
    for source in sources:
        if source.is_stored:
            member = cast("Draws", source)
            groups.setdefault(member.pairing, []).append(member)
    return list(map(Table, groups.values()))
