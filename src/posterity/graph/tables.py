"""Groups of stored draws that pair row by row."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from .._inputs import POSITIVE
from .._kernels.random.choice import RowPicker
from .._typing import Array, Floats
from ..errors import ignoring_underflow
from .chain_order import require_pairing

if TYPE_CHECKING:
    from .draws import Draws
    from .variable import Variable

SHORTEST_SERIES = 16  # fewer rows cannot show that their order matters
SERIAL_SDS = 3.3  # independent draws score higher about once in 200 times
FEW_ROWS = 100  # with fewer effective rows, a standard error is too uncertain to stand as it is


def looks_serial(score: float, rows: Array) -> bool:
    """Whether a `serial_score` shows correlation, allowing for how many entries were tried."""
    entries, length = rows.shape
    return (
        score > SERIAL_SDS
        and length >= SHORTEST_SERIES
        and score > math.sqrt(SERIAL_SDS**2 + 2 * math.log(entries))
    )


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
        self.effective_rows = min([self.rows, *(member.effective_rows for member in members)])
        self.is_serial = any(member.is_serial for member in members)
        self._used: Array | None = None
        if self.weights is not None and not POSITIVE.holds(self.weights):
            self._used = np.flatnonzero(self.weights)
            self.rows, self.weights = len(self._used), self.weights[self._used]

    def at(self, used: slice | Array) -> slice | Array:
        """The row numbers of these rows among the used ones."""
        return used if self._used is None else self._used[used]

    @ignoring_underflow
    def picker(self, picks: int | None) -> RowPicker:
        return RowPicker(self.rows, self.weights, picks or self.rows)

    def batches(self, rows: slice | Array, count: int) -> Array:
        """Which of `count` equal runs of the table holds each of these rows."""
        numbers = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        return numbers * count // self.length

    def columns(self) -> Iterator[Array]:
        """Each member's draws, as (entries, rows)."""
        return (member.values.reshape(self.length, -1).T for member in self.members)

    @property
    def is_sorted(self) -> bool:
        """Whether some column only rises or only falls, which no Markov chain does."""
        return self.is_serial and any(
            np.any((rows[:, 1:] > rows[:, :-1]).any(1) != (rows[:, 1:] < rows[:, :-1]).any(1))
            for rows in self.columns()
        )


@ignoring_underflow
def _are_equal(weights: Floats, others: Floats) -> bool:
    return np.allclose(weights, others, rtol=1e-12, atol=1e-300)


def _shared_weights(members: list[Draws]) -> Floats | None:
    """Raises if these cannot pair row by row."""
    lengths = sorted({len(member.values) for member in members})
    if len(lengths) > 1:
        raise ValueError(f"stored draws pair row by row, but these have {lengths} rows")
    if any(any(member.row_labels) for member in members):
        require_pairing({f"table {i}": member.row_labels for i, member in enumerate(members, 1)})
    weights = [member.weights for member in members if member.weights is not None]
    if any(not _are_equal(each, weights[0]) for each in weights[1:]):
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
