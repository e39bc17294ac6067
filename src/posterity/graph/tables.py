"""Groups of stored draws that pair row by row."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from .._kernels.random.samplers import RowPicker
from .._typing import Array, Floats
from ..errors import ignoring_underflow
from .chain_order import require_pairing

if TYPE_CHECKING:
    from .draws import Draws


class Table:
    """The Draws of an expression that have one `pairing`, and the rows that they share.

    Rows without weight take no part, so what they hold cannot spoil a result: `length` counts all
    rows, while `rows` and `weights` describe those that are used.
    """

    def __init__(self, members: list[Draws]) -> None:
        first = members[0]
        self.members, self.pairing, self.method = members, first.pairing, first.method
        self.length = self.rows = len(first.values)
        self.weights, self.is_serial = first.weights, first.is_serial
        self.effective_rows = min(self.rows, first.effective_rows)
        is_labelled = any(first.row_labels)
        for member in members[1:]:
            self._pair_with(member)
            is_labelled |= any(member.row_labels)
        if is_labelled:
            require_pairing({f"table {i}": x.row_labels for i, x in enumerate(members, 1)})
        self._used: Array | None = None
        if self.weights is not None and any(member.has_idle_rows for member in members):
            self._used = np.flatnonzero(self.weights)
            self.rows, self.weights = len(self._used), self.weights[self._used]

    def _pair_with(self, member: Draws) -> None:
        """Raises if its rows are not the same draws as those of the other members."""
        if len(member.values) != self.length:
            lengths = sorted({len(each.values) for each in self.members})
            raise ValueError(f"arrays of draws pair row by row, but these have {lengths} rows")
        self.is_serial |= member.is_serial
        if member.weights is None:
            return
        if self.weights is not None and not _are_equal(member.weights, self.weights):
            raise ValueError(
                "arrays of draws pair row by row, but these have different weights; if they are "
                "independent, give them the product of their weights, or .sample each of them"
            )
        self.weights, self.effective_rows = member.weights, member.effective_rows

    def at(self, used: slice | Array) -> slice | Array:
        """The row numbers of these rows among the used ones."""
        return used if self._used is None else self._used[used]

    @ignoring_underflow
    def picker(self, picks: int | None) -> RowPicker:
        return RowPicker(self.rows, self.weights, picks or self.rows)

    @property
    def is_sorted(self) -> bool:
        """Whether some column only rises or only falls, which no Markov chain does."""
        return self.is_serial and any(
            np.any((rows[:, 1:] > rows[:, :-1]).any(1) != (rows[:, 1:] < rows[:, :-1]).any(1))
            for rows in (member.rows for member in self.members)
        )


@ignoring_underflow
def _are_equal(weights: Floats, others: Floats) -> bool:
    return np.allclose(weights, others, rtol=1e-12, atol=1e-300)


def tables_of(sources: Iterable[Draws]) -> list[Table]:
    """The stored draws among a Schedule's sources, grouped by their pairing."""
    groups: dict[Hashable, list[Draws]] = {}
    for source in sources:
        if source.is_stored:
            groups.setdefault(source.pairing, []).append(source)
    return list(map(Table, groups.values()))
