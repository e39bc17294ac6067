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
        lead = self._lead(members)
        self.members, self.pairing, self.method = members, lead.pairing, lead.method
        self.length = self.rows = len(lead.values)
        self.weights, self.effective_rows = lead.weights, min(self.rows, lead.effective_rows)
        self.is_serial = any(member.is_serial for member in members)
        self._used: Array | None = None
        if self.weights is not None and any(member.has_idle_rows for member in members):
            self._used = np.flatnonzero(self.weights)
            self.rows, self.weights = len(self._used), self.weights[self._used]

    @staticmethod
    def _lead(members: list[Draws]) -> Draws:
        """One that has the weights of them all. Raises if their rows are not the same draws."""
        lead = members[0]
        for member in members[1:]:
            if len(member.values) != len(lead.values):
                lengths = sorted({len(each.values) for each in members})
                raise ValueError(f"arrays of draws pair row by row, but these have {lengths} rows")
            if lead.weights is None:
                lead = member
            elif member.weights is not None and not _are_equal(member.weights, lead.weights):
                raise ValueError(
                    "arrays of draws pair row by row, but these have different weights; if they "
                    "are independent, give them the product of their weights, or .sample each"
                )
        if len(members) > 1 and any(any(member.row_labels) for member in members):
            require_pairing({f"table {i}": x.row_labels for i, x in enumerate(members, 1)})
        return lead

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
